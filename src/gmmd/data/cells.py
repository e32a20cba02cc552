"""The cells of the columns in use, as numbers and categories."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, Series, as_dense, is_sparse, without
from gmmd.data.factors import Factor, as_text, distinct, factorize
from gmmd.errors import flag, quote
from gmmd.io.notation import BLANKS, Notation
from gmmd.io.source import Chunk

# Gives a column's numbers, with NaN for a blank and infinity for a cell that is neither.
Parser = Callable[[Series], Floats]


class Dialect(NamedTuple):
    """How one source writes its cells."""

    mark: str
    parsers: dict[int, Parser]  # by place, for each column of numbers that is not plain in every chunk


class Fault(NamedTuple):
    row: int  # in its chunk
    place: int  # among the columns in use
    problem: str


class Cells(NamedTuple):
    numbers: AnyArray  # the columns that are not categories; a blank is NaN
    categories: Sequence[Factor]
    fault: Fault | None = None  # the first bad cell

    def blanks_by_row(self) -> Ints:
        counts = np.asarray(_where(np.isnan, self.numbers).sum(axis=1), np.intp)
        for factor in self.categories:
            counts += factor.codes < 0
        return counts


def cell_text(value: Any) -> str | None:
    """A cell as the text that any format would save it as, or None if it is blank."""
    text = as_text(value)
    return None if text in BLANKS else text


def parse_numbers(notation: Notation, column: Series) -> Floats:
    if column.dtype.kind in "biufm":
        typed = column.dt.total_seconds() if column.dtype.kind == "m" else column
        return np.asarray(typed.to_numpy(float, na_value=np.nan))
    found = distinct(column)
    numbers = (notation.number(as_text(value) or "") for value in found.labels)
    return np.array([*(math.inf if number is None else number for number in numbers), np.nan])[found.codes]


def read_cells(categories: list[int], refuses_blanks: bool, chunk: Chunk, part: Dialect, keep: Any) -> Cells:
    mark, parsers = part
    chunk = chunk if keep is None or keep.all() else chunk.take(np.flatnonzero(keep))
    places = without(np.arange(len(chunk.slots)), categories)
    numbers = chunk.padded(places) if parsers else chunk.matrix(places)
    for place, parse in parsers.items():
        numbers[:, np.searchsorted(places, place)] = parse(chunk.column(place))
    cells = Cells(numbers, [_category(chunk.column(place), mark) for place in categories])
    with np.errstate(all="ignore"):  # one pass that allocates nothing: a NaN or an infinity spoils the sum
        is_finite = numbers.dtype.kind != "f" or math.isfinite(numbers.sum())
    is_bad = np.zeros(len(chunk), bool) if is_finite else _where(np.isinf, numbers).sum(axis=1) > 0
    if refuses_blanks:
        is_bad |= cells.blanks_by_row() > 0
    if not is_bad.any():
        return cells
    row, values = int(is_bad.argmax()), np.zeros(len(chunk.slots))
    values[places] = as_dense(numbers[[row]])[0]
    values[categories] = [np.nan if factor.codes[row] < 0 else 0 for factor in cells.categories]
    place = int((~np.isfinite(values) if refuses_blanks else np.isinf(values)).argmax())
    problem = _problem(chunk.column(place).iloc[row], values[place], parsers.get(place))
    return cells._replace(fault=Fault(row if keep is None else int(keep.nonzero()[0][row]), place, problem))


def _problem(cell: Any, value: float, parser: Any) -> str:
    if math.isnan(value):
        return f"is blank. Set {flag('missing')} to 'keep' or 'drop' to go on."
    if parser is not None and parser.func is not parse_numbers:
        return f"holds {quote(cell)}, which is not a date like 2024-01-31."
    if math.isinf(Notation().number(str(cell).strip()) or 0):
        return f"is infinite. Make it blank, or leave the column out with {flag('exclude')}."
    return (
        f"holds {quote(cell)}, but the column is otherwise numbers. Correct the cell or make it blank, or "
        f"leave the column out with {flag('exclude')}."
    )


def _category(column: Series, mark: str) -> Factor:
    found = factorize(column)
    texts = list(map(cell_text, found.labels))
    if mark == ",":  # so that the level 0,5 is the 0.5 of another table
        texts = [text and re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", text) for text in texts]
    return found.mapped(texts, list(set(texts) - {None}))


def _where(test: Any, numbers: AnyArray) -> AnyArray:
    if not is_sparse(numbers):
        return test(numbers)
    return type(numbers)((test(numbers.data), numbers.indices, numbers.indptr), numbers.shape)
