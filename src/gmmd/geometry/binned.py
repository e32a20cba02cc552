"""Some rows in the order of their bins, and the sums by bin that cost linear time."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gmmd.arrays import AnyArray, Floats, run_starts
from gmmd.geometry.distances import Points
from gmmd.geometry.tiles import KernelSet, Sorted, sums_to_points


class Binned(NamedTuple):
    rows: AnyArray
    order: Sorted
    weight: Floats | None  # in the order given
    start: int
    n_bins: int

    def take(self, rows: AnyArray, span: slice) -> AnyArray:
        """A span of these rows, in the order of their bins."""
        index = self.order.index[span]
        return rows.take(index, axis=0) if isinstance(rows, np.ndarray) else rows[index]

    def add_up(self, values: Floats, span: slice, sums: Floats) -> None:
        """Add the values of a span of the sorted rows to their bins' sums."""
        bins, weight = self.order.bin[span], self._weight(span, values)
        if len(starts := run_starts(bins)) == len(bins):
            sums[bins] += (values.T * weight).T
            return
        flat, flat_sums = values.reshape(len(bins), -1), sums.reshape(len(sums), -1)
        for start, stop in pairwise([*starts.tolist(), len(bins)]):
            flat_sums[bins[start]] += weight[start:stop] @ flat[start:stop]

    def add_up_products(self, values: Floats, span: slice, sums: Floats) -> None:
        """The same for each row's outer product with itself."""
        bins = self.order.bin[span]
        if len(starts := run_starts(bins)) == len(bins):
            self.add_up(values[:, :, None] * values[:, None], span, sums)
            return
        weighted = values * self._weight(span, values)[:, None]
        for start, stop in pairwise([*starts.tolist(), len(bins)]):
            sums[bins[start]] += weighted[start:stop].T @ values[start:stop]

    def _weight(self, span: slice, like: Floats) -> Floats:
        weight = self.order.weight
        return np.ones(len(like), like.dtype) if weight is None else weight[span].astype(like.dtype)


# Gives a chunk's share of something. Shares are merged with +.
Reducer = Callable[[Binned], Any]


def to_points(kernels: KernelSet, points: AnyArray) -> Reducer:
    """Sums of kernel values by kernel, bin and point."""
    return partial(_to_points, kernels, kernels.geometry.prepare(points, np.arange(points.shape[0])))


def _to_points(kernels: KernelSet, others: Points, chunk: Binned) -> Floats:
    points = kernels.geometry.prepare(chunk.rows, chunk.order.index)
    return sums_to_points(kernels, points, chunk.order, others, chunk.n_bins)
