"""Tables of counts: their totals, and the transforms that take those out. See docs/counts.md."""

import zlib
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from gmmd.arrays import AnyArray, Floats, Mask, as_dense, has_fractions, is_sparse, with_values
from gmmd.errors import bad_option, flag, listing

TRANSFORMS = ("proportions", "hellinger", "clr", "rarefy")
_DOES = {
    "proportions": "divided by each row's total",
    "hellinger": "Hellinger-transformed",
    "clr": "turned into centred log-ratios",
    "presence": "reduced to presence and absence",
}


@dataclass(frozen=True)
class Transform:
    """What is done to each row, whatever its label and its place."""

    steps: tuple[str, ...] = ()
    depth: int | None = None  # to rarefy to
    pseudocount: float = 0.0
    seed: int = 0

    @classmethod
    def of(cls, transform: Any, depth: Any, seed: int) -> Self:
        """From the options as users give them."""
        given = transform if isinstance(transform, list | tuple) else [transform] * bool(transform)
        steps = tuple(str(step).lower() for step in given)
        if not set(steps) <= set(TRANSFORMS) or (
            len(steps) > 1 and (steps[0] != "rarefy" or "rarefy" in steps[1:] or steps[2:])
        ):
            choices = f"{listing(TRANSFORMS)}, or 'rarefy' and then one of the others"
            raise bad_option(f"{flag('transform')} takes {choices}, not {transform!r}.")
        if depth is not None and not ("rarefy" in steps and isinstance(depth, Integral) and int(depth) > 0):
            raise bad_option(
                f"{flag('depth')} is a whole number of reads, and goes with the transform 'rarefy'."
            )
        return cls(steps, None if depth is None else int(depth), seed=seed)

    def __call__(self, rows: AnyArray) -> AnyArray:
        for step in self.steps:
            rows = getattr(self, f"_{step}")(rows.astype(np.float64))
        return rows

    def _proportions(self, rows: AnyArray) -> AnyArray:
        totals = row_totals(rows)
        divisors = totals.repeat(np.diff(rows.indptr)) if is_sparse(rows) else totals[:, None]
        return with_values(rows, lambda values: values / divisors)

    def _hellinger(self, rows: AnyArray) -> AnyArray:
        return with_values(self._proportions(rows), np.sqrt)

    def _clr(self, rows: AnyArray) -> Floats:
        logs = np.log(as_dense(rows) + self.pseudocount)
        return np.asarray(logs - logs.mean(axis=1, keepdims=True))

    def _presence(self, rows: AnyArray) -> AnyArray:
        return with_values(rows, np.sign)

    def _rarefy(self, rows: AnyArray) -> AnyArray:
        """A row's draw is seeded by its own counts, so that it is the same on every pass and in any order."""
        rows = rows.copy()
        for row in range(rows.shape[0]):
            values = rows.data[rows.indptr[row] : rows.indptr[row + 1]] if is_sparse(rows) else rows[row]
            counts = values[present := np.flatnonzero(values)].astype(np.int64)
            rng = np.random.default_rng([self.seed, zlib.crc32(counts)])
            values[present] = rng.multivariate_hypergeometric(counts, int(self.depth or 0))
        return rows

    def __str__(self) -> str:
        added = f" after adding {self.pseudocount:g}" * bool(self.pseudocount)
        does = {**_DOES, "rarefy": f"rarefied to {self.depth or 0:,} a row", "clr": _DOES["clr"] + added}
        return ", then ".join(does[step] for step in self.steps)


def row_totals(rows: AnyArray) -> Floats:
    return np.asarray(rows.sum(axis=1, dtype=np.float64)).ravel()


class Survey(NamedTuple):
    """What a pass over counts finds."""

    totals: Floats
    has_fraction: Mask  # by column
    least: float  # above 0

    @classmethod
    def of(cls, columns: Mask, rows: AnyArray) -> Self:
        rows, found = (
            rows if columns.all() else rows[:, np.flatnonzero(columns)],
            np.zeros(len(columns), bool),
        )
        values = rows.data if is_sparse(rows) else rows
        if is_sparse(rows):
            found[np.flatnonzero(columns)[rows.indices[np.floor(values) < values]]] = True
        else:
            found[columns] = has_fractions(rows)
        return cls(row_totals(rows), found, float(values[values > 0].min()) if values.any() else np.inf)


@dataclass(frozen=True)
class Counts:
    totals: Floats  # of each row, before any transform
    are_reads: bool
    transform: Transform
