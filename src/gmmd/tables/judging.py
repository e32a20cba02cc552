"""Deciding what each column of a frame is: numbers, categories, or nothing to compare."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd

from gmmd.arrays import Floats, Ints
from gmmd.errors import InputError
from gmmd.tables import dates
from gmmd.tables.cells import Layout
from gmmd.tables.factors import is_blank
from gmmd.tables.identifiers import LEAST_SUBJECTS, is_counter, looks_like_subjects
from gmmd.tables.names import always_names_ids, flag, fold, is_unnamed, names_ids, words
from gmmd.tables.parsing import Values, is_numeric

MOST_LEVELS = 200
_PROBE_ROWS = 10_000
_FREE_TEXT_NAME = re.compile(r"(.* )?(comments?|notes?|remarks?|description)")


class Kind(Enum):
    """What a column holds. For those that are left out by default, the value is the reason."""

    NUMBER = "numbers"
    CATEGORY = "categories"
    EMPTY = "all blank"
    DATE = "a date"
    ID = "an ID"
    COUNTER = "a row counter"
    TEXT = "free text or IDs"
    MANY = f"more than {MOST_LEVELS} categories"
    NESTED = "several values in a cell"
    SUBJECT = "names the subjects"


@dataclass(frozen=True)
class Judge:
    frame: pd.DataFrame
    names: Sequence[str]
    groups: Ints  # each row's group or -1, only to find a column of subjects
    chosen: bool  # the user named the columns, so none is left out
    clustered: bool

    def layout(self, positions: Sequence[int]) -> tuple[Layout, dict[str, str]]:
        """How to read those of these columns that are worth comparing, and why the others are not."""
        used: list[int] = []
        categories, parsers, left_out = [], {}, {}
        obvious = self._obvious_numbers() if len(positions) > 100 else set()
        for position in positions:
            if position in obvious:
                used.append(position)
                continue
            name, column = self.names[position], self.frame.iloc[:, position]
            kind = self._kind(name, column)
            if kind is Kind.SUBJECT and not self.clustered:
                raise _subjects_error(name, column)
            if kind is Kind.CATEGORY:
                categories.append(len(used))
            elif kind is Kind.DATE and self.chosen:
                parsers[len(used)] = dates.date_parser(
                    name, [] if column.dtype.kind == "M" else column.unique().tolist()
                )
            elif kind is Kind.NESTED and self.chosen:
                raise InputError(f"Column {name!r} has several values in a cell. Give each its own column.")
            elif kind is not Kind.NUMBER:
                left_out[name or f"unnamed column {position + 1}"] = kind.value
                continue
            used.append(position)
        layout = Layout([self.names[j] for j in used], np.array(used, np.intp), tuple(categories), parsers)
        return layout, left_out

    def _obvious_numbers(self) -> set[int]:
        """The columns that need no closer look, found all at once for the sake of wide frames."""
        numeric = np.flatnonzero([isinstance(own, np.dtype) and is_numeric(own) for own in self.frame.dtypes])
        if self.chosen:
            return set(numeric.tolist())
        head = self.frame.iloc[:1000, numeric].to_numpy(float)
        measured = (np.floor(head) < head).any(axis=0)
        if len(head) == len(self.frame):
            with np.errstate(all="ignore"):
                measured |= np.fmax.reduce(head) - np.fmin.reduce(head) < LEAST_SUBJECTS - 1
        names = {position: self.names[position] for position in numeric[measured].tolist()}
        return {
            position for position, name in names.items() if not (names_ids(name) or dates.names_dates(name))
        }

    def _kind(self, name: str, column: pd.Series[Any]) -> Kind:
        dtype: Any = column.dtype
        if dtype.kind == "c":
            raise InputError(f"Column {name!r} is complex. Give the real and imaginary parts as columns.")
        if dtype.kind == "M":
            return Kind.DATE
        if dtype.kind in "mb" or (is_numeric(dtype) and self.chosen):
            return Kind.NUMBER
        if is_numeric(dtype):
            plain = isinstance(dtype, np.dtype)
            return self._kind_of_numbers(
                name, column.to_numpy() if plain else column.to_numpy(float, na_value=np.nan)
            )
        try:
            if not self.chosen and len(column) > 10 * _PROBE_ROWS:
                # Reading a million different words is slow, and a probe without repeats tells as much.
                rows = np.random.default_rng(0).choice(len(column), _PROBE_ROWS, replace=False)
                probe = column.iloc[rows]
                if probe.is_unique and not _mostly_numbers(parsed := Values.of(probe)):
                    return replace(self, groups=self.groups[rows])._kind_of_words(name, parsed)
            parsed = Values.of(column)
        except (TypeError, NotImplementedError):
            return Kind.NESTED
        if dtype.name == "category" or not _mostly_numbers(parsed):
            return self._kind_of_words(name, parsed)
        # A stray word among the numbers is reported when the cells are read.
        return Kind.NUMBER if self.chosen else self._kind_of_numbers(name, parsed.as_numbers())

    def _kind_of_numbers(self, name: str, numbers: Floats) -> Kind:
        groups, whole = self.groups, True
        if numbers.dtype.kind == "f":
            whole = _whole(numbers[:100]) and _whole(numbers)
            if not (known := np.isfinite(numbers)).all():
                if np.isnan(numbers).all():
                    return Kind.EMPTY
                if not known.any():
                    return Kind.NUMBER
                numbers, groups = numbers[known], groups[known]
        low, high = float(numbers.min()), float(numbers.max())
        if dates.numbers_are_dates(name, low, high, whole):
            return Kind.DATE
        if not whole:
            return Kind.ID if always_names_ids(name) and not is_unnamed(name) else Kind.NUMBER
        named = names_ids(name)
        if (named or high - low >= LEAST_SUBJECTS - 1) and _subjects(
            numbers, groups, named=named, measured=True
        ):
            return Kind.SUBJECT
        if is_counter(numbers):
            return Kind.COUNTER
        # Under a name like "mouse", 0s and 1s are a measurement.
        return Kind.ID if named and (high > 1 or always_names_ids(name)) else Kind.NUMBER

    def _kind_of_words(self, name: str, parsed: Values) -> Kind:
        counts = parsed.counts
        present = np.array([not is_blank(value) for value in parsed.values], bool) & (counts > 0)
        values = [parsed.values[code] for code in np.flatnonzero(present).tolist()]
        if not values:
            return Kind.NUMBER if self.chosen else Kind.EMPTY
        if dates.holds_dates(name, values) and not (self.chosen and words(name) == "month"):
            return Kind.DATE
        if self.chosen:
            return Kind.CATEGORY
        if _FREE_TEXT_NAME.fullmatch(words(name)):
            return Kind.TEXT
        filled, named = np.append(present, False)[parsed.codes], names_ids(name)
        if _subjects(parsed.codes[filled], self.groups[filled], named=named, measured=False):
            return Kind.SUBJECT
        if named:
            return Kind.ID
        rows = counts[present].sum()
        if len(values) == rows > 2 or len(values) > max(10, rows / 2):
            return Kind.TEXT
        if len(values) > 5 and np.mean([len(str(value).split()) for value in values[:MOST_LEVELS]]) >= 6:
            return Kind.TEXT
        if len(values) > MOST_LEVELS:
            return Kind.MANY
        _check_spellings(name, values)
        return Kind.CATEGORY


def _check_spellings(name: str, values: list[Any]) -> None:
    """A category spelt one way in one file and another way in the next would make the groups differ."""
    first_spelling: dict[str, str] = {}
    for text in (value.strip() for value in values if isinstance(value, str)):
        other = first_spelling.setdefault(fold(text).removesuffix("."), text)
        # In short codes, such as the genotypes "Aa" and "aa", the case is meant.
        if other != text and len(text) >= 4:
            raise InputError(
                f"Column {name!r} has both {other!r} and {text!r}. Spell them alike, or, if they are "
                f"different categories, list the column in {flag('columns')}."
            )


def _whole(numbers: Floats) -> bool:
    return not (np.floor(numbers) < numbers).any()


def _mostly_numbers(parsed: Values) -> bool:
    counts, is_number = parsed.counts, ~np.isnan(parsed.numbers)
    number_cells, word_cells = counts[is_number].sum(), counts[parsed.is_word].sum()
    if not number_cells:
        return False
    numbers = parsed.numbers[is_number]
    if len(numbers) <= 12 and _whole(numbers) and word_cells >= max(5, number_cells / 20):
        return False  # a scale such as 0, 1, 2, "3+"
    # Many different numbers beside one word, such as "<LOD", are numbers even if the word is commoner.
    return bool(number_cells >= word_cells or len(numbers) > max(12, 2 * parsed.is_word.sum()))


def _subjects(values: Floats, groups: Ints, *, named: bool, measured: bool) -> bool:
    if groups.min() < 0:
        values, groups = values[groups >= 0], groups[groups >= 0]
    return looks_like_subjects(values, groups, named=named, measured=measured)


def _subjects_error(name: str, column: pd.Series[Any]) -> InputError:
    return InputError(
        f"Column {name!r} looks like a subject: its {column.nunique():,} values repeat, each in one group "
        f"only. Rows of one subject are not independent, so name it in {flag('clusters')} to compare whole "
        f"subjects. If the rows are independent, leave it out with {flag('exclude')}; if it is a "
        f"measurement, list it in {flag('columns')}."
    )
