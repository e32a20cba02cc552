"""The permutation test of a summary, under one view or several."""

from __future__ import annotations

from typing import Any, Protocol, Self

import numpy as np

from gmmd.arrays import Floats, Ints, Mask, ratio
from gmmd.embedding.plan import Plan, View
from gmmd.engine.summary import Summary
from gmmd.stats.centring import centre, centre_features
from gmmd.stats.fusion import Evidence
from gmmd.stats.naming import most_telling
from gmmd.stats.resampling import tie_tolerance
from gmmd.stats.statistics import Statistics
from gmmd.stats.weightings import weightings


class ViewTest:
    """A summary's views, centred and ready for any number of relabellings. It is a family of one test."""

    pilot = 9999

    def __init__(self, summary: Summary, plan: Plan, dtype: Any) -> None:
        self.plan, self.bins = plan, summary.bins
        self.kernels = np.empty((len(self.bins), len(self.bins), len(plan.kernel_views)), dtype)
        self.noise = np.zeros((len(plan.views), 1))
        for place, view in enumerate(plan.kernel_views):
            # Sums in single precision are too large to be copied once more.
            room = self.kernels[:, :, place] if self.bins.dtype is dtype is np.float32 else None
            self.kernels[:, :, place], self.noise[place] = centred_kernel(summary, view.source, room)
        self.scores = [standard_scores(view, summary) for view in plan.feature_views]
        is_scan = [view.is_scan for view in plan.feature_views]
        rules = weightings(self.bins, plan.is_adaptive)
        self._statistics = Statistics(self.bins, self.kernels, self.scores, is_scan, rules)
        self.batch, self.size = self._statistics.batch, len(rules) * len(plan.views)

    def values(self, labels: Ints) -> Floats:
        """Weightings by views by relabellings."""
        return self._statistics(labels)

    def tally(self, observed: Floats, seen: Floats) -> Fused:
        return Fused(self, observed, seen)

    def only(self, tests: Mask) -> Self:
        return self

    def named(self, strengths: Floats) -> int:
        return most_telling(
            self.plan, strengths, self.bins, list(np.moveaxis(self.kernels, 2, 0)), self.scores
        )


class OfViews(Protocol):
    plan: Plan
    size: int
    noise: Floats  # the rounding in each view's statistic

    def named(self, strengths: Floats) -> int:
        """The view that tells most, given each one's −log p."""


class Fused:
    """The views' statistics on one scale, which is learnt from the relabellings that were seen."""

    def __init__(self, test: OfViews, observed: Floats, seen: Floats) -> None:
        tolerance = tie_tolerance(observed, seen, test.noise)
        self._test, self._evidence = test, Evidence(seen) if test.size > 1 else None
        varies = test.size == 1 or np.ptp(seen, axis=-1, keepdims=True) > 2 * tolerance
        weights = np.array([view.weight for view in test.plan.views])[:, None] * varies
        self._weights = ratio(weights, weights.max()).astype(seen.dtype)
        self._observed, self._values, self._seen = observed, seen, self._by_view(seen)
        rounding = 64 * np.finfo(seen.dtype).eps * (test.size > 1)
        self._reach = self._by_view(observed - tolerance) * (1 - rounding)

    def _by_view(self, values: Floats) -> Floats:
        if self._evidence is None:
            return np.asarray(values[0])
        scores: Floats = np.einsum("wvp,wv->vp", self._evidence(values), self._weights[..., 0])
        return scores

    def __call__(self, values: Floats) -> Ints:
        """The count for the views together, and then for each alone."""
        scores = self._seen if values is self._values else self._by_view(values)
        together = np.count_nonzero(scores.sum(axis=0) >= self._reach.sum())
        return np.append(together, np.count_nonzero(scores >= self._reach, axis=1))[None]

    def distribution(self) -> Floats:
        """The observed statistic and then some that were seen: standardised or, if fused, as log₁₀ evidence."""
        values = np.append(self._by_view(self._observed).sum(), self._seen[:, 1:10_001].sum(axis=0))
        if self._evidence is None:
            return ratio(values - values.mean(), float(values.std()))
        return np.log10(np.maximum(ratio(values, float(self._weights.sum())), 1e-3))

    def strongest(self) -> int:
        test, seen = self._test, self._values
        if len(test.plan.views) == 1:
            return 0
        # Only a name hangs on this, so the observed value need not be part of its own yardstick.
        strengths = Evidence(seen[..., 1:1000]).strength(self._observed) if seen.shape[-1] > 1 else 0
        weighted = np.maximum(strengths + np.log(self._weights + 1e-30) + 2, 0).max(axis=0)[:, 0]
        return test.named(weighted)


def centred_kernel(summary: Summary, kernel: int, out: Floats | None = None) -> tuple[Floats, float]:
    """A kernel's centred sums with norm 1, and the rounding in them. All zero if that is all there is."""
    bins = summary.bins
    sums, is_apart = summary.tested(kernel, out)
    sums *= ratio(1.0, max(sums.max(), -sums.min()))  # so that squares stay finite
    rounding = 4 * summary.rounding * _norm(sums)
    centre(sums, bins.size, bins.stratum, is_apart * bins.diagonal_gap)
    norm = _norm(sums)
    scale = 1 / norm if norm > 4 * rounding else 0.0
    sums *= scale
    return sums, rounding * scale


def _norm(matrix: Floats) -> float:
    return float(np.sqrt(np.vecdot(matrix, matrix).sum(dtype=np.float64)))


def standard_scores(view: View, summary: Summary) -> Floats:
    """A feature view's centred sums, scaled so that its features compete on equal terms."""
    scores = centre_features(summary.scores(view), summary.bins)
    variances = np.einsum("ij,ij->j", scores, scores)
    scores *= ratio(1.0, np.sqrt(variances.sum() if view.keeps_scale else variances))
    return scores
