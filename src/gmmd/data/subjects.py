"""Columns that could name the subjects, wherever they are: in the table, its index, `.obs` or the metadata."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from gmmd.arrays import Ints
from gmmd.data import dates
from gmmd.data.census import Census, Censuses
from gmmd.data.choosing import Choice, Wishes
from gmmd.data.factors import Factor, factorize
from gmmd.data.labels import Labeller
from gmmd.data.names import names_ids
from gmmd.data.nesting import Nesting
from gmmd.data.table import Table
from gmmd.io.names import fold

_NARROW = 64  # of a wider table, only columns with the name of an ID are read just to look for subjects


def subject_columns(labeller: Labeller, wishes: Wishes, choice: Choice | None, by: Factor) -> list[Factor]:
    """Those whose values repeat and nest in the groups, over all the rows of the input."""
    table, metadata, places, groups = labeller.table, labeller.metadata, labeller.places, by.codes
    nested_in = partial(_nested, may_cross=bool(by.name))
    found = [table.column_labels(j) for j in choice.judge.subjects] if choice else []
    passed = {
        fold(name) for name in (*wishes.exclude, *wishes.reserved, *(wishes.columns or ()), *wishes.include)
    }
    if wishes.columns is not None and not table.is_bare:
        found += nested_in(table, passed, groups)
    if table.obs is not None:
        found += nested_in(table.obs, passed, groups)
    if metadata is not None:
        of_row = np.full(metadata.length, -1)
        of_row[np.s_[:] if places is None else places] = groups
        nested = nested_in(metadata, passed, of_row)
        found += [own.taken(places) for own in nested]
    return found + list(_in_index(table, passed, groups))


def _nested(table: Table, passed: set[str], groups: Ints, may_cross: bool) -> list[Factor]:
    is_narrow = len(table.names) <= _NARROW
    names = [name for name in table.names if fold(name) not in passed and (is_narrow or names_ids(name))]
    if not (names := [name for name in names if list(map(fold, table.names)).count(fold(name)) == 1]):
        return []
    table = Table(table.parts, table.workers, names, like=table)
    positions = np.array(table.finder.require_all(names, "clusters"), int)
    positions = positions[~(table.is_plain & table.has_fraction)[positions]]
    nesting, censuses = Nesting(groups, len(positions), may_cross), Censuses(table, positions, groups).pooled
    return [
        table.column_labels(j) for j, own in censuses.items() if _are_subjects(table.names[j], own, nesting)
    ]


def _in_index(table: Table, passed: set[str], groups: Ints) -> Iterator[Factor]:
    names: Sequence[str] = [name for name in table.first.index_names if name and fold(name) not in passed]
    for name in names if names and table.ids is not None else ():
        column = table.ids.get_level_values(name).to_series() if name in table.ids.names else None
        if column is not None and column.dtype.kind in "iuO" and not column.is_unique:
            cells = column.to_numpy(float) if column.dtype.kind in "iu" else column
            if _are_subjects(name, Census.in_groups(cells, groups), Nesting(groups, 1)):
                yield factorize(column, name)


def _are_subjects(name: str, census: Census, nesting: Nesting) -> bool:
    if not len(census.values) or "dates" in census.types:
        return False
    if census.values.dtype == object:
        return nesting.are_subjects(name, census) and not dates.is_date(name, min(census.values))
    census = census.only(np.argsort(census.values))
    return nesting.are_subjects(name, census) and dates.numbers_are_dates(name, census.values, True) is None
