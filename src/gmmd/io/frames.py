"""pandas frames and Arrow tables as chunks. Every other kind of frame comes in as Arrow."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pandas.core.arrays.arrow.extension_types  # without it, Arrow reads a saved period as a count
import pyarrow as pa
import pyarrow.compute as pc

from gmmd.arrays import Floats, Ints, Series
from gmmd.errors import InputError, bad_column
from gmmd.io.chunks import Chunks
from gmmd.io.notation import NO_NUMBER, Notation
from gmmd.io.source import Chunk, Numbered, Source

_PROBE_ROWS = 64
_NO_NUMBER = pa.array(sorted(NO_NUMBER))


def frame_source(data: Any) -> Source:
    data = as_frame(data)
    if isinstance(data, pa.Table):
        return arrow_source(data.schema, len(data), lambda fields: Chunks.held([data.select(fields)]))
    chunk = pandas_chunk(data)
    objects = [j for j, dtype in enumerate(data.dtypes) if chunk.slots[j] < 0 and dtype.kind == "O"]
    is_bare = isinstance(data.columns, pd.RangeIndex)  # made from an array, it has no names to judge by
    is_numbered = is_bare and data.columns.equals(pd.RangeIndex(data.shape[1]))
    return Source.of(
        Numbered(range(data.shape[1])) if is_numbered else list(map(str, data.columns)),
        Chunks.held([chunk]),
        is_bare=is_bare,
        lists=[j for j in objects if starts_with_list(chunk.column(j))],
        index_names=() if is_default(data.index) else index_names(data.index),
    )


def is_missing(cell: Any) -> bool:
    return pd.isna(cell) is True  # of a list, pandas gives an array


def starts_with_list(column: Series) -> bool:
    return isinstance(next((cell for cell in column if not is_missing(cell)), None), list | np.ndarray)


def as_frame(data: Any) -> Any:
    """A pandas frame or an Arrow table of any table, series, dict of columns or list of records."""
    if isinstance(data, pd.Series | pd.Index | pd.Categorical):
        name = getattr(data, "name", None)
        return pd.Series(data).to_frame("0" if name in (None, "") else str(name))
    try:
        if isinstance(data, pd.DataFrame | Mapping | list | np.ndarray):
            is_bytes = isinstance(data, np.ndarray) and data.dtype.kind == "S"
            frame = pd.DataFrame(np.asarray(data, str) if is_bytes else data)
            return frame.infer_objects() if isinstance(data, np.ndarray) else frame
        name, data = getattr(data, "name", None), data.collect() if hasattr(data, "collect") else data
        data = data.to_arrow() if hasattr(data, "to_arrow") else data
        return pa.table({name or "0": data} if isinstance(data, pa.Array | pa.ChunkedArray) else data)
    except (TypeError, ValueError) as error:
        raise InputError(f"The data do not make a table with one value in each cell: {error}.") from error


def is_default(index: Any) -> bool:
    return index.name is None and index.dtype.kind == "i" and index.equals(pd.RangeIndex(len(index)))


def index_names(index: Any) -> list[str | None]:
    return [None if name is None else str(name) for name in index.names]


def pandas_chunk(frame: pd.DataFrame) -> Chunk:
    dtypes = frame.dtypes.tolist()
    for name in frame.columns[[dtype.kind == "c" for dtype in dtypes]]:
        raise bad_column(f"Column {name!r} is complex. Give its real and imaginary parts.", column=str(name))
    typed = [j for j, dtype in enumerate(dtypes) if dtype.kind in "biuf"]
    block, kinds = frame if len(typed) == len(dtypes) else frame.iloc[:, typed], {dtypes[j] for j in typed}
    is_numpy = kinds and all(isinstance(kind, np.dtype) for kind in kinds)
    # One step is quick for many columns, and copies nothing if the frame is a single block.
    numbers = block.to_numpy(np.result_type(*kinds)) if is_numpy else block.to_numpy(float, na_value=np.nan)
    others = [j for j, dtype in enumerate(dtypes) if dtype.kind in "OU" and dtype.name != "category"]
    cast = {j: own for j in others if (own := _plain(frame.iloc[:, j].values, Notation())) is not None}
    slots = np.full(len(dtypes), -1)
    slots[[*typed, *cast]] = np.arange(len(typed) + len(cast))
    numbers = np.column_stack([numbers, *cast.values()]) if cast else numbers
    return Chunk(numbers, slots, lambda j: frame.iloc[:, j], frame.index)


def arrow_source(schema: Any, length: int, read: Callable[[list[int]], Chunks]) -> Source:
    """`read` gives tables of the chosen fields. Those in which pandas saved an index are the index again."""
    saved = (schema.pandas_metadata or {}).get("index_columns", [])
    index = [schema.get_field_index(name) for name in saved if name in schema.names]
    fields = [j for j in range(len(schema)) if j not in index]

    def chunks(columns: Ints) -> Chunks:
        return read([*(fields[j] for j in columns), *index]).then(partial(arrow_chunk, levels=len(index)))

    ids, names = None, index_names(schema.empty_table().select(index).to_pandas().index) if index else []
    for own in (own for own in saved if isinstance(own, dict)):
        steps = pd.RangeIndex(own["start"], own["stop"], own["step"], name=own["name"])
        if len(steps) == length and not is_default(steps):  # a table may have been cut since it left pandas
            ids, names = steps, index_names(steps)
    return Source(
        [schema.names[j] for j in fields],
        chunks,
        lists=[place for place, j in enumerate(fields) if hasattr(schema.types[j], "value_field")],
        ids=ids,
        index_names=names,
    )


def arrow_chunk(table: Any, notation: Notation = Notation(), levels: int = 0) -> Chunk:  # noqa: B008 (it is frozen)
    """The last `levels` columns are the index."""
    width = table.num_columns - levels
    numbers, slots, count = np.empty((len(table), width), order="F"), np.full(width, -1), 0
    for j, column in enumerate(table.columns[:width]):
        if (plain := _plain(column, notation)) is not None:
            numbers[:, count], slots[j], count = plain, count, count + 1
    index = table.select(range(width, width + levels)).to_pandas().index if levels else None
    return Chunk(numbers[:, :count], slots, partial(arrow_series, table), index)


def arrow_series(table: Any, position: int) -> Series:
    column = table.column(int(position))
    if "extension<pandas." in str(column.type):  # periods and intervals, which only pandas understands
        cells = column.combine_chunks()
        return (cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells).to_pandas()
    if not pa.types.is_dictionary(column.type) or column.type.value_type.num_fields:
        return pd.Series(pd.arrays.ArrowExtensionArray(_without_views(column)))
    signed = pa.dictionary(pa.int32(), column.type.value_type, column.type.ordered)  # unlike polars'
    series = column.cast(signed).to_pandas()
    is_arranged = column.type.ordered or table.schema.pandas_metadata  # otherwise they come in any order
    return series if is_arranged else series.cat.reorder_categories(sorted(series.cat.categories))


def _without_views(column: Any) -> Any:
    """Most of Arrow's functions do not take them."""
    return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column


def _plain(cells: Any, notation: Notation) -> Floats | None:
    """The cells as numbers, if each is blank or a number as Python writes it, but for the decimal mark."""
    if len(cells) > 16 * _PROBE_ROWS and _plain(cells[:_PROBE_ROWS], notation) is None:
        return None
    try:
        column = cells if isinstance(cells, pa.ChunkedArray) else pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):  # objects of several types
        column = pa.array([None if is_missing(own) else ascii(str(own))[1:-1] for own in cells], "str")
    column, kind = _without_views(column), str(column.type)
    if kind.startswith(("int", "uint", "halffloat", "float", "double", "decimal", "bool", "null")):
        return np.asarray(pc.cast(column, pa.float64(), safe=False))
    if not kind.startswith(("string", "large_string")):
        return None
    if (numbers := _cast(column, notation)) is not None:
        return numbers
    column = pc.utf8_trim_whitespace(column)
    return _cast(pc.if_else(pc.is_in(pc.ascii_lower(column), _NO_NUMBER), None, column), notation)


def _cast(text: Any, notation: Notation) -> Floats | None:
    if (notation.mark == "," or "." in notation.doubted) and pc.any(pc.match_substring(text, ".")).as_py():
        return None
    try:
        text = pc.replace_substring(text, ",", ".") if notation.mark == "," else text
        return np.asarray(pc.cast(text, pa.float64()))
    except pa.ArrowInvalid:
        return None
