"""When each row was recorded: by the user's word or, if the groups keep to stretches of it, by a date in the data."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from gmmd.arrays import Floats, Ints, Mask, Series, as_dense, run_starts
from gmmd.data import dates
from gmmd.data.cells import cell_text, parse_numbers
from gmmd.data.labels import Labeller
from gmmd.data.table import Table
from gmmd.data.variables import read_variables
from gmmd.errors import bad_option, flag
from gmmd.io.names import fold
from gmmd.io.notation import Notation
from gmmd.io.source import Chunk

_NARROW = 256  # of a wider table, only columns with the name of a date are looked at
_MOST_TRIED, _MOST_BLANK, _GLANCE = 4, 0.2, 32


@dataclass(frozen=True)
class Times:
    name: str | None  # None for the order of the rows
    values: Floats  # NaN is a blank
    is_default: bool = False

    def taken(self, rows: Mask | Ints | None) -> Self:
        return self if rows is None else replace(self, values=self.values[rows])

    def order(self, rng: np.random.Generator, first: Callable[[], Ints]) -> Ints:
        """Rows with one time are shuffled from a `first` order, since tables are often sorted by a measurement."""
        order = np.argsort(self.values, kind="stable")
        if (np.diff(self.values[order]) > 0).all():
            return order
        shuffled = rng.permutation(first())
        return shuffled[np.argsort(self.values[shuffled], kind="stable")]


def given_times(given: Any, labeller: Labeller) -> Times | None:
    """Over all the rows of the input."""
    table = labeller.table
    if given is None or given is False:
        return None
    if given is True:
        table.match_by_position("`time=True`")
        return Times(None, np.arange(table.length, dtype=float))
    if isinstance(given, dict) and given.keys() == table.parts.keys():
        given = [given[label] for label in table.parts]
    if isinstance(given, list | tuple) and 1 < len(given) == len(table.parts) and np.ndim(given[0]):
        given = np.concatenate(given)
    found = (
        [] if np.isscalar(given) and not isinstance(given, str) else read_variables(given, labeller, "time")
    )
    if len(found) != 1 or found[0].levels is not None:
        fault = f" {found[0].name!r} holds words." if len(found) == 1 and isinstance(given, str) else ""
        raise bad_option(
            f"{flag('time')} takes the name of one column of dates or numbers, one time for each row, or True if "
            f"the rows are in time order.{fault}"
        )
    return Times(found[0].name if isinstance(given, str) else "the times given", found[0].values)


def dated(labeller: Labeller, compared: set[str]) -> list[Times]:
    """The dates and timestamps in the table, its index, `.obs` and the metadata, the finest first."""
    passed, found = {*map(fold, compared), *map(fold, labeller.reserved)}, list[Times]()
    for home in filter(None, (labeller.table, labeller.table.obs, labeller.metadata)):
        for name, values in _date_columns(home, passed):
            values = (
                values[labeller.places]
                if home is labeller.metadata and labeller.places is not None
                else values
            )
            found.append(Times(name, np.where(np.isinf(values), np.nan, values), True))
    return sorted(found, key=lambda own: -len(np.unique(own.values))) if len(found) > 1 else found


def _date_columns(table: Table, passed: set[str]) -> Iterator[tuple[str, Floats]]:
    if table.first.index_names or table.first.ids is not None:
        for level in range(getattr(ids := table.ids, "nlevels", 0)):
            column, name = ids.get_level_values(level), ids.names[level] or "the index"
            if fold(name) not in passed and _looks_dated(name, first := column[:_GLANCE].to_series()):
                yield name, _narrowest([_days(first, own, column.to_series()) for own in _readings(first)])
    if table.is_bare:
        return
    is_narrow = len(table.names) <= _NARROW
    is_measured = table.is_plain & np.isfinite(table.ranges[0]) & ~dates.may_be_dates(*table.ranges)
    names = ((j, table.names[j]) for j in np.flatnonzero(~is_measured).tolist())
    tried = [j for j, name in names if fold(name) not in passed and (is_narrow or dates.names_dates(name))]
    glance = next(iter(table.each(tried, _glance))) if tried else []
    found = [
        (j, first) for j, first in zip(tried, glance, strict=True) if _looks_dated(table.names[j], first)
    ]
    for j, first in found[:_MOST_TRIED]:
        readers = (partial(_days_in, first, own) for own in _readings(first))
        yield table.names[j], _narrowest([np.concatenate(list(table.each([j], own))) for own in readers])


def _glance(chunk: Chunk) -> list[Series]:
    return [_first_filled(chunk.column(j)) for j in range(len(chunk.slots))]


def _first_filled(column: Series) -> Series:
    if _texts(first := column.iloc[:_GLANCE]):
        return first
    return column.iloc[:: len(column) // (8 * _GLANCE) + 1]


def _texts(first: Series) -> list[str]:
    return [text for text in map(cell_text, first.tolist()) if text]


def _numbers(first: Series) -> Floats | None:
    with suppress(ValueError):
        return np.unique(np.nan_to_num(np.array(_texts(first), float), posinf=0, neginf=0))
    return None


def _looks_dated(name: str, first: Series) -> bool:
    if first.dtype.kind == "M" or first.dtype.name.startswith("period"):
        return True
    if (numbers := _numbers(first)) is None:
        return 2 * sum(dates.is_date("", text) for text in _texts(first)) > len(_texts(first))
    is_date = dates.numbers_are_dates(name, numbers, not (numbers % 1).any()) if len(numbers) else None
    # Numbers that pack the day first, as 31012024 does, do not sort by time.
    is_sortable = len(numbers) > 0 and numbers[0] >= 1800 and not 21e6 < numbers[-1] < 1e8
    return is_date is not None and is_sortable and (is_date or dates.names_dates(name))


def _readings(first: Series) -> list[bool]:
    """Whether the day may come before the month."""
    return [False, True][: 1 + any(map(dates.may_be_day_first, _texts(first)))]


def _narrowest(readings: list[Floats]) -> Floats:
    """Days that are read as months are scattered over the year."""
    return min(
        readings, key=lambda own: float(np.ptp(own[np.isfinite(own)])) if np.isfinite(own).any() else 0
    )


def _days_in(first: Series, day_first: bool, chunk: Chunk) -> Floats:
    return _days(first, day_first, chunk.column(0))


def _days(first: Series, day_first: bool, column: Series) -> Floats:
    if _numbers(first) is None or column.dtype.kind == "M":
        return dates.parse_days(day_first, column)
    return parse_numbers(Notation().number, column)


def keep_to_stretches(groups: Ints) -> bool:
    """Whether some group's rows, in this order, come in far fewer runs than chance would give."""
    sizes = np.bincount(groups)
    runs = np.bincount(groups[run_starts(groups)], minlength=len(sizes))
    return bool(((runs > 0) & (runs <= sizes * (1 - (sizes - 1) / len(groups)) / 2 - 1)).any())


def arrival_times(candidates: list[Times]) -> Times | None:
    """A date that the rows already follow or, failing that, one that is no birth date."""
    candidates = [_carried_on(own) for own in candidates if np.isnan(own.values).mean() <= _MOST_BLANK]
    steps = [np.diff(own.values) for own in candidates]
    ordered = [
        own
        for own, step in zip(candidates, steps, strict=True)
        if step.any() and min(np.mean(step < 0), np.mean(step > 0)) < 0.01
    ]
    others = [own for own in candidates if not re.search("birth|born|dob", str(own.name), re.IGNORECASE)]
    return next(iter(ordered or others), None)


def _carried_on(times: Times) -> Times:
    """A blank takes the time of the row before."""
    is_known = ~np.isnan(times.values)
    return times.taken(np.maximum.accumulate(np.where(is_known, np.arange(len(is_known)), is_known.argmax())))


def times_in(table: Table, name: str) -> Floats | None:
    """Those of this name in later data, if they are there."""
    if (position := table.finder.find(name)) is not None and table.is_plain[position]:
        return np.concatenate([as_dense(own)[:, 0] for own in table.each([position], Chunk.matrix)])
    others = {fold(own) for own in table.names} - {fold(name)}
    return next((values for own, values in _date_columns(table, others) if fold(own) == fold(name)), None)


def default_times(candidates: list[Times], groups: Ints) -> Times | None:
    """Both are over the rows in use. One date for each group says nothing of the order within them."""
    for times in (own for own in candidates if np.isnan(own.values).mean() <= _MOST_BLANK):
        if (is_blank := np.isnan(times.values)).any():  # such a row goes to the middle of its group
            import pandas as pd

            middles = pd.Series(times.values).groupby(groups).median().fillna(np.nanmax(times.values))
            times = replace(times, values=np.where(is_blank, np.array(middles)[groups], times.values))
        order = times.order(np.random.default_rng(0), partial(np.argsort, groups, kind="stable"))
        if len(run_starts(times.values[order])) > groups.max() + 1 and keep_to_stretches(groups[order]):
            return times
    return None
