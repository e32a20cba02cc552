"""Data given as one table, or as a list or dict of them, gathered into one."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from gmmd.errors import InputError
from gmmd.limits import check_limit
from gmmd.samples import Factor
from gmmd.tables.chunks import Chunks
from gmmd.tables.factors import code_type
from gmmd.tables.names import Finder, flag
from gmmd.tables.pooling import Parts
from gmmd.tables.sources import as_table
from gmmd.tables.table import Table, is_frame, is_pandas


def split(data: Any, labelled: bool, layer: str | None, obsm: str | None) -> Parts | None:
    """The tables to pool, or None if the data are one table."""
    if not isinstance(data, list | tuple | Mapping):
        return None
    if not data:
        raise InputError("There are no data: give at least two groups.")
    first = next(iter(data.values() if isinstance(data, Mapping) else data))
    if labelled and not (
        isinstance(first, Table) or is_frame(first) or len(getattr(first, "shape", ())) == 2
    ):
        return None  # the rows, or the columns, of one table
    check_limit("groups", len(data))
    return {
        label.item() if isinstance(label, np.generic) else label: as_table(member, layer, obsm)
        for label, member in (data.items() if isinstance(data, Mapping) else enumerate(data))
    }


def surveyed(parts: Mapping[Hashable, Table], label_names: list[Any], metadata: Table | None) -> Parts:
    """The parts with their lengths and label columns known, which takes a pass over any in chunks."""
    if not any(isinstance(part.values, Chunks) for part in parts.values()):
        return parts
    from gmmd.tables.survey import survey

    return {label: survey(part, label_names, metadata, share=len(parts)) for label, part in parts.items()}


def still_to_exclude(exclude: list[Any], pooled: Table, parts: Parts) -> list[Any]:
    """The names without those that pooling removed because only some parts had them."""

    def has(table: Table, name: Any) -> bool:
        return bool(Finder(table.names, table.title).find_all(name))

    return [name for name in exclude if has(pooled, name) or not any(has(p, name) for p in parts.values())]


def label_columns(parts: Parts) -> list[str]:
    """The columns that only repeat each part's own name, as `groupby` leaves them."""
    frames = [
        part.values.sample if isinstance(part.values, Chunks) else part.values for part in parts.values()
    ]
    if list(parts) == list(range(len(parts))) or not all(map(is_pandas, frames)):
        return []
    names = next(iter(parts.values())).names
    found = list(range(len(names)))
    for label, frame in zip(parts, frames, strict=True):
        first_row = frame.iloc[0].tolist()
        found = [j for j in found if str(first_row[j]) == str(label) and frame.iloc[:, j].nunique() == 1]
    return [names[j] for j in found]


def part_labels(pooled: Table, parts: Parts | None) -> Factor:
    if parts is None:
        raise InputError(
            f"Say which rows make a group: give {flag('by')} a column's name or one label for each row, "
            "or give one table for each group."
        )
    codes = np.arange(
        len(parts), dtype=code_type(len(parts)) if isinstance(pooled.values, Chunks) else np.intp
    )
    return Factor(None, codes.repeat([part.length for part in parts.values()]), list(parts))
