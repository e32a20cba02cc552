"""How far the estimate can be from the true GMMD², judged by how its replicates disagree.

See docs/methods.md, Intervals.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from gmmd.arrays import Floats, largest_eigenvalue, ratio, row_spans, sum_by, sum_by_pair
from gmmd.engine.summary import Summary
from gmmd.errors import bad_option
from gmmd.limits import is_positive
from gmmd.stats.centring import centre
from gmmd.stats.effect import Estimator


@dataclass(frozen=True)
class Interval:
    estimate: float
    low: float
    high: float
    level: float

    @classmethod
    def around(cls, estimate: float, standard_error: float, level: float) -> "Interval":
        half = NormalDist().inv_cdf((1 + level) / 2) * standard_error
        return cls(estimate, estimate - half, estimate + half, level)


def check_level(level: float) -> None:
    if not is_positive(level) or level >= 1:
        raise bad_option(f"The confidence level must lie between 0 and 1, such as 0.95, not {level!r}.")


@dataclass(frozen=True)
class Uncertainty:
    """An estimate whose variance is `floor + slope × θ` when the truth is θ."""

    estimate: float
    floor: float
    slope: float
    freedom: float  # degrees of freedom of that variance

    @classmethod
    def fitted(
        cls, estimate: float, floor: float, jackknife: float, steepest: float, freedom: float
    ) -> "Uncertainty":
        # The jackknife counts the second-order variance twice. Near zero the slope is lost in noise, so it
        # leans on the steepest possible: that of a difference along the direction of most variation.
        prior = math.sqrt(floor) / 2
        steepest = steepest or math.sqrt(8 * floor)
        slope = ratio(max(jackknife - 2 * floor, 0) + steepest * prior, max(estimate, 0) + prior)
        return cls(estimate, floor, float(slope), freedom)

    def interval(self, level: float, ceiling: float = math.inf) -> Interval:
        """Every θ from 0 to the ceiling that a test would accept."""
        check_level(level)
        # Wallace's (1959) normal approximation to Student's t, which spares importing SciPy.
        z = NormalDist().inv_cdf((1 + level) / 2) * (8 * self.freedom + 3) / (8 * self.freedom + 1)
        t2 = self.freedom * math.expm1(z * z / self.freedom)
        middle = self._bounded + t2 * self.slope / 2
        half = math.sqrt(max(middle**2 - self._bounded**2 + t2 * self.floor, 0))
        low, high = (min(max(end, 0.0), ceiling) for end in (middle - half, middle + half))
        return Interval(self.estimate, low, high, level)

    def pvalue_below(self, margin: float) -> float:
        """For the null hypothesis that θ ≥ margin."""
        from scipy.special import stdtr

        deviation = math.sqrt(self.floor + self.slope * margin)
        if deviation == 0:
            return 1e-300 if self.estimate < margin else 1.0
        return max(float(stdtr(self.freedom, (self._bounded - margin) / deviation)), 1e-300)

    @property
    def _bounded(self) -> float:
        """An estimate far below zero is bad luck, and no evidence that θ is smaller still."""
        return max(self.estimate, -math.sqrt(self.floor))


class Replicates:
    """Independent parts of the data: the bins of each cell or, where strata are small, the strata."""

    def __init__(self, estimator: Estimator) -> None:
        self.estimator, bins = estimator, estimator.bins
        is_lone = np.bincount(estimator.cell)[estimator.cell] == 1
        lone = bins.size[is_lone].sum() / bins.size.sum()
        self.by_stratum = lone > 0.2 and len(bins.counts) > 2
        # A pair of replicates adds noise in proportion to this.
        self.exposure = self._by_replicate(lambda span: estimator.pairs(span) * estimator.by_bin(span) ** 2)
        if self.by_stratum:
            self.size = (bins.counts * (1 - bins.shares)).sum(axis=1)
            self.family, lone = np.zeros(len(self.size), dtype=np.intp), 0.0
        else:
            self.size, self.family = bins.size.astype(np.float64), estimator.cell
        self.members = np.bincount(self.family)
        self.total = np.bincount(self.family, self.size)
        spread = 1 - np.bincount(self.family, self.size**2) / self.total**2
        self.inflation = ratio(4.0, spread * (self.members > 1) * (1 - lone))
        has_pairs = int(np.count_nonzero(self.exposure)) > int(np.count_nonzero(self.exposure.diagonal()))
        self.is_enough = estimator.is_defined and has_pairs and bool(self.members.max() > 1 + self.by_stratum)

    def _by_replicate(self, rows: Callable[[slice], Floats]) -> Floats:
        bins = self.estimator.bins
        dtype = np.float64 if len(bins) <= 1024 else np.float32  # these only weigh a variance
        if self.by_stratum:
            return sum_by_pair(rows, bins.stratum).astype(dtype)
        return np.concatenate([rows(span).astype(dtype) for span in row_spans(len(bins))])

    def uncertainty(self, sums: Floats, pull: Floats | None = None) -> Uncertainty:
        """`sums` is overwritten. `pull` is each bin's part in a further term, to be taken from the estimate."""
        bins, family = self.estimator.bins, self.family
        estimate = self.estimator(sums)
        if not self.estimator.between_bins and not self.by_stratum:  # a stratum's contrasts need no centring
            centre(sums, bins.size, np.zeros(len(bins), dtype=np.intp), 1.0)
        parts = self._by_replicate(lambda span: sums[span] * self.estimator.by_bin(span))
        np.fill_diagonal(parts, 0)
        crude = self._mean_noise(parts)
        effects = centre(parts, self.size, family, self.size)
        steepest = 4 * largest_eigenvalue(parts.__matmul__, parts[np.vecdot(parts, parts).argmax()])
        floor = self._second_order(parts, crude)
        steepest *= steepest**2 > 1e-12 * floor  # in a tiny design, centring leaves only rounding

        influence: Floats = effects @ self.total
        if pull is not None:
            influence = influence - (np.bincount(bins.stratum, pull) if self.by_stratum else pull) / 2
        influence = influence - self.size * (np.bincount(family, influence) / self.total)[family]
        by_family = np.bincount(family, influence**2) * self.inflation
        jackknife = float(by_family.sum())
        satterthwaite = float(ratio(1.0, np.sum(ratio(ratio(by_family, jackknife) ** 2, self.members - 1.0))))
        freedom = max(satterthwaite or float(np.sum(self.members - 1)), 1.0)

        return Uncertainty.fitted(estimate, floor, jackknife, steepest, freedom)

    def _mean_noise(self, parts: Floats) -> float:
        return float(ratio(float(np.vdot(parts, parts)), self.exposure.sum() - np.trace(self.exposure)))

    def _second_order(self, residuals: Floats, crude: float) -> float:
        """The variance that remains when the groups are alike, from each pair of families' residuals."""
        residuals *= residuals
        has_noise = self.exposure > 0
        residuals *= has_noise
        np.divide(residuals, self.exposure, out=residuals, where=has_noise)
        squares = sum_by_pair(residuals, self.family)
        members = self.members.astype(np.float64)
        freedom = np.outer(members - 1, members - 1)
        np.fill_diagonal(freedom, np.maximum(members * (members - 3), 0))
        freedom *= (exposure := sum_by_pair(self.exposure, self.family)) > 0
        pooled = squares.sum() / freedom.sum() if freedom.sum() >= 4 else crude
        return float(2 * np.vdot(exposure, (squares + pooled) / (freedom + 1)))


def relative_interval(summary: Summary, replicates: Replicates, level: float) -> Interval:
    """θ / (θ + W), where W is the variance within groups, weighted as θ weights them.

    This is the share of the squared distance between units of different groups that is due to the groups.
    """
    bins, sums = summary.bins, summary.apart()
    sizes = bins.group_sizes
    with_own = sum_by(sums, bins.group, bins.n_groups)[bins.group, np.arange(len(bins))]
    first, second = bins.together
    is_own = bins.group[first] == bins.group[second]
    pairs = sizes**2 - np.bincount(bins.group[first], bins.size[first] * is_own)
    norms = ratio(np.bincount(bins.group, with_own), pairs)
    weight = 1 + (bins.n_groups - 2) * bins.eta
    within = float(weight @ (np.bincount(bins.group, summary.selves()) / sizes - norms))
    estimate = replicates.estimator(sums)
    if within <= 8 * summary.rounding * abs(float(weight @ norms)):
        share = float(estimate > 8 * summary.rounding * abs(float(weight @ norms)))
        return Interval(share, share, share, level)
    pull = weight[bins.group] * (
        summary.selves() / sizes[bins.group] - 2 * ratio(with_own, pairs[bins.group])
    )
    found = replicates.uncertainty(sums, pull * max(estimate, 0) / within).interval(level)
    share, low, high = (value / (value + within) for value in (max(estimate, 0.0), found.low, found.high))
    return Interval(share, low, high, level)
