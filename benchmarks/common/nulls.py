"""Data sets in which no group differs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from benchmarks.common.normal import Sizes, sizes_name

KINDS: dict[str, Callable[[Generator, tuple[int, int]], np.ndarray]] = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "tied": lambda rng, shape: rng.integers(3, size=shape),
    "heavy-tailed": lambda rng, shape: rng.standard_cauchy(shape),
    "alternating": lambda rng, shape: rng.normal(size=shape) + 3 * (np.arange(shape[0]) % 2)[:, None],
    "rare 0/1": lambda rng, shape: _rare_ones(rng, shape),
}
SIZES = TINY, ODD, UNEVEN, MANY = (15, 15), (51, 51, 51), (10, 25, 90), (30,) * 10
NORMAL_CEILINGS = {0.05: 0.06, 0.01: 0.015}  # the false positives allowed to Normal(), by level


def _rare_ones(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    rows = rng.random(shape) < 0.05
    rows[rng.integers(shape[0])] = True  # so that the column always varies
    return rows.astype(float)


@dataclass(frozen=True)
class Null:
    sizes: Sizes
    columns: int
    kind: str = "normal"

    def __str__(self) -> str:
        return f"{sizes_name(self.sizes)}, {self.columns} col., {self.kind}"

    @property
    def is_exact(self) -> bool:
        """Ties make a permutation test cautious, and so does alternation, which balances the groups."""
        return self.kind in ("normal", "heavy-tailed")

    def draw(self, rng: Generator) -> list[np.ndarray]:
        rows = KINDS[self.kind](rng, (sum(self.sizes), self.columns))
        return np.split(rows, np.cumsum(self.sizes)[:-1])


def grid(full: bool) -> dict[str, Null]:
    """Unless `full`, each awkward kind of row meets the two sizes that should be hardest for it."""
    awkward = [
        ("tied", 2, (TINY, UNEVEN)),
        ("heavy-tailed", 5, (TINY, UNEVEN)),
        ("alternating", 2, (TINY, ODD)),
        ("rare 0/1", 1, (ODD, UNEVEN)),
    ]
    cases = [Null(sizes, columns) for sizes in SIZES for columns in (1, 10, 100)]
    cases += [
        Null(sizes, width, kind) for kind, width, hard in awkward for sizes in (SIZES if full else hard)
    ]
    return {str(case): case for case in cases}
