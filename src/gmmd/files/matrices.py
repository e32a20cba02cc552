"""A file's table as a matrix of distances or kernel values."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from gmmd.errors import InputError
from gmmd.precomputed import Distances, Gram, Precomputed
from gmmd.tables.cells import CellError, Layout
from gmmd.tables.table import Table


def as_matrix(data: Any, kind: str, title: str) -> Precomputed:
    make = Distances if kind == "distances" else Gram
    if isinstance(data, np.ndarray):
        return make(data)
    if not isinstance(data, Table):
        raise InputError(f"{title} does not hold a square matrix.")
    width, ids = len(data.names), data.ids
    first = int(width == data.length + 1 and ids is None)
    if width - first != data.length or not data.length:
        raise InputError(
            f"{title} has {data.length:,} rows and {width:,} columns. A matrix is square, apart from a first "
            "column of IDs."
        )
    if first:
        ids = data.column(0).tolist()
    try:
        numbers = Layout(data.names[first:], np.arange(first, width)).read(data.values).numbers
    except CellError as error:
        cell = data.values.iloc[error.row, data.names.index(error.column)]
        advice = (
            f" If that column holds the IDs, the matrix is not square: it has {data.length:,} rows and "
            f"{width - 1:,} columns."
            if ids is None and error.column == data.names[0]
            else ""
        )
        raise InputError(
            f"Column {error.column!r}, {data.place(error.row)}, holds {cell!r}, not a finite number.{advice}"
        ) from None
    if not data.named:
        return make(numbers, ids)
    return make(pd.DataFrame(numbers, index=ids, columns=list(data.names[first:]), copy=False))
