"""The formats, told apart by their first bytes. A new one is a reader and a row of `FORMATS`."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gmmd.errors import bad_file, bad_option, flag
from gmmd.io import binary, delimited, workbooks
from gmmd.io.content import Content, Request, expanded, parsing
from gmmd.io.file import File
from gmmd.io.matrices import as_matrix
from gmmd.io.names import Finder
from gmmd.io.objects import as_source
from gmmd.io.source import Chunk, Source


class Format(NamedTuple):
    name: str
    starts: tuple[bytes, ...]
    read: Callable[[Request], tuple[Any, list[str]]]  # gives the data, and what the summary should say
    options: tuple[str, ...] = ()  # those of `File` that it honours


_ZARR = b"\0zarr"  # stands for the first bytes of a store, which is a folder
_GRID_OPTIONS = ("decimal", "thousands", "header", "id_column")
FORMATS = [
    Format("Parquet", (b"PAR1",), binary.read_parquet, ("id_column", "stream")),
    Format("Feather", (b"ARROW1",), binary.read_feather, ("id_column",)),
    Format("a NumPy array", (b"\x93NUMPY",), binary.read_npy, ("stream",)),
    Format("AnnData", (b"\x89HDF",), binary.read_h5ad),
    Format("AnnData in Zarr", (_ZARR,), binary.read_zarr),
    Format("a workbook", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"), workbooks.read, (*_GRID_OPTIONS, "sheet")),
    Format("text", (b"",), delimited.read, (*_GRID_OPTIONS, "sep", "encoding", "stream")),
]
_OPTIONS = sorted({option for own in FORMATS for option in own.options})


def read(file: File, layer: str | None, obsm: str | None, **wishes: Any) -> tuple[Source, str]:
    """What the file holds, and a sentence on how it was read. The wishes are those of `Request`."""
    path = os.fspath(file.path)
    is_store = any(map(os.path.isfile, (expanded(path) / ".zgroup", expanded(path) / "zarr.json")))
    content = Content(path, _ZARR) if is_store else Content.at(path)
    request, title, start = Request(file, content, **wishes), content.title, content.head(16)
    if not start:
        raise bad_file(f"{title} is empty.")
    found = next(own for own in FORMATS if start.startswith(own.starts))
    for option in _OPTIONS:
        value = getattr(file, option)
        if value is not None and value is not False and option not in found.options:
            raise bad_option(f"{title} is {found.name}, to which {flag(option)} does not apply.")
    data, details = found.read(request)
    if file.kind == "table" or not isinstance(data, np.ndarray):
        with parsing(title, found.name):
            data = as_source(data, layer, obsm)
        data = replace(data, title=title, locate=data.locate or (lambda row: f"row {row} of {title}"))
        data = data if file.id_column is None else _with_ids(data, file.id_column)
    if file.kind != "table":
        matrix = as_matrix(data, request)
        data = as_source(matrix, layer, obsm)
        details.append(f"{file.kind} for {matrix.size:,} rows")
    packed = [f"{content.packer}-compressed"] if content.packer else []
    return data, f"Read {title} as {', '.join([found.name, *packed, *details])}."


def _with_ids(source: Source, name: str) -> Source:
    """The source with this column as its index, which may still serve as labels."""
    if name in (*source.index_names, getattr(source.ids, "name", None)):
        return replace(source, has_chosen_ids=True)
    position = Finder(source.names, source.title).require(name, "id_column")

    def indexed(chunk: Chunk) -> Chunk:
        last = len(chunk.slots) - 1
        index = pd.Index(chunk.column(last), name=source.names[position])
        return replace(chunk.select(np.arange(last)), index=index)

    found = replace(source, read=lambda columns: source.read(np.append(columns, position)).then(indexed))
    found = found.select([j for j in range(len(source.names)) if j != position])
    return replace(found, ids=None, index_names=[source.names[position]], has_chosen_ids=True)
