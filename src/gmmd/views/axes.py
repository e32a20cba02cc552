"""Principal axes of the pooled rows, for changes along quiet directions and in correlations."""

from __future__ import annotations

import numpy as np

from gmmd.arrays import AnyArray, Floats, as_dense, ratio, slices
from gmmd.engine.scans import Chunk
from gmmd.engine.space import Space

MOST_COLUMNS = 2048
_LEADING = 10


class Axes:
    """Sums of the rows, with wild values pulled in, and of products of their leading components."""

    def __init__(self, space: Space) -> None:
        scaling = space.scaling
        self.centre, self.inverse = scaling.centre, scaling.inverse
        self.limit = np.maximum(scaling.limit * scaling.inverse, 1)
        sample = self._tamed(space.landmarks(max(512, (1 << 19) // len(self.centre))))
        self.mean = sample.mean(axis=0)
        sample -= self.mean
        count, self.width = sample.shape
        if count > self.width:
            variances, axes = np.linalg.eigh(sample.T @ sample / count)
        else:
            variances, axes = np.linalg.eigh(sample @ sample.T / count)
            axes = sample.T @ axes * ratio(1.0, np.sqrt(np.maximum(variances, 0) * count))
        kept = np.flatnonzero(variances > 1e-10 * variances[-1])[::-1]
        self.variances, self.axes = variances[kept], axes[:, kept]
        # The fewer rows a column, the less the smallest variances are to be believed.
        self.ridge = float(np.median(self.variances)) * (self.width / count) ** 2 if len(kept) else 1.0
        self.leading = self.axes[:, :_LEADING] / np.sqrt(self.variances[:_LEADING])
        self.pairs = np.triu_indices(self.leading.shape[1])

    def _tamed(self, rows: AnyArray) -> Floats:
        z = as_dense(rows) - self.centre
        z *= self.inverse
        return np.maximum(np.minimum(z, self.limit, out=z), -self.limit, out=z)

    def __call__(self, chunk: Chunk) -> Floats:
        """By bin: the rows' sums, then the sums of the products."""
        count = self.leading.shape[1]
        rows, products = np.zeros((chunk.n_bins, self.width)), np.zeros((chunk.n_bins, count, count))
        for span in slices(0, len(chunk.order.index), (1 << 16) // self.width):
            z = self._tamed(chunk.take(chunk.rows, span))
            z -= self.mean
            chunk.add_up(z, span, rows)
            components = (z @ self.leading).clip(-3, 3)
            chunk.add_up_products(components, span, products)
        return np.concatenate([rows, products[:, self.pairs[0], self.pairs[1]]], axis=1)

    def whitened(self, sums: Floats) -> Floats:
        rows = sums[:, : self.width]
        along = rows @ self.axes
        whitened: Floats = along / np.sqrt(self.variances + self.ridge) @ self.axes.T
        if len(self.variances) < self.width:
            whitened += (rows - along @ self.axes.T) / np.sqrt(self.ridge)
        return whitened
