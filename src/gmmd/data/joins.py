"""Matching rows to labels and metadata by their IDs, and finding which index or column holds those."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gmmd.arrays import Ints, Series, has_fractions
from gmmd.data.factors import as_text
from gmmd.data.names import is_unnamed, names_ids
from gmmd.data.table import Table
from gmmd.errors import bad_join, flag, listing, quote
from gmmd.io.frames import arrow_series, as_frame
from gmmd.io.names import fold
from gmmd.io.notation import BLANKS, Notation
from gmmd.io.objects import is_frame
from gmmd.io.source import Chunk

_BY_INDEX = " Labels are matched to rows by their index; to match by position, give `labels.to_numpy()`."


def _texts(ids: Any) -> pd.Index[Any]:
    return pd.Index(list(map(as_text, ids.tolist() if hasattr(ids, "tolist") else ids)), dtype=object)


def _repeated(ids: pd.Index[Any]) -> str:
    return listing(ids[ids.duplicated()].unique().tolist())


def _match(ids: pd.Index[Any], known: pd.Index[Any], title: str, advice: str = "") -> Ints:
    """The position in `known` of each ID."""
    used = np.flatnonzero(known.isin(ids) & known.notna())
    if known[used].has_duplicates:
        raise bad_join(f"These IDs are repeated in {title}: {_repeated(known[used])}.{advice}")
    if ((found := known[used].get_indexer(ids)) < 0).any():
        missing = listing(ids[found < 0].unique().fillna("").tolist())
        raise bad_join(
            f"These IDs of the data are missing from {title}: {missing}. "
            f"Its IDs are {listing(known.dropna().tolist(), 3) or 'blank'}.{advice}"
        )
    return used[found]


def labels_in_order(given: Any, table: Table, ids: Any, option: str) -> list[tuple[str | None, Series]]:
    """Each column of a series, frame or dict with its name, matched to the rows by its index if it has one."""
    if isinstance(given, Mapping):
        if ids is None:
            raise bad_join(f"`{option}=` gives labels by ID, but the rows have no IDs.")
        given = pd.Series(dict(given), dtype=object)
    frame, has_index = as_frame(given), isinstance(given, pd.Series | pd.DataFrame)
    if not isinstance(frame, pd.DataFrame):
        frame = pd.DataFrame({name: arrow_series(frame, j) for j, name in enumerate(frame.column_names)})
    if ids is None or not has_index:
        table.match_by_position(f"`{option}=`")
        ids = None if table.first.is_array or len(frame) != table.length else range(table.length)
        if has_index and table.first.index_may_restart:
            ids = np.concatenate(list(table.each([], attrgetter("index"))))
            if not pd.Index(ids).is_unique and not frame.index.equals(pd.Index(ids)):
                raise bad_join(f"The index of the Dask frame starts again in each partition.{_BY_INDEX}")
    if ids is not None and has_index and not frame.index.equals(pd.Index(ids)):
        frame = frame.iloc[_match(_texts(ids), _texts(frame.index), f"the index of `{option}=`", _BY_INDEX)]
    is_named = is_frame(given) or getattr(given, "name", None) not in (None, "")
    return [(str(name) if is_named else None, column) for name, column in frame.items()]


def join(table: Table, metadata: Table, design: Collection[Any]) -> tuple[Any, Any, list[str], list[str]]:
    """Each row's place in the metadata and its ID, or else None for both; the column used up; and a note.

    An ID may be repeated in the table only if `design` names its column.
    """
    if metadata.first.is_array:
        raise bad_join(f"{flag('metadata')} must be a table with named columns.")
    if (pair := _best_keys(table, metadata)) is None:
        if metadata.length != table.length:
            raise bad_join(
                f"There are {table.length:,} rows in {table.title} and {metadata.length:,} in "
                f"{metadata.title}, and no IDs to join them by. Give both a column of IDs with the same name."
            )
        table.match_by_position(metadata.title)
        note = f"With no IDs to join by, {metadata.title} was matched to the rows by position."
        return None, None, [], [note]
    key, known = pair
    advice = f" The join was of {key.title} to {known.title}; {flag('id_column')} or an index chooses."
    rows = _match(key.ids, known.ids, metadata.title, advice)
    if key.ids.has_duplicates and fold(key.name) not in map(fold, design):
        raise bad_join(
            f"These IDs are repeated in {table.title}: {_repeated(key.ids)}. "
            f"If they are subjects with several rows each, name their column in {flag('clusters')}."
        )
    note = f"Rows were joined to {metadata.title} by {known.title}."
    return rows, key.ids, [key.name] * key.is_column, [note]


@dataclass(frozen=True)
class _Key:
    name: str
    ids: pd.Index[Any]
    is_column: bool
    is_sure: bool  # it holds IDs for certain, so failing to match it is an error

    @property
    def title(self) -> str:
        return quote(self.name) if self.name else "ID" if self.is_sure else "the index"

    @property
    def is_distinct(self) -> bool:
        return self.ids.dropna().is_unique

    @property
    def is_saved_index(self) -> bool:
        counts = (_texts(range(first, first + len(self.ids))) for first in (0, 1))
        has_no_name = is_unnamed(self.name) or self.name == "rownames"
        return self.is_column and has_no_name and any(map(self.ids.equals, counts))

    def is_called_like(self, other: _Key) -> bool:
        return bool(self.name) and fold(self.name) == fold(other.name)

    def may_join(self, known: _Key) -> bool:
        if not self.is_sure:
            return bool(self.ids.isin(known.ids).all())
        # A column such as the sex, which both tables have and both repeat, identifies nothing.
        is_shared_id = known.is_distinct and self.is_called_like(known)
        return self.is_distinct or not self.is_column or names_ids(self.name) or is_shared_id

    def rows_in(self, known: _Key) -> list[int | None]:
        return list(map({name: row for row, name in enumerate(known.ids)}.get, self.ids))


class _Fit(NamedTuple):
    """How surely two keys mean the same IDs; earlier fields count for more."""

    overlap: bool
    is_shared_id: bool  # a column of one name in both, which is no count of the rows and finds one row
    one_row_each: bool
    not_saved_indexes: int
    same_name: bool
    certainty: int
    share_found: float
    distinct: bool

    @classmethod
    def of(cls, key: _Key, known: _Key) -> _Fit:
        found = float(key.ids.isin(known.ids).mean())
        own = sum(not side.is_saved_index for side in (key, known))
        same_name = key.is_called_like(known) and (known.is_distinct or key.is_distinct)
        certainty = sum(side.is_sure * (2 - side.is_column) for side in (key, known))
        is_shared_id = key.is_sure and known.is_distinct and same_name and own == 2
        return cls(
            found > 0, is_shared_id, key.ids.is_unique, own, same_name, certainty, found, known.is_distinct
        )


def _best_keys(table: Table, metadata: Table) -> tuple[_Key, _Key] | None:
    """The keys that most surely mean the same IDs, or None if rows can be matched only by position."""
    ours, theirs = list(_keys(table, metadata)), list(_keys(metadata, table))
    if not theirs and metadata.names:
        theirs = [_Key(metadata.names[0], _column(metadata, 0, True), is_column=True, is_sure=False)]
    if not (pairs := [(key, known) for key in ours for known in theirs if key.may_join(known)]):
        return None
    fits = [_Fit.of(*pair) for pair in pairs]
    top = max(fits)
    (key, known), *rivals = [pair for pair, fit in zip(pairs, fits, strict=True) if fit == top]
    for rival, rival_known in rivals if top.share_found == 1 and top.distinct else ():
        if rival.rows_in(rival_known) != key.rows_in(known):
            sides = (rival, key) if rival_known is known else (rival_known, known)
            names = " or ".join(side.title for side in sides)
            raise bad_join(
                f"The join to {metadata.title} could use {names}, and they disagree. Make the right one "
                f"the index, or name it in a file's {flag('id_column')}."
            )
    return key, known


def _keys(table: Table, other: Table) -> Iterator[_Key]:
    if table.ids is not None:
        name = str(getattr(table.ids, "name", None) or "")
        yield _Key(name, _texts(table.ids), is_column=False, is_sure=not _has_leftover_index(table))
        if table.first.has_chosen_ids:
            return
    elif not table.first.is_array and _has_leftover_index(other):
        yield _Key("", _texts(range(table.length)), is_column=False, is_sure=False)
    table, shared = table.obs or table, set(map(fold, [*other.names, *filter(None, other.first.index_names)]))
    for position, name in enumerate(() if table.is_bare else table.names):
        is_named = names_ids(name) or fold(name) in shared
        ids = _column(table, position, names_ids(name)) if is_named or not position else pd.Index([])
        if len(ids) == table.length and ids.notna().any() and (is_named or ids.dropna().is_unique):
            is_sure = is_named or all(Notation().number(str(text)) is None for text in ids.dropna())
            yield _Key(name, ids, is_column=True, is_sure=is_sure)


def _column(table: Table, position: int, may_be_floats: bool) -> pd.Index[Any]:
    """Floats are left out unless they are allowed: they are no IDs, and would fill the memory."""

    def cells(chunk: Chunk) -> list[Any]:
        # Text that reads as fractions counts too, but in the first column it may be IDs such as 1.10.
        numbers = chunk.matrix(chunk.slots >= 0)
        is_float = chunk.column(0).dtype.kind == "f" or (position > 0 and has_fractions(numbers).any())
        return [] if is_float and not may_be_floats else list(chunk.column(0).tolist())

    ids = _texts(chain.from_iterable(table.each([position], cells)))
    return ids.where(~ids.isin(BLANKS), None) if table.first.is_text else ids


def _has_leftover_index(table: Table) -> bool:
    """An unnamed index of numbers may be only what filtering or shuffling left behind."""
    return isinstance(table.ids, pd.Index) and table.ids.dtype.kind == "i" and not table.ids.name
