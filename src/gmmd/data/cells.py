"""The cells of the columns in use, as numbers and categories."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, Series, as_dense, with_values, without
from gmmd.data.factors import Factor, as_text, distinct
from gmmd.errors import flag, pasted, quote
from gmmd.io.notation import BLANKS, Notation, clean
from gmmd.io.source import Chunk

# Gives a column's numbers, with NaN for a blank and infinity for a cell that is neither.
Parser = Callable[[Series], Floats]


class Dialect(NamedTuple):
    """How one source writes its cells."""

    mark: str
    parsers: dict[int, Parser]  # by place, for each column of numbers that is not plain in every chunk


class Rules(NamedTuple):
    """What becomes of a cell that is no finite number."""

    missing: str = "keep"
    taker: str = ""  # a metric or a transform that needs every count
    takes_levels: bool = True
    words_are_blank: bool = False


MISSING = ("keep", "drop", "zero", "raise")
LENIENT = Rules(words_are_blank=True)


class Fault(NamedTuple):
    row: int  # in its chunk
    place: int  # among the columns in use
    problem: str
    fields: dict[str, Any]  # for the error


class Cells(NamedTuple):
    numbers: AnyArray  # the columns that are not categories; a blank is NaN
    categories: Sequence[Factor]
    fault: Fault | None = None  # the first bad cell

    def blanks_by_row(self) -> Ints:
        counts = np.asarray(with_values(self.numbers, np.isnan).sum(axis=1), np.intp)
        for factor in self.categories:
            counts += factor.codes < 0
        return counts


def cell_text(value: Any) -> str | None:
    """A cell as the text that any format would save it as, or None if it is blank."""
    text = as_text(value)
    return None if text in BLANKS else text


def parse_numbers(read: Callable[[str], float | None], column: Series) -> Floats:
    if column.dtype.kind in "biufm":
        typed = column.dt.total_seconds() if column.dtype.kind == "m" else column
        return np.asarray(typed.to_numpy(float, na_value=np.nan))
    found = distinct(column)
    numbers = (read(as_text(value) or "") for value in found.labels)
    return np.array([*(math.inf if number is None else number for number in numbers), np.nan])[found.codes]


def read_cells(categories: list[int], rules: Rules, chunk: Chunk, part: Dialect, keep: Any) -> Cells:
    mark, parsers = part
    chunk = chunk if keep is None or keep.all() else chunk.take(np.flatnonzero(keep))
    places = without(np.arange(len(chunk.slots)), categories)
    numbers = chunk.padded(places) if parsers else chunk.matrix(places)
    for place, parse in parsers.items():
        numbers[:, np.searchsorted(places, place)] = parse(chunk.column(place))
    with np.errstate(all="ignore"):  # one pass that allocates nothing: a NaN or an infinity spoils the sum
        is_finite = numbers.dtype.kind != "f" or math.isfinite(numbers.sum())
    if not is_finite and (rules.words_are_blank or rules.missing == "zero"):
        test, value = (np.isinf, np.nan) if rules.words_are_blank else (np.isnan, 0)
        numbers = with_values(numbers, lambda values: np.where(test(values), value, values))
    cells = Cells(numbers, [_category(chunk.column(place), mark) for place in categories])
    refuses_blanks = rules.missing == "raise" or (rules.missing == "keep" and bool(rules.taker))
    is_wrong = (lambda values: ~np.isfinite(values)) if refuses_blanks else np.isinf
    is_bad = np.zeros(len(chunk), bool) if is_finite else with_values(numbers, is_wrong).sum(axis=1) > 0
    for factor in cells.categories if rules.missing == "raise" else ():
        is_bad |= factor.codes < 0
    if not is_bad.any():
        return cells
    row, values = int(is_bad.argmax()), np.zeros(len(chunk.slots))
    values[places] = as_dense(numbers[[row]])[0]
    values[categories] = [
        np.nan if own.codes[row] < 0 and rules.missing == "raise" else 0 for own in cells.categories
    ]
    place = int(is_wrong(values).argmax())
    problem = _problem(chunk.column(place).iloc[row], values[place], parsers.get(place), rules)
    return cells._replace(fault=Fault(row if keep is None else int(keep.nonzero()[0][row]), place, *problem))


def _problem(cell: Any, value: float, parser: Any, rules: Rules) -> tuple[str, dict[str, Any]]:
    if math.isnan(value) and rules.missing == "raise":
        return f"is blank. Set {flag('missing')} to 'keep' or 'drop' to go on.", {}
    if math.isnan(value):
        zero, drop = {"missing": "zero"}, {"missing": "drop"}
        ways = f"Give {pasted(zero)} if a blank means none, or {pasted(drop)} to leave such rows out."
        return f"is blank, and {rules.taker} needs every count. {ways}", {"advice": zero}
    word = {"word": clean(str(cell))}
    if parser is not None and parser.func is not parse_numbers:
        return f"holds {quote(cell)}, which is not a date like 2024-01-31.", word
    if math.isinf(Notation().number(word["word"]) or 0):
        return "is infinite.", word
    return f"holds {quote(cell)}, but the column is otherwise numbers.", word


def _category(column: Series, mark: str) -> Factor:
    found = distinct(column)
    texts = list(map(cell_text, found.labels))
    if mark == ",":  # so that the level 0,5 is the 0.5 of another table
        texts = [text and re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", text) for text in texts]
    return found.mapped(texts, list(set(texts) - {None}))
