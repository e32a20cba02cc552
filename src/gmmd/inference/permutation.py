"""The permutation test of a summary, under one view or several."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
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
from gmmd.inference.naming import most_telling
from gmmd.inference.statistics import Statistics
from gmmd.inference.weightings import weightings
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

    def map(self, function: Callable[[Ints], Floats], batch: int, workers: Workers) -> Iterator[Floats]:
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
        return tracked(workers.map(run, None, spans), len(spans), "Permutations")


@dataclass(frozen=True)
class Permuted:
    pvalue: float
    relabellings: Relabellings
    view_pvalues: Floats  # each view alone, in the plan's order
    strongest: int
    observed: float
    null: Floats  # some permuted values of the statistic that `observed` is one of


def permutation_test(summary: Summary, plan: Plan, relabellings: Relabellings, workers: Workers) -> Permuted:
    bins, dtype = summary.bins, relabellings.dtype
    matrices = np.empty((len(bins), len(bins), len(plan.kernel_views)), dtype)
    noise = np.zeros((len(plan.views), 1))
    for place, view in enumerate(plan.kernel_views):
        matrices[:, :, place], noise[place] = centred_kernel(summary, view.source)
    scores = [standard_scores(view, summary) for view in plan.feature_views]
    is_scan = [view.is_scan for view in plan.feature_views]
    statistics = Statistics(bins, matrices, scores, is_scan, weightings(bins, plan.is_adaptive))
    values = np.concatenate(list(relabellings.map(statistics, statistics.batch, workers)), axis=-1)

    flat = np.ptp(values, axis=-1, keepdims=True) <= 2 * (tolerance := tie_tolerance(values, noise))
    lowered = values[..., :1] - tolerance
    if values[..., 0].size == 1:
        pvalue = 1.0 if flat.all() else float(np.mean(values >= lowered))
        scale = ratio(1.0, float(values.std()) * ~flat.all())
        null = (values.ravel()[: _KEPT_NULL + 1] - values.mean()) * scale
        return Permuted(pvalue, relabellings, np.array([pvalue]), 0, float(null[0]), null[1:])

    evidence = Evidence(values)
    weights = (np.array([view.weight for view in plan.views])[:, None] * ~flat).astype(dtype)
    weights = ratio(weights, weights.sum()).astype(dtype)
    by_view, observed = (evidence(values) * weights).sum(axis=0), (evidence(lowered) * weights).sum(axis=0)
    observed *= 1 - 16 * np.finfo(dtype).eps
    # Only the name of a view hangs on this, so the observed value need not be part of its own yardstick.
    strengths = (Evidence(values[..., 1:1000]).strength(values[..., :1]) + np.log(weights + 1e-30)).clip(-2)
    strengths += 2 * ~flat
    combined = by_view.sum(axis=0)
    null = np.log10(np.maximum(combined[: _KEPT_NULL + 1], 1e-3))
    return Permuted(
        float(np.mean(combined >= observed.sum())),
        relabellings,
        np.mean(by_view >= observed, axis=1),
        most_telling(plan, strengths.max(axis=0)[:, 0], bins, list(np.moveaxis(matrices, 2, 0)), scores),
        float(null[0]),
        null[1:],
    )


def tie_tolerance(values: Floats, noise: Floats | float = 0.0) -> Floats:
    """How far apart rounding can put two equal statistics. Counting them as ties can only raise p."""
    size = np.abs(values[..., :1]) + np.abs(values[..., :256]).mean(axis=-1, keepdims=True)
    tolerance: Floats = (size * (1e-5 if values.dtype == np.float32 else 1e-10) + noise).astype(values.dtype)
    return tolerance


def centred_kernel(summary: Summary, kernel: int) -> tuple[Floats, float]:
    """A kernel's centred sums with norm 1, and the rounding in them. All zero if that is all there is."""
    bins = summary.bins
    sums, is_apart = summary.tested(kernel)
    sums *= ratio(1.0, max(sums.max(), -sums.min()))  # so that squares stay finite
    rounding = 4 * summary.rounding * float(np.linalg.norm(sums))
    centre(sums, bins.size, bins.stratum, is_apart and not bins.bundled)
    norm = float(np.linalg.norm(sums))
    scale = 1 / norm if norm > 4 * rounding else 0.0
    sums *= scale
    return sums, rounding * scale


def standard_scores(view: View, summary: Summary) -> Floats:
    """A feature view's centred sums, scaled so that its features compete on equal terms."""
    scores = centre_features(view.scores(summary), summary.bins)
    variances = np.einsum("ij,ij->j", scores, scores)
    scores *= ratio(1.0, np.sqrt(variances.sum() if view.keeps_scale else variances))
    return scores
