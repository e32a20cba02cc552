"""The passes that measure dependence in time, and the blocks that follow from it. See docs/time.md, Method."""

from dataclasses import replace
from functools import partial

import numpy as np

from gmmd.arrays import Floats, Ints, places_in_runs, ratio, sum_by
from gmmd.data.times import Times, keep_to_stretches
from gmmd.design.blocks import MOST_BLOCKS, Blocks, Timeline, crossed, cut_by
from gmmd.design.draws import Draw
from gmmd.design.regression import Nuisance
from gmmd.embedding.fitting import fit_kernels
from gmmd.embedding.ranks import RankScores
from gmmd.embedding.sampling import heights_of
from gmmd.embedding.space import ColumnSpace
from gmmd.engine.passes import Passes
from gmmd.engine.scans import scan
from gmmd.engine.units import binned
from gmmd.errors import bad_design, pasted
from gmmd.geometry.binned import Binned, to_points
from gmmd.geometry.metrics import SCALED
from gmmd.kernels import Gaussian, Given
from gmmd.stats.dependence import Dependence, Series, dependence_of, variances

_STRETCHES, _MOST_CELLS, _LANDMARKS, _MOST_COLUMNS = 1024, 512, 8, 2048
_UNSTEADY = 10  # times the calmest group's slow variance
_CALM = 1 / 40  # one over the effective rows that the other groups must have


class _Features:
    """The location and spread of each column's ranks, and then kernel values with a few landmarks."""

    def __init__(self, passes: Passes) -> None:
        space, first = passes.space, passes.plan.kernels and passes.plan.first
        is_table = (
            isinstance(space, ColumnSpace) and space.metric in SCALED and len(space.low) <= _MOST_COLUMNS
        )
        self.ranks = RankScores(space, 2) if is_table and isinstance(space, ColumnSpace) else None
        kernel = (
            first if first and isinstance(first.kernels[0], Given) else fit_kernels(space, [Gaussian()])[0]
        )
        self.landmarks = to_points(kernel, space.landmarks(_LANDMARKS * (1 if is_table else 8)))

    def __call__(self, chunk: Binned) -> Floats:
        ranks = [] if self.ranks is None else [self.ranks(chunk).reshape(chunk.n_bins, -1)]
        return np.hstack([*ranks, self.landmarks(chunk)[0]])

    @property
    def named(self) -> int:
        return 0 if self.ranks is None else 2 * len(self.ranks.columns)


def _series(
    passes: Passes, features: _Features, timeline: Timeline, length: float, cell: Ints, weight: Floats
) -> Series:
    count, sizes, everyone = len(cell), np.bincount(cell), np.arange(len(cell))
    stretches = int((stretch := timeline.cut(length)).max()) + 1
    cells = np.bincount(stretch * np.intp(len(sizes)) + cell, weight, stretches * len(sizes))
    cells = cells.reshape(-1, len(sizes))
    sums = scan(passes.rows, binned(passes, everyone, stretch, weight), [features])[0]
    # Random parts of each cell give its mean, and the variance that independent rows would have.
    parts = np.minimum(sizes, 2 + _STRETCHES * sizes // count)
    order = Draw.ROWS.rng(passes.seed).permutation(timeline.order)
    order = order[np.argsort(cell[order].astype(np.int16), kind="stable")]
    part = np.empty(count, np.intp)
    part[order] = (np.cumsum(parts) - parts)[cell[order]] + places_in_runs(cell[order]) % parts[cell[order]]
    by_part, of_part = (
        scan(passes.rows, binned(passes, everyone, part), [features])[0],
        np.repeat(np.arange(len(sizes)), parts),
    )
    means, rows = sum_by(by_part, of_part, len(sizes)) / sizes[:, None], np.bincount(part)
    squares = np.sum((by_part - rows[:, None] * means[of_part]) ** 2, axis=0)
    alone = None if stretches == count else ratio(squares, float(rows @ (1 - rows / sizes[of_part])))
    return Series(sums - cells @ means, cells / np.sqrt(sizes), np.bincount(stretch, weight**2), count, alone)


def measured(passes: Passes, timeline: Timeline, cell: Ints, weight: Floats) -> tuple[Dependence, int | None]:
    """Of the weighted rows about their cells' means, with the encoded column that moves most slowly."""
    features, length = _Features(passes), max(len(cell) / _STRETCHES, 1)
    series = _series(passes, features, timeline, length, cell, weight)
    found = dependence_of(series, features.named)
    if found.shown > timeline.length(0):
        group = np.repeat(np.arange(len(timeline.stretches)), timeline.counts(length))
        if not (is_steady := _steady(series, group)[group]).all():
            calm = dependence_of((rest := series.among(is_steady))._replace(alone=None), features.named)
            # Two stretches of a series that only wanders can differ as much.
            slow = ratio(variances(rest, len(rest.sums) // 8), variances(rest, 1))
            if max(slow.max() / 2, calm.inflation) < _CALM * len(rest.sums):
                found = calm._replace(suspected=max(calm.suspected, 1))
    return found, found.feature // 2 if found.feature is not None and found.feature < features.named else None


def _steady(series: Series, group: Ints) -> np.ndarray:
    """A group that wanders far more than another has changed midway, which must not pass for dependence."""
    counts = np.bincount(group)
    judged = np.flatnonzero((4 * counts >= np.sort(counts)[-2:][0]) & (counts >= 16))
    is_steady = np.ones(len(counts), bool)
    if len(judged) < 2:
        return is_steady
    window = int(counts[judged].min()) // 8
    slow = np.array([variances(series.among(group == own), window) for own in judged.tolist()])
    # A feature that the calm group lacks altogether says nothing of how it moves.
    usual = np.sort(slow, axis=0)[(len(slow) - 1) // 2]
    usual = np.maximum(usual, variances(series, 1) / 4)
    is_steady[judged] = (slow <= _UNSTEADY * slow.shape[1] ** 0.2 * usual).all(axis=1)
    return is_steady | ~is_steady[judged].any()


def _by_content(passes: Passes, cell: Ints) -> Ints:
    """An order that does not depend on the one in which the rows came."""
    if not isinstance(space := passes.space, ColumnSpace):
        return np.argsort(cell, kind="stable")
    return np.lexsort((heights_of(passes.rows, space.low, space.high), cell))


def blocks_for(
    passes: Passes, times: Times, group: Ints, cell: Ints, nuisance: Nuisance | None, tested: Floats
) -> Blocks | None:
    """None if the rows show no sign of dependence. `tested` is one centred column; all are by row."""
    order = times.order(Draw.TIES.rng(passes.seed), partial(_by_content, passes, cell))
    timeline = Timeline.of(order, group)
    if len(timeline.stretches) > MOST_BLOCKS // 2:
        raise bad_design(
            f"Blocks in time take at most {MOST_BLOCKS // 2} groups. Merge some or, if the rows are independent, "
            f"give {pasted({'time': False})}."
        )
    cell = crossed([cell])
    cell = crossed([group]) if cell.max() >= min(_MOST_CELLS, len(cell) / 4) else cell
    cell = cell if nuisance is None else cut_by(cell, nuisance.columns, min(_MOST_CELLS, len(cell) // 16))
    # Where groups are interleaved, what they share in time cancels, and only their difference can mislead.
    is_apart = len(timeline.stretches) > 1 or keep_to_stretches(group[order])
    found, column = measured(passes, timeline, cell, np.ones(len(cell)) if is_apart else tested)
    if not found.suspected:
        return None
    block, is_too_short = (
        timeline.cut(timeline.length(found.suspected)),
        timeline.is_too_short(found.shown, found.inflation),
    )
    is_shown = found.shown > 0
    return Blocks(block, found.inflation, is_shown, is_shown and is_too_short, column)


def in_time(passes: Passes, times: Times) -> Passes:
    """With blocks in its design, if the groups need them."""
    design = passes.design
    stratum = np.zeros(len(design.group), np.intp) if design.stratum is None else design.stratum
    # Any one contrast will do, as long as no two groups cancel in it.
    score = np.cos(np.arange(design.n_groups) * 2.4)
    tested = score[design.group] - ratio(design.counts @ score, design.counts.sum(axis=1))[stratum]
    blocks = blocks_for(passes, times, design.group, design.cell, design.covariates, tested)
    return replace(passes, design=replace(design, blocks=blocks))
