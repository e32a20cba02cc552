"""One comparison's rows, design, views and summary, kept for the test and its follow-ups."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from gmmd.arrays import Mask
from gmmd.designs.binning import BINS, bin_units
from gmmd.designs.bins import Binning
from gmmd.designs.design import Design
from gmmd.engine.engines import Engine
from gmmd.engine.scans import Reducer, scan
from gmmd.engine.space import Space
from gmmd.engine.summary import Summary
from gmmd.samples import Samples
from gmmd.views.plan import Plan


class Draw(IntEnum):
    """What random numbers are for. Each use has its own stream, so a follow-up never depends on another."""

    BINS = 0
    CHECK = 1
    RELABELLINGS = 2
    WEIGHTS = 3
    ROWS = 4
    THINNING = 5


@dataclass(frozen=True)
class Analysis:
    space: Space
    design: Design
    plan: Plan
    engine: Engine
    seed: int
    target_bins: int = BINS
    chosen: Mask | None = None  # the groups that take part; by default all

    @property
    def samples(self) -> Samples:
        return self.space.samples

    def rng(self, draw: Draw) -> np.random.Generator:
        return np.random.default_rng([draw, self.seed])

    def relabelling_seed(self, stage: int = 0) -> tuple[int, ...]:
        return Draw.RELABELLINGS, stage, self.seed

    @cached_property
    def binning(self) -> Binning:
        return bin_units(self.design, self.rng(Draw.BINS), target=self.target_bins, chosen=self.chosen)

    @cached_property
    def summary(self) -> Summary:
        plan = self.plan
        return self.engine.summarise(self.space, plan.kernels, plan.maps, self.binning, self.rng(Draw.CHECK))

    def scan(self, reducer: Reducer) -> Any:
        """Another linear pass over the same bins."""
        return scan(self.space, self.binning, [reducer], self.engine.workers)[0]

    def among(self, groups: Sequence[int]) -> Analysis:
        """The same views of a few groups, which can then have more bins each."""
        return replace(self, chosen=np.isin(np.arange(self.design.n_groups), groups))
