"""Eleven ways for a group to differ, with the rows that two published adaptive tests need to see each.

Each draws rows at a strength: 0 is the unchanged group, and 1 the change that the peers were measured on.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator

from benchmarks.common.normal import Sizes


@dataclass(frozen=True)
class Alternative:
    rows: Callable[[Generator, int, float], np.ndarray]
    # Rows a group for 80% power with the authors' own code, each good to about 10%.
    mmd_fuse: int | None = None
    mmd_agg: int | None = None
    has_mixed_units: bool = False

    @property
    def better_peer(self) -> int:
        assert self.mmd_fuse
        assert self.mmd_agg
        return min(self.mmd_fuse, self.mmd_agg)

    def draw(self, rng: Generator, sizes: Sizes, strength: float = 1.0) -> list[np.ndarray]:
        """The first group is the changed one."""
        return [self.rows(rng, size, 0.0 if place else strength) for place, size in enumerate(sizes)]

    def pooled_for_peers(self, groups: list[np.ndarray]) -> np.ndarray:
        """The peers do not scale columns, so this is done for them where a user would."""
        rows = np.concatenate(groups).astype(float)
        return rows / np.maximum(rows.std(axis=0), 1e-12) if self.has_mixed_units else rows


@cache
def dataset(name: str) -> Any:
    """One of the small data sets that ship inside scikit-learn."""
    from sklearn import datasets

    return getattr(datasets, f"load_{name}")()


def dense_shift(rng: Generator, count: int, strength: float) -> np.ndarray:
    return rng.normal(0.12 * strength, 1, (count, 50))


def sparse_shift(rng: Generator, count: int, strength: float) -> np.ndarray:
    return rng.normal(0.8 * strength * np.eye(50)[0], 1, (count, 50))


def spread(rng: Generator, count: int, strength: float) -> np.ndarray:
    return rng.normal(0, 1 + 0.07 * strength, (count, 50))


def mixture(rng: Generator, count: int, strength: float) -> np.ndarray:
    """Modes at the corners of a square; the top right one gets wider."""
    corners = rng.choice([-20.0, 20.0], (count, 2))
    return rng.normal(corners, np.where((corners > 0).all(axis=1, keepdims=True), 1 + 2.5 * strength, 1))


def _equicorrelated(rng: Generator, count: int, columns: int, rho: float) -> np.ndarray:
    own, common = np.split(rng.standard_normal((count, columns + 1)), [columns], axis=1)
    return (1 - rho) ** 0.5 * own + rho**0.5 * common


def blobs(rng: Generator, count: int, strength: float) -> np.ndarray:
    """A 3 by 3 lattice of round modes, which stretch along the diagonal."""
    return rng.choice([0.0, 10.0, 20.0], (count, 2)) + _equicorrelated(rng, count, 2, 0.92 * strength)


def ripple(rng: Generator, count: int, strength: float) -> np.ndarray:
    """The density 1 + 0.8 sin(6πx) on the unit interval, drawn by inverting its integral."""
    x = np.linspace(0, 1, 4097)
    below = x + 0.8 * strength * (1 - np.cos(6 * np.pi * x)) / (6 * np.pi)
    return np.interp(rng.random((count, 1)), below, x)


def correlation(rng: Generator, count: int, strength: float) -> np.ndarray:
    return _equicorrelated(rng, count, 20, 0.2 * strength)


def tails(rng: Generator, count: int, strength: float) -> np.ndarray:
    """A normal value with an exponential variance is a Laplace one."""
    shape = count, 20
    return rng.normal(0, np.sqrt(np.where(rng.random(shape) < strength, rng.exponential(size=shape), 1)))


def quiet_direction(rng: Generator, count: int, strength: float) -> np.ndarray:
    """A zigzag shift, which is small beside the three factors behind the columns."""
    factors = rng.standard_normal((count, 3)) @ np.random.default_rng(0).standard_normal((3, 20))
    return rng.normal(factors + strength * np.tile([0.17, -0.17], 10), 0.4)


def digits(rng: Generator, count: int, strength: float) -> np.ndarray:
    """Images of digits, among which each 8 gets up to five times the weight."""
    images = dataset("digits")
    weights = 1 + 4 * strength * (images.target == 8)
    return rng.choice(images.data, count, p=weights / weights.sum())


def miscalibration(rng: Generator, count: int, strength: float) -> np.ndarray:
    """Breast cancer records with 1% noise, whose fifth column gains up to a tenth."""
    gain = 1 + 0.1 * strength * np.eye(30)[4]
    return gain * rng.choice(dataset("breast_cancer").data, count) * rng.normal(1, 0.01, (count, 30))


ALTERNATIVES = {
    "dense shift": Alternative(dense_shift, 99, 96),
    "sparse shift": Alternative(sparse_shift, 111, 110),
    "spread": Alternative(spread, 119, 105),
    "mixture": Alternative(mixture, 195, 152),
    "blobs": Alternative(blobs, 137, 133),
    "ripple": Alternative(ripple, 155, 123),
    "correlation": Alternative(correlation, 88, 122),
    "tails": Alternative(tails, 94, 96),
    "quiet direction": Alternative(quiet_direction, 199, 246),
    "digits": Alternative(digits, 121, 151),
    "miscalibration": Alternative(miscalibration, 210, 76, has_mixed_units=True),
}
PUBLISHED_ERROR = 0.1
