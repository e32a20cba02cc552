"""The summary: all that the statistics know of the rows, whichever engine read them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, Mask
from gmmd.design.bins import Bins
from gmmd.embedding.plan import View


class RowMeans(NamedTuple):
    """⟨K(x,·), f⟩ for each row x, in the order given, which the paper's statistics need."""

    own: Floats  # f is the mean embedding of the row's group
    pooled: Floats  # f = Σ η_j m_j
    total: Floats  # f = Σ m_j
    group: Ints
    eta: Floats


@dataclass(frozen=True)
class Summary(ABC):
    """Kernel sums by pair of bins, and feature sums by bin.

    A block is a unit, or a stratum in a bundle. Pairs within one are not independent, so they are kept apart.
    """

    bins: Bins
    inside: Floats  # the first kernel's sums over pairs within a block, one for each of `bins.together`
    features: tuple[Floats, ...]
    rounding: float  # the relative precision of the tiles
    row_means: RowMeans | None = field(default=None, kw_only=True)

    @abstractmethod
    def tested(self, kernel: int, out: Floats | None = None) -> tuple[Floats, bool]:
        """The sums to permute, in `out` or a new matrix, and whether it leaves out the pairs within a block."""

    @abstractmethod
    def row_totals(self, kernel: int) -> Floats:
        """Each bin's sum of kernel values with all rows, itself included or not alike for all bins."""

    @abstractmethod
    def apart(self) -> Floats:
        """A new matrix of the first kernel's sums over pairs in different blocks, or an unbiased estimate."""

    @abstractmethod
    def _kernels_of(self, kept: Ints, pairs: Mask) -> Self: ...

    def scores(self, view: View) -> Floats:
        """Bins by features. Without `pick`, the one feature is a row's mean kernel value."""
        sums = self.row_totals(view.source) if view.pick is None else view.pick(self.features[view.source])
        return sums.reshape(len(sums), -1)

    def whole(self) -> Floats:
        """The first kernel's sums over all pairs."""
        sums, is_apart = self.tested(0)
        if is_apart:
            sums[self.bins.together] += self.inside
        return sums

    def selves(self) -> Floats:
        """Each bin's sum of its units' squared norms."""
        first, second = self.bins.together
        return np.compress(first == second, self.inside)

    def of_pair(self, first: int, second: int) -> Self:
        kept, bins = self.bins.of_pair(first, second)
        is_kept = np.zeros(len(self.bins), dtype=bool)
        is_kept[kept] = True
        left, right = self.bins.together
        pairs = is_kept[left] & is_kept[right]
        features = tuple(sums[kept] for sums in self.features)
        return replace(self._kernels_of(kept, pairs), bins=bins, inside=self.inside[pairs], features=features)


@dataclass(frozen=True)
class FullSummary(Summary):
    sums: tuple[Floats, ...]  # a matrix for each kernel

    def tested(self, kernel: int, out: Floats | None = None) -> tuple[Floats, bool]:
        return np.positive(self.sums[kernel], out=out), True

    def row_totals(self, kernel: int) -> Floats:
        totals: Floats = self.sums[kernel].sum(axis=1, dtype=np.float64)
        return totals

    def apart(self) -> Floats:
        return self.sums[0].copy()

    def _kernels_of(self, kept: Ints, pairs: Mask) -> Self:
        return replace(self, sums=tuple(sums[np.ix_(kept, kept)] for sums in self.sums))


@dataclass(frozen=True)
class FactoredSummary(Summary):
    factors: tuple[Floats, ...]  # for each kernel, bins by features
    signs: tuple[Floats, ...]  # of each feature; some are negative unless the kernel is positive definite
    landmarks: AnyArray
    basis: Floats  # from the first kernel's values with the landmarks to its features
    missed: Floats  # an estimate of what the first kernel's features miss of `apart`
    low_rank_inside: Floats  # and of their part in `inside`

    def tested(self, kernel: int, out: Floats | None = None) -> tuple[Floats, bool]:
        factor = self.factors[kernel].astype(self.bins.dtype, copy=False)
        return np.matmul((factor * self.signs[kernel]).astype(factor.dtype), factor.T, out=out), False

    def row_totals(self, kernel: int) -> Floats:
        totals: Floats = self.factors[kernel] @ (self.signs[kernel] * self.factors[kernel].sum(axis=0))
        return totals

    def apart(self) -> Floats:
        sums = self.tested(0)[0]
        sums += self.missed
        sums[self.bins.together] -= self.low_rank_inside
        return sums

    def _kernels_of(self, kept: Ints, pairs: Mask) -> Self:
        factors = tuple(factor[kept] for factor in self.factors)
        missed = self.missed[np.ix_(kept, kept)]
        return replace(self, factors=factors, missed=missed, low_rank_inside=self.low_rank_inside[pairs])
