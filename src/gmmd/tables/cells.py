"""The cells of the columns in use, as numbers and categories, and the blanks among them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gmmd.arrays import AnyArray, Ints, Mask, as_dense, is_sparse
from gmmd.errors import InputError
from gmmd.samples import Factor
from gmmd.tables.names import flag
from gmmd.tables.table import take_rows


class CellError(Exception):
    """A bad cell. Whoever knows where its row came from turns it into an `InputError`."""

    def __init__(self, row: int, column: str, problem: str) -> None:
        super().__init__(row, column, problem)
        self.row, self.column, self.problem = row, column, problem

    def at(self, place: str) -> InputError:
        return InputError(f"Column {self.column!r}, {place}, {self.problem}")


@dataclass(frozen=True)
class Cells:
    numbers: AnyArray  # rows by the columns that are not categories; a blank is NaN
    categories: Sequence[Factor] = ()
    # Where the blank numbers are, as a mask or for sparse numbers as rows and columns; None if nowhere.
    blanks: Any = None

    @property
    def any_blank(self) -> bool:
        return self.blanks is not None or any((factor.codes < 0).any() for factor in self.categories)

    def blanks_by_row(self) -> Ints:
        counts = self._count_blanks(axis=0)
        for factor in self.categories:
            counts += factor.codes < 0
        return counts

    def blank_columns(self) -> Mask:
        """Which columns of `numbers` have a blank."""
        return self._count_blanks(axis=1) > 0

    def _count_blanks(self, axis: int) -> Ints:
        size = self.numbers.shape[axis]
        if self.blanks is None:
            return np.zeros(size, np.intp)
        if isinstance(self.blanks, tuple):
            return np.bincount(self.blanks[axis], minlength=size)
        return np.asarray(np.count_nonzero(self.blanks, axis=1 - axis))


@dataclass(frozen=True)
class Layout:
    """Which columns of a table are used, and how each is read."""

    names: Sequence[str]
    positions: Ints | None = None  # in the table; None for all of its columns
    categories: tuple[int, ...] = ()  # this and `dates` hold places in `names`
    dates: Mapping[int, Callable[[Any], Any]] = field(default_factory=dict)  # each with its parser

    @property
    def numbers(self) -> Ints:
        return np.delete(np.arange(len(self.names)), self.categories)

    def read(self, values: Any, rows: Ints | None = None, refuse_blanks: bool = False) -> Cells:
        """The cells in some rows of an array or a frame. Raises `CellError`."""
        try:
            cells = self._read(take_rows(values, rows))
            if refuse_blanks and cells.any_blank:
                raise self._first_blank(cells)
        except CellError as error:
            if rows is None:
                raise
            raise CellError(int(rows[error.row]), error.column, error.problem) from None
        return cells

    def _read(self, values: Any) -> Cells:
        categories: list[Factor]
        if (isinstance(values, np.ndarray) and not (self.categories or self.dates)) or is_sparse(values):
            numbers, categories = values if self.positions is None else values[:, self.positions], []
        else:
            from gmmd.tables.parsing import split_frame

            numbers, categories = split_frame(values, self)
        stored = numbers if isinstance(numbers, np.ndarray) else numbers.data
        if _surely_finite(stored):
            return Cells(numbers, categories)
        infinite, blank = np.isinf(stored), np.isnan(stored)
        if infinite.any():
            rows, columns = _positions(numbers, infinite)
            problem = f"is infinite. Make it blank, or leave the column out with {flag('exclude')}."
            raise CellError(int(rows[0]), self.names[self.numbers[columns[0]]], problem)
        if not blank.any():
            return Cells(numbers, categories)
        return Cells(numbers, categories, blank if stored is numbers else _positions(numbers, blank))

    def _first_blank(self, cells: Cells) -> CellError:
        row = int(cells.blanks_by_row().nonzero()[0][0])
        places = [
            j for j, factor in zip(self.categories, cells.categories, strict=True) if factor.codes[row] < 0
        ]
        places += self.numbers[np.isnan(as_dense(cells.numbers[[row]])[0])].tolist()
        problem = f"is blank. Set {flag('missing')} to 'keep' or 'drop' to go on."
        return CellError(row, self.names[min(places)], problem)


def _surely_finite(values: AnyArray) -> bool:
    """One pass that allocates nothing: a NaN or an infinity spoils the sum."""
    if values.dtype.kind != "f":
        return True
    with np.errstate(all="ignore"):
        return math.isfinite(values.sum())


def _positions(numbers: AnyArray, chosen: Mask) -> tuple[Ints, ...]:
    if isinstance(numbers, np.ndarray):
        return np.nonzero(chosen)
    from gmmd.tables.sparse import entries_where

    return entries_where(numbers, chosen)
