"""A contrast whose units lie in blocks of time."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gmmd.arrays import Floats, Ints
from gmmd.design.blocks import MOST_UNITS, Blocks
from gmmd.design.design import Design
from gmmd.design.regression import Contrast, Nuisance
from gmmd.engine.passes import Passes
from gmmd.errors import bad_design, pasted
from gmmd.explain.adjusted import FLIPS, SHUFFLES, ByUnit, UnitSums
from gmmd.stats.contrasts import Redraws
from gmmd.stats.interval import Uncertainty
from gmmd.stats.neighbours import OfBlocks, effect_in_time, effect_of_one_block

_LEAST_BLOCKS = 4  # of a group, for an interval
_MOST_SHUFFLED = 1 << 17  # tested columns times pairs of blocks


class Units(NamedTuple):
    """Rows that share a block and all that the design tells apart."""

    of_row: Ints
    first: Ints  # a row of each
    block: Ints
    weight: Floats  # which makes their means equally noisy
    is_too_short: bool

    @classmethod
    def of(cls, blocks: Blocks, cell: Ints, nuisance: Nuisance | None) -> Self:
        unit = blocks.units(cell, nuisance)
        if len(sizes := np.bincount(unit)) > MOST_UNITS:
            raise bad_design(
                f"The rows depend on their neighbours in time, but the groups and strata cut the blocks into more "
                f"than {MOST_UNITS:,} parts. Use fewer or, if the rows are independent, give {pasted({'time': False})}."
            )
        first = np.empty(len(sizes), np.intp)
        first[unit] = np.arange(len(unit))
        return cls(unit, first, blocks.of_row[first], np.sqrt(sizes / sizes.mean()), blocks.is_too_short)

    def passes(self, passes: Passes) -> Passes:
        design, first = passes.design, self.first
        stratum = None if design.stratum is None else design.stratum[first]
        nuisance = design.covariates and design.covariates.by_cluster(self.of_row)
        return replace(
            passes, design=Design(design.group[first], design.n_groups, stratum, self.of_row, nuisance)
        )


class ByBlock(ByUnit):
    """Labels swap among blocks that each hold one group. Otherwise the contrast is flipped a block at a time."""

    def __init__(self, sums: UnitSums, contrast: Contrast, floor: float, units: Units) -> None:
        super().__init__(sums, contrast, 1.0 if units.is_too_short else floor)
        self.block, self.sizes, self.is_too_short = units.block[contrast.units], None, units.is_too_short
        self.is_shuffled = (
            not (contrast.has_covariates or contrast.stratum.any())
            and bool((np.diff(self.block) > 0).all())
            and contrast.tested.size * len(self.block) <= _MOST_SHUFFLED
        )
        self.how = SHUFFLES if self.is_shuffled else FLIPS

    def redraws(self, step: int) -> Redraws:
        if not self._redraws:
            self._redraws[0] = OfBlocks(self.contrast, self.block, self.is_shuffled)
        return self._redraws[0]

    @cached_property
    def _counts(self) -> Ints:
        """Of each group's blocks."""
        cells = np.unique(self.passes.design.group[self.contrast.units] * np.intp(1 << 16) + self.block)
        return np.bincount(cells >> 16)

    @cached_property
    def _lone(self) -> int | None:
        """The unit that is the whole of one of two groups, if the other has enough like it to judge it by."""
        counts, weight = np.sort(self._counts[self._counts > 0]), self.contrast.weight
        if not (self.is_shuffled and len(counts) == 2 and counts[0] == 1 and counts[1] > _LEAST_BLOCKS):
            return None
        is_lone = self._counts[self.passes.design.group[self.contrast.units]] == 1
        return int(is_lone.argmax()) if weight.max() <= 1.15 * weight.min() else None

    @property
    def has_replicates(self) -> bool:
        """Some blocks of each group must lie apart."""
        is_enough = super().has_replicates and self._counts[self._counts > 0].min() >= _LEAST_BLOCKS
        return not self.is_too_short and bool(is_enough or self._lone is not None)

    def measured(self, kernel: Floats) -> tuple[Uncertainty, float]:
        """The effect under any kernel between all the units."""
        kernel = kernel[np.ix_(self.contrast.units, self.contrast.units)]
        if self._lone is not None:
            return effect_of_one_block(kernel, self._lone)
        return effect_in_time(kernel, self.contrast, self.block)

    @cached_property
    def effect(self) -> tuple[Uncertainty, float]:
        return self.measured(self.sums.summary.whole())
