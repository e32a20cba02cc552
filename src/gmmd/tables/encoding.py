"""Cells as finite numbers: blanks filled and marked, categories one-hot. The same for a table or a chunk."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, Mask, as_dense, is_sparse
from gmmd.errors import InputError
from gmmd.limits import check_limit
from gmmd.samples import Columns, Role
from gmmd.tables.cells import CellError, Cells, Layout
from gmmd.tables.factors import in_order, recode
from gmmd.tables.names import Finder, flag
from gmmd.tables.sources import as_table
from gmmd.tables.table import Table, is_pandas

MOST_LEVEL_CELLS = 1 << 28  # 2 GB of one-hot columns


@dataclass(frozen=True)
class Tally:
    """What encoding must know about all the rows. Tallies of chunks add up."""

    blank: Mask  # which columns of numbers have a blank
    levels: Sequence[frozenset[Hashable]]  # of each category, with None for a blank

    @classmethod
    def of(cls, cells: Cells) -> Tally:
        levels = []
        for factor in cells.categories:
            seen = np.zeros(len(factor.labels) + 1, bool)
            seen[factor.codes] = True
            levels.append(
                frozenset(label for label, used in zip([*factor.labels, None], seen, strict=True) if used)
            )
        return cls(cells.blank_columns(), levels)

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            self.blank | other.blank, [a | b for a, b in zip(self.levels, other.levels, strict=True)]
        )


def medians(numbers: AnyArray, wanted: Mask) -> Floats:
    """The median of the known values in each wanted column; 0 where there are none, and in the others."""
    fill = np.zeros(len(wanted))
    columns = numbers.tocsc() if is_sparse(numbers) and wanted.any() else numbers
    for position in np.flatnonzero(wanted).tolist():
        column = as_dense(columns[:, position : position + 1])
        known = column[~np.isnan(column)]
        if len(known):
            fill[position] = np.median(known / 2) * 2  # the sum of the middle two may overflow
    return fill


class Encoder:
    def __init__(self, layout: Layout, tally: Tally | None = None, fill: Floats | None = None) -> None:
        """Without a tally, for columns that are all numbers without blanks."""
        self.layout, count = layout, len(layout.names)
        self.tally = tally
        if tally is None:
            self.columns = Columns(layout.names, np.arange(count), np.zeros(count, np.intp))
            return
        self.fill = np.zeros(len(tally.blank)) if fill is None else fill
        self.levels = [in_order(list(found - {None})) + [None] * (None in found) for found in tally.levels]
        widths = np.ones(count, np.intp)
        widths[layout.numbers] += tally.blank
        widths[list(layout.categories)] = [len(levels) for levels in self.levels]
        check_limit("columns", int(widths.sum()))
        self.starts: Ints = np.cumsum(widths) - widths
        self.number_at = self.starts[layout.numbers]
        role = np.full(widths.sum(), Role.LEVEL, np.intp)
        role[self.number_at] = Role.NUMBER
        role[self.number_at[tally.blank] + 1] = Role.BLANK
        names = {
            int(self.starts[place]) + code: level
            for place, levels in zip(layout.categories, self.levels, strict=True)
            for code, level in enumerate(levels)
        }
        self.columns = Columns(layout.names, np.repeat(np.arange(count), widths), role, names)

    @classmethod
    def for_cells(cls, layout: Layout, cells: Cells) -> Encoder:
        if cells.blanks is None and not cells.categories:
            return cls(layout)
        tally = Tally.of(cells)
        return cls(layout, tally, medians(cells.numbers, tally.blank))

    def encode(self, cells: Cells) -> AnyArray:
        numbers, width = cells.numbers, len(self.columns.source)
        if self.tally is None or (width == numbers.shape[1] and not cells.categories):
            return numbers
        if is_sparse(numbers):
            from gmmd.tables.sparse import fill_blanks

            return fill_blanks(numbers, self.fill, self.number_at, self.number_at + 1, width)
        self.check_size(len(numbers))
        rows = np.zeros((len(numbers), width), order="F" if numbers.flags.f_contiguous else "C")
        rows[:, self.number_at] = numbers
        if cells.blanks is not None:
            row, column = np.nonzero(cells.blanks)
            rows[row, self.number_at[column]] = self.fill[column]
            rows[row, self.number_at[column] + 1] = 1
        for place, levels, factor in zip(self.layout.categories, self.levels, cells.categories, strict=True):
            # A level that the data never had, in further rows, is none of theirs.
            codes = recode(np.arange(len(factor.labels) + 1), [*factor.labels, None], levels)[factor.codes]
            known = np.flatnonzero(codes >= 0)
            rows[known, self.starts[place] + codes[known]] = 1
        return rows

    def check_size(self, rows: int) -> None:
        if rows * len(self.columns.levels) > MOST_LEVEL_CELLS:
            count, place = max(zip(map(len, self.levels), self.layout.categories, strict=True))
            raise InputError(
                f"Column {self.layout.names[place]!r} has {count:,} categories, too many to hold for "
                f"{rows:,} rows. Merge rare ones, or leave it out with {flag('exclude')}."
            )

    def encode_points(self, points: Any, width: int) -> Floats:
        """Further rows, given like an input of `width` columns or with just the columns in use."""
        table = as_table(points)
        if len(table.names) == 1 < len(self.layout.names) and np.ndim(points) == 1 and not table.named:
            table = as_table(table.values.to_numpy().T if is_pandas(table.values) else table.values.T)
        layout = Layout(
            self.layout.names, self._positions(table, width), self.layout.categories, self.layout.dates
        )
        try:
            cells = layout.read(table.values)
        except CellError as error:
            raise error.at(f"{table.place(error.row)} of the points") from None
        unexpected = cells.blank_columns() & (True if self.tally is None else ~self.tally.blank)
        if unexpected.any():
            name = layout.names[layout.numbers[unexpected.argmax()]]
            raise InputError(f"The points have a blank in column {name!r}, where the data have none.")
        return as_dense(self.encode(cells))

    def _positions(self, table: Table, width: int) -> Ints | None:
        names = self.layout.names
        if table.named and not table.plain and isinstance(names, list):
            finder = Finder(table.names, "the points")
            for name in names:
                if finder.find(name) is None:
                    raise InputError(f"The points have no column {name!r}.")
            return np.array([finder.find(name) for name in names])
        if len(table.names) == width:
            return self.layout.positions
        if len(table.names) != len(names):
            raise InputError(
                f"The points have {len(table.names):,} columns, but the data have {len(names):,}."
            )
        return None
