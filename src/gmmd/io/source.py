"""The one form that every input takes: a `Source`, which reads chosen columns in chunks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, Series, as_dense, is_sparse
from gmmd.errors import InputError
from gmmd.io.chunks import Chunks
from gmmd.io.notation import Notation
from gmmd.precomputed import Precomputed


@dataclass(frozen=True)
class Chunk:
    """Some rows. A column is plain if each of its cells here is blank or a number as Python writes it."""

    numbers: AnyArray  # the plain columns, with NaN for a blank
    slots: Ints  # each column's place in `numbers`, or -1
    column: Callable[[int], Series]  # any column, as it came
    index: Any = None  # a pandas Index
    hashes: Any = None  # of the rows, where they may come in another order on the next pass

    @classmethod
    def of(cls, matrix: AnyArray) -> Chunk:
        matrix = matrix.reshape((-1, 1)) if matrix.ndim == 1 else matrix
        if is_sparse(matrix):
            from scipy.sparse import csr_array

            if not (matrix := csr_array(matrix)).has_canonical_format:
                matrix = matrix.copy()  # SciPy would otherwise sort the user's own arrays in place
                matrix.sum_duplicates()
        return cls(matrix, np.arange(matrix.shape[1]), partial(_series, matrix))

    def __len__(self) -> int:
        return int(self.numbers.shape[0])

    def matrix(self, columns: Any = np.s_[:]) -> AnyArray:
        """Some plain columns, by default all, copied only if they are not all of them."""
        slots = self.slots[columns]
        is_whole = len(slots) == self.numbers.shape[1] and (slots == np.arange(len(slots))).all()
        return self.numbers if is_whole else self.numbers[:, slots]

    def padded(self, columns: Ints) -> Floats:
        """A new array of any columns, with NaN all down those that are not plain."""
        numbers, is_plain = np.full((len(self), len(columns)), np.nan, order="F"), self.slots[columns] >= 0
        numbers[:, is_plain] = as_dense(self.matrix(columns[is_plain]))
        return numbers

    def select(self, columns: Ints) -> Chunk:
        return replace(self, slots=self.slots[columns], column=lambda j: self.column(columns[j]))

    def take(self, rows: Ints) -> Chunk:
        index = None if self.index is None else self.index[rows]
        return Chunk(self.numbers[rows], self.slots, lambda j: self.column(j).iloc[rows], index)

    def in_order(self, first: Any, may_move: bool) -> Chunk:
        """The rows as they came on the first pass, which gave these hashes, so that each keeps its label."""
        if first is None or np.array_equal(first, self.hashes):
            return self
        before, now = np.argsort(first), np.argsort(self.hashes)
        if may_move and np.array_equal(first[before], self.hashes[now]):
            return self.take(now[np.argsort(before)])
        advice = (
            "Call `.persist()` on it first" if may_move else "Keep the labels in a column, or persist both"
        )
        raise InputError(f"The Dask collection gave other rows, or another order, when read again. {advice}.")


def _series(matrix: AnyArray, position: int) -> Series:
    import pandas as pd

    return pd.Series(matrix[:, [position]].toarray().ravel() if is_sparse(matrix) else matrix[:, position])


class Numbered(Sequence[str]):
    """The names "0", "1", ... of an array's columns, made only when asked for."""

    def __init__(self, positions: Any) -> None:
        self.positions = positions

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, item: Any) -> Any:
        return Numbered(self.positions[item]) if isinstance(item, slice) else str(self.positions[item])


@dataclass(frozen=True)
class Source:
    names: Sequence[str]
    read: Callable[[Ints], Chunks]  # the columns at these positions
    is_array: bool = False  # it has no rows' IDs of its own, and its columns are all measurements
    is_bare: bool = False  # its columns are all measurements, though it may be a frame
    title: str = "the data"
    locate: Callable[[int], str] | None = None  # for a file, says on which line a row is
    notation: Notation = field(default_factory=Notation)  # how text in it writes numbers
    is_text: bool = False  # it has no types, so "NA" is a blank label
    is_shuffled: bool = False  # Dask is known to give its rows in no set order
    lists: Sequence[int] = ()  # the columns that may hold a list in each cell
    ids: Any = None  # the rows' IDs, if they are known without reading
    index_names: Sequence[str | None] = ()  # of the levels of the chunks' index, if that may hold IDs
    index_may_restart: bool = False  # as Dask's does in each partition after a merge, or when it reads text
    has_chosen_ids: bool = False  # the user named the index as the IDs to join by
    obs: Source | None = None  # further columns about the same rows, which are never compared
    matrix: Precomputed | None = None  # distances or kernel values, in place of columns

    @classmethod
    def of(cls, names: Sequence[str], chunks: Chunks, **facts: Any) -> Source:
        return cls(names, lambda columns: chunks.then(partial(Chunk.select, columns=columns)), **facts)

    @property
    def is_named(self) -> bool:
        return not isinstance(self.names, Numbered)

    def select(self, positions: Sequence[int], names: Sequence[str] | None = None) -> Source:
        chosen = np.array(positions, np.intp)
        names = [self.names[j] for j in positions] if names is None else names
        lists = [place for place, j in enumerate(positions) if j in self.lists]
        return replace(self, names=names, read=lambda columns: self.read(chosen[columns]), lists=lists)
