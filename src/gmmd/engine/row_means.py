"""Each row's mean kernel value with the groups, which the paper's statistics need."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, slices
from gmmd.engine.fitting import KernelSet
from gmmd.engine.geometry import Points
from gmmd.engine.progress import tracked
from gmmd.engine.tiles import Sorted, sums_to_points
from gmmd.engine.workers import Workers


class RowMeans(NamedTuple):
    """⟨K(x,·), f⟩ for each row x, in the order given."""

    own: Floats  # f is the mean embedding of the row's group
    pooled: Floats  # f = Σ η_j m_j
    total: Floats  # f = Σ m_j


def row_means(kernel: KernelSet, rows: AnyArray, group: Ints, eta: Floats, workers: Workers) -> RowMeans:
    order = Sorted.of(group, None)
    shared = (kernel, kernel.geometry.prepare(rows, order.index), order, group, eta)
    spans = slices(0, len(group), kernel.geometry.tile_shape()[1])
    parts = workers.map(_means, shared, [(span,) for span in spans])
    return RowMeans(*np.concatenate(list(tracked(parts, len(spans), "Row means")), axis=1))


def _means(shared: tuple[KernelSet, Points, Sorted, Ints, Floats], task: tuple[slice]) -> Floats:
    (kernel, points, order, group, eta), (span,) = shared, task
    others = kernel.geometry.prepare(points.rows, np.arange(span.start, span.stop))
    means = sums_to_points(kernel, points, order, others, len(eta))[0] / np.bincount(group)[:, None]
    return np.stack([means[group[span], np.arange(means.shape[1])], eta @ means, means.sum(axis=0)])
