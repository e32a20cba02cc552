"""Each column's standing: surely a measurement, surely bookkeeping, or doubtful. See docs/columns.md."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np

from gmmd.arrays import Ints, Mask
from gmmd.data import bookkeeping, dates
from gmmd.data.bookkeeping import MEASURED, Standing, Verdict, doubt, sure
from gmmd.data.census import Censuses
from gmmd.data.factors import Factor
from gmmd.data.kinds import Holding, Kind, holding_of
from gmmd.data.levels import RARE, levels_of
from gmmd.data.names import names_ids, share_a_word
from gmmd.data.nesting import APART, CONSTANT, Nesting
from gmmd.data.table import Table
from gmmd.errors import quote

_FEW = 5  # a table has no more columns of bookkeeping that only their values betray
NESTS, NAMES_GROUPS = "it nests in the groups", "names the groups"
_MANY_WORDS = 20
_LEAST_SPAN = 7  # whole numbers that are closer together could not count rows


class Judge:
    def __init__(self, table: Table, positions: Ints, groups: Factor, chosen: Collection[int]) -> None:
        """The `chosen` columns are measurements by the user's word."""
        self.table, self.groups, self.chosen, self.width = table, groups, chosen, len(positions)
        is_counted = ~table.is_plain[positions]
        if len(chosen) < len(positions):
            self.nesting = Nesting(groups.codes, len(positions), bool(groups.name))
            is_counted |= unsettled(table, positions, groups.codes, self.nesting) & ~np.isin(
                positions, list(chosen)
            )
        self.censuses = Censuses(table, positions[is_counted], groups.codes)
        self.holdings = {j: holding_of(self.censuses, j) for j in self.censuses.pooled}
        self.subjects = list[int]()

    def verdicts(self, clusters: Any, are_counts: bool) -> dict[int, Verdict]:
        """Of the columns that are not compared. `clusters` is that option, and the others may all be counts."""
        judged = [j for j in self.holdings if j not in self.chosen]
        alone = {j: self._alone(self.table.names[j], self.holdings[j]) for j in judged}
        alone = self._without_weak(alone, dict.fromkeys(alone, MEASURED), False)
        found = {j: self._among_groups(j, alone[j], clusters) for j in judged}
        found = self._without_weak(found, alone, are_counts)
        left_out = {j: own for j, own in found.items() if own is not MEASURED}
        if len(left_out) == self.width:  # then what separates the groups is all that the user can have meant
            return {j: own for j, own in left_out.items() if alone[j] is not MEASURED or j in self.subjects}
        return left_out

    def _without_weak(
        self, found: dict[int, Verdict], before: dict[int, Verdict], all_: bool
    ) -> dict[int, Verdict]:
        """A pattern that many columns share, or one of a numbered family of columns, is the data's own."""
        weak = [j for j, own in found.items() if own.is_weak and own is not before[j]]
        stems = Counter(map(_stem, self.table.names if weak else ()))
        are_many = all_ or len(weak) > _FEW
        return found | {j: before[j] for j in weak if are_many or stems[_stem(self.table.names[j])] > _FEW}

    def _alone(self, name: str, holding: Holding) -> Verdict:
        kind, census = holding.kind, holding.census
        if kind is Kind.CATEGORIES:
            levels, _ = levels_of(
                dict(zip(census.values, census.counts.tolist(), strict=True)), self.table.length
            )
            return bookkeeping.of_words(name, census, levels != [RARE])
        if kind not in (Kind.NUMBERS, Kind.CODES):
            return sure({Kind.DATES: "a date", Kind.LISTS: "several values in a cell"}.get(kind, "all blank"))
        if not len(census.values):
            return MEASURED  # the cell is named when it is read
        verdict = bookkeeping.of_numbers(name, census, holding.is_whole, self.width)
        return doubt("it mixes numbers and codes") if kind is Kind.CODES and verdict is MEASURED else verdict

    def _among_groups(self, position: int, alone: Verdict, clusters: Any) -> Verdict:
        name, holding = self.table.names[position], self.holdings[position]
        is_text, census = holding.kind is Kind.CATEGORIES, holding.census
        if alone is not MEASURED and holding.words and self.nesting.is_in_one_group(holding.words):
            return Verdict(
                Standing.SEPARATING, f"one group alone has cells like {quote(min(holding.words.values))}"
            )
        if alone.reason in ("a date", "it could be a date") or not (is_text or holding.is_whole):
            is_month = dates.names_months(name) and holding.is_whole and (census.values <= 12).all()
            is_month = is_month and (census.ends[0] >= census.ends[1]).all()
            alone = sure("a date") if is_month and alone.standing is Standing.DOUBTFUL else alone
        elif self.nesting.are_subjects(name, census):
            self.subjects.append(position)
            # A few words that keep to their groups may be a category that one group has respelt.
            is_settled = (
                len(census.values) >= _MANY_WORDS and clusters is not None if is_text else clusters is False
            )
            if is_settled or self.nesting.are_numbered(name, census):
                return sure(NESTS)
            if clusters is None:
                return Verdict(Standing.SEPARATING, APART)
        if alone is not MEASURED or holding.words or holding.kind not in (Kind.NUMBERS, Kind.CATEGORIES):
            return alone
        found = (
            self.nesting.of_words(census)
            if is_text
            else self.nesting.of_numbers(name, census, holding.is_whole)
        )
        if (
            found is not None
            and found.reason == CONSTANT.reason
            and self.groups.name
            and share_a_word(name, [self.groups.name, *self.groups.labels])
        ):
            return sure(NAMES_GROUPS)
        return found or MEASURED


def unsettled(table: Table, positions: Ints, groups: Ints, nesting: Nesting) -> Mask:
    """Which plain columns need a census. The first pass has shown the others to be measurements."""
    low, high = table.ranges[:, positions]
    with np.errstate(invalid="ignore"):
        is_doubted = ~table.has_fraction[positions] & ~(high - low < _LEAST_SPAN) | np.isinf(high - low)
    is_doubted |= dates.may_be_dates(low, high)
    if (glimpse := table.glimpse()) is not None:
        rows, numbers = glimpse
        is_doubted |= nesting.may_separate(numbers[:, positions], groups[rows])
    names = (table.names[j] for j in positions.tolist())
    return np.asarray(is_doubted | [names_ids(name) or dates.names_dates(name) for name in names])


def _stem(name: str) -> str:
    """The same for "otu1" and "otu2"."""
    return re.sub(r"\d+", "0", name)
