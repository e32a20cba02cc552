"""A column's distinct values with their counts, the same however the rows are ordered or cut into chunks.

Of very many values, those with the smallest hashes are kept, with exact counts: a bottom-k sketch (Bar-Yossef and
others, "Counting distinct elements in a data stream", 2002).
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from gmmd.arrays import Ints, Mask, as_dense
from gmmd.data.cells import cell_text
from gmmd.data.table import Table
from gmmd.io.notation import Notation, clean
from gmmd.io.source import Chunk

MOST_NUMBERS, MOST_WORDS = 1 << 16, 1 << 12
_NO_GROUP = 1 << 30
_DECLARED = {"category": "categories", "period": "dates", "M": "dates", "m": "durations"}


@dataclass(frozen=True)
class Census:
    values: Any  # floats for a column of plain numbers, and otherwise text
    counts: Ints
    groups: Ints  # in two rows: the least group that has each value, and minus the greatest
    types: frozenset[str] = frozenset()  # what the chunks declared their cells to be

    @classmethod
    def of(cls, column: Any, groups: Ints) -> "Census":
        import pandas as pd

        try:
            codes, found = pd.factorize(column)
        except (TypeError, NotImplementedError):
            return cls(np.empty(0, object), np.empty(0, int), groups[:, :0], frozenset({"lists"}))
        if isinstance(column, np.ndarray):
            return cls(found, *_totals(codes, len(found), None, groups))._thinned()
        kind = column.dtype.name.partition("[")[0]
        declared = _DECLARED.get(kind) or _DECLARED.get(column.dtype.kind, "text")
        # A date is a date whatever its value, and a million of them are slow to spell.
        found = found[:MOST_WORDS] if declared in ("dates", "durations") else found
        totals = _totals(np.where(codes < len(found), codes, -1), len(found), None, groups)
        census = cls(np.array(found, object), *totals, frozenset([declared][: len(found)]))
        return census._thinned() if found.inferred_type == "string" else census.recoded(census.texts)

    def merged(self, other: "Census") -> "Census":
        counts, groups = np.append(self.counts, other.counts), np.hstack([self.groups, other.groups])
        values = np.append(self.values, other.values)
        return Census(values, counts, groups, self.types | other.types).recoded(values)

    def recoded(self, values: Any) -> "Census":
        """With these in place of the values. Equal ones become one, and None or NaN is left out."""
        import pandas as pd

        codes, found = pd.factorize(values)
        return Census(found, *_totals(codes, len(found), self.counts, self.groups), self.types)._thinned()

    @cached_property
    def texts(self) -> Any:
        return np.array(list(map(cell_text, self.values)), object)

    @property
    def share(self) -> float:
        """About what share of all the distinct values is here."""
        return 1.0 if len(self.values) < self._room else float(self._hashes().max()) / 2.0**64

    @property
    def _room(self) -> int:
        return MOST_WORDS if self.values.dtype == object else MOST_NUMBERS

    def _hashes(self) -> Any:
        from pandas.util import hash_array

        return hash_array(self.values, categorize=False)

    def _thinned(self) -> "Census":
        if len(self.values) <= self._room:
            return self
        kept = np.argpartition(self._hashes(), self._room)[: self._room]
        return Census(self.values[kept], self.counts[kept], self.groups[:, kept], self.types)


def _totals(codes: Ints, count: int, counts: Ints | None, groups: Ints) -> tuple[Ints, Ints]:
    least = np.full((2, count + 1), _NO_GROUP)  # the last is for blanks
    for found, own in zip(least, groups, strict=True):
        np.minimum.at(found, codes, own)
    return np.bincount(codes + 1, counts, count + 1)[1:].astype(int), least[:, :-1]


class Censuses:
    """Of some columns, by part, from one pass."""

    def __init__(self, table: Table, positions: Ints, groups: Ints | None = None) -> None:
        self.table, self.by_part = table, {j: dict[Hashable, Census]() for j in positions.tolist()}
        if not len(positions):
            return
        labels = table.by_chunk(np.zeros(table.length, np.int8) if groups is None else groups)
        found = table.each(positions, partial(_count, table.is_plain[positions]), labels)
        for piece, censuses in zip(table.pieces, found, strict=True):
            for parts, census in zip(self.by_part.values(), censuses, strict=True):
                parts[piece.part] = parts[piece.part].merged(census) if piece.part in parts else census

    def pooled(self, position: int) -> Census:
        return reduce(Census.merged, self.by_part[position].values())

    def notations(self, position: int) -> dict[Hashable, Notation]:
        """How each part writes this column's numbers."""
        name, parts = self.table.names[position], self.table.parts
        return {
            label: parts[label].notation.of_column(list(map(clean, own.values)), name, parts[label].title)
            for label, own in self.by_part[position].items()
        }


def _count(is_plain: Mask, chunk: Chunk, groups: Ints) -> list[Census]:
    ends = np.where(groups < 0, _NO_GROUP, groups.astype(int) * [[1], [-1]])
    # Adding 0 makes −0 the same value as 0.
    plain = (as_dense(chunk.matrix([j]))[:, 0] + 0.0 for j in np.flatnonzero(is_plain))
    return [Census.of(next(plain) if own else chunk.column(j), ends) for j, own in enumerate(is_plain)]
