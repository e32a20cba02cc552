"""The formats, told apart by their first bytes or lines. A new one is a reader and a row of `BINARY` or `TEXT`."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gmmd.errors import bad_file, bad_matrix, bad_option, flag
from gmmd.io import binary, biom, delimited, json_lines, mothur, parquet, phylip, qiime, triangles, workbooks
from gmmd.io.content import Content, Request, expanded, parsing
from gmmd.io.file import File
from gmmd.io.matrices import as_matrix
from gmmd.io.names import Finder
from gmmd.io.objects import as_source
from gmmd.io.source import Chunk, Source
from gmmd.io.text import Text
from gmmd.precomputed import Distances


class Format(NamedTuple):
    name: str
    fits: Callable[[Request, Any], object]  # is given the first bytes, or the first lines of text
    # Gives the data, or a request for the file inside this one; and what the summary should say.
    read: Callable[[Request], tuple[Any, list[str]]]
    options: tuple[str, ...] = ()  # those of `File` that it honours


def _starts(pattern: bytes) -> Callable[[Request, bytes], object]:
    return lambda _, start: re.match(pattern, start, re.DOTALL)


_ZARR, _FOLDER = b"\0zarr", b"\0folder"  # these stand for the first bytes of folders
_GRID_OPTIONS = ("decimal", "thousands", "header", "id_column")
_TEXT_OPTIONS = (*_GRID_OPTIONS, "sep", "encoding", "stream")
BINARY = [
    Format("Parquet", _starts(b"PAR1"), parquet.read_file, ("id_column", "stream")),
    Format("a Parquet folder", _starts(_FOLDER), parquet.read_folder, ("id_column", "stream")),
    Format("Feather", _starts(b"ARROW1"), binary.read_feather, ("id_column",)),
    Format("a NumPy array", _starts(b"\x93NUMPY"), binary.read_npy, ("stream",)),
    Format("BIOM in HDF5", biom.is_hdf5, biom.read_hdf5),
    Format("AnnData", _starts(b"\x89HDF"), binary.read_h5ad),
    Format("AnnData in Zarr", _starts(_ZARR), binary.read_zarr),
    Format("a QIIME 2 artifact", _starts(qiime.ARTIFACT_START), qiime.read_artifact),
    Format("a workbook", _starts(b"PK\x03\x04|\xd0\xcf\x11\xe0"), workbooks.read, (*_GRID_OPTIONS, "sheet")),
]
TEXT = [
    Format("JSON Lines", json_lines.fits, json_lines.read, ("id_column", "encoding", "stream")),
    Format("BIOM in JSON", biom.is_json, biom.read_json, ("encoding",)),
    Format(
        "BIOM in text", biom.is_text, biom.read_text, ("decimal", "thousands", "header", "sep", "encoding")
    ),
    Format("a mothur shared file", mothur.is_shared, mothur.read_shared, (*_TEXT_OPTIONS, "sheet")),
    Format("PHYLIP", phylip.fits, phylip.read, ("encoding",)),
    Format("a lower triangle", triangles.fits, triangles.read, ("decimal", "thousands", "sep", "encoding")),
    Format("QIIME 2 metadata", qiime.is_metadata, qiime.read_metadata, ("id_column", "sep", "encoding")),
    Format("text", lambda *_: True, delimited.read, _TEXT_OPTIONS),
]
_OPTIONS = sorted({option for own in BINARY + TEXT for option in own.options})


def read(file: File, layer: str | None, obsm: str | None, **wishes: Any) -> tuple[Source, str]:
    """What the file holds, and a sentence on how it was read. The wishes are those of `Request`."""
    content = _content(os.fspath(file.path))
    title, (found, request) = content.title, _identified(Request(file, content, **wishes))
    for option in _OPTIONS:
        value = getattr(file, option)
        if value is not None and value is not False and option not in found.options:
            raise bad_option(f"{title} is {found.name}, to which {flag(option)} does not apply.")
    data, details = found.read(request)
    if isinstance(data, Request):
        inner, request = _identified(replace(data, is_inner=True))
        data, more = inner.read(request)
        details += [inner.name] * (inner is not TEXT[-1]) + more
    if isinstance(data, Distances) and file.kind == "gram":
        raise bad_matrix(f"{title} holds distances, not kernel values.")
    kind = "distances" if isinstance(data, Distances) else request.file.kind
    if not isinstance(data, Distances):
        if kind == "table" or not isinstance(data, np.ndarray):
            with parsing(title, found.name):
                data = as_source(data, layer, obsm)
            data = replace(data, title=title, locate=data.locate or (lambda row: f"row {row} of {title}"))
            data = data if file.id_column is None else _with_ids(data, file.id_column)
        data = data if kind == "table" else as_matrix(data, request)
    if kind != "table":
        details.append(f"{kind} for {data.size:,} rows")
        data = as_source(data, layer, obsm)
    packed = [f"{content.packer}-compressed"] if content.packer else []
    return data, f"Read {title} as {', '.join([found.name, *packed, *details])}."


def _content(path: str) -> Content:
    if path in ("-", "") or not os.path.isdir(place := expanded(path)):  # noqa: PTH112 - pathlib's may raise
        return Content.at(path)
    is_store = any(map(os.path.isfile, (place / ".zgroup", place / "zarr.json")))
    return Content(path, _ZARR if is_store else _FOLDER)


def _identified(request: Request) -> tuple[Format, Request]:
    """The format, and the request with any encoding settled, so that it is detected only once."""
    if not (start := request.content.head(128)):
        raise bad_file(f"{request.content.title} is empty.")
    if found := next((own for own in BINARY if own.fits(request, start)), None):
        return found, request
    text = Text.of(request.content, request.file.encoding)
    request, lines = replace(request, file=replace(request.file, encoding=text.encoding)), text.head()
    return next(own for own in TEXT if own.fits(request, lines)), request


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
