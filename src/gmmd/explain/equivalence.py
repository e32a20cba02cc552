"""Show that groups are alike: every view's effect is below a margin. See docs/methods.md, Intervals."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gmmd.arrays import Floats
from gmmd.data.schema import Schema
from gmmd.design.blocks import MOST_UNITS
from gmmd.engine.passes import Passes
from gmmd.errors import bad_design, bad_option
from gmmd.explain.adjusted import UnitSums
from gmmd.explain.columns import TERM_WEIGHTS, column_scores
from gmmd.explain.effects import Effect
from gmmd.explain.in_time import ByBlock
from gmmd.explain.testing import groups_adjusted
from gmmd.limits import is_positive
from gmmd.stats.centring import centre_features
from gmmd.stats.effect import Estimator
from gmmd.stats.interval import Replicates, Uncertainty

_FEATURES, _DOUBTFUL = 8, 16


@dataclass(frozen=True)
class Equivalence:
    pvalue: float
    """Small when every effect is shown to be below the margin."""
    margin: float
    view: str
    """Where the groups are least surely alike."""
    statistic: float
    """The effect in that view."""


def equivalence(passes: Passes, schema: Schema | None, effect: Effect, margin: float) -> Equivalence:
    """All views must pass, so the largest of their p-values needs no adjustment."""
    if not is_positive(margin):
        raise bad_option(f"The margin must be a positive GMMD², such as 0.01, not {margin!r}.")
    found = [
        Equivalence(own.pvalue_below(margin), margin, view, own.estimate)
        for view, own in _effects(passes, schema, effect)
    ]
    return max(found, key=lambda outcome: (outcome.pvalue, outcome.statistic))


def _effects(passes: Passes, schema: Schema | None, effect: Effect) -> Iterator[tuple[str, Uncertainty]]:
    plan = passes.plan
    yield plan.kernel_views[0].name, effect.uncertainty
    if not plan.is_adaptive:
        return
    if passes.design.covariates is not None:
        raise bad_option(
            "With covariates, equivalence is tested under one kernel. Name it, as in kernel='gaussian'."
        )
    if passes.design.blocks is None:
        summary = passes.summary
        # The other views are known only as sums by bin, so pairs within a bin are left out.
        coarse = Replicates(Estimator(summary.bins, between_bins=True))

        def between_bins(sums: Floats) -> Uncertainty:
            sums[summary.bins.together] = 0
            return coarse.uncertainty(sums)
    else:
        in_time = groups_adjusted(passes)
        assert isinstance(in_time, ByBlock)
        if not in_time.has_replicates:
            raise bad_design("A group has too few blocks of time to be shown alike. Use a longer stretch.")
        # With so many bins, each unit has its own.
        design = replace(in_time.passes.design, stratum=None)
        passes = replace(in_time.passes, design=design, target_bins=MOST_UNITS)
        summary, seat = passes.summary, UnitSums(passes, is_shared=True).seat

        def between_bins(sums: Floats) -> Uncertainty:
            return in_time.measured(sums[np.ix_(seat, seat)])[0]

    for view in plan.kernel_views[1:]:
        yield view.name, between_bins(summary.tested(view.source)[0])
    for view in plan.feature_views:
        if view.is_standard:
            scores = centre_features(summary.scores(view), summary.bins).astype(summary.bins.dtype)
            # Added up plainly, the noise of many features would leave no margin within reach.
            weight = TERM_WEIGHTS[0] * min(1, (_FEATURES / scores.shape[1]) ** 0.5)
            yield view.name, between_bins(float(weight) * scores @ scores.T)
    for columns in () if schema is None else column_scores(passes, schema):
        # A column can fail only by a large estimate or a large variance.
        variances = np.bincount(columns.column, columns.weight * (columns.sums**2).sum(axis=0))
        doubtful = {*np.argsort(columns.effects())[-_DOUBTFUL:], *np.argsort(variances)[-_DOUBTFUL:]}
        for column in sorted(doubtful):
            features = columns.column == column
            sums = (columns.sums[:, features] * np.sqrt(columns.weight[features])).astype(summary.bins.dtype)
            yield f"column {columns.names[column]}", between_bins(sums @ sums.T)
