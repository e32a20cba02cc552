"""Principal axes of the pooled rows, for changes along quiet directions and in correlations.

See docs/methods.md, The default test.
"""

from dataclasses import replace

import numpy as np

from gmmd.arrays import AnyArray, Floats, as_dense, ratio, slices
from gmmd.embedding.space import ColumnSpace
from gmmd.geometry.binned import Binned

MOST_COLUMNS = 2048
_LEADING = 8


class Axes:
    """Sums of the rows, with wild values pulled in, and of products of their directions' leading components."""

    def __init__(self, space: ColumnSpace, *, is_scaled: bool = True) -> None:
        scaling = (
            space.scaling if is_scaled else replace(space.scaling, inverse=1.0 * (space.scaling.inverse > 0))
        )
        self.centre, self.inverse, self.width = scaling.centre, scaling.inverse, len(scaling.centre)
        self.limit = np.maximum(scaling.limit * scaling.inverse, 1)
        sample = self._tamed(space.sample if self.width <= 512 else space.landmarks(512))
        self.mean = sample.mean(axis=0)
        sample -= self.mean
        count = len(sample)
        if count > self.width:
            variances, axes = np.linalg.eigh(sample.T @ sample / count)
        else:
            variances, axes = np.linalg.eigh(sample @ sample.T / count)
            axes = sample.T @ axes * ratio(1.0, np.sqrt(np.maximum(variances, 0) * count))
        kept = np.flatnonzero(variances > max(1e-10 * variances[-1], 1e-20))[::-1]
        self.variances, self.axes = variances[kept], axes[:, kept]
        # The fewer rows a column, the less the smallest variances are to be believed.
        crowding = np.count_nonzero(self.inverse) / count
        self.ridge = float(self.variances[len(kept) // 2]) * crowding**2 if len(kept) else 1.0
        self.softening = self.variances.sum() / 10 or 1.0
        leading = self.axes[:, :_LEADING]
        self.leading = leading * ratio(1.0, (sample @ leading / self._length(sample)).std(axis=0))
        self.pairs = np.triu_indices(leading.shape[1])

    def _tamed(self, rows: AnyArray) -> Floats:
        z = as_dense(rows) - self.centre
        z *= self.inverse
        np.maximum(np.minimum(z, self.limit, out=z), -self.limit, out=z)
        return z

    def _length(self, z: Floats) -> Floats:
        """Dividing by this leaves a row's direction, which neither spread nor outliers disturb."""
        length: Floats = np.sqrt(np.einsum("ij,ij->i", z, z) + self.softening)[:, None]
        return length

    def __call__(self, chunk: Binned) -> Floats:
        """By bin: the rows' sums, then the sums of the products."""
        count = self.leading.shape[1]
        rows, products = np.zeros((chunk.n_bins, self.width)), np.zeros((chunk.n_bins, count, count))
        for span in slices(0, len(chunk.order.index), (1 << 16) // self.width):
            z = self._tamed(chunk.take(chunk.rows, span))
            z -= self.mean
            chunk.add_up(z, span, rows)
            chunk.add_up_products(z @ self.leading / self._length(z), span, products)
        return np.concatenate([rows, products[:, self.pairs[0], self.pairs[1]]], axis=1)

    def in_units(self, sums: Floats) -> Floats:
        return sums[:, : self.width] * ratio(self.inverse.max(), self.inverse)

    def products(self, sums: Floats) -> Floats:
        return sums[:, self.width :]

    def solved(self, sums: Floats, power: float) -> Floats:
        """The rows' sums times the covariance to the power −`power`.

        A half whitens them. One gives what is left of each column after the others have predicted it.
        """
        rows = sums[:, : self.width]
        along = rows @ self.axes
        solved: Floats = along / (self.variances + self.ridge) ** power @ self.axes.T
        if len(self.variances) < np.count_nonzero(self.inverse):
            solved += (rows - along @ self.axes.T) / self.ridge**power
        return solved * (self.inverse > 0)
