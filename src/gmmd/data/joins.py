"""Matching rows to labels and metadata by their IDs, and finding which index or column holds those."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gmmd.arrays import Ints, Series
from gmmd.data.factors import as_text
from gmmd.data.names import is_unnamed, names_ids
from gmmd.data.table import Table
from gmmd.errors import bad_join, flag, listing, quote
from gmmd.io.frames import arrow_series, as_frame
from gmmd.io.names import fold
from gmmd.io.notation import BLANKS, Notation, clean
from gmmd.io.source import Chunk


def _texts(ids: Any) -> pd.Index[Any]:
    texts = (as_text(value) for value in (ids.tolist() if hasattr(ids, "tolist") else ids))
    return pd.Index([text and clean(text) for text in texts], dtype=object)


def _repeated(ids: pd.Index[Any]) -> str:
    return listing(ids[ids.duplicated()].unique().tolist())


def _match(ids: pd.Index[Any], known: pd.Index[Any], title: str, advice: str = "") -> Ints:
    """The position in `known` of each ID."""
    used = np.flatnonzero(known.isin(ids) & known.notna())
    if known[used].has_duplicates:
        raise bad_join(f"These IDs are repeated in {title}: {_repeated(known[used])}.{advice}")
    if ((found := known[used].get_indexer(ids)) < 0).any():
        raise bad_join(
            f"These IDs of the data are missing from {title}: {listing(ids[found < 0].unique().fillna('').tolist())}. "
            f"Its IDs are {listing(known.dropna().tolist(), 3) or 'blank'}.{advice}"
        )
    return used[found]


def labels_in_order(given: Any, table: Table, option: str) -> list[tuple[str | None, Series]]:
    """The name and labels of each column of a series, frame or dict, matched to the rows by its index if it has one."""
    if isinstance(given, Mapping) and table.ids is None:
        raise bad_join(f"`{option}=` gives labels by ID, but the rows have no IDs.")
    given = pd.Series(dict(given), dtype=object) if isinstance(given, Mapping) else given
    frame, ids = as_frame(given), table.ids
    if not isinstance(frame, pd.DataFrame):
        frame = pd.DataFrame({name: arrow_series(frame, j) for j, name in enumerate(frame.column_names)})
    if ids is None and not table.first.is_array and len(frame) == table.length:
        ids = pd.RangeIndex(table.length)
    if table.ids is None or not isinstance(given, pd.Series | pd.DataFrame):
        table.match_by_position(f"`{option}=`")
    if (
        ids is not None
        and isinstance(given, pd.Series | pd.DataFrame)
        and not frame.index.equals(pd.Index(ids))
    ):
        advice = " Labels are matched to rows by their index; to match by position, give `labels.to_numpy()`."
        frame = frame.iloc[_match(_texts(ids), _texts(frame.index), f"the index of `{option}=`", advice)]
    is_named = hasattr(type(given), "columns") or getattr(given, "name", None) not in (None, "")
    return [(str(name) if is_named else None, column) for name, column in frame.items()]


def join(table: Table, metadata: Table, design: Collection[Any]) -> tuple[Ints | None, list[str], str]:
    """Each row's place in the metadata, the column used up, and a note. The table gets the IDs.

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
        return None, [], f"With no IDs to join by, {metadata.title} was matched to the rows by position."
    key, known = pair
    rows = _match(key.ids, known.ids, metadata.title)
    if key.ids.has_duplicates and fold(key.name) not in map(fold, design):
        raise bad_join(
            f"These IDs are repeated in {table.title}: {_repeated(key.ids)}. "
            f"If they are subjects with several rows each, name their column in {flag('clusters')}."
        )
    table.ids = key.ids
    note = f"Rows were joined to {metadata.title} by {quote(known.name) if known.name else 'ID'}."
    return rows, [key.name] * key.is_column, note


@dataclass(frozen=True)
class _Key:
    name: str
    ids: pd.Index[Any]
    is_column: bool
    is_sure: bool  # it holds IDs for certain, so failing to match it is an error

    @property
    def is_distinct(self) -> bool:
        return self.ids.dropna().is_unique

    @property
    def is_saved_index(self) -> bool:
        counts = (_texts(range(first, first + len(self.ids))) for first in (0, 1))
        return self.is_column and is_unnamed(self.name) and any(map(self.ids.equals, counts))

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
    one_row_each: bool
    not_saved_indexes: int
    same_name: bool
    certainty: int
    share_found: float
    distinct: bool

    @classmethod
    def of(cls, key: _Key, known: _Key) -> _Fit:
        found, own = (
            float(key.ids.isin(known.ids).mean()),
            sum(not side.is_saved_index for side in (key, known)),
        )
        same_name = key.is_called_like(known) and (known.is_distinct or key.is_distinct)
        certainty = sum(side.is_sure * (2 - side.is_column) for side in (key, known))
        return cls(found > 0, key.ids.is_unique, own, same_name, certainty, found, known.is_distinct)


def _best_keys(table: Table, metadata: Table) -> tuple[_Key, _Key] | None:
    """The keys that most surely mean the same IDs, or None if rows can be matched only by position."""
    ours, theirs = list(_keys(table, metadata)), list(_keys(metadata, table))
    if not theirs and metadata.names:
        theirs = [
            _Key(metadata.names[0], _texts(_columns(metadata, [0], [True])[0]), is_column=True, is_sure=False)
        ]
    if not (pairs := [(key, known) for key in ours for known in theirs if key.may_join(known)]):
        return None
    fits = [_Fit.of(*pair) for pair in pairs]
    top = max(fits)
    (key, known), *rivals = [pair for pair, fit in zip(pairs, fits, strict=True) if fit == top]
    for rival, rival_known in rivals if top.share_found == 1 and top.distinct else ():
        if rival.rows_in(rival_known) != key.rows_in(known):
            sides = (rival, key) if rival_known is known else (rival_known, known)
            names = " or ".join(quote(side.name) if side.name else "the index" for side in sides)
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
    table, shared = table.obs or table, set(map(fold, other.names))
    names = {
        j: name
        for j, name in enumerate(() if table.is_bare else table.names)
        if not j or names_ids(name) or fold(name) in shared
    }
    for name, column in zip(
        names.values(), _columns(table, list(names), list(map(names_ids, names.values()))), strict=True
    ):
        ids = _texts(column)
        ids = ids.where(~ids.isin(BLANKS), None) if table.first.is_text else ids
        if len(ids) < table.length or ids.isna().all():
            continue
        if names_ids(name) or fold(name) in shared:
            yield _Key(name, ids, is_column=True, is_sure=True)
        elif ids.dropna().is_unique:
            yield _Key(
                name,
                ids,
                is_column=True,
                is_sure=all(Notation().number(text) is None for text in ids.dropna()),
            )


def _columns(table: Table, positions: list[int], may_be_floats: list[bool]) -> list[list[Any]]:
    """Columns of floats come back short unless they are allowed: they are no IDs, and would fill the memory."""

    def cells(chunk: Chunk) -> list[list[Any]]:
        columns = map(chunk.column, range(len(positions)))
        return [
            own.tolist() if allowed or own.dtype.kind != "f" else []
            for own, allowed in zip(columns, may_be_floats, strict=True)
        ]

    pieces = zip(*table.read(positions).then(cells).results(table.workers), strict=True) if positions else []
    return [[cell for piece in column for cell in piece] for column in pieces]


def _has_leftover_index(table: Table) -> bool:
    """An unnamed index of numbers may be only what filtering or shuffling left behind."""
    return isinstance(table.ids, pd.Index) and table.ids.dtype.kind == "i" and not table.ids.name
