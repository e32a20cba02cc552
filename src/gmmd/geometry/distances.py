"""Ways to fill a tile with squared distances, or with ready kernel values.

See docs/methods.md, Rounding.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, as_dense, is_sparse, slices
from gmmd.errors import bad_option
from gmmd.geometry.devices import HOST, Device
from gmmd.precomputed import Precomputed
from gmmd.workers import ALONE, Workers

_CELLS = 1 << 16


class Points(NamedTuple):
    """Chosen rows in a chosen order, with whatever a geometry has worked out about them."""

    rows: AnyArray
    chosen: Ints
    ready: AnyArray = None
    norms: AnyArray = None


# Fills the tile between a fixed strip of points and a span of other points; may use `out`.
Strip = Callable[[Points, slice, AnyArray], AnyArray]


class Geometry(ABC):
    dtype: Any = np.float64
    device: Device = HOST

    def prepare(self, rows: AnyArray, index: Ints, workers: Workers = ALONE) -> Points:
        return Points(rows, index)

    @abstractmethod
    def strip(self, points: Points, span: slice) -> Strip: ...

    def tile_shape(self) -> tuple[int, int]:
        """A megabyte: small enough to stay in the cache, and large enough that threads seldom wait for Python."""
        return 128, 8192 // np.dtype(self.dtype).itemsize

    def among(self, rows: AnyArray, others: AnyArray = None) -> Floats:
        """The whole matrix for a few rows, with themselves or with a few others."""
        left = self.prepare(rows, np.arange(rows.shape[0]))
        right = left if others is None else self.prepare(others, np.arange(others.shape[0]))
        height, width = self.tile_shape()
        matrix = np.empty((len(left.chosen), len(right.chosen)), self.dtype)
        for span in slices(0, len(matrix), height):
            strip = self.strip(left, span)
            for columns in slices(0, matrix.shape[1], width):
                matrix[span, columns] = self.device.get(strip(right, columns, None))
        return matrix


@dataclass(frozen=True)
class Euclidean(Geometry):
    """‖x‖² + ‖y‖² − 2 x·y as one matrix product, and direct differences where that would cancel."""

    centre: Floats
    factor: Floats
    # Rows with a squared norm above this are too far out to trust the product for their near neighbours.
    safe_norm: float = 0.0
    dtype: Any = np.float64
    device: Device = HOST
    transform: Callable[[AnyArray], AnyArray] | None = None
    squares_again: bool = False  # the metric is itself a squared distance

    NEAR: ClassVar[dict[Any, float]] = {np.float32: 1 / 16, np.float64: 1e-4}

    def tile_shape(self) -> tuple[int, int]:
        if not self.device.is_host:
            return 4096, 16384
        # With many columns the product is all the work, and it runs faster on taller tiles.
        return (384, 768) if len(self.factor) > 96 else super().tile_shape()

    def values(self, rows: AnyArray, index: Ints) -> AnyArray:
        block = rows.take(index, axis=0) if isinstance(rows, np.ndarray) else rows[index]
        block = block.astype(np.float64, copy=False)
        return block if self.transform is None else self.transform(block)

    def prepare(self, rows: AnyArray, index: Ints, workers: Workers = ALONE) -> Points:
        ready = np.empty((len(index), len(self.factor) + 2), dtype=self.dtype)

        def fill(span: slice) -> None:
            block = as_dense(self.values(rows, index[span]))
            block -= self.centre
            block *= self.factor
            ready[span, :-2], ready[span, -2], ready[span, -1] = block, 1, np.einsum("ij,ij->i", block, block)

        list(workers.here(fill, slices(0, len(index), 2 * _CELLS // len(self.factor))))
        return Points(rows, index, self.device.put(ready), ready[:, -1].copy())

    def strip(self, points: Points, span: slice) -> Strip:
        product = self._product(points, span)
        norms = points.norms[span]
        far = np.flatnonzero(norms > self.safe_norm)
        near = (norms[far] * self.NEAR[self.dtype])[:, None]

        def tile(others: Points, columns: slice, out: AnyArray) -> AnyArray:
            squared = product(others, columns, out)
            if len(far) and self._any_below(squared, far, near):
                squared = np.require(self.device.get(squared), requirements="W")
                doubtful = (squared if len(far) == len(norms) else squared[far]) < near
                row, column = np.divmod(np.flatnonzero(doubtful), doubtful.shape[1])
                self._repair(squared, points, span, others, columns, far[row], column)
                squared = self.device.put(squared)
            if self.squares_again:
                squared *= squared
            return squared

        return tile

    def _product(self, points: Points, span: slice) -> Strip:
        ready = points.ready[span, :]
        left = self.device.xp.concat([-2 * ready[:, :-2], ready[:, -1:], ready[:, -2:-1]], axis=1)
        if self.device.is_host:
            return lambda others, columns, out: np.matmul(left, others.ready[columns].T, out=out)
        return lambda others, columns, out: left @ others.ready[columns, :].T

    def _any_below(self, squared: AnyArray, far: Ints, near: Floats) -> bool:
        if self.device.is_host and len(far) < len(squared) // 4:
            return bool((squared[far] < near).any())
        return bool((self.device.get(self.device.xp.min(squared, axis=1))[far] < near[:, 0]).any())

    def _repair(
        self, squared: Floats, points: Points, span: slice, others: Points, columns: slice, i: Ints, j: Ints
    ) -> None:
        left, right = points.chosen[span], others.chosen[columns]
        if len(i) > max(squared.size // 8, 1 << 15) and not is_sparse(points.rows):
            from scipy.spatial.distance import cdist

            x, y = self.values(points.rows, left), as_dense(self.values(others.rows, right))
            squared[:] = cdist(x, y, "sqeuclidean", w=self.factor**2)
            return
        for part in slices(0, len(i), 16 * _CELLS // len(self.factor)):
            gaps = self.values(points.rows, left[i[part]]) - self.values(others.rows, right[j[part]])
            squared[i[part], j[part]] = (gaps * gaps) @ self.factor**2


@dataclass(frozen=True)
class SparseEuclidean(Euclidean):
    """The same on sparse rows, which are not centred because that would fill them in."""

    def prepare(self, rows: AnyArray, index: Ints, workers: Workers = ALONE) -> Points:
        from scipy.sparse import csr_array, diags_array

        ready = self.values(csr_array(rows), index) @ diags_array(self.factor)
        return Points(csr_array(rows), index, ready, (ready * ready).sum(axis=1))

    def tile_shape(self) -> tuple[int, int]:
        return 512, 512

    def _product(self, points: Points, span: slice) -> Strip:
        left = (-2 * points.ready[span]).T.tocsr()
        return lambda others, columns, out: (
            (others.ready[columns] @ left).toarray().T + points.norms[span, None] + others.norms[columns]
        )


@dataclass(frozen=True)
class Called(Geometry):
    """A function of two dense blocks: one of SciPy's metrics, or the user's kernel."""

    function: Callable[[Floats, Floats], Any]
    centre: Floats
    factor: Floats
    is_metric: bool

    def tile_shape(self) -> tuple[int, int]:
        # Wide rows make for small tiles, so that Ctrl-C is heard and sparse rows stay sparse.
        side = max(8, (1 << 19) // len(self.factor))
        return min(128, side), min(512, side)

    def _block(self, points: Points, span: slice) -> AnyArray:
        return (as_dense(points.rows[points.chosen[span]]) - self.centre) * self.factor

    def strip(self, points: Points, span: slice) -> Strip:
        left = self._block(points, span)

        def tile(others: Points, columns: slice, out: AnyArray) -> AnyArray:
            right = self._block(others, columns)
            values = np.array(self.function(left, right), dtype=np.float64)
            if values.shape != (len(left), len(right)):
                raise bad_option(
                    f"The kernel function must return one value for each pair of rows: it gave shape "
                    f"{values.shape} for blocks of {len(left)} and {len(right)} rows."
                )
            if not np.isfinite(values).all():
                what = "metric" if self.is_metric else "kernel function"
                raise bad_option(f"The {what} gave a value that is not finite for some pair of rows.")
            return np.square(values, out=values) if self.is_metric else values

        return tile


@dataclass(frozen=True)
class Stored(Geometry):
    """Entries of a precomputed matrix, whose "rows" are positions in it."""

    matrix: Precomputed
    is_metric: bool
    dtype: Any = np.float64

    def tile_shape(self) -> tuple[int, int]:
        # Columns are picked in shuffled order, so a row is read from memory once if it is read all at once.
        return 16, 16384

    def strip(self, points: Points, span: slice) -> Strip:
        left = points.rows[points.chosen[span]]

        def tile(others: Points, columns: slice, out: AnyArray) -> AnyArray:
            entries = self.matrix.block(left, others.rows[others.chosen[columns]])
            values = entries.astype(self.dtype, copy=False)
            return np.square(values, out=values) if self.is_metric else values

        return tile
