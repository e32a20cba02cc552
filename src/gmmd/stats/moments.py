"""The mean, variance and skewness of a statistic over all relabellings, in closed form.

They are Mielke's moments for MRPP, extended to several swap sets. See docs/methods.md, Moments.
"""

import math
from functools import lru_cache
from itertools import combinations, pairwise, permutations, product
from typing import NamedTuple

import numpy as np

from gmmd.arrays import Floats, Ints, run_starts
from gmmd.design.bins import Bins
from gmmd.engine.summary import Summary
from gmmd.stats.centring import centre
from gmmd.stats.weightings import Weighting


class Standardised(NamedTuple):
    z: float
    skewness: float

    @property
    def pvalue(self) -> float:
        """The upper tail of the Pearson III law with this skewness, or of the normal where that is heavier."""
        if self.skewness < 1e-6:
            return max(math.erfc(self.z / math.sqrt(2)) / 2, 1e-300)
        from scipy.special import gammaincc

        shape = 4 / self.skewness**2
        return max(float(gammaincc(shape, max(shape + self.z * math.sqrt(shape), 0))), 1e-300)


class Centred:
    """A matrix with no diagonal, centred within each swap set, and the few sums that its moments need."""

    def __init__(self, matrix: Floats, group: Ints, swap: Ints) -> None:
        np.fill_diagonal(matrix, 0)
        before = np.linalg.norm(matrix)
        centre(matrix, np.ones(len(swap)), swap, 1.0)
        self.kept = float(np.linalg.norm(matrix) / before) if before else 0.0
        self.matrix = matrix
        edges = [*run_starts(swap).tolist(), len(swap)]
        self.sets = [slice(a, b) for a, b in pairwise(edges) if np.ptp(group[a:b]) > 0]
        self.sizes = [span.stop - span.start for span in self.sets]
        count = len(self.sets)
        self.squares, self.cubes = np.zeros((2, count, count))
        self.triangles = np.zeros((count, count, count))
        for (c, rows), (d, columns) in product(enumerate(self.sets), repeat=2):
            block = matrix[rows, columns]
            squares = block * block
            self.squares[c, d], self.cubes[c, d] = squares.sum(), np.einsum("ij,ij->", squares, block)
            for e, through in enumerate(self.sets):
                left = matrix[rows, through]
                self.triangles[e, c, d] = np.einsum("ij,ij->", left @ matrix[columns, through].T, block)


def same_group(bins: Bins, weighting: Weighting) -> Centred:
    """The statistic is the sum of this matrix times the kernel's."""
    layout = tuple(bins.group.tolist()), tuple(bins.swap.tolist()), tuple(weighting.weights.tolist())
    # Those who run thousands of tests mostly repeat one layout. Large ones are not worth their memory.
    return (_same_group if len(bins) <= 600 else _same_group.__wrapped__)(*layout)


@lru_cache(maxsize=4)
def _same_group(groups: tuple[int, ...], swap: tuple[int, ...], weights: tuple[float, ...]) -> Centred:
    group = np.array(groups)
    return Centred((group[:, None] == group) * np.array(weights)[group], group, np.array(swap))


def centred_sums(sums: Floats, summary: Summary) -> Centred | None:
    """None if nothing but rounding is left."""
    centred = Centred(sums / (np.abs(sums).max() or 1.0), summary.bins.group, summary.bins.swap)
    return centred if centred.kept > 16 * summary.rounding else None


def standardise(labels: Centred, kernel: Centred | None) -> Standardised | None:
    """None if relabelling changes nothing. The mean is 0.

    Swap sets are relabelled independently, so a product of terms counts only if each set is in it twice or more.
    """
    if kernel is None:
        return None
    squares, cubes = labels.squares * kernel.squares, labels.cubes * kernel.cubes
    triangles, n = labels.triangles * kernel.triangles, labels.sizes
    observed = sum(
        np.einsum("ij,ij->", labels.matrix[c, d], kernel.matrix[c, d])
        for c in labels.sets
        for d in labels.sets
    )
    variance = third = 0.0
    for c, size in enumerate(n):
        if size > 3:
            variance += 2 * squares[c, c] / (size * (size - 3))
            third += _third_within(size, labels.cubes[c, c], labels.triangles[c, c, c], kernel, c)
    for c, d in combinations(range(len(n)), 2):
        variance += 4 * squares[c, d] / ((n[c] - 1) * (n[d] - 1))
        if min(n[c], n[d]) > 2:
            third += 8 * cubes[c, d] * math.prod(m / ((m - 1) * (m - 2)) for m in (n[c], n[d]))
    for c, d in permutations(range(len(n)), 2):
        if n[c] > 3:
            third += 24 * triangles[d, c, c] / ((n[d] - 1) * n[c] * (n[c] - 3))
    for c, d, e in combinations(range(len(n)), 3):
        third += 48 * triangles[c, d, e] / ((n[c] - 1) * (n[d] - 1) * (n[e] - 1))
    if variance <= 1e-20 * labels.squares.sum() * kernel.squares.sum():
        return None
    return Standardised(float(observed / math.sqrt(variance)), float(third / variance**1.5))


def _third_within(size: int, cubes: float, triangles: float, kernel: Centred, place: int) -> float:
    """The third moment within one swap set, summed over the ways in which three pairs can overlap."""
    # Ways to form each pattern, its distinct bins, and its sum in terms of cubes and triangles.
    patterns = (
        (4, 2, 1, 0),  # one pair three times
        (24, 3, -1, 0),  # a double pair and one that touches it
        (8, 3, 0, 1),  # a triangle
        (6, 4, 2, 0),  # a double pair and one apart
        (8, 4, 2, 0),  # a star
        (24, 4, 1, -1),  # a path
        (12, 5, -4, 2),  # two that touch and one apart
        (1, 6, 16, -8),  # three apart
    )
    other_cubes, other_triangles = kernel.cubes[place, place], kernel.triangles[place, place, place]
    return float(
        sum(
            ways
            * (a * cubes + b * triangles)
            * (a * other_cubes + b * other_triangles)
            / math.perm(size, bins)
            for ways, bins, a, b in patterns
            if bins <= size
        )
    )
