"""A column with a list of numbers in each cell, such as an embedding, as one column for each entry."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gmmd.arrays import Floats
from gmmd.errors import InputError
from gmmd.tables.factors import is_blank
from gmmd.tables.names import flag


def vectors(frame: pd.DataFrame) -> dict[int, Floats]:
    """By position, the columns that hold equally long lists of numbers. A blank or empty cell is all NaN."""
    found = {}
    for position in np.flatnonzero([dtype.kind == "O" for dtype in frame.dtypes]).tolist():
        column = frame.iloc[:, position]
        first = next((cell for cell in column if _is_list(cell) or not is_blank(cell)), None)
        if _is_list(first) and (matrix := _matrix(column.tolist())) is not None and matrix.shape[1]:
            found[position] = matrix
    return found


def spread(frame: pd.DataFrame, matrices: Mapping[int, Floats]) -> pd.DataFrame:
    """The frame with `x[0]`, `x[1]`, ... in place of each such column `x`."""
    if not matrices:
        return frame
    pieces, start = [], 0
    for position, matrix in matrices.items():
        names = [f"{frame.columns[position]}[{entry}]" for entry in range(matrix.shape[1])]
        pieces += [frame.iloc[:, start:position], pd.DataFrame(matrix, frame.index, names, copy=False)]
        start = position + 1
    return pd.concat([*pieces, frame.iloc[:, start:]], axis=1)


def spread_chunk(chunk: pd.DataFrame, widths: Mapping[int, int], title: str) -> pd.DataFrame:
    """Every chunk must give the same columns as the first rows did."""
    matrices = {}
    for position, width in widths.items():
        matrix = _matrix(chunk.iloc[:, position].tolist())
        if matrix is None or matrix.shape[1] not in (0, width):
            raise InputError(
                f"Column {chunk.columns[position]!r} of {title} has {width:,} numbers in each of its first "
                f"cells, but not in all. Make them equally long, or turn {flag('stream')} off."
            )
        matrices[position] = matrix if matrix.shape[1] else np.full((len(chunk), width), np.nan, np.float32)
    return spread(chunk, matrices)


def _is_list(cell: object) -> bool:
    return isinstance(cell, list) or getattr(cell, "ndim", 0) > 0


def _matrix(cells: list[Any]) -> Floats | None:
    if not all(_is_list(cell) or is_blank(cell) for cell in cells):
        return None
    try:
        filled = [row for row, cell in enumerate(cells) if _is_list(cell) and len(cell)]
        numbers = np.array([cells[row] for row in filled])
    except (TypeError, ValueError):
        return None
    if not filled:
        return np.empty((len(cells), 0))
    if numbers.ndim != 2 or numbers.dtype.kind not in "biuf":
        return None
    matrix = np.full((len(cells), numbers.shape[1]), np.nan, np.result_type(numbers, np.float32))
    matrix[filled] = numbers
    return matrix
