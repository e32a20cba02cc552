"""Each row's mean kernel value with the groups, which the paper's statistics need."""

from functools import partial

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, slices
from gmmd.engine.summary import RowMeans
from gmmd.geometry.distances import Points
from gmmd.geometry.tiles import KernelSet, Sorted, sums_to_points
from gmmd.progress import tracked
from gmmd.workers import Workers


def row_means(kernel: KernelSet, rows: AnyArray, group: Ints, eta: Floats, workers: Workers) -> RowMeans:
    order, spans = Sorted.of(group, None), slices(0, len(group), kernel.geometry.tile_shape()[1])
    points = kernel.geometry.prepare(rows, order.index)
    parts = workers.map(partial(_means, kernel, points, order, group, eta), spans)
    own, pooled, total = np.concatenate(list(tracked(parts, len(spans), "Row means")), axis=1)
    return RowMeans(own, pooled, total, group, eta)


def _means(kernel: KernelSet, points: Points, order: Sorted, group: Ints, eta: Floats, span: slice) -> Floats:
    others = kernel.geometry.prepare(points.rows, np.arange(span.start, span.stop))
    means = sums_to_points(kernel, points, order, others, len(eta))[0] / np.bincount(group)[:, None]
    return np.stack([means[group[span], np.arange(means.shape[1])], eta @ means, means.sum(axis=0)])
