"""The one driver that turns statistics into permutation p-values, for the overall test, pairs and columns alike.

See docs/methods.md, The permutation test, and Pairs and columns.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from gmmd.arrays import Floats, Ints, Mask, slices
from gmmd.design.bins import Bins
from gmmd.design.draws import Draw
from gmmd.design.relabelling import listed_labels, log_arrangements, random_labels
from gmmd.limits import LIMITS
from gmmd.progress import tracked
from gmmd.workers import ALONE, Workers

_KEPT_VALUES = 1 << 22  # past this, statistics are counted a batch at a time and then forgotten


class Family(Protocol):
    """Tests that share their relabellings."""

    batch: int  # relabellings that are best taken at once
    size: int  # statistics that each one gives
    pilot: int  # relabellings that `tally` wants to see, if it cannot see them all

    def values(self, labels: Ints) -> Floats:
        """The statistics, with the relabellings along the last axis."""

    def tally(self, observed: Floats, seen: Floats) -> Callable[[Floats], Ints]:
        """What counts the relabellings that reach the observed one: a row for each test, its own count first."""

    def only(self, tests: Mask) -> Family: ...


@dataclass(frozen=True)
class Relabellings:
    """All arrangements if there are no more than are wanted, and otherwise that many at random."""

    bins: Bins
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
        return cls(bins, seed, count, is_complete, floor)

    def map(self, function: Callable[[Ints], Floats], batch: int, workers: Workers) -> Iterator[Floats]:
        """The function of each batch of relabellings. The first of the first batch is the observed one."""

        def run(span: slice) -> list[Floats]:
            if self.is_complete:
                labels = listed_labels(self.bins, span)
            else:
                labels = random_labels(self.bins, span.stop - span.start, [span.start, *self.seed])
                labels[: span.start == 0] = self.bins.group
            return [function(labels[own]) for own in slices(0, len(labels), batch)]

        # Listing costs the same for few relabellings as for many, so it is done for several batches at once.
        spans = slices(0, self.count, max(batch, 8192) if self.is_complete else batch)
        found = (workers if len(spans) > 3 else ALONE).here(run, spans)  # starting threads would cost more
        return (values for several in tracked(found, len(spans), "Permutations") for values in several)


class Resampled(NamedTuple):
    pvalues: Floats  # as `Family.tally` lays them out
    tried: Relabellings  # in the last round
    tally: Any  # of the last round


def rounds_for(tests: int, n_resamples: int) -> list[int]:
    """For many tests. The last is enough that the smallest adjusted p is 0.005, or 0.025 among thousands."""
    most = min(max(n_resamples, min(200 * tests, max(40 * tests, 50_000))), LIMITS["permutations"])
    between = [count for count in (19_999, 399_999) if n_resamples <= count < most / 3]
    return [999, *between, most] if most > 999 else [most]


def resample(
    bins: Bins, make: Callable[[Any], Family], rounds: Sequence[int], seed: int, workers: Workers
) -> Resampled:
    """A test goes on to the next round only if at most 10 relabellings reach it, which keeps its level exact."""
    stages = enumerate(rounds, len(rounds) > 1)
    planned = [Relabellings.of(bins, count, (Draw.RELABELLINGS, stage, seed)) for stage, count in stages]
    family = make(np.float64 if planned[-1].is_complete else np.float32)
    results: list[tuple[Mask, Resampled]] = []
    for tried in planned[-1:] if planned[-1].is_complete else planned:
        last = _one_round(family, tried, workers)
        goes_on = (last.pvalues[:, 0] * tried.count < 10.5) & (tried is not planned[-1])
        results.append((goes_on, last))
        if not goes_on.any():
            break
        family = family.only(goes_on)
    for (went_on, earlier), (_, later) in reversed(list(pairwise(results))):
        earlier.pvalues[went_on] = later.pvalues
    return last._replace(pvalues=results[0][1].pvalues)


def _one_round(family: Family, tried: Relabellings, workers: Workers) -> Resampled:
    if tried.count * family.size <= _KEPT_VALUES:
        seen = np.concatenate(list(tried.map(family.values, family.batch, workers)), axis=-1)
        tally = family.tally(seen[..., :1], seen)
        return Resampled(tally(seen) / tried.count, tried, tally)
    # The pilot is drawn apart and lacks the observed labelling, which is then treated like any that is counted.
    pilot = Relabellings(tried.bins, (Draw.PILOT, *tried.seed), 1 + family.pilot, False, 0)
    seen = np.concatenate(list(pilot.map(family.values, family.batch, workers)), axis=-1)
    tally = family.tally(seen[..., :1], seen[..., 1:])
    counts = sum(tried.map(lambda labels: tally(family.values(labels)), family.batch, workers))
    return Resampled(np.divide(counts, tried.count), tried, tally)


def tie_tolerance(observed: Floats, others: Floats, noise: Floats | float = 0.0) -> Floats:
    """How far apart rounding can put two equal statistics. Counting them as ties can only raise p."""
    size = np.abs(observed) + np.abs(others[..., :256]).mean(axis=-1, keepdims=True)
    tolerance: Floats = (size * (1e-5 if size.dtype == np.float32 else 1e-10) + noise).astype(size.dtype)
    return tolerance
