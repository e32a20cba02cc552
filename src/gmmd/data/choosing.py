"""Which columns are compared: those that the options allow and the judge accepts."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from gmmd.arrays import Ints, without
from gmmd.data.census import Censuses
from gmmd.data.dates import is_day_first
from gmmd.data.factors import Factor
from gmmd.data.judging import Judge, Kind, subjects_error
from gmmd.data.schema import Schema
from gmmd.data.table import Table
from gmmd.errors import bad_column, flag
from gmmd.io.source import Chunk, Numbered
from gmmd.precomputed import refuse_distances


def candidates(table: Table, columns: list[Any] | None, exclude: list[Any], reserved: Sequence[str]) -> Ints:
    """The positions that the options allow. The `reserved` columns hold labels or IDs, and are never compared."""
    # Beside an AnnData's matrix, a label may have the name of a gene without being it.
    taken = set() if table.obs and table.first.is_array else {table.finder.find(name) for name in reserved}
    unwanted = {*taken, *table.finder.require_all(exclude, "exclude")}
    if columns is None:
        return without(np.arange(len(table.names)), [j for j in unwanted if j is not None])
    named = dict.fromkeys(table.finder.require_all(columns, "columns"))
    if clashes := [table.names[j] for j in named if j in taken]:
        fault = f"holds the groups, the design or a join's IDs, so it cannot also be in {flag('columns')}."
        raise bad_column(f"Column {clashes[0]!r} {fault}", column=clashes[0])
    return np.array([j for j in named if j not in unwanted], int)


def choose_columns(
    table: Table, positions: Ints, groups: Factor, are_named: bool, has_clusters: bool
) -> tuple[Schema, Censuses]:
    """A schema that is yet without its levels and fills. If the columns `are_named`, none is left out."""
    repeats = [] if are_named or groups.labels != list(table.parts) else _repeating_labels(table, positions)
    judge = Judge(table, without(positions, repeats), groups, are_named or table.is_bare)
    kinds = {j: judge.kind(j) for j in judge.censuses.by_part} | dict.fromkeys(repeats, Kind.GROUP)
    for j, kind in kinds.items():
        if kind is Kind.SUBJECT and not has_clusters:
            raise subjects_error(table.names[j], judge.censuses.pooled(j))
        if kind is Kind.NESTED and judge.is_chosen:
            fault = "has several values in a cell. Give each its own column."
            raise bad_column(f"Column {table.names[j]!r} {fault}", column=table.names[j])

    compared = (Kind.NUMBER, Kind.CATEGORY, Kind.DATE if judge.is_chosen else None)
    unused = [j for j, kind in kinds.items() if kind not in compared]
    left_out = {table.names[j] or f"unnamed column {j + 1}": kinds[j].value for j in unused}
    if not len(used := without(positions, unused)):
        reasons = "; ".join(f"{name!r}: {reason}" for name, reason in list(left_out.items())[:10])
        advice = f" Left out were {reasons}. To use one, name it in {flag('columns')}." if reasons else ""
        raise bad_column(f"There are no columns to compare in {table.title}.{advice}")
    if len(table.parts) == 1 and not are_named and table.length == len(used) and table.is_plain[used].all():
        refuse_distances(table.each(used, Chunk.matrix))

    names = [table.names[j] for j in used.tolist()] if table.first.is_named else Numbered(used)
    levels, days = dict[int, Any](), {}
    for place, j in enumerate(used.tolist() if kinds else ()):
        if kinds.get(j) is Kind.CATEGORY:
            levels[place] = []
        elif kinds.get(j) is Kind.DATE:
            days[place] = is_day_first(names[place], list(filter(None, judge.censuses.pooled(j).texts)))
    return Schema(names, used, len(table.names), levels, {}, days, left_out), judge.censuses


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
