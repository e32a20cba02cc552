"""Which columns are compared: those that the options allow and the judge accepts."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gmmd.arrays import Ints, without
from gmmd.data.bookkeeping import Standing, Verdict, sure, templates
from gmmd.data.dates import is_day_first
from gmmd.data.factors import Factor
from gmmd.data.judging import NAMES_GROUPS, Judge
from gmmd.data.kinds import FEW_WORDS, Kind
from gmmd.data.schema import Schema
from gmmd.data.table import Table
from gmmd.errors import bad_column, bad_option, flag, pasted
from gmmd.io.blanks import Markers
from gmmd.io.source import Chunk, Numbered
from gmmd.precomputed import refuse_distances

ALIKE = ", and it does not differ"


@dataclass(frozen=True)
class Wishes:
    """What the options say of the columns."""

    columns: list[Any] | None
    include: list[Any]
    exclude: list[Any]
    reserved: Sequence[str]  # they hold labels or IDs, and are never compared

    def allowed(self, table: Table) -> Ints:
        unwanted = {*self._taken(table), *table.finder.require_all(self.exclude, "exclude")}
        return without(np.arange(len(table.names)), list(unwanted))

    def positions(self, table: Table) -> tuple[Ints, set[int]]:
        """Of the columns that may be compared, and of those among them that the user named."""
        named, taken = dict[int, None](), self._taken(table)
        for option, names in ("columns", self.columns or []), ("include", self.include):
            named |= dict.fromkeys(table.finder.require_all(names, option))
            if clashes := [table.names[j] for j in named if j in taken]:
                fault = (
                    f"holds the groups, the design or a join's IDs, so it cannot also be in {flag(option)}."
                )
                raise bad_column(f"Column {clashes[0]!r} {fault}", column=clashes[0])
        excluded = set(table.finder.require_all(self.exclude, "exclude"))
        if excluded & set(table.finder.require_all(self.include, "include")):
            raise bad_option(f"A column cannot be both in {flag('include')} and in {flag('exclude')}.")
        chosen = [j for j in named if j not in excluded]
        return self.allowed(table) if self.columns is None else np.array(chosen, int), set(chosen)

    def _taken(self, table: Table) -> set[int]:
        # Beside an AnnData's matrix, a label may have the name of a gene without being it.
        names = () if table.obs and table.first.is_array else self.reserved
        return {j for name in names if (j := table.finder.find(name)) is not None}


class Choice:
    """The columns that are compared, and the verdicts on the others."""

    def __init__(self, table: Table, wishes: Wishes, groups: Factor, markers: Markers) -> None:
        self.table, self.markers, self.are_named = table, markers, wishes.columns is not None
        self.positions, named = wishes.positions(table)
        has_own_labels = not self.are_named and groups.labels == list(table.parts)
        self._repeats = (
            _repeating_labels(table, without(self.positions, list(named))) if has_own_labels else []
        )
        judged = without(self.positions, self._repeats)
        self.judge = Judge(table, judged, groups, range(len(table.names)) if table.is_bare else named)
        self.verdicts = dict[int, Verdict]()

    def vectors(self) -> list[str]:
        """The names of the entries of the lists that are written as text."""
        lengths = {self.table.names[j]: own.length for j, own in self.judge.holdings.items()}
        return [f"{name}[{entry}]" for name, length in lengths.items() for entry in range(length)]

    def decide(self, clusters: Any, are_counts: bool) -> Schema:
        """A schema that is yet without its levels and fills."""
        table = self.table
        self.verdicts = self.judge.verdicts(clusters, are_counts)
        self.verdicts |= dict.fromkeys(self._repeats, sure(NAMES_GROUPS))
        left_out = {
            table.names[j] or f"unnamed column {j + 1}": own for j, own in sorted(self.verdicts.items())
        }
        if not len(used := without(self.positions, list(self.verdicts))):
            reasons = "; ".join(f"{name!r}: {own.reason}" for name, own in list(left_out.items())[:10])
            advice = f" Left out were {reasons}. To use one, name it in {flag('include')}." if reasons else ""
            raise bad_column(f"There are no columns to compare in {table.title}.{advice}")
        is_square = len(table.parts) == 1 and not self.are_named and table.length == len(used)
        if is_square and table.is_plain[used].all():
            refuse_distances(table.each(used, Chunk.matrix))
        suffix = {Standing.DOUBTFUL: ALIKE}
        return self.schema(
            used, {name: own.reason + suffix.get(own.standing, "") for name, own in left_out.items()}
        )

    def with_standing(self, standing: Standing) -> list[int]:
        return sorted(j for j, own in self.verdicts.items() if own.standing is standing)

    def schema(self, used: Ints, left_out: Mapping[str, str]) -> Schema:
        table, holdings = self.table, self.judge.holdings
        names = [table.names[j] for j in used.tolist()] if table.first.is_named else Numbered(used)
        levels, days, units = dict[int, Any](), {}, {}
        for place, j in enumerate(used.tolist() if holdings else ()):
            kind = holdings[j].kind if j in holdings else None
            if kind is Kind.LISTS:
                fault = "has several values in a cell. Give each its own column."
                raise bad_column(f"Column {names[place]!r} {fault}", column=names[place])
            are_months = kind is Kind.DATES and all(
                str(own).strip(".").isalpha() for own in holdings[j].census.values
            )
            if kind is Kind.CATEGORIES or are_months or (kind is Kind.CODES and j in self.judge.chosen):
                levels[place] = []
            elif kind is Kind.DATES:
                days[place] = is_day_first(names[place], holdings[j].census.values.tolist())
            elif kind is not None and holdings[j].unit:
                units[place] = holdings[j].unit
        width = len(table.names)
        return Schema(names, used, width, levels, {}, days, left_out, units=units, na_values=self.markers)

    def blanks_advice(self, name: str, cell: str, labels: Collection[Hashable]) -> tuple[str, dict[str, Any]]:
        """What to do about this word in this column of numbers, and about those in the others."""
        holdings = self.judge.holdings.items()
        odd = {j: own.words for j, own in holdings if own.words is not None and j not in self.verdicts}
        found = {self.table.names[j]: tuple(map(str, own.values)) for j, own in odd.items()}
        is_alone = len(self.positions) - len(self.verdicts) == 1
        found = {name: ()} | found | {name: (*found.get(name, ()), cell)}
        words, excluded, taken = dict[str, None](), [], set(map(str, labels))
        for column, own in found.items():
            short = set(own) if len(set(own)) <= 3 else templates(list(own))
            is_clear = len(short) <= FEW_WORDS and all(word.strip("* ") for word in short - set(own))
            if is_alone or (is_clear and not taken & short):
                words |= dict.fromkeys(sorted(short if is_clear else set(own)))
            else:
                excluded.append(column.removesuffix("[0]"))
        advice = {"na_values": list(words), "exclude": excluded}
        name = name.removesuffix("[0]")  # a list's fault is shown in its first entry
        if name in excluded:
            return f"Correct such cells, or leave the column out: {pasted(advice)}.", advice
        ways = f"{pasted(advice)} if such cells are blanks, or {pasted({'exclude': [name]})}"
        return f"Correct it, or give {ways} to leave the column out.", advice


def _repeating_labels(table: Table, positions: Ints) -> list[int]:
    """The columns that only repeat each part's own name, as `groupby` leaves them."""

    def repeating(chunk: Chunk, label: Hashable) -> set[int]:
        columns = zip(positions.tolist(), map(chunk.column, range(len(positions))), strict=True)
        return {j for j, own in columns if {str(label)} >= set(map(str, own.iloc[:1])) and own.nunique() < 2}

    if table.first.is_array or list(table.parts) == list(range(len(table.parts))):
        return []
    found = set(positions.tolist())
    for own in table.each(positions, repeating, [piece.part for piece in table.pieces]):
        if not (found := found & own):
            break
    return sorted(found)
