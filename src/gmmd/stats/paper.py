"""The paper's weighted estimator, its variances, and the normal test with and without corrections.

See docs/paper.md, which numbers the formulas as the paper does.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from gmmd.arrays import Floats, ratio
from gmmd.engine.summary import Summary
from gmmd.errors import bad_option
from gmmd.limits import is_positive
from gmmd.stats.centring import centre
from gmmd.stats.effect import Estimator, naive_estimate
from gmmd.stats.moments import Standardised, centred_sums, same_group, standardise
from gmmd.stats.weightings import gmmd_weights

Weights: TypeAlias = Callable[[int, float], Floats]


def alternating(count: int, gamma: float) -> Floats:
    """The weights 1 + (−1)^i γ, from i = 1."""
    weights = np.full(count, 1.0 + gamma)
    weights[::2] = 1 - gamma
    return weights


def _weights_for(weights: Weights, count: int, gamma: float) -> Floats:
    values = np.asarray(weights(count, gamma), dtype=np.float64)
    if values.shape != (count,) or not np.isfinite(values).all() or values.min() < 0:
        raise bad_option(
            f"weights({count}, {gamma}) must give {count} finite numbers, none of them negative."
        )
    return values


def mean_square(weights: Weights, gamma: float) -> float:
    """k²(γ), after checking A3 to A5."""
    if not is_positive(gamma) or gamma > 1:
        raise bad_option(f"gamma must be above 0 and at most 1, not {gamma!r}.")
    if not callable(weights):
        raise bad_option("weights= takes a function: weights(count, gamma) gives that many weights.")
    return _limit_of_squares(weights, gamma)


@lru_cache(maxsize=32)
def _limit_of_squares(weights: Weights, gamma: float) -> float:
    """Limits are judged by comparing short sequences with one over a hundred times as long."""
    short = [_weights_for(weights, count, gamma) for count in range(720, 732)]
    long = _weights_for(weights, 110_880, gamma)
    if abs(long.sum() - len(long)) > 2 * max(abs(values.sum() - len(values)) for values in short) + 2:
        raise bad_option("The weights break A3: their sum must stay within a constant of their number.")
    if long.max() > 1.5 * max(values.max() for values in short):
        raise bad_option("The weights break A4: they must be bounded, however many there are.")
    if long.var() <= short[0].var() / 4 or long.var() < 1e-12:
        raise bad_option("The weights break A5: their mean square must tend to a limit above 1.")
    return float(np.mean(long**2))


@dataclass(frozen=True)
class Asymptotics:
    """The weighted estimate and the variances of √n times it."""

    weighted: float
    null_variance: float
    """Proposition 2, with the factor 4 once."""
    variance: float
    """Theorem 1, by plug-in."""
    standard_error: float
    """Of `weighted`, by Theorem 1. If corrected, it includes the second-order term."""


class WeightedTest:
    def __init__(self, summary: Summary, weights: Weights, gamma: float) -> None:
        assert summary.row_means is not None
        means, group, eta = summary.row_means, summary.row_means.group, summary.row_means.eta
        self.summary, self.means, self.group, self.eta = summary, means, group, eta
        self.sizes = np.bincount(group)
        self.square = mean_square(weights, gamma)
        self.sequences = [_weights_for(weights, size, gamma) for size in self.sizes.tolist()]
        self.cross = means.pooled - eta[group] * means.own  # the paper's V_j, before centring

    def _variances(self, values: Floats) -> Floats:
        centred = values - (np.bincount(self.group, values) / self.sizes)[self.group]
        return np.bincount(self.group, centred**2) / self.sizes

    def _cross_term(self, sequences: list[Floats]) -> float:
        """Σ_j (2 / n_j) Σ_i w_i V_j(X_i), for weights in the order of each group's rows."""
        rows = np.argsort(self.group, kind="stable")
        return float(2 * np.concatenate(sequences) @ (self.cross / self.sizes[self.group])[rows])

    def as_printed(self) -> float:
        return naive_estimate(self.summary, self.eta) - self._cross_term([k - 1 for k in self.sequences])

    def _asymptotics(self, weighted: float, second_order: float) -> Asymptotics:
        eta, means, share = self.eta, self.means, self.eta[self.group]
        u = (1 - 2 * share + len(eta) * share) * means.own + share * (means.own - means.total)
        by_group = self._variances(u - self.cross) + (self.square - 1) * self._variances(self.cross)
        variance = float(4 * by_group @ (1 / eta))
        null = 4 * (self.square - 1) * (eta @ self._variances(means.pooled)) * np.sum((1 - eta) ** 2 / eta)
        # The plug-in variance holds the second-order one twice over.
        error = math.sqrt(max(variance / len(share) - second_order, second_order))
        return Asymptotics(weighted, float(null), variance, error)

    def uncorrected(self) -> tuple[Standardised | None, Asymptotics]:
        found = self._asymptotics(self.as_printed(), 0.0)
        if found.null_variance <= 1e-24:
            return None, found
        return Standardised(found.weighted * math.sqrt(len(self.group) / found.null_variance), 0.0), found

    def corrected(self, rng: np.random.Generator) -> tuple[Standardised | None, Asymptotics]:
        """Shuffled and centred weights on the unbiased estimate, with its own variance and skewness added."""
        summary, bins = self.summary, self.summary.bins
        sequences = [rng.permutation(k - k.mean()) for k in self.sequences]
        estimator, sums = Estimator(bins), summary.apart()
        weighted = estimator(sums) - self._cross_term(sequences)
        squares = np.array([k @ k for k in sequences])
        first = float(4 * np.sum(squares * self._variances(self.cross) / (self.sizes * (self.sizes - 1))))

        # The permutation variance of the unbiased estimate: exact for bins of one row.
        count, pairs = len(self.group), estimator.pairs()
        centre(sums, bins.size, bins.stratum, 1.0)
        np.fill_diagonal(sums, 0)
        mean_square = ratio(sums**2, pairs).sum() / (len(bins) * (len(bins) - 1))
        second = float(2 * np.vdot(estimator.by_bin() ** 2, pairs) * mean_square * (count - 1) / (count - 3))

        found = self._asymptotics(weighted, second)
        alone = standardise(same_group(bins, gmmd_weights(bins)), centred_sums(summary.apart(), summary))
        if alone is None:
            return None, found
        skewness = alone.skewness * (second / (first + second)) ** 1.5
        return Standardised(weighted / math.sqrt(first + second), skewness), found
