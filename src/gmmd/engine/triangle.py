"""One pass over the upper triangle of all pairs of rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, run_starts
from gmmd.design.bins import Binning
from gmmd.geometry.distances import Points
from gmmd.geometry.tiles import KernelSet, Sorted, StripSums
from gmmd.progress import tracked
from gmmd.workers import Workers

FORECAST_ROWS = 100_000
_LEAST_TASK = 1 << 20  # pairs; a smaller task costs more to hand over than to do


@dataclass(frozen=True)
class _Pass:
    kernels: KernelSet
    points: Points
    order: Sorted
    block: Ints  # of each sorted row
    block_end: Ints  # for each sorted row, where the last row of its block ends
    n_bins: int
    width: int


def triangle_sums(
    kernels: KernelSet,
    rows: AnyArray,
    binning: Binning,
    workers: Workers,
    width: int | None = None,
) -> tuple[list[Floats], Floats]:
    """Sums by kernel and pair of bins over pairs in different blocks, and the first kernel's within blocks."""
    order = Sorted.of(binning.of_row, binning.weight, binning.block)
    count, n_bins = len(order.index), len(binning.bins)
    block = np.arange(count) if binning.block is None else binning.block[order.index]
    ends = np.zeros(int(block.max()) + 1, dtype=np.intp)
    np.maximum.at(ends, block, np.arange(1, count + 1))
    height, usual_width = kernels.geometry.tile_shape()
    points = kernels.geometry.prepare(rows, order.index, workers)
    shared = _Pass(kernels, points, order, block, ends[block], n_bins, width or usual_width)

    columns = points.rows.shape[1] if points.rows.ndim > 1 else 1
    tasks = _tasks(order.strips(height), count, len(kernels.kernels) + columns / 32)
    advice = "Features() (--engine features) takes linear time." if count > FORECAST_ROWS else ""
    what = f"The exact pass over {count:,} rows"
    sums = [np.zeros((n_bins, n_bins), binning.bins.dtype) for _ in kernels.kernels]
    left, right = binning.bins.together
    inside = np.zeros(len(left))
    found = workers.map(partial(_upper_sums, shared), tasks)
    for first, parts in tracked(found, len(tasks), what, forecast=advice):
        *layers, hidden = parts
        for layer, part in zip(sums, layers, strict=True):
            layer[first : first + len(part), first:] += part
            layer[first:, first : first + len(part)] += part.T
        for row, column in (left, right), (right, left):
            here = np.flatnonzero((first <= row) & (row < first + len(hidden)) & (first <= column))
            inside[here] += hidden[row[here] - first, column[here] - first]
    return sums, inside


def _tasks(strips: list[slice], count: int, cost: float) -> list[list[slice]]:
    """Runs of strips with about equal numbers of pairs, whatever the number of workers."""
    pairs = count * count / 2
    size = max(_LEAST_TASK / cost, min(pairs / 64, 1 << 29))
    tasks: dict[int, list[slice]] = {}
    for span in strips:
        tasks.setdefault(int((pairs - (count - span.start) ** 2 / 2) // size), []).append(span)
    return list(tasks.values())


def _upper_sums(shared: _Pass, strips: list[slice]) -> tuple[int, Floats]:
    order, count = shared.order, len(shared.block)
    first, last = int(order.bin[strips[0].start]), int(order.bin[strips[-1].stop - 1])
    sums = np.zeros((len(shared.kernels.kernels) + 1, last + 1 - first, shared.n_bins - first))
    for span in strips:
        strip = StripSums(shared.kernels, shared.points, order, span, shared.width)
        reach = int(shared.block_end[span].max())
        for columns in (span, slice(span.stop, reach), slice(reach, count)):
            if columns.start == columns.stop:
                continue
            hidden = (shared.block[span], shared.block[columns]) if columns.start < reach else None
            by_column = strip.against(shared.points, columns, hidden)
            if order.weight is not None:
                by_column = by_column * order.weight[columns]
            bins = order.bin[columns]
            if len(starts := run_starts(bins)) < len(bins):
                by_column = np.add.reduceat(by_column, starts, axis=2, dtype=np.float64)
            top, left = int(strip.bins[0]) - first, int(bins[0]) - first
            # The square on the diagonal holds each pair twice.
            sums[: len(by_column), top : top + len(strip.bins), left : left + len(starts)] += (
                by_column / 2 if columns is span else by_column
            )
    return first, sums
