"""A column with a list of numbers in each cell, such as an embedding, as one column for each entry."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gmmd.arrays import Floats, Ints, Series
from gmmd.io.chunks import Chunks
from gmmd.io.frames import is_missing, starts_with_list
from gmmd.io.names import fold
from gmmd.io.notation import BLANKS, is_number
from gmmd.io.source import Chunk, Source
from gmmd.workers import Workers

_START = re.compile(r"[\[({]+\s*[-+]?\.?\d[^\s,;]*[\s,;]+[-+.\dn]|(?:[-+]?\d+\.\d\S*?[\s,;|]+){2}[-+]?\d")
_HALF_OPEN = re.compile(r"\([^,]*,[^,]*\]|\[[^,]*,[^,]*\)")
# What NumPy, PyTorch and JSON put around a list, and NumPy around each number.
_BEFORE, _AFTER = re.compile(r"\w+\((?=\[)|\{\s*.\w+.:\s*(?=\[)"), re.compile(r"(?<=\])[^\]]*$")
_SCALAR = re.compile(r"np\.\w+")
_AS_SPACES = str.maketrans("[](){},;|", " " * 9)

Reader = Callable[[Series, int], Floats | None]


def spread(source: Source, workers: Workers) -> Source:
    """The source with `x[0]`, `x[1]`, ... in place of each column `x` whose lists are all equally long."""
    seen = zip(*source.read(np.array(source.lists)).then(_widths).results(workers), strict=True)
    found = {j: set(own) - {0} for j, own in zip(source.lists, seen, strict=False)}
    widths = {j: min(own) for j, own in found.items() if len(own) == 1 and min(own) > 0}
    if ragged := [j for j, own in found.items() if own and j not in widths and -1 not in own]:
        source = _as_text(source, ragged)
    return _with_entries(source, widths, lambda column, _: _matrix(column)) if widths else source


def _as_text(source: Source, positions: list[int]) -> Source:
    """Lists of several lengths are then judged like those of a text file, where the odd ones are named."""

    def spelt(columns: Ints, chunk: Chunk) -> Chunk:
        def column(j: int) -> Series:
            cells = chunk.column(j)
            return (
                pd.Series([None if is_missing(own) else str(list(own)) for own in cells])
                if columns[j] in positions
                else cells
            )

        return replace(chunk, column=column)

    return replace(source, read=lambda columns: source.read(columns).then(partial(spelt, columns)))


def spread_text(source: Source, entries: Sequence[str]) -> Source:
    """The same for lists written as text, in those of its columns that the entries are named after."""
    lengths = Counter(fold(name.rpartition("[")[0]) for name in set(entries) if re.search(r"\[\d+\]$", name))
    if not (widths := {j: own for j, name in enumerate(source.names) if (own := lengths[fold(name)]) > 1}):
        return source
    source = _with_entries(source, widths, _parsed)
    # Parsing is slow, so rows that are held are parsed once.
    return replace(source, read=Source.of(source.names, source.read(np.arange(len(source.names)))).read)


def usual_length(texts: Sequence[str], cells: Floats) -> int:
    """That of the lists of numbers which these distinct values are, each in so many cells; or else 0."""
    lists = [(text, count) for text, count in zip(texts, cells, strict=True) if _is_list(text)]
    if sum(count for _, count in lists) <= 0.3 * cells.sum() or any(map(_HALF_OPEN.fullmatch, texts)):
        return 0
    some = sorted(text for text, _ in lists)[:: len(lists) // 200 + 1]
    (length, count), *others = Counter(len(_entries(text)) for text in some).most_common()
    # Whole numbers in lists of many lengths are tags, which are compared as text.
    return length if not others or (3 * count > len(some) and "." in "".join(some)) else 0


def _is_list(text: str) -> bool:
    return bool(_START.match(_unwrapped(text[:200]))) and (len(text) > 40 or not is_number(text))


def _entries(text: str) -> list[str]:
    return _unwrapped(text).translate(_AS_SPACES).split()


def _unwrapped(text: str) -> str:
    text = _AFTER.sub("", text[found.end() :]) if (found := _BEFORE.match(text)) else text
    return _SCALAR.sub("", text).replace("(", "") if text.startswith("[np.") else text


def _parsed(column: Series, width: int) -> Floats:
    """A cell that is no such list has infinity as its first entry."""
    matrix = np.full((len(column), width), np.nan)
    for row, cell in enumerate(column.tolist()):
        if not is_missing(cell) and (text := str(cell).strip()) not in BLANKS and (found := _entries(text)):
            try:
                matrix[row] = np.array(found, float).reshape(width)
            except ValueError:
                matrix[row, 0] = np.inf
    return matrix


def _with_entries(source: Source, widths: dict[int, int], read_lists: Reader) -> Source:
    entries_of = [range(widths[j]) if j in widths else [-1] for j in range(len(source.names))]
    columns = [(j, entry) for j, own in enumerate(entries_of) for entry in own]
    origin, entries = np.array(columns).T

    def read(chosen: Ints) -> Chunks:
        needed, places = np.unique_inverse(origin[chosen])
        own = {place: widths[j] for place, j in enumerate(needed.tolist()) if j in widths}
        return source.read(needed).then(partial(_spread, read_lists, own, places, entries[chosen]))

    names = [source.names[j] + f"[{entry}]" * (entry >= 0) for j, entry in columns]
    return replace(source, names=names, read=read, lists=())


def _widths(chunk: Chunk) -> list[int]:
    """Each column's length of list: 0 if all are blank, -2 for fractions in lists of several lengths, and else -1."""
    columns = list(map(chunk.column, range(len(chunk.slots))))
    found = zip(columns, map(_matrix, columns), strict=True)
    return [-1 - _holds_fractions(column) if matrix is None else matrix.shape[1] for column, matrix in found]


def _holds_fractions(column: Series) -> bool:
    cells = column.dropna()
    return all(isinstance(own, list | np.ndarray) for own in cells) and any(
        isinstance(own[0], float | np.floating) for own in cells if len(own)
    )


def _spread(read_lists: Reader, widths: dict[int, int], places: Ints, entries: Ints, chunk: Chunk) -> Chunk:
    blocks, starts = [chunk.numbers], chunk.slots.copy()
    for place, width in widths.items():
        matrix, starts[place] = (
            read_lists(chunk.column(place), width),
            sum(block.shape[1] for block in blocks),
        )
        blocks.append(np.full((len(chunk), width), np.nan) if matrix is None or not matrix.size else matrix)
    numbers, slots = np.hstack(blocks), starts[places] + entries.clip(0)

    def column(j: int) -> Series:
        if entries[j] < 0:
            return chunk.column(places[j])
        cells = pd.Series(numbers[:, slots[j]])
        return (
            cells.astype(object).mask(np.isinf(cells), chunk.column(places[j]).to_numpy(object))
            if is_odd[j]
            else cells
        )

    # Where a cell is no list, the first entry's column shows it as it came.
    is_odd = (entries == 0) & (read_lists is _parsed)
    is_odd[is_odd] = np.isinf(numbers[:, slots[is_odd]]).any(axis=0)
    return replace(chunk, numbers=numbers, slots=np.where(is_odd, -1, slots), column=column)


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
