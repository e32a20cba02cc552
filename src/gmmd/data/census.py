"""A column's distinct values with their counts, the same however the rows are ordered or cut into chunks.

Of very many values, those with the smallest hashes are kept, with exact counts: a bottom-k sketch (Bar-Yossef and
others, "Counting distinct elements in a data stream", 2002). A second pass adds the common words that it passed over.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from gmmd.arrays import Floats, Ints, Mask, as_dense
from gmmd.data.cells import cell_text
from gmmd.data.table import Table
from gmmd.data.units import read_number, stem
from gmmd.io.notation import clean
from gmmd.io.source import Chunk

MOST_NUMBERS, MOST_WORDS = 1 << 16, 1 << 12
LEAST_SHARE = 1 / 2000  # of the rows: a word that has so many is sure to be counted
_NO_GROUP = 1 << 30
_DECLARED = {"category": "categories", "period": "dates", "M": "dates", "m": "durations"}


@dataclass(frozen=True)
class Census:
    values: Any  # floats for a column of plain numbers, and otherwise text
    counts: Ints
    cells: Floats  # about how many cells each value stands for, with those like it that were passed over
    groups: Ints  # in two rows: the least group that has each value, and minus the greatest
    types: frozenset[str] = frozenset()  # what the chunks declared their cells to be
    share: float = 1.0  # about what share of all the distinct values is here
    has_blank: bool = False
    frequent: frozenset[Any] = frozenset()  # the words that are common in some chunk

    @classmethod
    def in_groups(cls, column: Any, groups: Ints) -> "Census":
        return cls.of(column, _ends(groups))

    @classmethod
    def of(cls, column: Any, groups: Ints) -> "Census":
        import pandas as pd

        try:
            codes, found = pd.factorize(column)
        except (TypeError, NotImplementedError):
            return cls(
                np.empty(0, object), *_totals(np.empty(0, int), 0, groups[:, :0]), frozenset({"lists"})
            )
        if isinstance(column, np.ndarray):
            return cls(found, *_totals(codes, len(found), groups))
        kind, has_blank = column.dtype.name.partition("[")[0], bool((codes < 0).any())
        declared = _DECLARED.get(kind) or _DECLARED.get(column.dtype.kind, "text")
        # A date is a date whatever its value, and a million of them are slow to spell.
        found = found[:MOST_WORDS] if declared in ("dates", "durations") else found
        totals = _totals(np.where(codes < len(found), codes, -1), len(found), groups)
        census = cls(np.array(found, object), *totals, frozenset([declared][: len(found)]), 1.0, has_blank)
        census = census if found.inferred_type == "string" else census.of_texts()
        return replace(census, frequent=frozenset(census.values[census.counts >= LEAST_SHARE * len(column)]))

    def merged(self, other: "Census") -> "Census":
        values, counts = np.append(self.values, other.values), np.append(self.counts, other.counts)
        columns = values, counts, np.append(self.cells, other.cells), np.hstack([self.groups, other.groups])
        facts = self.types | other.types, min(self.share, other.share), self.has_blank or other.has_blank
        return Census(*columns, *facts, self.frequent | other.frequent).recoded(values)

    def recoded(self, values: Any) -> "Census":
        """With these in place of the values. Equal ones become one, and None or NaN is left out."""
        import pandas as pd

        codes, found = pd.factorize(values)
        counts, cells, groups = _totals(codes, len(found), self.groups, self.counts, self.cells)
        has_blank = self.has_blank or bool((codes < 0).any())
        return replace(self, values=found, counts=counts, cells=cells, groups=groups, has_blank=has_blank)

    def of_texts(self) -> "Census":
        """Of the cells as any format would save them."""
        return self.recoded(np.array(list(map(cell_text, self.values)), object))

    def only(self, kept: Any) -> "Census":
        own = {name: getattr(self, name)[..., kept] for name in ("values", "counts", "cells", "groups")}
        return replace(self, **own)

    def thinned(self) -> "Census":
        from pandas.util import hash_array

        room = MOST_WORDS if self.values.dtype == object else MOST_NUMBERS
        if len(self.values) <= room:
            return self
        hashes = hash_array(self.values, categorize=False)
        kept = np.argpartition(hashes, room)[:room]
        return replace(self.only(kept), share=float(hashes[kept].max()) / 2.0**64)

    def among(self, words: frozenset[Any]) -> Mask:
        return np.fromiter(map(words.__contains__, self.values), bool, len(self.values))

    @cached_property
    def ends(self) -> Ints:
        """The least and the greatest group that has each value. The least is the greater if no group has it."""
        return np.stack([self.groups[0], -self.groups[1]])


def _totals(
    codes: Ints, count: int, groups: Ints, counts: Ints | None = None, cells: Floats | None = None
) -> tuple[Ints, Floats, Ints]:
    least = np.full((2, count + 1), _NO_GROUP)  # the last is for blanks
    for found, own in zip(least, groups, strict=True):
        np.minimum.at(found, codes, own)
    totals = np.bincount(codes + 1, counts, count + 1)[1:]
    estimates = totals if cells is None else np.bincount(codes + 1, cells, count + 1)[1:]
    return totals.astype(int), estimates.astype(float), least[:, :-1]


class Censuses:
    """Of some columns, by part and pooled."""

    def __init__(self, table: Table, positions: Ints, groups: Ints | None = None) -> None:
        self.table, self.by_part = table, {j: dict[Hashable, Census]() for j in positions.tolist()}
        self._groups = np.zeros(table.length, np.int8) if groups is None else groups
        for piece, censuses in zip(table.pieces, self._counted(positions, None), strict=False):
            for parts, census in zip(self.by_part.values(), censuses, strict=True):
                parts[piece.part] = _merged(parts[piece.part], census) if piece.part in parts else census
        self.pooled = {j: reduce(_merged, parts.values()) for j, parts in self.by_part.items()}
        self._add_common_words([j for j, own in self.pooled.items() if own.share < 1 and own.frequent])
        for j in positions[~table.is_plain[positions]].tolist():
            self.pooled[j] = self.pooled[j].of_texts()

    def _counted(self, positions: Ints, words: Any) -> Iterator[list[Census]]:
        if not len(positions):
            return iter(())
        count = partial(_count, self.table.is_plain[positions], words)
        return self.table.each(positions, count, self.table.by_chunk(self._groups))

    def _add_common_words(self, positions: list[int]) -> None:
        """One that is common in all the rows is common in some chunk."""
        found = self._counted(np.array(positions, int), [self.pooled[j].frequent for j in positions])
        for j, chunks in zip(positions, zip(*found, strict=True), strict=True):
            common, sketch = reduce(Census.merged, chunks), self.pooled[j]
            common = common.only(common.counts >= LEAST_SHARE * self.table.length)
            rest = sketch.only(~sketch.among(frozenset(common.values)))
            self.pooled[j] = replace(rest, cells=rest.cells / rest.share).merged(common)

    def readers(self, position: int, unit: str) -> dict[Hashable, Callable[[str], float | None]]:
        """How each part writes this column's numbers."""
        name, found = self.table.names[position], {}
        for label, own in self.by_part[position].items():
            part, texts = self.table.parts[label], [stem(clean(text), unit) for text in own.values]
            found[label] = partial(read_number, part.notation.of_column(texts, name, part.title), unit)
        return dict(found)


def _merged(first: Census, second: Census) -> Census:
    return first.merged(second).thinned()


def _ends(groups: Ints) -> Ints:
    return np.where(groups < 0, _NO_GROUP, groups.astype(int) * [[1], [-1]])


def _count(is_plain: Mask, words: Sequence[Any] | None, chunk: Chunk, groups: Ints) -> list[Census]:
    ends = _ends(groups)
    # Adding 0 makes −0 the same value as 0.
    plain = (as_dense(chunk.matrix([j]))[:, 0] + 0.0 for j in np.flatnonzero(is_plain))
    found = (Census.of(next(plain) if own else chunk.column(j), ends) for j, own in enumerate(is_plain))
    return [own.thinned() if words is None else own.only(own.among(words[j])) for j, own in enumerate(found)]
