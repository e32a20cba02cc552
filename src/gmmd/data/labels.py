"""What `by=`, `strata=` and `clusters=` mean: names of columns, or labels."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gmmd.arrays import Ints
from gmmd.data.factors import Factor, combine, concatenate, factorize
from gmmd.data.table import Table
from gmmd.errors import bad_groups, unknown
from gmmd.io.objects import host_array, is_dask, is_frame, is_series

MOST_NAMES = 8  # a longer list is labels, not names of columns


def is_name(value: object) -> bool:
    return isinstance(value, str | int | np.integer) and not isinstance(value, bool)


def possible_names(*options: Any) -> list[Any]:
    """Everything in these options that could be the name of a column."""
    lists = [option if isinstance(option, list | tuple) else [option] for option in options]
    return [name for own in lists if len(own) <= MOST_NAMES and all(map(is_name, own)) for name in own]


def attached(data: Any, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """A Dask frame with its Dask labels as columns, since computed apart they might come in another order."""
    for option, given in options.items() if is_dask(data) and is_frame(data) else ():
        if is_dask(given) and hasattr(given, "index"):
            columns = (
                {f"{option}={name}": given[name] for name in given}
                if given.ndim == 2
                else {f"{option}={given.name}": given}
            )
            data, options = data.assign(**columns), options | {option: list(columns)}
    return data, options


class Labeller:
    """Turns those options into factors, and remembers which columns they used up."""

    def __init__(self, table: Table, metadata: Table | None, joined: Ints | None) -> None:
        """`joined` holds each row's place in the metadata."""
        self.table, self.metadata, self.joined, self.used = table, metadata, joined, list[str]()

    def factor(self, option: str, given: Any) -> Factor:
        table, names = self.table, possible_names(given)
        is_short = bool(names) and isinstance(names[0], str) and len(names) != table.length
        may_be_names = len(set(names)) == len(names) and (table.first.is_named or len(names) != table.length)
        if is_name(given) or (names and may_be_names and (is_short or all(map(self._find, names)))):
            return combine([self._column(option, name) for name in names])
        if isinstance(given, Mapping) and given.keys() == table.parts.keys():
            given = [given[label] for label in table.parts]
        if isinstance(given, list | tuple) and 1 < len(given) == len(table.parts) != table.length:
            own = [Table({0: part}, table.workers, []) for part in table.parts.values()]
            table.match_by_position(f"`{option}=`")
            return concatenate([_from_labels(option, *each) for each in zip(given, own, strict=True)])
        return _from_labels(option, given, table)

    def _find(self, name: Any) -> Factor | None:
        if self.metadata is None or (factor := self.metadata.factor(name)) is None:
            return self.table.factor(name)
        return factor if self.joined is None else replace(factor, codes=factor.codes[self.joined])

    def _column(self, option: str, name: Any) -> Factor:
        if (factor := self._find(name)) is not None:
            self.used.append(str(factor.name))
            return replace(factor, name=str(factor.name).removeprefix(f"{option}="))
        places = [
            own
            for own in (self.metadata, self.table.obs, self.table)
            if own and own.first.is_named and own.names
        ]
        if not places:
            raise bad_groups(
                f"`{option}={name!r}` names a column, but {self.table.title} has no named columns. Give "
                "one label for each row, or a table of them as `metadata=` (`--metadata`)."
            )
        names = list(
            dict.fromkeys(own for place in places for own in (*place.first.index_names, *place.names) if own)
        )
        raise unknown(
            "column", name, option, names, " or ".join(dict.fromkeys(place.title for place in places))
        )


def _from_labels(option: str, given: Any, table: Table) -> Factor:
    given = given.compute() if is_dask(given) else given
    if isinstance(given, Mapping) or is_series(given) or is_frame(given):
        from gmmd.data.joins import labels_in_order

        factors = [
            _checked(option, labels, own, table) for own, labels in labels_in_order(given, table, option)
        ]
        return combine(factors)
    if not isinstance(given, Iterable) or isinstance(given, set | frozenset):
        raise bad_groups(f"`{option}=` takes the name of a column or one label for each row, not {given!r}.")
    table.match_by_position(f"`{option}=`")
    given = host_array(given) if hasattr(given, "shape") else list(given)
    if isinstance(given, np.ndarray) and given.ndim != 1:
        if given.shape[1:] != (1,):
            raise bad_groups(f"`{option}=` needs one label for each row, but its shape is {given.shape}.")
        given = given[:, 0]
    return _checked(option, given, None, table)


def _checked(option: str, labels: Any, name: str | None, table: Table) -> Factor:
    if len(labels) != table.length:
        raise bad_groups(f"`{option}=` has {len(labels):,} labels for {table.length:,} rows.")
    return factorize(labels, name)
