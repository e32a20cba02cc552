"""Frames and series of any library as pandas frames, which the rules for columns work on."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gmmd.errors import InputError
from gmmd.limits import check_limit
from gmmd.tables.table import Numbered, Table, is_frame, is_instance
from gmmd.tables.vectors import spread, vectors


def frame_table(data: Any) -> Table:
    if isinstance(data, np.ndarray) and data.dtype.names is None:
        cells = data.astype(str) if data.dtype.kind == "S" else data
        frame = pd.DataFrame(cells).infer_objects()
        return Table(frame, len(frame), Numbered(range(frame.shape[1])), plain=True)
    if is_frame(data) or isinstance(data, Mapping | list | np.ndarray):
        frame = as_frame(data)
        check_limit("rows", len(frame))
        # A frame made straight from an array has no names to judge its columns by.
        plain = isinstance(frame.columns, pd.RangeIndex)
    else:
        series = as_series(data)
        frame, plain = series.to_frame("0" if series.name in (None, "") else str(series.name)), True
    frame = spread(frame, vectors(frame))
    check_limit("columns", frame.shape[1])
    names, index = [str(name) for name in frame.columns], frame.index
    if is_default(index):
        return Table(frame, len(frame), names, plain=plain)
    id_name = None if index.name is None else str(index.name)
    return Table(frame, len(frame), names, index, id_name, labels=_index_columns(index), plain=plain)


def _index_columns(index: pd.Index[Any]) -> Table | None:
    """The named levels of an index, which may serve as labels."""
    named = [level for level, name in enumerate(index.names) if name is not None]
    if not named:
        return None
    frame = pd.DataFrame({level: index.get_level_values(level) for level in named})
    return Table(frame, len(frame), [str(index.names[level]) for level in named], title="the index")


def is_default(index: pd.Index[Any]) -> bool:
    return index.name is None and index.dtype.kind == "i" and index.equals(pd.RangeIndex(len(index)))


def as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping | list | np.ndarray):
        try:
            return pd.DataFrame(data)
        except (TypeError, ValueError) as error:
            raise InputError(f"The data do not make a table with one value in each cell: {error}.") from error
    import narwhals.stable.v2 as nw

    try:
        frame = nw.from_native(data)
    except TypeError as error:
        raise InputError(f"A {type(data).__name__} is not a kind of table that can be read.") from error
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    return pd.DataFrame({column.name: _from_narwhals(column) for column in frame.iter_columns()}, copy=False)


def as_series(data: Any) -> pd.Series[Any]:
    if isinstance(data, pd.Series):
        return data
    if isinstance(data, pd.Index | pd.Categorical):
        return pd.Series(data)
    if is_instance(data, "pyarrow", "Array", "ChunkedArray"):
        return pd.Series(data.to_pandas())
    import narwhals.stable.v2 as nw

    return pd.Series(_from_narwhals(nw.from_native(data, series_only=True)), name=data.name or None)


def _from_narwhals(column: Any) -> Any:
    """Through NumPy, since polars needs pyarrow to make pandas columns itself."""
    import narwhals.stable.v2 as nw

    if column.dtype == nw.Enum:
        return pd.Categorical(column.to_list(), categories=column.dtype.categories)
    if column.dtype == nw.Categorical:
        return pd.Categorical(column.to_list())
    values = column.to_numpy()
    return values if values.ndim == 1 else pd.Series(list(values), dtype=object)
