"""The ways to a p-value. Each carries its own options and says what it cannot take."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from gmmd.arrays import Floats
from gmmd.design.binning import BINS
from gmmd.design.bins import Bins
from gmmd.design.draws import Draw
from gmmd.design.relabelling import smallest_pvalue
from gmmd.embedding.plan import Plan
from gmmd.engine.summary import Summary
from gmmd.limits import check_count
from gmmd.stats.moments import centred_sums, same_group, standardise
from gmmd.stats.naming import most_telling
from gmmd.stats.paper import Asymptotics, WeightedTest, Weights, alternating, mean_square
from gmmd.stats.permutation import ViewTest, centred_kernel, standard_scores
from gmmd.stats.resampling import Family, resample, rounds_for
from gmmd.stats.weightings import weightings
from gmmd.workers import Workers


@dataclass(frozen=True)
class Significance:
    pvalue: float
    view_pvalues: Sequence[float]
    strongest: int  # the view with the most evidence
    floor: float | None = None  # the smallest p-value possible
    relabellings: int | None = None  # how many were tried, less the observed one if they are random
    is_complete: bool = False  # whether those are all that the design allows
    observed: float | None = None
    null: Floats | None = None  # permuted values of `observed`
    z: float | None = None
    skewness: float | None = None
    asymptotics: Asymptotics | None = None
    redrawn: str | None = None  # how a contrast was, if the labels were not


@dataclass(frozen=True)
class Method(ABC):
    target_bins: ClassVar[int] = BINS
    takes_designs: ClassVar[bool] = False
    needs_row_means: ClassVar[bool] = False

    @abstractmethod
    def test(self, summary: Summary, plan: Plan, seed: int, workers: Workers) -> Significance: ...

    def rounds(self, tests: int) -> list[int]:
        """The permutations for each of so many follow-up tests."""
        return rounds_for(tests, int(getattr(self, "n_resamples", Permutation.n_resamples)))

    @property
    def counts(self) -> tuple[int, ...]:
        """The redraws in each round."""
        return (Permutation.n_resamples,)

    def resampled(
        self, bins: Bins, make: Callable[[Any], Family], seed: int, workers: Workers
    ) -> Significance:
        return _resampled(bins, make, self.counts, seed, workers)

    def for_pairs(self, count: int) -> Method:
        return _InRounds(rounds_of=tuple(self.rounds(count)))


@dataclass(frozen=True)
class Permutation(Method):
    """An exact test, for any design. It tries every arrangement when there are at most `n_resamples`."""

    n_resamples: int = 9999
    takes_designs: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_count("permutations", self.n_resamples)

    def test(self, summary: Summary, plan: Plan, seed: int, workers: Workers) -> Significance:
        return self.resampled(summary.bins, partial(ViewTest, summary, plan), seed, workers)

    @property
    def counts(self) -> tuple[int, ...]:
        return (int(self.n_resamples),)


@dataclass(frozen=True)
class _InRounds(Permutation):
    rounds_of: tuple[int, ...] = ()

    @property
    def counts(self) -> tuple[int, ...]:
        return self.rounds_of


def _resampled(
    bins: Bins, make: Callable[[Any], Family], counts: Sequence[int], seed: int, workers: Workers
) -> Significance:
    pvalues, tried, fused = resample(bins, make, counts, seed, workers)
    (pvalue, *by_view), distribution = pvalues[0].tolist(), fused.distribution()
    return Significance(
        pvalue,
        by_view,
        fused.strongest(),
        floor=min(tried.floor, pvalue),
        relabellings=tried.count - (not tried.is_complete),
        is_complete=tried.is_complete,
        observed=float(distribution[0]),
        null=distribution[1:],
    )


@dataclass(frozen=True)
class Moments(Method):
    """A Pearson III law with the exact permutation mean, variance and skewness.

    Several kernels, and the two weightings of uneven groups, are combined by Bonferroni's rule.
    """

    target_bins: ClassVar[int] = 256

    def for_pairs(self, count: int) -> Method:
        return self

    def test(self, summary: Summary, plan: Plan, seed: int, workers: Workers) -> Significance:
        bins = summary.bins
        labels = [same_group(bins, weighting) for weighting in weightings(bins, adaptive=False)]
        scores = [standard_scores(view, summary) for view in plan.feature_views]
        matrices = [centred_kernel(summary, view.source)[0] for view in plan.kernel_views]
        kernels = (centred_sums(own, summary) for own in chain(matrices, (own @ own.T for own in scores)))
        found = [[standardise(same, kernel) for same in labels] for kernel in kernels]
        floor = smallest_pvalue(bins)
        pvalues = np.array([[1.0 if z is None else z.pvalue for z in row] for row in found])
        by_view = (pvalues.min(axis=1) * len(labels)).clip(floor, 1)
        weights = np.array([view.weight for view in plan.views])
        shared = by_view * weights.sum() / weights
        strongest = int(shared.argmin())
        z, skewness = found[strongest][int(pvalues[strongest].argmin())] or (0.0, 0.0)
        pvalue = min(float(shared[strongest]), 1.0)
        strengths = np.log(weights / weights.max() / pvalues.min(axis=1)).clip(0)
        named = most_telling(plan, strengths, bins, matrices, scores)
        return Significance(pvalue, by_view.tolist(), named, floor=floor, z=z, skewness=skewness)


@dataclass(frozen=True)
class Normal(Method):
    """The paper's test, which weights the cross terms so that the estimate is normal under the null.

    `corrected=False` gives the paper's own statistic, whose false positives can reach 100%.
    """

    gamma: float = 0.1
    corrected: bool = True
    weights: Weights = alternating
    """`weights(count, gamma)` gives a group's sequence, which must meet the paper's A3 to A5."""
    needs_row_means: ClassVar[bool] = True

    def __post_init__(self) -> None:
        mean_square(self.weights, self.gamma)

    def test(self, summary: Summary, plan: Plan, seed: int, workers: Workers) -> Significance:
        test = WeightedTest(summary, self.weights, self.gamma)
        z, asymptotics = test.corrected(Draw.WEIGHTS.rng(seed)) if self.corrected else test.uncorrected()
        if z is None:
            return Significance(1.0, [1.0], 0, z=0.0, skewness=0.0, asymptotics=asymptotics)
        floor = smallest_pvalue(summary.bins) if self.corrected else None
        pvalue = max(z.pvalue, floor or 0)
        return Significance(pvalue, [pvalue], 0, floor, z=z.z, skewness=z.skewness, asymptotics=asymptotics)


METHODS: dict[str, type[Method]] = {"permutation": Permutation, "moments": Moments, "normal": Normal}
