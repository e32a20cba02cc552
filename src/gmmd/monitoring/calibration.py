"""The threshold, from streams made of the reference's own held-out rows. See docs/monitor.md, Method.

Rows are drawn without replacement, as in Cobb, Van Looveren and Klaise (2022), and in blocks if they are dependent.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gmmd.arrays import Floats, Ints, ratio
from gmmd.monitoring.averages import Averages
from gmmd.monitoring.features import FALL, View
from gmmd.workers import Workers

_FASTEST, _SLOWER, _MOST_MEMORIES = 4, 3.5, 5
_EVENTS = 30  # false alarms that a simulation must hold, for their rate to be believed
_AIM = 0.8  # of the stated rate, which leaves room for findings, and errs on the quiet side


class Spacing(NamedTuple):
    """How the reference's rows depend on one another."""

    block: int = 1
    inflation: float = 1.0


@dataclass(frozen=True)
class Threshold:
    """A statistic to the power, times its slope and less its offset, is about −log p. The largest raises the alarm."""

    slopes: Floats  # memories by views
    offsets: Floats
    power: float
    height: float

    def evidence(self, statistics: Floats) -> Floats:
        """Rows by memories and views together. The statistics are overwritten."""
        if self.power != 1:
            statistics **= self.power
        statistics *= self.slopes
        statistics -= self.offsets
        return statistics.reshape(len(statistics), -1)


def calibrated(
    features: Floats,
    views: list[View],
    spacing: Spacing,
    run_length: float,
    seed: list[int],
    workers: Workers,
) -> tuple[Averages, Threshold]:
    count, is_slow = len(features), spacing.inflation > 1
    memories = max(_FASTEST, spacing.inflation / 2) * _SLOWER ** np.arange(_MOST_MEMORIES)
    memories = memories[: max(1, np.count_nonzero(memories <= min(count / 10, run_length / 7)))]
    variances = np.outer(1 / (2 * memories - 1), np.ones(features.shape[1]))
    averages, settling = Averages(memories, 1 / variances, views), int(2 * memories[-1])
    if spacing.block > 1:
        # A feature that moves slowly is judged by its own wandering, and the others lose nothing by it.
        actual = np.sum([np.sum(own**2, axis=0) for own in _means(averages, features)], axis=0) / count
        averages = replace(
            averages, precisions=1 / np.maximum(variances, _shrunk(actual, variances, features, memories))
        )

    length = int(min(count, max(2048, 10 * settling)))
    work = features.shape[1] * len(memories)
    rows = np.clip(100 * run_length, 60_000, np.clip(1.5e8 / work, 60_000, 300_000))
    lanes = range(math.ceil(rows / (length - settling)))

    def simulate(lane: int) -> Floats:
        order = _reordered(count, spacing.block, np.random.default_rng([*seed, lane]))[:length]
        return _statistics(averages, features[order])

    statistics = np.stack(list(workers.here(simulate, lanes)))
    # A drawn stream pulls the mean that it is measured from towards itself, and a new one has that mean's error.
    share = np.minimum((2 * memories - 2 + spacing.inflation) / count, 0.5)
    statistics *= ((1 + share) / (1 - share))[:, None]
    if spacing.block > 1:  # cutting the blocks loses some of the dependence
        actual = (
            _statistics(averages, features)[settling:].mean(axis=0) * ((1 + share) / (1 - share))[:, None]
        )
        statistics *= ratio(actual, statistics[:, settling:].mean(axis=(0, 1))).clip(
            1, 1.4 if is_slow else 1.1
        )

    # Long blocks show little that the reference did not, so their far tail is not believed.
    rarest = np.maximum(is_slow * 4 * (memories + spacing.inflation) / count, 0.001).clip(max=0.03)
    # A few odd stretches rule a mean of dependent rows, so its tail is exponential rather than normal.
    threshold = _on_one_scale(statistics[:, settling:], views, rarest, 0.5 if is_slow else 1.0)
    evidence = (
        threshold.evidence(statistics.reshape(-1, *statistics.shape[2:])).max(axis=1).reshape(-1, length)
    )
    wanted = _AIM / run_length
    height = _height(evidence, settling, wanted, is_slow * 6 / count)
    # The features' variances are estimates too, which thickens their tails as it does Student's t.
    rarity = math.log(run_length * len(views) / memories[0])
    margin = 2 * rarity**2 * spacing.inflation / count
    # A run far longer than the reference will hold rows odder than any in it.
    margin += (0.5 if is_slow else 0.2) * math.log(max(run_length / count, 1))
    return averages, replace(threshold, height=height + margin)


def _means(averages: Averages, features: Floats) -> Iterator[Floats]:
    return (
        means for means, _ in averages.in_steps(features, np.zeros(averages.precisions.shape, features.dtype))
    )


def _statistics(averages: Averages, features: Floats) -> Floats:
    return np.concatenate(list(map(averages.statistics, _means(averages, features))))


def _shrunk(actual: Floats, variances: Floats, features: Floats, memories: Floats) -> Floats:
    """The variances that independent rows would give, raised as far as the actual ones show beyond chance."""
    rise = ratio(actual, variances * features.var(axis=0))
    chance = 1 + 3 * np.sqrt(2 * memories / len(features))[:, None]
    return np.asarray(variances * np.maximum.accumulate(np.where(rise > chance, rise, 1), axis=0))


def _reordered(count: int, block: int, rng: np.random.Generator) -> Ints:
    starts = rng.permutation(count // block + (count % block > 0)) * block
    order = (starts[:, None] + np.arange(block)).ravel()
    return np.asarray((order[order < count] + rng.integers(count)) % count)


def _on_one_scale(statistics: Floats, views: list[View], rarest: Floats, power: float) -> Threshold:
    """An exponential tail through two quantiles of each statistic."""
    weights, found = np.array([view.weight for view in views]), []
    # A view that hardly varies in the reference must not take one odd row for a change.
    least = np.array([1 / 3 if view.rule == FALL else 1 for view in views]) * (1 if power == 1 else 0.4)
    for own, share in zip(np.moveaxis(statistics[:, ::2], 2, 0), rarest.tolist(), strict=True):
        low, high = (
            np.quantile(own.reshape(-1, len(views)).T.copy(), [1 - 10 * share, 1 - share], axis=1) ** power
        )
        slope = ratio(math.log(10), np.where(high > 1e-4, np.maximum(high - low, least), 0))
        found.append((slope, np.where(slope > 0, slope * high + math.log(share) - np.log(weights), 0)))
    slopes, offsets = map(np.array, zip(*found, strict=True))
    return Threshold(slopes.astype(float), offsets.astype(float), power, 0.0)


def _height(evidence: Floats, settling: int, wanted: float, least: float) -> float:
    """At which a quiet stream alarms at the wanted rate a row. Rates below the `least` are extrapolated."""
    lanes, length = evidence.shape
    width = int(np.clip(0.1 / max(wanted, least), 1, min(length - settling, 256)))
    starts, quiet = range(settling, length - width + 1, width), max(settling // 2, 16)
    before = np.concatenate([evidence[:, max(start - quiet, 0) : start].max(axis=1) for start in starts])
    within = np.concatenate([evidence[:, start : start + width].max(axis=1) for start in starts])
    before, both = np.sort(before), np.sort(np.maximum(before, within))
    at_risk = np.searchsorted(before, both, side="right")
    rates = np.log(at_risk / np.minimum(np.arange(1, len(both) + 1), at_risk)) / width
    rates = np.maximum.accumulate(rates[::-1])  # rising, as the height falls

    def at(rate: float) -> float:
        return float(np.interp(rate, rates, both[::-1]))

    seen = max(wanted, least, _EVENTS / (lanes * len(starts) * width))
    steepness = 1.0 if least else float(np.clip((at(seen) - at(8 * seen)) / math.log(8), 0.7, 1.3))
    return at(seen) + steepness * math.log(seen / wanted)
