"""Each column's role and coding: decided once, and then the same for every chunk and for later data."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, as_dense, is_sparse, stack, without
from gmmd.data.cells import Cells, Dialect, Rules, parse_numbers, read_cells
from gmmd.data.census import Censuses
from gmmd.data.dates import parse_days
from gmmd.data.levels import RARE
from gmmd.data.pooling import with_vectors
from gmmd.data.spellings import KEYS
from gmmd.data.table import Table
from gmmd.data.units import CLOCK, DURATION, unit_of
from gmmd.errors import bad_cell, bad_column, bad_file, listing
from gmmd.io.blanks import Markers, blanked
from gmmd.io.chunks import Chunks
from gmmd.io.opening import Opener
from gmmd.output import printable, write_whole
from gmmd.workers import Workers

FORMAT = {"format": "gmmd schema", "version": 2}  # version 1 lacks the last three fields
_BY_PLACE = ("levels", "fills", "dates", "spellings", "units")


class Role(IntEnum):
    """What an encoded column holds."""

    NUMBER = 0  # the user's numbers, a blank filled with the pooled median
    LEVEL = 1  # 1 where a category has this level; a blank is a level too
    BLANK = 2  # 1 where a column of numbers was blank


@dataclass(frozen=True, eq=False)
class Schema:
    """How the columns in use become numbers. Mappings of numbers are by place in `names`."""

    names: Sequence[str]
    positions: Ints  # in the input, which has `width` columns
    width: int
    levels: Mapping[int, Sequence[str | None]] = field(default_factory=dict)  # None is the blank
    fills: Mapping[int, float] = field(default_factory=dict)  # of the numbers that have blanks
    dates: Mapping[int, bool] = field(default_factory=dict)  # whether the day comes before the month
    left_out: Mapping[str, str] = field(default_factory=dict)  # name to reason
    spellings: Mapping[int, str] = field(default_factory=dict)  # which of `KEYS` matches values to levels
    units: Mapping[int, str] = field(default_factory=dict)
    na_values: Markers = field(default_factory=dict)

    @cached_property
    def source(self) -> Ints:
        """Each encoded column's place in `names`."""
        widths = np.ones(len(self.names), np.intp)
        widths[[*self.fills, *self.levels]] = [*[2] * len(self.fills), *map(len, self.levels.values())]
        return np.repeat(np.arange(len(widths)), widths)

    @cached_property
    def starts(self) -> Ints:
        """Each name's first encoded column. Its others follow."""
        return np.searchsorted(self.source, np.arange(len(self.names)))

    @cached_property
    def role(self) -> Ints:
        role = np.full(len(self.source), Role.LEVEL)
        role[self.starts[self.numbers]], role[self.starts[list(self.fills)] + 1] = Role.NUMBER, Role.BLANK
        return role

    @cached_property
    def numbers(self) -> Ints:
        """The places of the columns that are not categories."""
        return without(np.arange(len(self.names)), list(self.levels))

    def cells(self, table: Table, censuses: Censuses, keep: Any, rules: Rules) -> Chunks:
        dialects = {label: Dialect(part.notation.mark, {}) for label, part in table.parts.items()}
        for place in self.numbers[~table.is_plain[self.positions[self.numbers]]].tolist():
            for label, own in censuses.readers(self.positions[place], self.units.get(place, "")).items():
                is_date = place in self.dates
                parse = partial(parse_days, self.dates[place]) if is_date else partial(parse_numbers, own)
                dialects[label].parsers[place] = parse
        keeps = [None] * len(table.pieces) if keep is None else table.by_chunk(keep)
        read = partial(read_cells, list(self.levels), rules)
        return table.read(self.positions).then(read, [dialects[piece.part] for piece in table.pieces], keeps)

    def checked(self, table: Table, chunks: Chunks) -> Iterator[Any]:
        """What each chunk gives beside the fault in its cells, or the error for the first fault."""
        start = 0
        for piece, (fault, found) in zip(table.pieces, chunks.results(table.workers), strict=True):
            if fault is not None:
                name, where = self.names[fault.place], table.place(start + fault.row)
                message = f"Column {name!r}, {where}, {fault.problem}"
                raise bad_cell(message, column=name, place=where, **fault.fields)
            start += piece.length
            yield found

    def encoded(self, cells: Cells) -> AnyArray:
        """Finite numbers: blanks filled and marked, and a 0/1 column for each level."""
        numbers, at = cells.numbers, self.starts[self.numbers]
        shape = numbers.shape[0], len(self.source)
        if not (self.fills or self.levels):
            return numbers
        if is_sparse(numbers):
            entries = numbers.tocoo()
            values, gaps = entries.data.astype(float), np.flatnonzero(np.isnan(entries.data))
            values[gaps] = [self.fills.get(place, np.nan) for place in entries.col[gaps].tolist()]
            where = np.r_[entries.row, entries.row[gaps]], np.r_[at[entries.col], at[entries.col[gaps]] + 1]
            return type(numbers)((np.r_[values, np.ones(len(gaps))], where), shape=shape)
        found = zip(self.levels, cells.categories, strict=True)
        codes = [self.codes(place, factor.labels)[factor.codes] for place, factor in found]
        return self.spread(numbers, np.array(codes, np.int16).reshape(len(codes), shape[0]).T)

    @cached_property
    def _codes(self) -> dict[int, tuple[Callable[[str], str], dict[str, int], int, int]]:
        found = {}
        for place, levels in self.levels.items():
            key = KEYS[self.spellings.get(place, "exact")]
            other, blank = (levels.index(own) if own in levels else -1 for own in (RARE, None))
            found[place] = (
                key,
                {key(own): code for code, own in enumerate(levels) if own is not None},
                other,
                blank,
            )
        return found

    def code(self, place: int, label: Any) -> int:
        """A label's place among the levels, or −1 if none stands for it. None is a blank."""
        key, code_of, other, blank = self._codes[place]
        return blank if label is None else code_of.get(key(str(label)), other)

    def codes(self, place: int, labels: Sequence[Any]) -> Ints:
        """Those of the labels, and then a blank's."""
        return np.array([self.code(place, own) for own in (*labels, None)], np.int16)

    @cached_property
    def _layout(self) -> tuple[Ints, Ints, Floats, Ints]:
        """The encoded columns of the numbers and of those with blanks, their fills, and each category's first."""
        fills = np.array(list(self.fills.values()), float)
        return self.starts[self.numbers], self.starts[list(self.fills)], fills, self.starts[list(self.levels)]

    def spread(self, numbers: Floats, codes: Ints) -> Floats:
        """Dense numbers, and the categories' codes, as the encoded columns."""
        at, filled, fills, firsts = self._layout
        rows = np.zeros((len(numbers), len(self.source)), order="F" if numbers.flags.f_contiguous else "C")
        rows[:, at] = numbers
        if len(filled):
            rows[:, filled + 1] = is_blank = np.isnan(own := rows[:, filled])
            rows[:, filled] = np.where(is_blank, fills, own)
        rows[np.arange(len(rows))[:, None], firsts + np.maximum(codes, 0)] = codes >= 0
        return rows

    def table_of(self, data: Any, opener: Opener) -> Table:
        """Later data, which are given like the input. A flat list is one row, unless there is one column."""
        is_flat = isinstance(data, list | tuple | np.ndarray) and len(data) and np.isscalar(data[0])
        source = opener([data] if is_flat and len(self.names) > 1 else data)
        entries = [name for name in self.names if name.endswith("]")]
        return Table(with_vectors({0: blanked(source, self.na_values)}, entries), opener.workers, None)

    def is_matched_by_name(self, table: Table) -> bool:
        return table.first.is_named and not table.is_bare and not all(map(str.isdecimal, self.names))

    def only(self, places: Ints, positions: Ints) -> Self:
        """Of some of the columns, which are at these positions in other data."""
        new = {place: own for own, place in enumerate(places.tolist())}
        mappings: Any = {
            name: {new[place]: value for place, value in getattr(self, name).items() if place in new}
            for name in _BY_PLACE
        }
        return replace(self, names=[self.names[place] for place in new], positions=positions, **mappings)

    def encode(self, data: Any) -> Floats:
        """Later data as numbers. They are given like the input, or with just the columns in use."""
        table = self.table_of(data, Opener(Workers()))
        positions = self._positions_in(table)
        censuses = Censuses(table, positions[~table.is_plain[positions]])
        texts = {place: censuses.pooled.get(positions[place]) for place in self.numbers.tolist()}
        found = {
            j: unit_of(self.names[j], own.values, own.cells)
            for j, own in texts.items()
            if own and j not in self.units
        }
        own = replace(self, positions=positions, units={**found, **self.units})
        cells = own.cells(table, censuses, None, Rules())
        blocks = own.checked(table, cells.then(lambda found: (found.fault, own.encoded(found))))
        rows = as_dense(stack(list(blocks)))
        if names := [self.names[place] for place in self.source[np.isnan(rows).any(axis=0)]]:
            raise bad_cell(f"These rows have a blank in column {names[0]!r}, where the data have none.")
        return rows

    def _positions_in(self, table: Table) -> Ints:
        if self.is_matched_by_name(table):
            if lacking := [name for name in self.names if table.finder.find(name) is None]:
                raise bad_column(f"These rows have no column {lacking[0]!r}.", column=lacking[0])
            return np.array([table.finder.find(name) for name in self.names])
        if (width := len(table.names)) not in (self.width, len(self.names)):
            raise bad_column(f"These rows have {width:,} columns, but the data have {len(self.names):,}.")
        return self.positions if width == self.width else np.arange(width)

    def to_dict(self) -> dict[str, Any]:
        state = {own.name: getattr(self, own.name) for own in fields(self)}
        return FORMAT | state | {"names": list(self.names), "positions": self.positions.tolist()}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        """From what JSON has made of `to_dict`."""
        state: Any = dict(saved)
        if {key: state.pop(key) for key in FORMAT} not in (FORMAT, FORMAT | {"version": 1}):
            raise ValueError("it is of another kind, or from a newer gmmd")
        for name in _BY_PLACE:
            state[name] = {int(place): value for place, value in state.get(name, {}).items()}
        return cls(**state | {"positions": np.array(state["positions"], np.intp)})

    def save(self, path: str | os.PathLike[str]) -> None:
        """As JSON. It holds the columns' names, their categories, and the medians that fill their blanks."""
        write_whole(path, json.dumps(self.to_dict()))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            return cls.from_dict(json.loads(Path(path).expanduser().read_bytes()))
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise bad_file(f"{path} is not a schema that can be read: {error}.") from error

    def __repr__(self) -> str:
        lines = [(name, self._coding(place)) for place, name in enumerate(self.names)]
        lines += [(name, f"left out: {reason}") for name, reason in self.left_out.items()]
        width = max(len(name) for name, _ in lines)
        return "\n".join(printable(f"{name.ljust(width)}  {coding}") for name, coding in lines)

    def _coding(self, place: int) -> str:
        if (levels := self.levels.get(place)) is not None:
            return f"categories: {listing([own for own in levels if own])}" + ", and blank" * (None in levels)
        blanks = f"; a blank is marked, and filled with {self.fills[place]:g}" if place in self.fills else ""
        unit = self.units.get(place)
        numbers = (
            "durations, in seconds"
            if unit in (DURATION, CLOCK)
            else f"numbers, in {unit}"
            if unit
            else "numbers"
        )
        return ("dates, as days since 1970" if place in self.dates else numbers) + blanks
