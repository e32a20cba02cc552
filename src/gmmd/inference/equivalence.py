"""Show that groups are alike: every view's effect is below a margin."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gmmd.arrays import Floats, run_starts
from gmmd.errors import InputError
from gmmd.inference.analysis import Analysis
from gmmd.inference.centring import centre_features
from gmmd.inference.columns import TERM_WEIGHTS, ColumnScores
from gmmd.inference.effect import Estimator
from gmmd.inference.interval import Replicates, Uncertainty


@dataclass(frozen=True)
class Equivalence:
    pvalue: float
    """Small when every effect is shown to be below the margin."""
    margin: float
    view: str
    """Where the groups are least surely alike."""
    statistic: float
    """The effect in that view."""


def equivalence(analysis: Analysis, replicates: Replicates, margin: float) -> Equivalence:
    """All views must pass, so the largest of their p-values needs no adjustment."""
    if not 0 < margin < np.inf:
        raise InputError(f"The margin must be a positive GMMD², such as 0.01, not {margin!r}.")
    found = [
        Equivalence(effect.pvalue_below(margin), margin, view, effect.estimate)
        for view, effect in _effects(analysis, replicates)
    ]
    return max(found, key=lambda outcome: (outcome.pvalue, outcome.statistic))


def _effects(analysis: Analysis, replicates: Replicates) -> Iterator[tuple[str, Uncertainty]]:
    summary, plan = analysis.summary, analysis.plan
    yield plan.kernel_views[0].name, replicates.uncertainty(summary.apart())
    if not plan.is_adaptive:
        return
    # The other views are known only as sums by bin, so pairs within a bin are left out.
    coarse = Replicates(Estimator(summary.bins, between_bins=True))

    def between_bins(sums: Floats) -> Uncertainty:
        sums[summary.bins.together()] = 0
        return coarse.uncertainty(sums)

    for view in plan.kernel_views[1:]:
        yield view.name, between_bins(summary.tested(view.source)[0])
    for view in plan.feature_views:
        if view.is_standard:
            scores = centre_features(view.scores(summary), summary.bins)
            yield view.name, between_bins(TERM_WEIGHTS[0] * scores @ scores.T)
    if analysis.samples.columns is not None:
        columns = ColumnScores(analysis)
        for features in np.split(np.arange(len(columns.column)), run_starts(columns.column)[1:]):
            sums = columns.sums[:, features]
            name = columns.names[columns.column[features[0]]]
            yield f"column {name}", between_bins(sums * columns.weight[features] @ sums.T)
