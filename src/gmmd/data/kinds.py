"""What a column of text holds: numbers, dates, lists or categories."""

import math
from collections.abc import Hashable
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from gmmd.data import dates
from gmmd.data.bookkeeping import templates
from gmmd.data.census import Census, Censuses
from gmmd.data.names import names_ids
from gmmd.data.spellings import KEYS, spelling_of
from gmmd.data.units import DURATION, two_units, unit_of
from gmmd.io.notation import NO_NUMBER

_SCALE = 12  # the most whole numbers that a scale such as 0, 1, 2, "3+" has
FEW_WORDS = 8  # kinds of word among numbers that can be listed as blanks


class Kind(Enum):
    NUMBERS = auto()
    CODES = auto()  # whole numbers among words that may be IDs too
    CATEGORIES = auto()
    DATES = auto()
    LISTS = auto()
    EMPTY = auto()


class Holding(NamedTuple):
    kind: Kind
    census: Census  # of the finite numbers in ascending order, if those are the kind
    is_whole: bool = False
    unit: str = ""
    words: Census | None = None  # of the cells among numbers or dates that are neither
    length: int = 0  # of the lists, if they are numbers written as text


def holding_of(censuses: Censuses, position: int) -> Holding:
    table, census = censuses.table, censuses.pooled[position]
    name, texts = table.names[position], census.values.tolist()
    if table.is_plain[position]:
        return _numbers(Kind.NUMBERS, census, census.values, "")
    if name.endswith("[0]") and np.isfinite(numbers := _read(censuses, position, "")).any():
        return _numbers(
            Kind.NUMBERS, census, numbers, ""
        )  # a list's first entry shows the cells that are no list
    from gmmd.io.vectors import usual_length

    if "lists" in census.types or (length := usual_length(texts, census.cells)):
        return Holding(Kind.LISTS, census, length=0 if "lists" in census.types else length)
    if not texts or census.types == {"dates"}:
        return Holding(Kind.DATES if texts else Kind.EMPTY, census)
    if census.types == {"categories"}:
        return _words(name, census)
    filled = census.only(np.array([text.lower() not in NO_NUMBER for text in texts]))
    unit = DURATION if "durations" in census.types else ""
    unit = unit_of(name, filled.values.tolist(), filled.cells) or unit
    numbers = _read(censuses, position, unit)
    kind = _kind(name, census, numbers)
    return _words(name, census) if kind is None else _numbers(kind, census, numbers, unit)


def _read(censuses: Censuses, position: int, unit: str) -> np.ndarray:
    """The pooled values as numbers, each as its own part writes them; infinity for a word."""
    readers, parts = censuses.readers(position, unit), censuses.by_part[position]
    texts = {label: own.of_texts().values.tolist() for label, own in parts.items()} if len(parts) > 1 else {}
    home, first = {text: label for label, own in texts.items() for text in own}, next(iter(readers))
    read = {text: readers[home.get(text, first)](text) for text in censuses.pooled[position].values}
    _check_percentages(censuses.table.names[position], texts, read)
    return np.array([math.inf if number is None else number for number in read.values()])


def _check_percentages(name: str, texts: dict[Hashable, list[str]], read: dict[str, float | None]) -> None:
    """A spreadsheet saves 12% as "12%" in text, and as 0.12 in a workbook."""
    parts = [
        own
        for part in texts.values()
        if (own := {text: abs(read[text] or 0) for text in part if read.get(text)})
    ]
    in_percent = any(all("%" in text for text in own) and max(own.values()) > 1.5 for own in parts)
    if in_percent and any("%" not in "".join(own) and max(own.values()) <= 1 for own in parts):
        raise two_units(name, "%", "fractions of 1")


def _kind(name: str, census: Census, numbers: np.ndarray) -> Kind | None:
    """None if the numbers are only the names of some categories."""
    is_number, is_word = np.isfinite(numbers), np.isinf(numbers)
    found, words = np.unique(numbers[is_number]), census.values[is_word].tolist()
    if not len(found) or not words:
        return Kind.NUMBERS if len(found) else None
    kinds, is_whole = len(templates(words)), not (np.floor(found) < found).any()
    is_common = census.cells[is_number].sum() >= 0.3 * census.cells[is_number | is_word].sum()
    has_digits = [any(map(str.isdigit, word)) for word in words]
    if census.cells[is_word].sum() < min(5, census.cells[is_number].sum() / 20) and not names_ids(name):
        return Kind.NUMBERS
    is_scale = len(found) <= _SCALE and is_whole and len(words) <= _SCALE and (any(has_digits) or kinds > 2)
    is_outnumbered = len(found) <= (
        len(words) if all(has_digits) and len(found) <= _SCALE and not is_common else kinds
    )
    if is_scale or (is_outnumbered and (not is_common or kinds <= FEW_WORDS)):
        return None
    are_codes = sum(has and word.isalnum() for has, word in zip(has_digits, words, strict=True)) >= 5
    return Kind.CODES if is_whole and (kinds > FEW_WORDS or are_codes or names_ids(name)) else Kind.NUMBERS


def _numbers(kind: Kind, census: Census, numbers: np.ndarray, unit: str) -> Holding:
    words = census.only(np.isinf(numbers)) if np.isinf(numbers).any() else None
    if census.values.dtype == object:
        census = census.recoded(numbers)
    census = census.only(np.argsort(census.values))
    census = census.only(np.isfinite(census.values)) if words else census
    is_whole = not (np.floor(census.values) < census.values).any()
    return Holding(kind if words or len(census.values) else Kind.EMPTY, census, is_whole, unit, words)


def _words(name: str, census: Census) -> Holding:
    key, first = KEYS[spelling_of(census.values)], dict[str, str]()
    census = census.recoded(np.array([first.setdefault(key(text), text) for text in census.values], object))
    is_date = np.array([dates.is_date(name, text) for text in census.values], bool)
    are_dates = 2 * census.cells[is_date].sum() > census.cells.sum()
    return (
        Holding(Kind.DATES, census, words=census.only(~is_date))
        if are_dates
        else Holding(Kind.CATEGORIES, census)
    )
