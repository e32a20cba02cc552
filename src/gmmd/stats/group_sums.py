"""Sums within each relabelled group, by a product with 0/1 columns or by looking up, whichever is cheaper."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from gmmd.arrays import Floats, Ints, slices
from gmmd.design.bins import Bins

# Rough costs in nanoseconds. They choose a route, and never change a result beyond rounding.
_MULTIPLY_ADD, _LOOK_UP, _ADD = 0.02, 2.5, 0.3


class GroupSums:
    """For centred sums. Two groups then have equal ones, so only the smaller is looked at."""

    def __init__(self, bins: Bins, dtype: Any) -> None:
        counts = np.bincount(bins.group)
        self.groups = np.arange(len(counts)) if len(counts) > 2 else np.argmin(counts, keepdims=True)
        self.counts, self.starts = counts[self.groups], (np.cumsum(counts) - counts)[self.groups]
        self.dtype, self.n_bins = dtype, len(bins)
        self._product = len(self.groups) * len(bins) * _MULTIPLY_ADD
        self._pairs = float(self.counts @ self.counts) / 2
        self.looks_up_features = bool(2 * _ADD * self.counts.sum() < self._product)

    def looks_up_pairs(self, matrices: int) -> bool:
        return self._pairs * (_LOOK_UP + _ADD * matrices) < self._product * self.n_bins * matrices

    def prefers_matrix(self, width: int) -> bool:
        """Whether so many features, all added together, cost more than the matrix of their inner products."""
        as_matrix = min(self._product * self.n_bins, self._pairs * (_ADD + _LOOK_UP / 4))
        return self.n_bins <= 1024 and as_matrix < width * (self._product + _ADD * len(self.groups))

    def of(self, labels: Ints) -> Relabelled:
        return Relabelled(self, labels)


class Relabelled:
    """One batch of relabellings."""

    def __init__(self, plan: GroupSums, labels: Ints) -> None:
        self.plan, self.labels = plan, labels

    @cached_property
    def _member(self) -> Floats:
        """Groups by relabellings by bins."""
        groups = self.plan.groups.astype(self.labels.dtype)[:, None, None]
        member: Floats = (self.labels == groups).astype(self.plan.dtype)
        return member

    @cached_property
    def _seats(self) -> list[tuple[Ints, Ints]]:
        """Some groups with equally many bins, and those bins by seat, group and relabelling."""
        plan = self.plan
        seats: list[tuple[Ints, Ints]] = []
        order = np.ascontiguousarray(np.argsort(self.labels, axis=1, kind="stable").T)
        for count in sorted(set(plan.counts.tolist())):
            alike = np.flatnonzero(plan.counts == count)
            for span in slices(0, len(alike), (1 << 14) // (count * len(self.labels))):
                seats.append((alike[span], order[plan.starts[alike[span]] + np.arange(count)[:, None]]))
        return seats

    def _room(self, width: int) -> Floats:
        return np.empty((len(self.plan.groups), width, len(self.labels)), self.plan.dtype)

    def pairs_by_product(self, matrices: Floats) -> Floats:
        """From views by bins by bins to groups by views by relabellings."""
        sums = self._room(len(matrices))
        # A few relabellings at a time, so that the product stays in the cache and needs no new pages.
        for span in slices(0, len(self.labels), 256):
            for group, row in zip(self.plan.groups.tolist(), sums, strict=True):
                member = (self.labels[span] == group).astype(self.plan.dtype)
                for matrix, out in zip(matrices, row, strict=True):
                    np.vecdot(member @ matrix, member, out=out[span])
        return sums

    def pairs_by_look_up(self, matrices: Floats) -> Floats:
        """The same from bins by bins by views."""
        table, count = matrices.reshape(-1, matrices.shape[2]), self.plan.n_bins
        sums = self._room(table.shape[1])
        for places, members in self._seats:
            half = table.take(members * (count + 1), axis=0).sum(axis=0) / 2
            for seat in range(1, len(members)):
                half += table.take(members[:seat] + members[seat] * count, axis=0).sum(axis=0)
            sums[places] = 2 * half.transpose(0, 2, 1)
        return sums

    def squares(self, features: Floats) -> Floats:
        """From bins by features to squared sums: groups by features by relabellings."""
        if not self.plan.looks_up_features:
            sums: Floats = features.T @ self._member.mT
            return np.square(sums, out=sums)
        # Left with the features adjacent in memory, as they are looked up.
        sums = np.empty((len(self.plan.groups), len(self.labels), features.shape[1]), self.plan.dtype)
        for places, members in self._seats:
            # A few groups at a time, so that what is looked up stays in the cache.
            for span in slices(0, len(places), (1 << 17) // (members[:, 0].size * features.shape[1])):
                sums[places[span]] = features.take(members[:, span], axis=0).sum(axis=0)
        return np.square(sums, out=sums).mT
