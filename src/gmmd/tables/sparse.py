"""SciPy sparse input, which is never made dense."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from gmmd.arrays import AnyArray, Floats, Ints, Mask
from gmmd.tables.sources import check_shape
from gmmd.tables.table import Numbered, Table


def sparse_table(matrix: AnyArray) -> Table:
    check_shape(matrix.shape, matrix.dtype)
    rows = sparse.csr_array(matrix.reshape((-1, 1)) if matrix.ndim == 1 else matrix)
    if not rows.has_canonical_format:
        rows = rows.copy()  # SciPy would otherwise sort the user's own arrays in place
        rows.sum_duplicates()
    return Table(rows, rows.shape[0], Numbered(range(rows.shape[1])), plain=True)


def stack(blocks: list[AnyArray]) -> AnyArray:
    return sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")


def entries_where(matrix: AnyArray, chosen: Mask) -> tuple[Ints, Ints]:
    """The rows and columns of some of the stored entries."""
    entries = np.flatnonzero(chosen)
    return np.searchsorted(matrix.indptr, entries, side="right") - 1, matrix.indices[entries]


def fill_blanks(matrix: AnyArray, fill: Floats, number_at: Ints, blank_at: Ints, width: int) -> AnyArray:
    """The matrix with its columns moved to `number_at`, and blanks filled and marked at `blank_at`."""
    entries = matrix.tocoo()
    blank = np.isnan(entries.data)
    values = np.concatenate([np.where(blank, fill[entries.col], entries.data), np.ones(blank.sum())])
    rows = np.concatenate([entries.row, entries.row[blank]])
    cols = np.concatenate([number_at[entries.col], blank_at[entries.col[blank]]])
    return sparse.csr_array((values, (rows, cols)), shape=(matrix.shape[0], width))
