"""Which groups differ. Each pair is relabelled on its own, so other groups' differences cannot leak in."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from gmmd.designs.bins import Bins
from gmmd.designs.relabelling import swap_counts
from gmmd.engine.progress import tracked
from gmmd.engine.summary import Summary
from gmmd.engine.workers import ALONE
from gmmd.inference.analysis import Analysis
from gmmd.inference.effect import Estimator
from gmmd.inference.interval import Replicates
from gmmd.inference.methods import Method, Moments, moments_test, resamples_of
from gmmd.inference.multiple import SMALL, adjusted, rounds, second_round
from gmmd.inference.permutation import PermutationTest
from gmmd.limits import check_limit

Pair = tuple[int, int]
_BATCH = 12  # groups in one further pass: as many as still get their full share of bins


@dataclass(frozen=True)
class PairRow:
    a: Hashable
    b: Hashable
    statistic: float
    low: float
    high: float
    pvalue: float
    adjusted_pvalue: float
    view: str


def pairwise(
    analysis: Analysis, method: Method, control: int | None, adjust: str, level: float | None
) -> list[PairRow]:
    """`level` is None where an interval would mean nothing."""
    labels = analysis.samples.groups.labels
    codes = range(len(labels))
    check_limit("pairs", len(labels) if control is not None else math.comb(len(labels), 2))
    pairs = list(combinations(codes, 2)) if control is None else [(control, b) for b in codes if b != control]
    most = second_round(len(pairs), resamples_of(method))
    compare = partial(_compare, analysis, isinstance(method, Moments), most, level)
    outcomes = analysis.engine.local.map(compare, None, _summaries(analysis, pairs, control))
    found = dict(tracked(outcomes, len(pairs), "Pairs of groups"))
    corrected = adjusted(np.array([found[pair][3] for pair in pairs]), adjust).tolist()
    return [
        PairRow(labels[a], labels[b], *found[a, b][:4], pvalue, found[a, b][4])
        for (a, b), pvalue in zip(pairs, corrected, strict=True)
    ]


def _summaries(
    analysis: Analysis, pairs: list[Pair], control: int | None
) -> Iterator[tuple[Pair, Summary | None]]:
    """Each pair's part of the summary or, if that has too few bins, of a pass over a batch of groups."""
    shared = (analysis.design.counts > 0).astype(np.float32)
    shared = shared.T @ shared
    batches: dict[object, list[Pair]] = {}
    place = np.argsort(np.argsort(analysis.design.counts.sum(axis=0), kind="stable"))  # like sizes together
    for a, b in pairs:
        if not shared[a, b]:
            yield (a, b), None
        elif len(place) == 2 or _is_rich(analysis, analysis.summary.bins, a, b):
            yield (a, b), analysis.summary.of_pair(a, b)
        else:
            halves = sorted([place[a] // (_BATCH // 2), place[b] // (_BATCH // 2)])
            batches.setdefault(tuple(halves) if control is None else place[b] // (_BATCH - 1), []).append(
                (a, b)
            )
    for batch in batches.values():
        finer = analysis.among(sorted({code for pair in batch for code in pair}))
        for a, b in batch:
            own = finer if _is_rich(analysis, finer.binning.bins, a, b) else analysis.among([a, b])
            yield (a, b), own.summary.of_pair(a, b)


def _is_rich(analysis: Analysis, bins: Bins, a: int, b: int) -> bool:
    """Whether these bins leave the pair about as much to swap as bins of its own would."""
    counts = analysis.design.counts[:, [a, b]]
    counts = counts[counts.all(axis=1)]
    if not np.any((bins.counts[:, a] > 0) & (bins.counts[:, b] > 0)):
        return False
    pair = bins.of_pair(a, b)[1]
    swaps = swap_counts(pair)
    moving = swaps.min(axis=1) > 0
    freedom = int(np.sum(swaps[moving].sum(axis=1) - 1))
    units = np.bincount(pair.group, pair.size * moving[pair.swap], 2)
    wanted = np.minimum(counts.sum(axis=0), 1.25 * counts.min(axis=1).sum())
    return bool(freedom >= min(counts.sum() - len(counts), 48) and (units >= 0.75 * wanted).all())


def _compare(
    analysis: Analysis,
    by_moments: bool,
    most: int,
    level: float | None,
    _: None,
    task: tuple[Pair, Summary | None],
) -> tuple[Pair, tuple[float, float, float, float, str]]:
    pair, summary = task
    if summary is None:
        return pair, (math.nan, math.nan, math.nan, 1.0, "no shared stratum")
    plan, estimator = analysis.plan, Estimator(summary.bins)
    sums = summary.apart()
    statistic, low, high = estimator(sums), math.nan, math.nan
    if level is not None and (replicates := Replicates(estimator)).is_enough:
        interval = replicates.uncertainty(sums).interval(level, plan.first.kernels[0].ceiling)
        low, high = interval.low, interval.high
    if by_moments:
        outcome = moments_test(summary, plan)
        return pair, (statistic, low, high, outcome.pvalue, plan.views[outcome.strongest].name)
    first, *later = rounds(summary.bins, most, analysis)
    test = PermutationTest(summary, plan, first.dtype)
    found = test.run(first, ALONE)
    if later and found.pvalue <= SMALL:
        found = test.run(later[0], ALONE)
    return pair, (statistic, low, high, found.pvalue, plan.views[found.strongest()].name)
