"""Passes over the rows in their bins: the one place where rows and labels meet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gmmd.arrays import Floats, Mask
from gmmd.design.binning import bin_units
from gmmd.design.bins import Binning
from gmmd.design.design import Design
from gmmd.design.draws import Draw
from gmmd.embedding.plan import Plan
from gmmd.embedding.space import Space
from gmmd.engine.engines import Engine
from gmmd.engine.row_means import row_means
from gmmd.engine.scans import scan
from gmmd.engine.summary import Summary
from gmmd.geometry.binned import Reducer
from gmmd.io.chunks import Rows


@dataclass(frozen=True)
class Passes:
    rows: Rows
    design: Design
    space: Space
    plan: Plan
    engine: Engine
    seed: int
    target_bins: int
    chosen: Mask | None = None  # the groups that take part; by default all

    @cached_property
    def kept(self) -> dict[Any, Any]:
        """What later steps have worked out from these passes, and may need again."""
        return {}

    @cached_property
    def binning(self) -> Binning:
        return bin_units(self.design, Draw.BINS.rng(self.seed), target=self.target_bins, chosen=self.chosen)

    @cached_property
    def summary(self) -> Summary:
        return self.engine.summarise(self.rows, self.space, self.plan, self.binning, self.seed)

    def summary_with_row_means(self, eta: Floats | None = None) -> Summary:
        eta = self.binning.bins.eta if eta is None else eta
        means = row_means(self.plan.first, self.rows.whole(), self.design.group, eta, self.rows.workers)
        return replace(self.summary, row_means=means)

    def scan(self, reducer: Reducer) -> Any:
        """Another linear pass over the same bins."""
        return scan(self.rows, self.binning, [reducer])[0]

    @property
    def by_row(self) -> Self:
        """Without blocks of time, which bear on the noise alone."""
        return self if self.design.blocks is None else replace(self, design=replace(self.design, blocks=None))

    def among(self, groups: Sequence[int]) -> Self:
        """The same views of a few groups, which can then have more bins each."""
        return replace(self, chosen=np.isin(np.arange(self.design.n_groups), groups))
