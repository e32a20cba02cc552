"""Matching rows to labels and metadata by their IDs."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gmmd.arrays import Ints
from gmmd.errors import InputError
from gmmd.tables.factors import is_blank
from gmmd.tables.frames import is_default
from gmmd.tables.names import flag, fold, listing, names_ids, quote
from gmmd.tables.parsing import level_text
from gmmd.tables.table import Table, is_pandas


def as_text(ids: Any) -> pd.Index[Any]:
    """IDs as text, so that a 7 in a frame finds the "7" in a file, while "007" stays apart."""
    values = ids.tolist() if hasattr(ids, "tolist") else ids
    return pd.Index([_text(value) for value in values], dtype=object)


def _text(value: Any) -> str | None:
    if is_blank(value):
        return None
    return level_text(value)


def _repeated(ids: pd.Index[Any]) -> str:
    return listing(ids[ids.duplicated()].unique().tolist())


def match(ids: pd.Index[Any], known: pd.Index[Any], title: str, advice: str = "") -> Ints:
    """The position in `known` of each ID."""
    used = np.flatnonzero(known.isin(ids) & known.notna())
    candidates = known[used]
    if candidates.has_duplicates:
        raise InputError(f"These IDs are repeated in {title}: {_repeated(candidates)}.{advice}")
    found = candidates.get_indexer(ids)
    if (found < 0).any():
        missing = ["" if pd.isna(name) else name for name in ids[found < 0].unique()]
        raise InputError(
            f"These IDs of the data are missing from {title}: {listing(missing)}. "
            f"Its IDs are {listing(known.dropna().tolist(), 3) or 'blank'}.{advice}"
        )
    return used[found]


def align_labels(labels: pd.Series[Any], table: Table, option: str) -> pd.Series[Any]:
    """Labels in the order of the rows, matched by their index."""
    index, ids = labels.index, table.ids
    if ids is None:
        if not is_pandas(table.values) or is_default(index) or len(index) != table.length:
            return labels
        ids = pd.RangeIndex(table.length)
    if index.equals(pd.Index(ids)):
        return labels
    advice = " Labels are matched to rows by their index; to match by position, give `labels.to_numpy()`."
    return labels.iloc[match(as_text(ids), as_text(index), f"the index of `{option}=`", advice)]


@dataclass(frozen=True)
class _Key:
    name: str | None
    ids: pd.Index[Any]
    is_column: bool
    sure: bool  # it holds IDs for certain, so failing to match it is an error


def key_columns(names: Sequence[str], others: Collection[str]) -> list[int]:
    """The columns that might hold the IDs for a join to a table with the `others`."""
    shared = {fold(name) for name in others}
    return [i for i, name in enumerate(names) if i == 0 or names_ids(name) or fold(name) in shared]


def _keys(table: Table, other: Table, labels: set[str]) -> Iterator[_Key]:
    if table.ids is not None:
        ids = as_text(table.ids)
        # An unnamed index of numbers may be only what filtering or shuffling left behind.
        leftover = isinstance(table.ids, pd.Index) and table.ids.dtype.kind == "i" and not table.id_name
        yield _Key(table.id_name, ids, is_column=False, sure=not leftover)
        if table.ids_chosen:
            return
    source = table if is_pandas(table.values) else table.labels
    if source is None or source.plain:
        return
    shared = {fold(name) for name in other.names}
    for position in key_columns(source.names, other.names):
        name, column = source.names[position], source.column(position)
        if names_ids(name):
            yield _Key(name, as_text(column), is_column=True, sure=True)
        elif (column.dtype.kind != "f" and column.dropna().is_unique) or fold(name) in labels & shared:
            words = pd.to_numeric(column.astype(object), errors="coerce").isna().all()
            yield _Key(name, as_text(column), is_column=True, sure=words or fold(name) in shared)


def join(
    table: Table, metadata: Table, design: Collection[Any]
) -> tuple[Table, Table, list[str], tuple[str, ...]]:
    """The table with its IDs, the metadata in the order of its rows, the column used up, and a note.

    An ID may be repeated in the table only if `design` names its column.
    """
    if not is_pandas(metadata.values):
        raise InputError(f"{flag('metadata')} must be a table with named columns, small enough to hold.")
    folded = {fold(name) for name in design}
    ours, theirs = list(_keys(table, metadata, folded)), list(_keys(metadata, table, folded))
    if not theirs and metadata.names:
        theirs = [_Key(metadata.names[0], as_text(metadata.column(0)), is_column=True, sure=False)]
    pair = _best_pair(ours, theirs, metadata.title)
    if pair is None:
        if metadata.length != table.length:
            raise InputError(
                f"There are {table.length:,} rows in {table.title} and {metadata.length:,} in "
                f"{metadata.title}, and no IDs to join them by. Give both a column of IDs with the same name."
            )
        return (
            table,
            metadata,
            [],
            (f"With no IDs to join by, {metadata.title} was matched to the rows by position.",),
        )
    key, known = pair
    rows = match(key.ids, known.ids, metadata.title)
    if key.ids.has_duplicates and fold(key.name) not in folded:
        raise InputError(
            f"These IDs are repeated in {table.title}: {_repeated(key.ids)}. "
            f"If they are subjects with several rows each, name their column in {flag('clusters')}."
        )
    joined = replace(metadata, values=metadata.values.iloc[rows], length=len(rows), ids=None, labels=None)
    if metadata.labels is not None:
        index = replace(metadata.labels, values=metadata.labels.values.iloc[rows], length=len(rows))
        joined = replace(joined, labels=index)
    note = f"Rows were joined to {metadata.title} by {quote(known.name) if known.name else 'ID'}."
    return replace(table, ids=key.ids), joined, [key.name or ""] if key.is_column else [], (note,)


def _best_pair(ours: list[_Key], theirs: list[_Key], title: str) -> tuple[_Key, _Key] | None:
    """The keys that most surely mean the same IDs, or None if rows can be matched only by position."""

    def rank(pair: tuple[_Key, _Key]) -> tuple[Any, ...]:
        key, known = pair
        found = float(key.ids.isin(known.ids).mean())
        same_name = bool(key.name) and fold(key.name) == fold(known.name)
        named = sum(side.sure + (side.sure and not side.is_column) for side in pair)
        distinct = known.ids.dropna().is_unique
        return (
            found > 0,
            key.ids.is_unique,
            same_name and (distinct or key.ids.is_unique),
            named,
            found,
            distinct,
        )

    # Numbers in a column of no telling name are IDs only if every one of them is found.
    pairs = [(a, b) for a in ours for b in theirs if a.sure or a.ids.isin(b.ids).all()]
    if not pairs:
        return None
    ranks = [rank(pair) for pair in pairs]
    top = max(ranks)
    best, *rivals = [pair for pair, own in zip(pairs, ranks, strict=True) if own == top]
    for key, known in rivals if top[-2:] == (1, True) else ():
        if not np.array_equal(match(key.ids, known.ids, title), match(best[0].ids, best[1].ids, title)):
            sides = (key, best[0]) if known is best[1] else (known, best[1])
            names = " or ".join("the index" if side.name is None else quote(side.name) for side in sides)
            raise InputError(
                f"The join to {title} could use {names}, and they disagree. Make the right one the "
                f"index, or name it in a file's {flag('id_column')}."
            )
    return best
