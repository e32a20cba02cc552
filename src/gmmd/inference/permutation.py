"""The permutation test of a summary, under one view or several."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gmmd.arrays import Floats, Ints, ratio, slices
from gmmd.designs.bins import Bins
from gmmd.designs.relabelling import all_labels, log_arrangements, random_labels
from gmmd.engine.progress import tracked
from gmmd.engine.summary import Summary
from gmmd.engine.workers import Workers
from gmmd.inference.centring import centre, centre_features
from gmmd.inference.fusion import Evidence
from gmmd.inference.statistics import Statistics, weightings
from gmmd.views.plan import Plan, View

_KEPT_NULL = 10_000


@dataclass(frozen=True)
class Relabellings:
    """All arrangements if there are no more than `wanted`, and otherwise that many at random."""

    bins: Bins
    wanted: int
    seed: tuple[int, ...]
    count: int  # the observed one included
    is_complete: bool
    floor: float  # the smallest p-value that the design and this count allow

    @classmethod
    def of(cls, bins: Bins, wanted: int, seed: tuple[int, ...]) -> Relabellings:
        total, alike = log_arrangements(bins)
        is_complete = total < math.log(wanted + 0.5)
        count = round(math.exp(total)) if is_complete else wanted + 1
        floor = round(math.exp(alike)) / count if is_complete else max(1 / count, math.exp(alike - total))
        return cls(bins, wanted, seed, count, is_complete, floor)

    @property
    def dtype(self) -> Any:
        return np.float64 if self.is_complete else np.float32

    def map(self, function: Callable[[Ints], Floats], batch: int, workers: Workers) -> list[Floats]:
        """The function of each batch of relabellings. The first of the first batch is the observed one."""
        listed = all_labels(self.bins) if self.is_complete else None

        def run(_: None, span: slice) -> Floats:
            if listed is not None:
                return function(listed[span])
            labels = random_labels(self.bins, span.stop - span.start, [span.start, *self.seed])
            if span.start == 0:
                labels[0] = self.bins.group
            return function(labels)

        spans = slices(0, self.count, batch)
        return list(tracked(workers.map(run, None, spans), len(spans), "Permutations"))


@dataclass(frozen=True)
class Permuted:
    pvalue: float
    relabellings: Relabellings
    view_pvalues: Floats  # each view alone, in the plan's order
    view_evidence: Floats  # each view's share of the observed combined statistic
    observed: float
    null: Floats  # some permuted values of the statistic that `observed` is one of


def permutation_test(summary: Summary, plan: Plan, relabellings: Relabellings, workers: Workers) -> Permuted:
    bins, dtype = summary.bins, relabellings.dtype
    matrices, noise = _centred_kernels(summary, plan.kernel_views, dtype)
    scores = [standard_scores(view, summary) for view in plan.feature_views]
    statistics = Statistics(bins, matrices, scores, weightings(bins, plan.is_adaptive))
    values = np.concatenate(relabellings.map(statistics, statistics.batch, workers), axis=-1)

    noise = np.append(noise, np.zeros(len(scores)))[:, None]
    flat = np.ptp(values, axis=-1, keepdims=True) <= 2 * (tolerance := tie_tolerance(values, noise))
    lowered = values[..., :1] - tolerance
    if values[..., 0].size == 1:
        pvalue = 1.0 if flat.all() else float(np.mean(values >= lowered))
        scale = ratio(1.0, float(values.std()) * ~flat.all())
        null = (values.ravel()[: _KEPT_NULL + 1] - values.mean()) * scale
        return Permuted(pvalue, relabellings, np.array([pvalue]), np.ones(1), float(null[0]), null[1:])

    evidence = Evidence(values)
    weights = (np.array([view.weight for view in plan.views])[:, None] * ~flat).astype(dtype)
    weights = ratio(weights, weights.sum()).astype(dtype)
    by_view, observed = (evidence(values) * weights).sum(axis=0), (evidence(lowered) * weights).sum(axis=0)
    observed *= 1 - 16 * np.finfo(dtype).eps
    combined = by_view.sum(axis=0)
    null = np.log10(np.maximum(combined[: _KEPT_NULL + 1], 1e-3))
    return Permuted(
        float(np.mean(combined >= observed.sum())),
        relabellings,
        np.mean(by_view >= observed, axis=1),
        ratio(observed[:, 0], observed.sum()),
        float(null[0]),
        null[1:],
    )


def tie_tolerance(values: Floats, noise: Floats | float = 0.0) -> Floats:
    """How far apart rounding can put two equal statistics. Counting them as ties can only raise p."""
    size = np.abs(values[..., :1]) + np.abs(values[..., :256]).mean(axis=-1, keepdims=True)
    tolerance: Floats = (size * (1e-5 if values.dtype == np.float32 else 1e-10) + noise).astype(values.dtype)
    return tolerance


def _centred_kernels(summary: Summary, views: Sequence[View], dtype: Any) -> tuple[Floats, Floats]:
    """Bins by bins by views, each of norm 1, and the rounding that centring leaves in each."""
    bins = summary.bins
    matrices, noise = np.zeros((len(bins), len(bins), len(views)), dtype), np.zeros(len(views))
    for place, view in enumerate(views):
        sums, is_apart = summary.tested(view.source)
        sums *= ratio(1.0, max(sums.max(), -sums.min()))  # so that squares stay finite
        rounding = 4 * summary.rounding * np.linalg.norm(sums)
        centre(sums, bins.size, bins.stratum, is_apart and not bins.bundled)
        if (norm := np.linalg.norm(sums)) > 4 * rounding:
            np.multiply(sums, 1 / norm, out=matrices[:, :, place], casting="same_kind")
            noise[place] = rounding / norm
    return matrices, noise


def standard_scores(view: View, summary: Summary) -> Floats:
    """A feature view's centred sums, scaled so that its candidates compete on equal terms."""
    assert view.scores is not None
    scores = centre_features(view.scores(summary), summary.bins)
    variances = np.einsum("ijk,ijk->jk", scores, scores)
    if view.keeps_scale:
        variances = variances.sum(keepdims=True)
    scores *= ratio(1.0, np.sqrt(variances))
    return scores
