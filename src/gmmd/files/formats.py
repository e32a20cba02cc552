"""The formats, told apart by their first bytes. A new one is a reader and a row of `FORMATS`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from gmmd.errors import InputError
from gmmd.files import binary, delimited, workbooks
from gmmd.files.file import File
from gmmd.files.matrices import as_matrix
from gmmd.files.source import Request, Source
from gmmd.tables.chunks import Chunks
from gmmd.tables.names import Finder, flag
from gmmd.tables.table import Table, is_pandas


@dataclass(frozen=True)
class Format:
    name: str
    starts: tuple[bytes, ...]
    read: Callable[[Request], tuple[Any, list[str]]]  # gives the data, and what the summary should say
    options: tuple[str, ...] = ()  # those of `File` that it honours


_GRID_OPTIONS = ("decimal", "thousands", "header", "id_column")
FORMATS = [
    Format("Parquet", (b"PAR1",), binary.read_parquet, ("id_column", "stream")),
    Format("Feather", (b"ARROW1",), binary.read_feather, ("id_column",)),
    Format("a NumPy array", (b"\x93NUMPY",), binary.read_npy, ("stream",)),
    Format("AnnData", (b"\x89HDF",), binary.read_h5ad),
    Format("a workbook", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"), workbooks.read, (*_GRID_OPTIONS, "sheet")),
    Format("text", (b"",), delimited.read, (*_GRID_OPTIONS, "sep", "encoding", "stream")),
]
_OPTIONS = sorted({option for own in FORMATS for option in own.options})


def read(file: File, **wishes: Any) -> tuple[Any, str]:
    """What the file holds, and a sentence on how it was read. The wishes are those of `Request`."""
    source = Source.of(file)
    start = source.head(16)
    if not start:
        raise InputError(f"{source.title} is empty.")
    found = next(own for own in FORMATS if start.startswith(own.starts))
    for option in _OPTIONS:
        value = getattr(file, option)
        if value is not None and value is not False and option not in found.options:
            raise InputError(f"{source.title} is {found.name}, to which {flag(option)} does not apply.")
    data, details = found.read(Request(file, source, **wishes))
    if isinstance(data, Table):
        data = replace(data, title=source.title)
        if isinstance(data.values, Chunks):
            details.append("in chunks")
        if file.id_column is not None:
            data = _with_ids(data, file.id_column)
    if file.kind != "table":
        data = as_matrix(data, file.kind, source.title)
        details.append(f"{file.kind} for {data.shape[0]:,} rows")
    packed = [f"{source.packer}-compressed"] if source.packer else []
    return data, f"Read {source.title} as {', '.join([found.name, *packed, *details])}."


def _with_ids(table: Table, name: str) -> Table:
    """The table with this column as its IDs, which may still serve as labels."""
    assert is_pandas(table.values)
    if name == table.id_name:
        return replace(table, ids_chosen=True)
    position = Finder(table.names, table.title).require(name, "id_column")
    others = [j for j in range(len(table.names)) if j != position]
    return replace(
        table,
        values=table.values.iloc[:, others],
        names=[table.names[j] for j in others],
        ids=pd.Index(table.column(position)),
        id_name=table.names[position],
        ids_chosen=True,
        labels=Table(
            table.values.iloc[:, [position]], table.length, [table.names[position]], title=table.title
        ),
    )
