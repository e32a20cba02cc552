"""A file's table as a matrix of distances or kernel values."""

from typing import Any

import numpy as np
import pandas as pd

from gmmd.arrays import Floats
from gmmd.errors import bad_matrix
from gmmd.io.content import Request
from gmmd.io.frames import is_missing
from gmmd.io.notation import clean
from gmmd.io.source import Chunk, Source
from gmmd.precomputed import Distances, Gram, Precomputed


def as_matrix(data: Any, request: Request) -> Precomputed:
    make, title = Distances if request.file.kind == "distances" else Gram, request.content.title
    if not isinstance(data, Source):
        return make(data)
    width = len(data.names)
    chunks: list[Chunk] = list(data.read(np.arange(width)).results(request.workers))
    size, has_ids = sum(map(len, chunks)), bool(data.index_names) or data.ids is not None
    first = int(width == size + 1 and not has_ids)
    if width - first != size or not size or data.obs is not None:
        shape = f"{size:,} rows and {width:,} columns"
        raise bad_matrix(f"{title} has {shape}. A matrix is square, apart from a first column of IDs.")
    ids = data.ids
    if first or data.index_names:
        cells = (cell for chunk in chunks for cell in (chunk.column(0) if first else chunk.index))
        ids = [clean(cell) if isinstance(cell, str) else None if is_missing(cell) else cell for cell in cells]
    numbers = np.concatenate([chunk.padded(np.arange(first, width)) for chunk in chunks])
    for j in np.flatnonzero(np.min([chunk.slots for chunk in chunks], axis=0)[first:] < 0).tolist():
        column = pd.concat([chunk.column(first + j) for chunk in chunks])
        numbers[:, j] = _numbers(data, column, first + j)
    if make is Distances:
        _fill_blank_half(numbers)
    if not data.is_named:
        return make(numbers, ids)
    return make(pd.DataFrame(numbers, index=ids, columns=list(data.names[first:]), copy=False))


def _fill_blank_half(matrix: Floats) -> None:
    """If only one triangle was written, the other is its mirror image."""
    for half in matrix, matrix.T:
        if len(half) > 1 and all(np.isnan(row[i + 1 :]).all() for i, row in enumerate(half)):
            for i, row in enumerate(half):
                row[i], row[i + 1 :] = np.nan_to_num(row[i]), half[i + 1 :, i]


def _numbers(source: Source, column: Any, position: int) -> Floats:
    """A column that is not plain numbers."""
    name, size = source.names[position], len(column)
    texts = ["" if is_missing(cell) else clean(str(cell)) for cell in column]
    numbers = list(map(source.notation.of_column(texts, name, source.title).number, texts))
    if None in numbers:
        row, place = numbers.index(None), source.locate or str
        shape = f"it has {size:,} rows and {size - 1:,} columns"
        advice = f" If that column holds the IDs, the matrix is not square: {shape}." * (position == 0)
        raise bad_matrix(f"Column {name!r}, {place(row)}, holds {texts[row]!r}, not a number.{advice}")
    return np.array(numbers)
