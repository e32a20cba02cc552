"""Matching rows to labels and metadata by their IDs."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gmmd.arrays import Ints
from gmmd.errors import InputError
from gmmd.tables.frames import is_default
from gmmd.tables.keys import as_text, choose_keys
from gmmd.tables.names import flag, fold, listing, quote
from gmmd.tables.table import Table, is_pandas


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


def join(
    table: Table, metadata: Table, design: Collection[Any]
) -> tuple[Table, Table, list[str], tuple[str, ...]]:
    """The table with its IDs, the metadata in the order of its rows, the column used up, and a note.

    An ID may be repeated in the table only if `design` names its column.
    """
    if not is_pandas(metadata.values):
        raise InputError(f"{flag('metadata')} must be a table with named columns, small enough to hold.")
    pair = choose_keys(table, metadata)
    if pair is None:
        if metadata.length != table.length:
            raise InputError(
                f"There are {table.length:,} rows in {table.title} and {metadata.length:,} in "
                f"{metadata.title}, and no IDs to join them by. Give both a column of IDs with the same name."
            )
        note = f"With no IDs to join by, {metadata.title} was matched to the rows by position."
        return table, metadata, [], (note,)
    key, known = pair
    rows = match(key.ids, known.ids, metadata.title)
    if key.ids.has_duplicates and fold(key.name) not in map(fold, design):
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
