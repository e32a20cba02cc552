"""Deciding what each column is, from its name and its census: numbers, categories, or nothing to compare."""

import re
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np

from gmmd.arrays import Floats, Ints
from gmmd.data import dates
from gmmd.data.census import Census, Censuses
from gmmd.data.factors import Factor
from gmmd.data.names import always_names_ids, is_unnamed, names_ids, words
from gmmd.data.table import Table
from gmmd.errors import InputError, bad_column, flag
from gmmd.io.names import fold
from gmmd.io.notation import DURATION

MOST_LEVELS = 200
LEAST_SUBJECTS = 8  # fewer values, under a name that says nothing, are a category or a scale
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
    GROUP = "names the groups"


class Judge:
    """Labels can take a column out, as one of subjects, and never bring one in."""

    def __init__(self, table: Table, positions: Ints, groups: Factor, is_chosen: bool) -> None:
        """If the columns were chosen by the user, none is left out."""
        self.table, self.groups, self.is_chosen = table, groups, is_chosen
        is_doubted = ~table.is_plain[positions]
        if not is_chosen:
            is_doubted |= ~np.array([self._is_measured(j) for j in positions.tolist()], bool)
        self.censuses = Censuses(table, positions[is_doubted], groups.codes)

    def _is_measured(self, position: int) -> bool:
        """Whether the first pass has already shown it, which spares a wide table the census."""
        name, (low, high) = self.table.names[position], self.table.ranges[:, position].tolist()
        is_measured = self.table.has_fraction[position] or high - low < LEAST_SUBJECTS - 1
        return bool(is_measured) and not (names_ids(name) or dates.names_dates(name))

    def kind(self, position: int) -> Kind:
        name, census = self.table.names[position], self.censuses.pooled(position)
        if self.table.is_plain[position]:
            return self._of_numbers(name, census, census.share, not self.table.has_fraction[position])
        if "lists" in census.types:
            return Kind.NESTED
        if census.types == {"dates"}:
            return Kind.DATE
        if any(census.texts) and all(DURATION.fullmatch(text) for text in census.texts if text):
            return Kind.NUMBER
        notations, parts = self.censuses.notations(position), self.censuses.by_part[position]
        read = {text: notations[label].number(text) for label in parts for text in parts[label].texts if text}
        share, census = census.share, census.recoded(census.texts)
        numbers = np.array([read[text] for text in census.values], float)
        is_word = np.array([read[text] is None for text in census.values], bool)
        if census.types == {"categories"} or not _mostly_numbers(numbers, is_word, census.counts):
            return self._of_words(name, census)
        if len(units := sorted({notation.unit.strip() for notation in notations.values()} - {""})) > 1:
            fault = f"is in {units[0]!r} in one table and in {units[1]!r} in another. Convert one of them."
            raise bad_column(f"Column {name!r} {fault}", column=name)
        if self.is_chosen:
            return Kind.NUMBER  # a stray word among them is reported when the cells are read
        return self._of_numbers(name, census.recoded(numbers), share, _are_whole(numbers))

    def _of_numbers(self, name: str, census: Census, share: float, is_whole: bool) -> Kind:
        if not np.isfinite(census.values).any():
            return Kind.NUMBER if len(census.values) else Kind.EMPTY
        if np.isinf(census.values).any():
            census = census.recoded(np.where(np.isinf(census.values), np.nan, census.values))
        low, high, is_named = float(census.values.min()), float(census.values.max()), names_ids(name)
        if dates.numbers_are_dates(name, low, high, is_whole):
            return Kind.DATE
        if not is_whole:
            return Kind.ID if always_names_ids(name) and not is_unnamed(name) else Kind.NUMBER
        # Groups far apart also share no values, but a measurement leaves gaps and has uneven counts.
        is_unbroken = len(census.values) >= (high - low + 1) * (1 if share == 1 else 0.9 * share)
        is_regular = is_unbroken or np.bincount(census.counts).max() >= 0.8 * len(census.counts)
        if (is_named or is_regular) and self._are_subjects(census, is_named):
            return Kind.SUBJECT
        if _is_counter(census.counts[np.argsort(census.values)], low, high - low + 1, share, is_unbroken):
            return Kind.COUNTER
        # Under a name like "mouse", 0s and 1s are a measurement.
        return Kind.ID if is_named and (high > 1 or always_names_ids(name)) else Kind.NUMBER

    def _of_words(self, name: str, census: Census) -> Kind:
        values, rows = sorted(census.values), census.counts.sum()
        if not values:
            return Kind.NUMBER if self.is_chosen else Kind.EMPTY
        if dates.holds_dates(name, values) and not (self.is_chosen and words(name) == "month"):
            return Kind.DATE
        if self.is_chosen:
            return Kind.CATEGORY
        if _FREE_TEXT_NAME.fullmatch(words(name)):
            return Kind.TEXT
        if self._are_subjects(census, names_ids(name)):
            return Kind.SUBJECT
        if names_ids(name):
            return Kind.ID
        are_sentences = len(values) > 5 and np.mean([len(value.split()) for value in values]) >= 6
        if len(values) == rows > 2 or len(values) > max(10, rows / 2) or are_sentences:
            return Kind.TEXT
        if len(values) > MOST_LEVELS:
            return Kind.MANY
        _check_spellings(name, values)
        return Kind.CATEGORY

    @cached_property
    def _n_groups(self) -> int:
        return int(np.count_nonzero(np.bincount(self.groups.codes[self.groups.codes >= 0])))

    def _are_subjects(self, census: Census, is_named: bool) -> bool:
        """Whether there are many repeated values, each in one group only."""
        least, greatest = census.groups * [[1], [-1]]
        counts = census.counts[least <= greatest]  # the others are only in rows without a label
        if (least < greatest).any() or counts.sum() < 1.5 * len(counts):
            return False
        if is_named:
            return len(counts) > self._n_groups
        return len(counts) >= max(LEAST_SUBJECTS, 2 * self._n_groups) and bool(np.mean(counts > 1) >= 0.8)


def subjects_error(name: str, census: Census) -> InputError:
    count = f"{len(census.values):,}" if census.share == 1 else "many"
    message = (
        f"Column {name!r} looks like a subject: its {count} values repeat, each "
        f"in one group only. Rows of one subject are not independent, so name it in {flag('clusters')} to "
        f"compare whole subjects. If the rows are independent, leave it out with {flag('exclude')}; if it is a "
        f"measurement, list it in {flag('columns')}."
    )
    return InputError(message, "subjects", column=name)


def _is_counter(counts: Ints, low: float, span: float, share: float, is_unbroken: bool) -> bool:
    """Whether whole numbers, with these counts in ascending order, are spread as only a count of the rows is."""
    rows = float(counts.sum()) / share
    # A measurement with this many rows in this span would have about so many ties.
    if counts.sum() * (rows - 1) / 2 / span < 12 and not span == rows >= 10:
        return False
    # A counter that starts again in each file or group reaches each value no more often than the last.
    highest_start = 1 if share == 1 else 20 / share
    starts_again = is_unbroken and 0 <= low <= highest_start and span >= max(20, 4 * counts[0])
    return bool(counts.max() == 1 or (starts_again and (np.diff(counts) <= 0).all()))


def _check_spellings(name: str, values: list[str]) -> None:
    """A category spelt one way in one file and another way in the next would make the groups differ."""
    first_spelling: dict[str, str] = {}
    for text in values:
        # In short codes, such as the genotypes "Aa" and "aa", the case is meant.
        other = first_spelling.setdefault(fold(text).removesuffix("."), text)
        if other != text and len(text) >= 4:
            raise bad_column(
                f"Column {name!r} has both {other!r} and {text!r}. Spell them alike, or, if they are "
                f"different categories, list the column in {flag('columns')}.",
                column=name,
            )


def _are_whole(numbers: Floats) -> bool:
    return not (np.floor(numbers) < numbers).any()


def _mostly_numbers(numbers: Floats, is_word: Any, counts: Ints) -> bool:
    is_number = ~np.isnan(numbers)
    number_cells, word_cells, found = counts[is_number].sum(), counts[is_word].sum(), numbers[is_number]
    is_scale = len(found) <= 12 and _are_whole(found) and word_cells >= max(5, number_cells / 20)
    if not number_cells or is_scale:
        return False  # words, or a scale such as 0, 1, 2, "3+"
    # Many different numbers beside one word, such as "<LOD", are numbers even if the word is commoner.
    return bool(number_cells >= word_cells or len(found) > max(12, 2 * is_word.sum()))
