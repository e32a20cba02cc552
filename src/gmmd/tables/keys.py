"""Finding which index or column of two tables holds the IDs that join them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from gmmd.errors import InputError
from gmmd.tables.factors import is_blank
from gmmd.tables.names import flag, fold, is_unnamed, names_ids, quote
from gmmd.tables.parsing import level_text
from gmmd.tables.table import Table, is_pandas


@dataclass(frozen=True)
class Key:
    name: str | None
    ids: pd.Index[Any]
    is_column: bool
    sure: bool  # it holds IDs for certain, so failing to match it is an error

    @property
    def distinct(self) -> bool:
        return self.ids.dropna().is_unique

    @property
    def is_saved_index(self) -> bool:
        counts_up = any(self.ids.equals(as_text(range(first, first + len(self.ids)))) for first in (0, 1))
        return self.is_column and is_unnamed(self.name or "") and counts_up


class _Fit(NamedTuple):
    """How surely two keys mean the same IDs; earlier fields count for more."""

    overlap: bool
    one_row_each: bool
    not_saved_indexes: int
    same_name: bool
    certainty: int
    share_found: float
    distinct: bool


def as_text(ids: Any) -> pd.Index[Any]:
    """IDs as text, so that a 7 in a frame finds the "7" in a file, while "007" stays apart."""
    values = ids.tolist() if hasattr(ids, "tolist") else ids
    return pd.Index([None if is_blank(value) else level_text(value) for value in values], dtype=object)


def key_columns(names: Sequence[str], others: Collection[str]) -> list[int]:
    """The columns that might hold the IDs for a join to a table with the `others`."""
    shared = {fold(name) for name in others}
    return [i for i, name in enumerate(names) if i == 0 or names_ids(name) or fold(name) in shared]


def choose_keys(table: Table, metadata: Table) -> tuple[Key, Key] | None:
    """The keys that most surely mean the same IDs, or None if rows can be matched only by position."""
    ours, theirs = list(_keys(table, metadata)), list(_keys(metadata, table))
    if not theirs and metadata.names:
        theirs = [Key(metadata.names[0], as_text(metadata.column(0)), is_column=True, sure=False)]
    pairs = [(key, known) for key in ours for known in theirs if _may_join(key, known)]
    if not pairs:
        return None
    fits = [_fit(*pair) for pair in pairs]
    top = max(fits)
    best, *rivals = [pair for pair, fit in zip(pairs, fits, strict=True) if fit == top]
    for rival in rivals if top.share_found == 1 and top.distinct else ():
        if _rows(*rival) != _rows(*best):
            sides = (rival[0], best[0]) if rival[1] is best[1] else (rival[1], best[1])
            names = " or ".join("the index" if side.name is None else quote(side.name) for side in sides)
            raise InputError(
                f"The join to {metadata.title} could use {names}, and they disagree. Make the right one "
                f"the index, or name it in a file's {flag('id_column')}."
            )
    return best


def _keys(table: Table, other: Table) -> Iterator[Key]:
    if table.ids is not None:
        yield Key(table.id_name, as_text(table.ids), is_column=False, sure=not _has_leftover_index(table))
        if table.ids_chosen:
            return
    elif is_pandas(table.values) and _has_leftover_index(other):
        yield Key(None, as_text(range(table.length)), is_column=False, sure=False)
    source = table if is_pandas(table.values) else table.labels
    if source is None or source.plain:
        return
    shared = {fold(name) for name in other.names}
    for position in key_columns(source.names, other.names):
        name, column = source.names[position], source.column(position)
        if column.isna().all() or (column.dtype.kind == "f" and not names_ids(name)):
            continue
        if names_ids(name) or fold(name) in shared:
            yield Key(name, as_text(column), is_column=True, sure=True)
        elif column.dropna().is_unique:
            words = pd.to_numeric(column.astype(object), errors="coerce").isna().all()
            yield Key(name, as_text(column), is_column=True, sure=bool(words))


def _has_leftover_index(table: Table) -> bool:
    """An unnamed index of numbers may be only what filtering or shuffling left behind."""
    return isinstance(table.ids, pd.Index) and table.ids.dtype.kind == "i" and not table.id_name


def _may_join(key: Key, known: Key) -> bool:
    if not key.sure:
        return bool(key.ids.isin(known.ids).all())
    # A column such as the sex, which both tables have and both repeat, identifies nothing.
    return (
        key.distinct
        or not key.is_column
        or names_ids(key.name or "")
        or (known.distinct and _alike(key, known))
    )


def _alike(key: Key, known: Key) -> bool:
    return bool(key.name) and fold(key.name) == fold(known.name)


def _fit(key: Key, known: Key) -> _Fit:
    found = float(key.ids.isin(known.ids).mean())
    return _Fit(
        overlap=found > 0,
        one_row_each=key.ids.is_unique,
        not_saved_indexes=sum(not side.is_saved_index for side in (key, known)),
        same_name=_alike(key, known) and (known.distinct or key.distinct),
        certainty=sum(side.sure + (side.sure and not side.is_column) for side in (key, known)),
        share_found=found,
        distinct=known.distinct,
    )


def _rows(key: Key, known: Key) -> list[int | None]:
    row_of = {name: row for row, name in enumerate(known.ids)}
    return [row_of.get(name) for name in key.ids]
