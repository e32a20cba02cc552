"""What `by=`, `strata=` and `clusters=` mean: names of columns, or labels."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gmmd.errors import InputError
from gmmd.samples import Factor
from gmmd.tables.chunks import Chunks
from gmmd.tables.factors import combine, concatenate, factorize
from gmmd.tables.names import Finder, is_name, no_such_column
from gmmd.tables.pooling import Parts
from gmmd.tables.sources import as_table, host_array, is_series
from gmmd.tables.table import Table, is_frame, is_instance

MOST_NAMES = 8  # a longer list is labels, not names of columns


def possible_names(*options: Any) -> list[Any]:
    """Everything in these options that could be the name of a column."""
    names = []
    for option in options:
        if is_name(option):
            names.append(option)
        elif isinstance(option, list | tuple) and len(option) <= MOST_NAMES and all(map(is_name, option)):
            names.extend(option)
    return names


class Labeller:
    """Turns those options into factors, and remembers which columns they used up."""

    def __init__(self, table: Table, metadata: Table | None, parts: Parts | None) -> None:
        self.table, self.parts = table, parts
        self.used: list[str] = []
        own = None if isinstance(table.values, Chunks) else table
        places = [metadata, metadata and metadata.labels, table.labels, own]
        self.places = [place for place in places if place is not None]

    def factor(self, option: str, given: Any) -> Factor:
        names = possible_names(given)
        too_few_for_labels = (
            names and isinstance(names[0], str) and len(set(names)) == len(names) != self.table.length
        )
        if is_name(given) or too_few_for_labels or (names and self._all_columns(names)):
            return combine([self._column(option, name) for name in names])
        if self.parts is not None and (each := self._one_for_each_part(given)) is not None:
            return concatenate([_from_labels(option, labels, part) for labels, part in each])
        return _from_labels(option, given, self.table)

    def _all_columns(self, names: list[Any]) -> bool:
        if len(set(names)) < len(names) or (not self.table.named and len(names) == self.table.length):
            return False
        return all(self._find(name) is not None for name in names)

    def _find(self, name: Any) -> tuple[Table, int] | None:
        for place in self.places:
            position = Finder(place.names, place.title).find(name)
            if position is not None:
                return place, position
        return None

    def _column(self, option: str, name: Any) -> Factor:
        found = self._find(name)
        if found is None:
            places = [place for place in (*self.places, self.table) if place.named and place.names]
            if not places:
                raise InputError(
                    f"`{option}={name!r}` names a column, but {self.table.title} has no named columns. Give "
                    "one label for each row, or a table of them as `metadata=` (`--metadata`)."
                )
            names = list(dict.fromkeys(own for place in places for own in place.names))
            titles = " or ".join(dict.fromkeys(place.title for place in places))
            raise no_such_column(name, option, names, titles)
        place, position = found
        self.used.append(place.names[position])
        return factorize(place.column(position), place.names[position])

    def _one_for_each_part(self, given: Any) -> list[tuple[Any, Table]] | None:
        assert self.parts is not None
        if isinstance(given, Mapping) and given.keys() == self.parts.keys():
            return [(given[label], part) for label, part in self.parts.items()]
        if isinstance(given, list | tuple) and len(given) == len(self.parts) != self.table.length:
            return list(zip(given, self.parts.values(), strict=True))
        return None


def _from_labels(option: str, given: Any, table: Table) -> Factor:
    name = None
    if type(given) is not np.ndarray and not isinstance(given, list | tuple):
        if hasattr(given, "__dask_graph__"):
            given = given.compute()
        if is_frame(given):
            columns = as_table(given)
            each = [columns.column(j).rename(own) for j, own in enumerate(columns.names)]
            return combine([_from_labels(option, column, table) for column in each])
        given, name = _unwrap(option, given, table)
    if isinstance(given, np.ndarray) and given.ndim != 1:
        if given.shape[1:] != (1,):
            raise InputError(f"`{option}=` needs one label for each row, but its shape is {given.shape}.")
        given = given[:, 0]
    if len(given) != table.length:
        raise InputError(f"`{option}=` has {len(given):,} labels for {table.length:,} rows.")
    return factorize(given, name)


def _unwrap(option: str, given: Any, table: Table) -> tuple[Any, str | None]:
    """The labels in the order of the rows, and their name."""
    if isinstance(given, Mapping) or is_series(given):
        import pandas as pd

        from gmmd.tables.frames import as_series
        from gmmd.tables.joins import align_labels

        if isinstance(given, Mapping):
            if table.ids is None:
                raise InputError(f"`{option}=` gives labels by ID, but the rows have no IDs.")
            given = pd.Series(dict(given), dtype=object)
        indexed = is_instance(given, "pandas", "Series")
        series = align_labels(given, table, option) if indexed else as_series(given)
        return series, None if series.name is None else str(series.name)
    if hasattr(given, "shape"):
        return host_array(given), None
    if isinstance(given, Iterable) and not isinstance(given, set | frozenset):
        return list(given), None
    raise InputError(f"`{option}=` takes the name of a column or one label for each row, not {given!r}.")
