"""A column's distinct values with their counts, the same however the rows are ordered or cut into chunks.

Of very many values, those with the smallest hashes are kept, with exact counts: a bottom-k sketch (Bar-Yossef and
others, "Counting distinct elements in a data stream", 2002).
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gmmd.arrays import Ints, Series, as_dense
from gmmd.data.cells import cell_text
from gmmd.data.table import Table
from gmmd.io.source import Chunk

MOST_NUMBERS, MOST_WORDS = 1 << 16, 1 << 12
_NO_GROUP = 1 << 30


@dataclass(frozen=True)
class Census:
    values: Any  # floats for a column of plain numbers; otherwise text, as it came
    counts: Ints
    groups: Ints  # in two rows: the least group that has each value, and minus the greatest
    types: frozenset[str] = (
        frozenset()
    )  # what the chunks declared: "category", "M" for dates, "m" for durations, ...

    @classmethod
    def of(cls, column: Series, groups: Ints) -> Census:
        kind = {"category": "category", "period": "M"}.get(
            column.dtype.name.partition("[")[0], column.dtype.kind
        )
        ends = np.where(groups < 0, _NO_GROUP, groups.astype(np.intp) * [[1], [-1]])
        try:
            codes, found = pd.factorize(column)
        except (TypeError, NotImplementedError):
            return cls(np.empty(0, object), np.empty(0, np.intp), ends[:, :0], frozenset({"nested"}))
        if isinstance(column, np.ndarray):
            return cls(found, *_totals(codes, len(found), None, ends))._thinned()
        # A date is a date whatever its value, and a million of them are slow to spell.
        found = found[: MOST_WORDS if kind in ("M", "m") else None]
        is_text = found.inferred_type == "string"
        values = np.array(found if is_text else [cell_text(value) or "" for value in found.tolist()], object)
        counts, ends = _totals(np.where(codes < len(found), codes, -1), len(found), None, ends)
        census = cls(values, counts, ends, frozenset([kind] * bool(len(found))))
        return census._thinned() if is_text else census.recoded(values)

    def __add__(self, other: Census) -> Census:
        pooled = (np.concatenate(pair, axis=-1) for pair in zip(self._arrays(), other._arrays(), strict=True))
        both = Census(next(pooled), next(pooled), next(pooled), self.types | other.types)
        return both.recoded(both.values)

    def _arrays(self) -> tuple[Any, Ints, Ints]:
        return self.values, self.counts, self.groups

    def recoded(self, values: Any) -> Census:
        """With these in place of the values. Equal ones become one, and None or NaN is left out."""
        codes, found = pd.factorize(values)
        return Census(found, *_totals(codes, len(found), self.counts, self.groups), self.types)._thinned()

    def _thinned(self) -> Census:
        if len(self.values) <= self._room:
            return self
        kept = np.argpartition(self._hashes(), self._room)[: self._room]
        return Census(self.values[kept], self.counts[kept], self.groups[:, kept], self.types)

    @property
    def _room(self) -> int:
        return MOST_WORDS if self.values.dtype == object else MOST_NUMBERS

    def _hashes(self) -> Any:
        return pd.util.hash_array(self.values, categorize=False)

    @property
    def share(self) -> float:
        """About how many of all the distinct values are here."""
        return 1.0 if len(self.values) < self._room else float(self._hashes().max()) / 2.0**64


def _totals(codes: Ints, count: int, counts: Ints | None, groups: Ints) -> tuple[Ints, Ints]:
    ends = np.full((2, count + 1), _NO_GROUP)  # the last is for blanks
    for found, own in zip(ends, groups, strict=True):
        np.minimum.at(found, codes, own)
    return np.bincount(codes + 1, counts, count + 1)[1:].astype(np.intp), ends[:, :-1]


def take_census(table: Table, positions: Sequence[int], groups: Ints) -> dict[Hashable, list[Census]]:
    """For each part, that of each of these columns."""
    found: dict[Hashable, list[Census]] = {}
    chunks = table.read(positions).then(
        partial(_count, table.is_plain[list(positions)]), table.by_chunk(groups)
    )
    for label, own in zip(table.owners(), chunks.results(table.workers), strict=True) if positions else ():
        found[label] = (
            [old + new for old, new in zip(found[label], own, strict=True)] if label in found else own
        )
    return found


def _count(is_plain: Any, chunk: Chunk, groups: Ints) -> list[Census]:
    # Adding 0 makes −0 the same value as 0.
    columns = (
        as_dense(chunk.matrix([j]))[:, 0] + 0.0 if own else chunk.column(j) for j, own in enumerate(is_plain)
    )
    return [Census.of(column, groups) for column in columns]
