"""A few orthonormal functions of each column's pooled ranks: location, spread, skew and tails.

They are the components of Neyman's smooth test. See docs/methods.md, The default test.
"""

from functools import lru_cache

import numpy as np

from gmmd.arrays import Floats, Ints, as_dense, is_sparse, ratio, slices
from gmmd.embedding.scaling import column_blocks
from gmmd.embedding.space import ColumnSpace
from gmmd.geometry.binned import Binned

_FAR, _FAR_BELOW, _KNEE = np.array(1e9), np.array(-1e9), np.array(1.5, np.float32)


class RankScores:
    """Values are cut into narrow cells, so that a score is one look-up in a table made from the sample."""

    def __init__(
        self, space: ColumnSpace, degrees: int, least_varied: int = 0, among: slice = np.s_[0:]
    ) -> None:
        """Columns with fewer than `least_varied` sampled values away from their commonest are passed over."""
        self.half = 63 if len(space.low) <= 1000 else 15
        self.centre, self.inverse = space.scaling.centre, space.scaling.inverse
        tables, kept = [], []
        for own, block in column_blocks(space.sample[:, among]):
            span = slice(among.start + own.start, among.start + own.stop)
            # The extremes may not be in the sample, and in a rare column they are all that varies.
            counts = self._counts(self._cells(block, span))
            ends = self._counts(self._cells(np.stack([space.low[span], space.high[span]]), span))
            counts = np.maximum(counts, ends > 0)
            varied = np.flatnonzero(counts.sum(axis=1) - counts.max(axis=1) >= least_varied)
            tables.append(_score_table(counts[varied], degrees))
            kept.append(span.start + varied)
        self.table, self.columns = np.concatenate(tables), np.concatenate(kept)
        self.is_whole = len(self.columns) == len(space.low)

    def _cells(self, block: Floats, columns: slice | Ints) -> Ints:
        return cells_of(block, self.centre[columns], self.inverse[columns], self.half)

    def _counts(self, cells: Ints) -> Ints:
        width = 2 * self.half + 1
        return np.bincount(cells.ravel(), minlength=cells.shape[1] * width).reshape(-1, width)

    def __call__(self, chunk: Binned) -> Floats:
        """Sums by bin, column and degree."""
        width, _, degrees = self.table.shape
        sums = np.zeros((chunk.n_bins, width, degrees), np.float64 if width <= 5000 else np.float32)
        rows = chunk.rows if self.is_whole or not is_sparse(chunk.rows) else chunk.rows[:, self.columns]
        picks = slice(None) if self.is_whole or is_sparse(rows) else self.columns
        table, index = self.table.reshape(-1, degrees), chunk.order.index
        for span in slices(0, len(index) if width else 0, (1 << 16) // max(width, 1)):
            cells = self._cells(as_dense(chunk.take(rows, span))[:, picks], self.columns)
            chunk.add_up(table.take(cells, axis=0), span, sums)
        return sums


def cells_of(block: Floats, centre: Floats, inverse: Floats, half: int) -> Ints:
    """Each value's row in the flattened table of these columns. Saved monitors hold such tables."""
    factor, offset, starts = _constants(half, block.shape[1])
    z = block - centre
    z *= inverse
    z = np.maximum(np.minimum(z, _FAR, out=z), _FAR_BELOW, out=z).astype(np.float32)
    z /= np.abs(z) + _KNEE
    z *= factor
    z += offset
    cells: Ints = z.astype(np.intp)
    cells += starts
    return cells


@lru_cache(16)
def _constants(half: int, width: int) -> tuple[Floats, Floats, Ints]:
    """As arrays, which NumPy takes in half the time of numbers. That tells on single rows."""
    return np.array(half, np.float32), np.array(half + 0.5, np.float32), (2 * half + 1) * np.arange(width)


def _score_table(counts: Ints, degrees: int) -> Floats:
    """Columns by cells by degrees. A column with few distinct values has zeros for the higher degrees."""
    total = counts.sum(axis=1, keepdims=True)
    share = counts / total
    rank = ((np.cumsum(counts, axis=1) - counts / 2 + 0.5) / (total + 1)).astype(np.float32)
    normal = (rank**0.14 - (1 - rank) ** 0.14).astype(np.float64)  # Tukey's close copy of the normal quantile
    basis = [np.ones_like(share)]
    for score in (normal, normal**2, -rank, -((rank - 0.5) ** 2))[:degrees]:
        size = np.vecdot(share * score, score)[:, None]
        for earlier in basis:
            score = score - earlier * np.vecdot(share * earlier, score)[:, None]
        left = np.vecdot(share * score, score)[:, None]
        basis.append(score * ratio(1.0, np.sqrt(left) * (left > 1e-9 * size)))
    return np.stack(basis[1:], axis=-1, dtype=np.float32)
