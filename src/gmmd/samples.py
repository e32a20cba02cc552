"""Checked rows with their groups, design and column names: what every input becomes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from gmmd.arrays import AnyArray, Floats, Ints


class Role(IntEnum):
    """What an encoded column holds."""

    NUMBER = 0  # the user's numbers, a blank filled with the pooled median
    LEVEL = 1  # 1 where a category has this level; a blank is a level too
    BLANK = 2  # 1 where a column of numbers was blank


@dataclass(frozen=True)
class Columns:
    """How the user's columns became the encoded ones. Those of one user's column are adjacent."""

    names: Sequence[str]
    source: Ints  # for each encoded column, its index in `names`; never decreasing
    role: Ints  # for each encoded column, a Role
    levels: Mapping[int, str | None] = field(default_factory=dict)  # of LEVEL columns; None is the blank


@dataclass(frozen=True)
class Factor:
    """One label a row, as codes 0, 1, ... into `labels`, all of which occur."""

    name: str | None
    codes: Ints
    labels: Sequence[Hashable]


class Stream(ABC):
    """Encoded rows that are read in chunks, as often as needed, and never held whole."""

    shape: tuple[int, int]
    sample: Floats  # up to SAMPLE_ROWS rows, drawn evenly from all of them without the labels
    sample_index: Ints  # the positions of those rows
    low: Floats  # each column's least value
    high: Floats

    SAMPLE_ROWS = 4096

    @abstractmethod
    def chunks(self) -> Iterator[tuple[int, Any]]:
        """Each chunk's row count and its rows, in order: a dense array, or a Dask task that gives one."""


@dataclass(frozen=True)
class Notes:
    """What was done to the input, for the summary."""

    read: tuple[str, ...] = ()  # a sentence for each file, on how it was read
    columns_left_out: Mapping[str, str] = field(default_factory=dict)  # name to reason
    rows_left_out: Mapping[str, int] = field(default_factory=dict)  # reason to count
    blanks: Mapping[Hashable, int] = field(default_factory=dict)  # group to blank cells; empty if none


@dataclass(frozen=True)
class Samples:
    """The rows in use, in the order given. There are at least two groups, each of at least two rows."""

    # One of: a finite 2-D NumPy array of any real dtype, which may be the user's own and is never
    # written to; a finite SciPy CSR array; a Stream; a checked Distances or Gram.
    rows: AnyArray
    groups: Factor
    columns: Columns | None  # None for Distances and Gram
    strata: Factor | None = None
    clusters: Factor | None = None
    ids: Sequence[Hashable] | Ints | None = None  # each row's ID or place in the input; None if 0, 1, ...
    notes: Notes = field(default_factory=Notes)
    # Encodes further rows, given like the input, as a dense array with the columns of `rows`.
    encode: Any = None
