"""The effect and its uncertainty, whatever the design."""

from functools import cached_property
from typing import Protocol

import numpy as np

from gmmd.engine.passes import Passes
from gmmd.engine.summary import Summary
from gmmd.explain.adjusted import Adjusted
from gmmd.explain.in_time import ByBlock
from gmmd.explain.testing import groups_adjusted
from gmmd.stats.effect import Estimator
from gmmd.stats.interval import Interval, Replicates, Uncertainty, relative_interval


class Effect(Protocol):
    @property
    def statistic(self) -> float: ...
    @property
    def has_replicates(self) -> bool: ...
    @property
    def uncertainty(self) -> Uncertainty: ...
    def share(self, level: float) -> Interval:
        """On the 0-to-1 scale."""


def effect_of(passes: Passes) -> Effect:
    return OfContrast(groups_adjusted(passes)) if passes.design.has_contrast else OfSummary(passes.summary)


class OfSummary:
    def __init__(self, summary: Summary) -> None:
        self.summary, self.estimator = summary, Estimator(summary.bins)

    @cached_property
    def statistic(self) -> float:
        return self.estimator(self.summary.apart())

    @cached_property
    def replicates(self) -> Replicates:
        return Replicates(self.estimator)

    @property
    def has_replicates(self) -> bool:
        return self.replicates.is_enough

    @cached_property
    def uncertainty(self) -> Uncertainty:
        return self.replicates.uncertainty(self.summary.apart())

    def share(self, level: float) -> Interval:
        return relative_interval(self.summary, self.replicates, level)


class OfContrast:
    def __init__(self, adjusted: Adjusted) -> None:
        self.adjusted, self.has_replicates = adjusted, adjusted.has_replicates
        self.uncertainty, self._explained = adjusted.effect
        self.statistic = self.uncertainty.estimate

    def share(self, level: float) -> Interval:
        """As with strata, what the covariates explain counts as variation within the groups."""
        passes = self.adjusted.passes
        if passes.design.unit_of_row is None or isinstance(self.adjusted, ByBlock):
            first = passes.plan.first.precise()
            values = first.kernels[0].apply(first.geometry.among(passes.space.landmarks(1024)))
        else:
            values = self.adjusted.sums.among_some_clusters()
        total = (np.trace(values) - values.sum() / len(values)) / (len(values) - 1)
        within = (
            2
            * (passes.design.n_groups - 1)
            * max(float(total) - max(self._explained, 0), 1e-9 * total, 1e-300)
        )
        found = self.uncertainty.interval(level)
        share, low, high = (own / (own + within) for own in (max(self.statistic, 0.0), found.low, found.high))
        return Interval(share, low, high, level)
