"""Which groups differ. Each pair is relabelled on its own, so other groups' differences cannot leak in.

See docs/methods.md, Pairs and columns.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from gmmd.design.bins import Bins
from gmmd.design.relabelling import swap_counts
from gmmd.engine.passes import Passes
from gmmd.engine.summary import Summary
from gmmd.errors import InputError
from gmmd.explain.effects import Effect, OfContrast, OfSummary
from gmmd.explain.naming import named_view
from gmmd.explain.testing import groups_adjusted
from gmmd.limits import check_limit
from gmmd.progress import tracked
from gmmd.stats.methods import Method
from gmmd.stats.multiple import adjusted
from gmmd.workers import ALONE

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
    passes: Passes,
    labels: Sequence[Hashable],
    method: Method,
    control: int | None,
    adjust: str,
    level: float | None,
) -> list[PairRow]:
    """`level` is None where an interval would mean nothing."""
    codes = range(len(labels))
    check_limit("pairs", len(labels) if control is not None else math.comb(len(labels), 2))
    pairs = list(combinations(codes, 2)) if control is None else [(control, b) for b in codes if b != control]
    if passes.design.is_adjusted:
        groups_adjusted(passes)  # once, before threads share it
    compare = partial(_compare, passes, method.for_pairs(len(pairs)), level)
    outcomes = passes.rows.workers.here(compare, _summaries(passes, pairs, control))
    found = dict(tracked(outcomes, len(pairs), "Pairs of groups"))
    corrected = adjusted(np.array([found[pair][3] for pair in pairs]), adjust).tolist()
    return [
        PairRow(labels[a], labels[b], *found[a, b][:4], pvalue, found[a, b][4])
        for (a, b), pvalue in zip(pairs, corrected, strict=True)
    ]


def _summaries(
    passes: Passes, pairs: list[Pair], control: int | None
) -> Iterator[tuple[Pair, Summary | None]]:
    """Each pair's part of the summary or, if that has too few bins, of a pass over a batch of groups."""
    shared = (passes.design.counts > 0).astype(np.float32)
    shared = shared.T @ shared
    batches: dict[object, list[Pair]] = {}
    place = np.argsort(np.argsort(passes.design.counts.sum(axis=0), kind="stable"))  # like sizes together
    for a, b in pairs:
        if not shared[a, b] or passes.design.has_contrast:
            yield (a, b), None
        elif len(place) == 2 or _is_rich(passes, passes.summary.bins, a, b):
            yield (a, b), passes.summary.of_pair(a, b)
        else:
            halves = sorted([place[a] // (_BATCH // 2), place[b] // (_BATCH // 2)])
            key = tuple(halves) if control is None else place[b] // (_BATCH - 1)
            batches.setdefault(key, []).append((a, b))
    for batch in batches.values():
        finer = passes.among(sorted({code for pair in batch for code in pair}))
        for a, b in batch:
            own = finer if _is_rich(passes, finer.binning.bins, a, b) else passes.among([a, b])
            yield (a, b), own.summary.of_pair(a, b)


def _is_rich(passes: Passes, bins: Bins, a: int, b: int) -> bool:
    """Whether these bins leave the pair about as much to swap as bins of its own would."""
    counts = passes.design.counts[:, [a, b]]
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
    passes: Passes, method: Method, level: float | None, task: tuple[Pair, Summary | None]
) -> tuple[Pair, tuple[float, float, float, float, str]]:
    (pair, summary), plan, design = task, passes.plan, passes.design
    if not design.counts[:, pair].all(axis=1).any():
        return pair, (math.nan, math.nan, math.nan, 1.0, "no shared stratum")
    try:
        adjusted = groups_adjusted(passes, pair) if design.is_adjusted else None
    except InputError:
        return pair, (math.nan, math.nan, math.nan, 1.0, "too little overlap in the covariates")
    effect: Effect
    if summary is None:
        assert adjusted is not None
        effect, found = OfContrast(adjusted), adjusted.significance(method)
    else:
        effect = OfSummary(summary)
        found = adjusted.significance(method) if adjusted else method.test(summary, plan, passes.seed, ALONE)
    low, high = math.nan, math.nan
    if level is not None and effect.has_replicates:
        interval = effect.uncertainty.interval(level, plan.first.kernels[0].ceiling)
        low, high = interval.low, interval.high
    return pair, (
        effect.statistic,
        low,
        high,
        found.pvalue,
        plan.views[named_view(passes.among(pair), found)].name,
    )
