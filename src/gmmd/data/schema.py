"""Each column's role and coding: decided once, and then the same for every chunk and for later data."""

from __future__ import annotations

import json
import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, as_dense, is_sparse, stack
from gmmd.data.cells import Cells, Parser, parse_numbers, read_cells
from gmmd.data.table import Table
from gmmd.errors import InputError, bad_column, bad_file, listing
from gmmd.io.chunks import Chunks
from gmmd.io.opening import Opener
from gmmd.output import printable, write_whole
from gmmd.workers import Workers

if TYPE_CHECKING:
    from gmmd.data.judging import Judge

FORMAT = {"format": "gmmd schema", "version": 1}


class Role(IntEnum):
    """What an encoded column holds."""

    NUMBER = 0  # the user's numbers, a blank filled with the pooled median
    LEVEL = 1  # 1 where a category has this level; a blank is a level too
    BLANK = 2  # 1 where a column of numbers was blank


@dataclass(frozen=True, eq=False)
class Schema:
    """How the columns in use become numbers. The mappings are by place in `names`."""

    names: Sequence[str]
    positions: Ints  # in the input, which has `width` columns
    width: int
    levels: Mapping[int, Sequence[str | None]] = field(
        default_factory=dict
    )  # of categories; None is the blank
    fills: Mapping[int, float] = field(default_factory=dict)  # of the numbers that have blanks
    dates: Mapping[int, bool] = field(default_factory=dict)  # whether the day comes before the month
    left_out: Mapping[str, str] = field(default_factory=dict)  # name to reason

    @cached_property
    def source(self) -> Ints:
        """Each encoded column's place in `names`. Those of one name are adjacent."""
        widths = np.ones(len(self.names), np.intp)
        widths[[*self.fills, *self.levels]] = [*[2] * len(self.fills), *map(len, self.levels.values())]
        return np.repeat(np.arange(len(widths)), widths)

    @cached_property
    def role(self) -> Ints:
        is_category = np.zeros(len(self.names), bool)
        is_category[list(self.levels)] = True
        is_second = np.diff(self.source, prepend=-1) == 0
        return np.where(is_category[self.source], Role.LEVEL, is_second * Role.BLANK)

    @property
    def numbers(self) -> Ints:
        """The places of the columns that are not categories."""
        return np.delete(np.arange(len(self.names)), list(self.levels))

    def cells(
        self,
        table: Table,
        positions: Ints,
        judge: Judge | None,
        keep: Any = None,
        refuses_blanks: bool = False,
    ) -> Chunks:
        """The cells at these positions of a table. The judge knows how its text writes numbers."""
        parsers: dict[Hashable, dict[int, Parser]] = {label: {} for label in table.parts}
        for place in self.numbers[~table.is_plain[positions[self.numbers]]].tolist():
            from gmmd.data.dates import parse_days

            assert judge is not None
            for label, notation in judge.notations(positions[place]).items():
                is_date = place in self.dates
                parsers[label][place] = (
                    partial(parse_days, self.dates[place]) if is_date else partial(parse_numbers, notation)
                )
        keeps = [None] * len(table.owners()) if keep is None else table.by_chunk(keep)
        read = partial(read_cells, list(self.levels), refuses_blanks)
        return table.read(positions).then(read, [parsers[label] for label in table.owners()], keeps)

    def fault(self, table: Table, start: int, cells: Cells) -> InputError:
        assert cells.fault is not None
        row, place, problem = cells.fault
        where = table.place(start + row)
        return InputError(
            f"Column {self.names[place]!r}, {where}, {problem}", "cell", column=self.names[place], place=where
        )

    def encoded(self, cells: Cells) -> AnyArray:
        """Finite numbers: blanks filled and marked, and a 0/1 column for each level."""
        numbers, starts = cells.numbers, np.searchsorted(self.source, np.arange(len(self.names)))
        if not (self.fills or self.levels):
            return numbers
        at, fills = starts[self.numbers], np.zeros(len(self.names))
        fills[list(self.fills)] = list(self.fills.values())
        if is_sparse(numbers):
            entries = numbers.tocoo()
            blank = np.flatnonzero(np.isnan(entries.data))
            values = np.r_[
                np.where(np.isnan(entries.data), fills[entries.col], entries.data), np.ones(len(blank))
            ]
            where = np.r_[entries.row, entries.row[blank]], np.r_[at[entries.col], at[entries.col[blank]] + 1]
            return type(numbers)((values, where), shape=(numbers.shape[0], len(self.source)))
        rows = np.zeros((len(numbers), len(self.source)), order="F" if numbers.flags.f_contiguous else "C")
        rows[:, at] = numbers
        for place in self.fills:
            rows[:, starts[place] + 1] = is_blank = np.isnan(rows[:, starts[place]])
            rows[is_blank, starts[place]] = fills[place]
        for (place, levels), factor in zip(self.levels.items(), cells.categories, strict=True):
            codes = factor.mapped(
                factor.labels, levels
            ).codes  # a level that the data never had is none of theirs
            codes[factor.codes < 0] = len(levels) - 1 if None in levels else -1
            rows[codes >= 0, starts[place] + codes[codes >= 0]] = 1
        return rows

    def encode(self, data: Any) -> Floats:
        """Later data as numbers. They are given like the input, or with just the columns in use."""
        is_one_row = (
            len(self.names) > 1 and isinstance(data, list | tuple | np.ndarray) and np.ndim(data) == 1
        )
        is_one_row = is_one_row and not isinstance(next(iter(data), None), Mapping)
        table = Table({0: Opener(Workers())([data] if is_one_row else data)}, Workers(), None)
        if table.first.is_named and not table.is_bare and not all(map(str.isdecimal, self.names)):
            positions = np.array([table.finder.require(name, "data") for name in self.names])
        elif len(table.names) in (self.width, len(self.names)):
            positions = self.positions if len(table.names) == self.width else np.arange(len(self.names))
        else:
            raise bad_column(
                f"These rows have {len(table.names):,} columns, but the data have {len(self.names):,}."
            )
        judge, start, blocks = None, 0, []
        if not table.is_plain[positions].all():
            from gmmd.data.judging import Judge

            judge = Judge(table, positions.tolist(), np.zeros(table.length, np.int8), is_chosen=True)
        for cells in self.cells(table, positions, judge).results(table.workers):
            if cells.fault:
                raise self.fault(table, start, cells)
            blocks.append(as_dense(self.encoded(cells)))
            start += len(blocks[-1])
        rows: Floats = stack(blocks)
        for place in self.source[np.isnan(rows).any(axis=0)]:
            raise bad_column(
                f"These rows have a blank in column {self.names[place]!r}, where the data have none.",
                column=self.names[place],
            )
        return rows

    def save(self, path: str | os.PathLike[str]) -> None:
        """As JSON. It holds the columns' names, the categories, and the medians that fill blanks."""
        state = {name: getattr(self, name) for name in ("width", "levels", "fills", "dates", "left_out")}
        write_whole(
            path,
            json.dumps(FORMAT | {"names": list(self.names), "positions": self.positions.tolist()} | state),
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Schema:
        try:
            state = json.loads(Path(path).expanduser().read_bytes())
            if {key: state.pop(key) for key in FORMAT} != FORMAT:
                raise ValueError("it is of another kind, or from a newer gmmd")
            by_place = {
                name: {int(place): own for place, own in state[name].items()}
                for name in ("levels", "fills", "dates")
            }
            return cls(**state | by_place | {"positions": np.array(state["positions"], np.intp)})
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise bad_file(f"{path} is not a schema that can be read: {error}.") from error

    def __repr__(self) -> str:
        def coding(place: int) -> str:
            if place in self.levels:
                return f"categories: {listing(['(blank)' if own is None else own for own in self.levels[place]])}"
            blanks = (
                f"; a blank is marked, and filled with {self.fills[place]:g}" if place in self.fills else ""
            )
            return ("dates, as days since 1970" if place in self.dates else "numbers") + blanks

        lines = [(printable(name), coding(place)) for place, name in enumerate(self.names)]
        lines += [(printable(name), f"left out: {reason}") for name, reason in self.left_out.items()]
        width = max(len(name) for name, _ in lines)
        return "\n".join(f"{name.ljust(width)}  {text}" for name, text in lines)
