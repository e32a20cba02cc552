"""The one form that every kind of input takes before its labels and columns are looked at."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from gmmd.arrays import AnyArray, is_sparse


@dataclass(frozen=True)
class Table:
    # A 2-D NumPy array, a CSR array, a pandas frame, a Precomputed, or Chunks of arrays or frames.
    values: AnyArray
    length: int  # 0 for Chunks, until they have been surveyed
    names: Sequence[str]
    ids: Any = None  # a sequence with each row's ID, if rows have any
    id_name: str | None = None
    ids_chosen: bool = False  # the user said that these are the IDs to join by
    labels: Table | None = None  # further columns about the same rows, which are never features
    plain: bool = False  # every column is a feature, as in an array
    title: str = "the data"
    locate: Callable[[int], str] | None = None  # for a file, says on which line a row is

    @property
    def named(self) -> bool:
        return not isinstance(self.names, Numbered)

    def column(self, position: int) -> Any:
        if is_pandas(self.values):
            return self.values.iloc[:, position]
        if is_sparse(self.values):
            return self.values[:, [position]].toarray().ravel()
        return self.values[:, position]

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        if self.locate is not None:
            return self.locate(row)
        return f"row {row if self.ids is None else self.ids[row]}"


class Numbered(Sequence[str]):
    """The names "0", "1", ... of an array's columns, made only when asked for."""

    def __init__(self, positions: Sequence[int]) -> None:
        self.positions = positions

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, item: Any) -> Any:
        return Numbered(self.positions[item]) if isinstance(item, slice) else str(self.positions[item])


def is_instance(value: object, module: str, *classes: str) -> bool:
    """`isinstance` that imports nothing: a module that is not loaded has no instances."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, name) for name in classes))


def is_pandas(value: object) -> bool:
    return is_instance(value, "pandas", "DataFrame")


def is_frame(data: object) -> bool:
    return hasattr(type(data), "columns")


def take_rows(values: AnyArray, rows: AnyArray | None) -> AnyArray:
    if rows is None:
        return values
    return values.iloc[rows] if is_pandas(values) else values[rows]
