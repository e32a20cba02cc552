"""Bins: sets of units that change label together, so that one pass serves every relabelling."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from gmmd.arrays import Floats, Ints, Mask, ratio, run_starts


@dataclass(frozen=True)
class Bins:
    """What each bin holds. Bins are sorted by stratum, then by the set within which they swap."""

    group: Ints
    size: Ints  # in units
    swap: Ints  # bins with the same code have one size and one stratum, and may swap labels
    stratum: Ints
    n_groups: int
    # Of a bin's pairs with itself, how many a unit leaves out that other bins of the stratum keep.
    diagonal_gap: ClassVar[float] = 1.0

    def __len__(self) -> int:
        return len(self.group)

    @cached_property
    def counts(self) -> Floats:
        """Units by stratum and group."""
        cells = (int(self.stratum[-1]) + 1) * self.n_groups
        return np.bincount(self.cell, self.size, cells).reshape(-1, self.n_groups)

    @property
    def cell(self) -> Ints:
        return self.stratum * self.n_groups + self.group

    @cached_property
    def group_sizes(self) -> Floats:
        sizes: Floats = self.counts.sum(axis=0)
        return sizes

    @property
    def eta(self) -> Floats:
        """Each group's share of all units."""
        eta: Floats = self.group_sizes / self.group_sizes.sum()
        return eta

    @cached_property
    def shares(self) -> Floats:
        """Each group's share of each stratum."""
        return ratio(self.counts, self.counts.sum(axis=1, keepdims=True))

    @cached_property
    def information(self) -> Floats:
        """The variance of a group's sum of centred unit-variance scores: n (1 − π), added over strata."""
        variance: Floats = (self.counts * (1 - self.shares)).sum(axis=0)
        return variance

    def contrasts(self) -> Floats:
        """Bins by groups: membership, less the group's share of the stratum."""
        contrasts: Floats = (self.group[:, None] == np.arange(self.n_groups)) - self.shares[self.stratum]
        return contrasts

    @property
    def dtype(self) -> type[np.floating[Any]]:
        """For sums by pair of bins. Only incomplete designs of many groups have so many that memory matters."""
        return np.float64 if len(self) <= 6500 else np.float32

    @property
    def block(self) -> Ints:
        """Sorted codes. Bins with the same one can share a block, whose pairs are not independent."""
        return np.arange(len(self))

    @cached_property
    def together(self) -> tuple[Ints, Ints]:
        """The pairs of bins that can share a block."""
        return self.block, self.block

    def own_pairs(self, cover: Floats) -> tuple[Floats, Floats, Floats]:
        """How an unbiased estimate pairs a stratum with itself, given each cell's share of pairs in the sums.

        It gives, by cell and other group, the share of those pairs that is made up for and the factor on their
        weights; and by cell, the factor for its pairs with itself. See docs/methods.md, Designs.
        """
        stratum, group = np.nonzero(self.counts)
        is_paired = np.zeros(self.counts.shape, dtype=bool)
        is_paired[stratum, group] = cover > 1e-12
        kept = is_paired[stratum] & is_paired[stratum, group, None]
        return kept, kept, ratio(1.0, cover * (cover > 1e-12))

    def strata_squares(self, whole: Floats, inside: Floats) -> tuple[float, float]:
        """The sum of squares that the strata's means take, and their number."""
        starts = [*run_starts(self.stratum).tolist(), len(self)]
        own = [whole[a:b, a:b].sum(dtype=np.float64) for a, b in pairwise(starts)]
        return float(np.sum(own / self.counts.sum(axis=1))), len(own)

    def of_pair(self, first: int, second: int) -> tuple[Ints, Bins]:
        """Which bins compare two groups, and those bins with the groups renumbered 0 and 1."""
        shared: Mask = (self.counts[:, first] > 0) & (self.counts[:, second] > 0)
        kept = np.flatnonzero(((self.group == first) | (self.group == second)) & shared[self.stratum])
        return kept, replace(
            self,
            group=(self.group[kept] == second).astype(np.intp),
            size=self.size[kept],
            swap=renumber(self.swap[kept]),
            stratum=renumber(self.stratum[kept]),
            n_groups=2,
        )


class Bundles(Bins):
    """Each "stratum" is a bundle: `size` like strata, each of which is a block and gives one unit to every bin."""

    diagonal_gap = 0.0

    @property
    def block(self) -> Ints:
        return self.stratum

    @cached_property
    def together(self) -> tuple[Ints, Ints]:
        first, second = np.nonzero(self.stratum[:, None] == self.stratum)
        return first, second

    def own_pairs(self, cover: Floats) -> tuple[Floats, Floats, Floats]:
        """The sums hold just the pairs between different strata of a bundle, which need no other weights."""
        return cover[:, None], np.ones((1, 1)), np.ones(len(cover))

    def strata_squares(self, whole: Floats, inside: Floats) -> tuple[float, float]:
        seats = np.bincount(self.stratum)[self.stratum]
        return float(np.sum(inside / seats[self.together[0]])), float(np.sum(self.size / seats))


@dataclass(frozen=True)
class Binning:
    """Where each row went."""

    bins: Bins
    of_row: Ints  # -1 for a row that takes no part
    weight: Floats | None  # of each row in its unit
    block: Ints | None  # pairs of rows with one code are left out; None if only a row with itself is
    cut: bool = False  # whether strata were cut at random into smaller ones


def renumber(codes: Ints) -> Ints:
    """Sorted codes, without gaps."""
    return np.cumsum(np.diff(codes, prepend=codes[:1]) != 0)
