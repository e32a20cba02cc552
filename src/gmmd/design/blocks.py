"""Contiguous blocks of time, and the units into which the design cuts them. See docs/time.md, Method."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gmmd.arrays import Floats, Ints, run_starts
from gmmd.design.regression import Nuisance

BLOCKS, MOST_BLOCKS = 128, 1024
MOST_UNITS = 1500  # up to this, sums are held for each pair of units
_A_GROUP, _LEAST_A_GROUP = 16, 6
_LEAST_FITTING, _LEAST_EFFECTIVE = 4, 14  # for each of two groups
_IN_TURN = 0.9  # of the rows that must lie in their own group's stretch
_QUANTILES = 8


@dataclass(frozen=True)
class Timeline:
    """The rows in the order of time, as one stretch or as one for each of the groups that follow one another."""

    order: Ints
    stretches: Ints  # their rows

    @classmethod
    def of(cls, order: Ints, group: Ints) -> "Timeline":
        labels, sizes = group[order], np.bincount(group)
        turn = np.argsort(np.bincount(labels, np.arange(len(order))) / np.maximum(sizes, 1))
        in_turn = np.argsort(np.argsort(turn).astype(np.int16)[labels], kind="stable")
        if np.mean(labels[in_turn] == labels) < _IN_TURN:
            return cls(order, np.array([len(order)]))
        return cls(order[in_turn], sizes[turn][sizes[turn] > 0])

    def counts(self, length: float) -> Ints:
        """Each stretch's blocks of about so many rows."""
        return np.clip(np.round(self.stretches / length), 1, self.stretches).astype(np.intp)

    def cut(self, length: float) -> Ints:
        """Each row's block."""
        sizes = [
            np.diff(np.arange(count + 1) * rows // count)
            for rows, count in zip(self.stretches, self.counts(length), strict=True)
        ]
        block = np.empty(len(self.order), np.int16)
        block[self.order] = np.repeat(np.arange(sum(map(len, sizes)), dtype=np.int16), np.concatenate(sizes))
        return block

    def is_too_short(self, needed: float, inflation: float) -> bool:
        """Whether too few blocks of this length fit, or too few effective rows, for their noise to be judged."""
        worth = np.minimum(
            self.stretches / max(needed, 1) / _LEAST_FITTING, self.stretches / inflation / _LEAST_EFFECTIVE
        )
        return bool(worth.max() < 1 or worth.sum() < 2)

    def length(self, needed: float) -> float:
        """At least what is needed, and otherwise such that there are enough blocks and not too many."""
        rows, count = len(self.order), len(self.stretches)
        most = np.clip(_A_GROUP * count, 2 * BLOCKS, MOST_BLOCKS - count)
        usual = np.clip(self.stretches.min() / _A_GROUP, rows / most, rows / BLOCKS)
        longest = min(self.stretches.max() / _LEAST_A_GROUP, rows / 2 / _LEAST_A_GROUP)
        return float(max(usual, min(needed, longest), 1))


@dataclass(frozen=True)
class Blocks:
    of_row: Ints
    inflation: float  # the rows that tell as much as one independent row
    is_shown: bool  # whether the dependence is beyond doubt
    is_too_short: bool
    column: int | None  # the encoded column that moves most slowly

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.of_row)

    def units(self, cell: Ints, nuisance: Nuisance | None) -> Ints:
        """Each row's unit: the rows of one block and cell that have about the same covariates."""
        if nuisance is not None and len(cell) <= MOST_UNITS // 4:
            return np.argsort(np.argsort(self.of_row, kind="stable"))
        unit = crossed([self.of_row, cell])
        return unit if nuisance is None else cut_by(unit, nuisance.columns, MOST_UNITS // 2)


def crossed(codes: Sequence[Ints]) -> Ints:
    """Codes without gaps for the combinations that occur, in the order of the first."""
    found = np.zeros(len(codes[0]), np.intp)
    for own in codes:
        found = found * (int(own.max()) + 1) + own
        if (count := int(found.max()) + 1) > 4 * len(found):
            found = np.unique_inverse(found).inverse_indices
        else:
            found = (np.cumsum(np.bincount(found, minlength=count) > 0) - 1)[found]
    return found


def cut_by(cell: Ints, columns: Floats, most: int) -> Ints:
    """The cells cut at the columns' quantiles, as finely as keeps them within this number."""
    if not columns.size:
        return cell
    each = int(np.clip((most / (cell.max() + 1)) ** (1 / columns.shape[1]), 2, _QUANTILES))
    for column in columns.T:
        some = np.sort(column[:: len(column) // 4096 + 1])
        values = some[run_starts(some)]
        cuts = values[1:] if len(values) <= each else some[np.arange(1, each) * len(some) // each]
        finer = crossed([cell, np.searchsorted(cuts, column, side="right")])
        cell = finer if finer.max() < most else cell
    return cell
