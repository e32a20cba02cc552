"""Bins: sets of units that change label together, so that one pass serves every relabelling."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gmmd.arrays import Floats, Ints, Mask, ratio


@dataclass(frozen=True)
class Bins:
    """What each bin holds. Bins are sorted by stratum, then by the set within which they swap."""

    group: Ints
    size: Ints  # in units
    swap: Ints  # bins with the same code have one size and one stratum, and may swap labels
    stratum: Ints
    n_groups: int
    # Whether each "stratum" is a bundle: `size` like strata, each of which gives one unit to every bin.
    bundled: bool = False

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

    def together(self) -> tuple[Ints, Ints]:
        """The pairs of bins that can share a block: a unit, or a stratum of a bundle."""
        if self.bundled:
            first, second = np.nonzero(self.stratum[:, None] == self.stratum)
            return first, second
        return np.arange(len(self)), np.arange(len(self))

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
