"""A column with a list of numbers in each cell, such as an embedding, as one column for each entry."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gmmd.arrays import Floats, Ints, Series
from gmmd.io.frames import starts_with_list
from gmmd.io.source import Chunk, Source
from gmmd.workers import Workers


def spread(source: Source, workers: Workers) -> Source:
    """The source with `x[0]`, `x[1]`, ... in place of each column `x` whose lists are all equally long."""
    seen = zip(*source.read(np.array(source.lists)).then(_widths).results(workers), strict=True)
    found = {j: set(own) - {0} for j, own in zip(source.lists, seen, strict=False)}
    widths = {j: own.pop() for j, own in found.items() if len(own) == 1 and -1 not in own}
    entries_of = [range(widths[j]) if j in widths else [-1] for j in range(len(source.names))]
    columns = [(j, entry) for j, own in enumerate(entries_of) for entry in own]
    origin, entries = np.array(columns).T

    def read(chosen: Ints) -> object:
        needed, places = np.unique_inverse(origin[chosen])
        own = {place: widths[j] for place, j in enumerate(needed.tolist()) if j in widths}
        return source.read(needed).then(partial(_spread, own, places, entries[chosen]))

    names = [source.names[j] + f"[{entry}]" * (entry >= 0) for j, entry in columns]
    return replace(source, names=names, read=read, lists=()) if widths else source  # type: ignore[arg-type]


def _widths(chunk: Chunk) -> list[int]:
    """Each column's length of list: 0 if all are blank, and -1 unless they are equally long numbers."""
    found = (_matrix(chunk.column(j)) for j in range(len(chunk.slots)))
    return [-1 if matrix is None else matrix.shape[1] for matrix in found]


def _spread(widths: dict[int, int], places: Ints, entries: Ints, chunk: Chunk) -> Chunk:
    blocks, starts = [chunk.numbers], chunk.slots.copy()
    for place, width in widths.items():
        matrix, starts[place] = _matrix(chunk.column(place)), sum(block.shape[1] for block in blocks)
        blocks.append(np.full((len(chunk), width), np.nan) if matrix is None or not matrix.size else matrix)
    numbers, slots = np.hstack(blocks), starts[places] + entries.clip(0)

    def column(j: int) -> Series:
        return chunk.column(places[j]) if entries[j] < 0 else pd.Series(numbers[:, slots[j]])

    return replace(chunk, numbers=numbers, slots=slots, column=column)


def _matrix(column: Series) -> Floats | None:
    """A blank or empty cell is all NaN."""
    if column.dtype == object and column.notna().any() and not starts_with_list(column):
        return None
    try:
        lists = pa.array(column, from_pandas=True)
        is_blank = lists.null_count == len(lists)
        lengths = np.zeros(len(lists)) if is_blank else np.asarray(pc.list_value_length(lists))
        filled, width = lengths > 0, int(np.nan_to_num(lengths).max(initial=0))
        matrix = np.full((len(lists), width), np.nan)
        if width:
            entries = pc.list_flatten(lists)
            if (lengths[filled] != width).any() or "string" in str(entries.type):
                return None
            matrix[filled] = np.asarray(pc.cast(entries, pa.float64(), safe=False)).reshape(-1, width)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return None
    return matrix
