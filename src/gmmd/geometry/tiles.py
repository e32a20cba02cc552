"""The one tile loop: kernel values for a strip of rows against many columns, added up by bin."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, run_starts, slices
from gmmd.geometry.distances import Euclidean, Geometry, Points, Stored
from gmmd.kernels import Kernel
from gmmd.workers import check_stop


@dataclass(frozen=True)
class KernelSet:
    """Kernels that share each tile of distances."""

    geometry: Geometry
    kernels: tuple[Kernel, ...]

    def precise(self) -> KernelSet:
        """The same in float64."""
        if isinstance(self.geometry, Euclidean | Stored):
            return replace(self, geometry=replace(self.geometry, dtype=np.float64))
        return self


@dataclass(frozen=True)
class Sorted:
    """Rows in the order of their bins."""

    index: Ints
    bin: Ints
    weight: Floats | None

    @classmethod
    def of(cls, of_row: Ints, weight: Floats | None, block: Ints | None = None) -> Sorted:
        index = np.argsort(of_row, kind="stable") if block is None else np.lexsort((block, of_row))
        index = index[np.count_nonzero(of_row < 0) :]
        return cls(index, of_row[index], None if weight is None else weight[index])

    def strips(self, height: int) -> list[slice]:
        """Spans of at most about `height` rows, which end with a bin where they can."""
        count, cuts = len(self.bin), [0]
        starts = np.append(run_starts(self.bin), count)
        while cuts[-1] < count:
            ideal = cuts[-1] + height
            edge = int(starts[np.searchsorted(starts, ideal + height // 4, side="right") - 1])
            cuts.append(edge if edge > ideal - height // 2 or edge == count else ideal)
        return [slice(start, stop) for start, stop in pairwise(cuts)]


class StripSums:
    """Adds up a strip's rows by bin, tile by tile.

    Only this sum is in the tile's precision. It never spans tiles, so their width changes nothing.
    """

    def __init__(self, kernels: KernelSet, points: Points, rows: Sorted, span: slice, width: int) -> None:
        geometry = kernels.geometry
        self.kernels, self.device, self.width = kernels.kernels, geometry.device, width
        self.fill = geometry.strip(points, span)
        self.height = span.stop - span.start
        starts = run_starts(rows.bin[span])
        self.bins = rows.bin[span][starts]
        self.edges = [*starts.tolist(), self.height]
        self.dtype = geometry.dtype
        weight = np.ones(self.height, self.dtype) if rows.weight is None else rows.weight[span]
        self.is_identity = len(starts) == self.height and rows.weight is None
        self.is_even = self.device.is_host and self.edges == list(range(0, self.height + 1, self.edges[1]))
        self.by_run = self.device.is_host and len(starts) <= 6  # BLAS is slow on so thin a matrix
        if self.by_run or self.is_even or self.is_identity:
            self.weight = weight.astype(self.dtype, copy=False)
        else:
            by_bin = (rows.bin[span] == self.bins[:, None]) * weight
            self.weight = self.device.put(by_bin.astype(self.dtype))

    def _add_rows(self, values: AnyArray, out: AnyArray) -> None:
        if self.is_identity:
            out[...] = self.device.get(values)
        elif self.is_even:
            shape = len(self.bins), -1, values.shape[1]
            np.matmul(self.weight.reshape(len(self.bins), 1, -1), values.reshape(shape), out=out[:, None])
        elif self.by_run:
            for place, (start, stop) in enumerate(pairwise(self.edges)):
                np.matmul(self.weight[start:stop], values[start:stop], out=out[place])
        else:
            out[...] = self.device.get(self.weight @ values)

    def against(self, others: Points, span: slice, hidden: tuple[Ints, Ints] | None = None) -> Floats:
        """Sums by kernel, the strip's bins and the span's columns.

        Pairs whose `hidden` codes match are left out. Their sums under the first kernel form a last layer.
        """
        xp, layers = self.device.xp, len(self.kernels) + (hidden is not None)
        sums = np.empty((layers, len(self.bins), span.stop - span.start), dtype=self.dtype)
        cells = self.height * min(self.width, sums.shape[2])
        room = np.empty((min(2, len(self.kernels)), cells), self.dtype) if self.device.is_host else None
        for part in slices(0, sums.shape[2], self.width):
            check_stop()
            shape = (-1, self.height, part.stop - part.start)
            spare = [None] if room is None else room[:, : shape[1] * shape[2]].reshape(shape)
            squared = self.fill(others, slice(span.start + part.start, span.start + part.stop), spare[0])
            if hidden is not None:
                same = self.device.put(hidden[0])[:, None] == self.device.put(hidden[1][part])
            for place, kernel in enumerate(self.kernels):
                values = kernel.apply(squared, spare[-1])
                if hidden is not None:
                    if place == 0:
                        self._add_rows(xp.where(same, values, 0.0), sums[-1, :, part])
                    values = xp.where(same, 0.0, values)
                self._add_rows(values, sums[place, :, part])
        return sums


def sums_to_points(kernels: KernelSet, points: Points, order: Sorted, others: Points, n_bins: int) -> Floats:
    """Kernels by bins by other points: each bin's sum of kernel values with each of those."""
    height, width = kernels.geometry.tile_shape()
    everyone = slice(0, len(others.chosen))
    width = max(width, 128)  # a kernel may hold a value for each of that many points
    height *= min(4, max(1, width // everyone.stop))
    sums = np.zeros((len(kernels.kernels), n_bins, everyone.stop))
    for span in order.strips(height):
        strip = StripSums(kernels, points, order, span, width)
        sums[:, strip.bins] += strip.against(others, everyone)
    return sums
