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
from gmmd.engine.workers import ALONE, Workers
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
        workers = workers if len(spans) > 3 else ALONE  # starting threads would cost more
        return tracked(workers.map(run, None, spans), len(spans), "Permutations")


class PermutationTest:
    """A summary's views, centred and ready for any number of relabellings."""

    def __init__(self, summary: Summary, plan: Plan, dtype: Any) -> None:
        self.plan, self.bins = plan, summary.bins
        self.kernels = np.empty((len(self.bins), len(self.bins), len(plan.kernel_views)), dtype)
        self.noise = np.zeros((len(plan.views), 1))
        for place, view in enumerate(plan.kernel_views):
            self.kernels[:, :, place], self.noise[place] = centred_kernel(summary, view.source)
        self.scores = [standard_scores(view, summary) for view in plan.feature_views]
        is_scan = [view.is_scan for view in plan.feature_views]
        rules = weightings(self.bins, plan.is_adaptive)
        self.statistics = Statistics(self.bins, self.kernels, self.scores, is_scan, rules)

    def run(self, relabellings: Relabellings, workers: Workers) -> Permuted:
        batches = relabellings.map(self.statistics, self.statistics.batch, workers)
        return Permuted(self, np.concatenate(list(batches), axis=-1))


class Permuted:
    """What the relabellings showed. The first of them is the observed one."""

    def __init__(self, test: PermutationTest, values: Floats) -> None:
        """`values` is weightings by views by relabellings."""
        self._test, self._first = test, values[..., :1000].copy()
        tolerance = tie_tolerance(values, test.noise)
        varies = np.ptp(values, axis=-1, keepdims=True) > 2 * tolerance
        weights = np.array([view.weight for view in test.plan.views])[:, None] * varies
        self._weights = ratio(weights, weights.max()).astype(values.dtype)
        lowered = values[..., :1] - tolerance
        if self._weights.size == 1:
            self._by_view, self._observed = values[0] * self._weights[0], lowered[0] * self._weights[0]
        else:
            evidence = Evidence(values)
            self._by_view = np.einsum("wvp,wv->vp", evidence(values), self._weights[..., 0])
            self._observed = (evidence(lowered) * self._weights).sum(axis=0) * (
                1 - 64 * np.finfo(values.dtype).eps
            )
        self._combined = self._by_view.sum(axis=0)
        self.pvalue = int(np.count_nonzero(self._combined >= self._observed.sum())) / values.shape[-1]

    def view_pvalues(self) -> list[float]:
        """Each view alone, in the plan's order."""
        pvalues: list[float] = np.mean(self._by_view >= self._observed, axis=1).tolist()
        return pvalues

    def distribution(self) -> Floats:
        """The observed statistic and then some permuted ones: standardised or, if fused, as log₁₀ evidence."""
        values = self._combined[: _KEPT_NULL + 1]
        if self._weights.size == 1:
            return ratio(values - values.mean(), float(values.std()))
        return np.log10(np.maximum(ratio(values, float(self._weights.sum())), 1e-3))

    def strongest(self) -> int:
        if len(self._by_view) == 1:
            return 0
        # Only a name hangs on this, so the observed value need not be part of its own yardstick.
        strengths = (
            Evidence(self._first[..., 1:]).strength(self._first[..., :1]) if self._first.shape[-1] > 1 else 0
        )
        weighted = np.maximum(strengths + np.log(self._weights + 1e-30) + 2, 0).max(axis=0)[:, 0]
        test = self._test
        return most_telling(
            test.plan, weighted, test.bins, list(np.moveaxis(test.kernels, 2, 0)), test.scores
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
