"""A frame's columns as numbers or categories, once it is settled which each is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gmmd.arrays import Floats, Ints, Mask
from gmmd.errors import InputError
from gmmd.samples import Factor
from gmmd.tables.cells import CellError, Layout
from gmmd.tables.factors import distinct, factorize, in_order, is_blank, recode
from gmmd.tables.names import flag, quote

# Among numbers these can only mean "no value". In a column of words they may be categories.
NO_NUMBER = frozenset({"", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "-", "--", "–", "—", ".", "?"})
_TRUTH = {"true": 1.0, "false": 0.0}


@dataclass(frozen=True)
class Values:
    """A column of text or mixed objects, as codes into its distinct values."""

    codes: Ints
    values: list[Any]
    numbers: Floats  # each value as a number; NaN if it is a word or a blank
    is_word: Mask

    @classmethod
    def of(cls, column: pd.Series[Any]) -> Values:
        codes, values = distinct(column)
        text = [str(value).strip().lower() for value in values]
        numbers = np.array(pd.to_numeric(np.array(text, object), errors="coerce"), float)
        is_word = np.isnan(numbers)
        for code in np.flatnonzero(is_word).tolist():
            numbers[code] = _TRUTH.get(text[code], np.nan)
            is_word[code] = not (text[code] in NO_NUMBER or text[code] in _TRUTH or is_blank(values[code]))
        # pandas says what is a number, but only `float` reads every digit of it right.
        for code in np.flatnonzero(np.isfinite(numbers) & (numbers != np.round(numbers))).tolist():
            numbers[code] = float(text[code].replace(" ", ""))
        return cls(codes, values, numbers, is_word)

    @property
    def counts(self) -> Ints:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.values))

    def as_numbers(self) -> Floats:
        return np.append(self.numbers, np.nan)[self.codes]


def is_numeric(dtype: Any) -> bool:
    return bool(dtype.kind in "biuf")


def split_frame(values: Any, layout: Layout) -> tuple[Floats, list[Factor]]:
    frame = pd.DataFrame(values)
    positions = np.arange(frame.shape[1]) if layout.positions is None else layout.positions
    categories = [_category(frame.iloc[:, positions[j]], layout.names[j]) for j in layout.categories]
    places = layout.numbers
    dtypes = frame.dtypes.to_numpy()[positions[places]]
    ready = np.array([isinstance(dtype, np.dtype) and is_numeric(dtype) for dtype in dtypes], bool)
    ready[np.isin(places, list(layout.dates))] = False
    whole_frame = np.array_equal(positions[places], np.arange(frame.shape[1]))
    if ready.all() and (whole_frame or len(places) > 200):
        # One step is quicker for many columns, and copies nothing if the frame is a single block.
        block = frame if whole_frame else frame.iloc[:, positions[places]]
        return block.to_numpy(np.result_type(*set(dtypes))), categories
    numbers = np.empty((len(frame), len(places)), order="F")
    for j, place in enumerate(places.tolist()):
        column = frame.iloc[:, positions[place]]
        parse = layout.dates.get(place)
        numbers[:, j] = _numbers(column, layout.names[place]) if parse is None else parse(column)
    return numbers, categories


def _numbers(column: pd.Series[Any], name: str) -> Floats:
    if isinstance(column.dtype, np.dtype) and is_numeric(column.dtype):
        return column.to_numpy()
    if is_numeric(column.dtype):
        return column.to_numpy(float, na_value=np.nan)
    if column.dtype.kind == "m":
        return np.asarray(column.dt.total_seconds(), float)
    parsed = Values.of(column)
    stray = np.append(parsed.is_word, False)[parsed.codes]
    if stray.any():
        row = int(stray.argmax())
        raise CellError(
            row,
            name,
            f"holds {quote(column.iloc[row])}, but the column is otherwise numbers. Correct the cell or make "
            f"it blank, or leave the column out with {flag('exclude')}.",
        )
    return parsed.as_numbers()


def _category(column: pd.Series[Any], name: str) -> Factor:
    """Levels as text, so that a 1 in one file or chunk is the "1" of another."""
    try:
        factor = factorize(column, name)
    except InputError as error:
        raise InputError(f"Column {name!r} must have one value in each cell.") from error
    text = [level_text(label) for label in factor.labels]
    levels = in_order(list(set(text)))
    return Factor(name, recode(factor.codes, text, levels), levels)


def level_text(value: Any) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()
