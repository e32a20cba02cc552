"""Formats that carry their own types: Parquet, Feather, NumPy and AnnData."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gmmd.files.source import Request, parsing
from gmmd.tables.chunks import Chunks, array_chunks, chunk_rows
from gmmd.tables.sources import as_table
from gmmd.tables.table import Table
from gmmd.tables.vectors import spread, spread_chunk, vectors

_HEAD_ROWS = 256  # enough to see how long a column's lists are


def _place(title: str, row: int) -> str:
    return f"row {row} of {title}"


def _located(table: Table, title: str) -> Table:
    return replace(table, locate=partial(_place, title))


def _open_parquet(where: Any) -> Any:
    from pyarrow import parquet

    # By default a whole row group is buffered, and one may be the whole file.
    return parquet.ParquetFile(where, pre_buffer=False, buffer_size=1 << 18)


def read_parquet(request: Request) -> tuple[Table, list[str]]:
    where, title = request.source.seekable(), request.source.title
    with parsing(title, "a Parquet file"):
        file = _open_parquet(where)
        names, length, widths = file.schema_arrow.names, file.metadata.num_rows, {}
        if length and any(kind.num_fields for kind in file.schema_arrow.types):
            head = next(_parquet_frames(where, title, _HEAD_ROWS, {}))
            lists = vectors(head)
            names, widths = list(spread(head, lists)), {j: own.shape[1] for j, own in lists.items()}
        if not request.streams(8 * length * len(names)):
            return _located(as_table(file.read(use_pandas_metadata=True).to_pandas()), title), []
    step = chunk_rows(len(names))
    chunks = Chunks(partial(_parquet_frames, where, title, step, widths), length // step + 1)
    return _located(Table(chunks, 0, names), title), []


def _parquet_frames(where: Any, title: str, step: int, widths: dict[int, int]) -> Iterator[Any]:
    with parsing(title, "a Parquet file"):
        for batch in _open_parquet(where).iter_batches(step, use_threads=False):
            yield spread_chunk(batch.to_pandas(ignore_metadata=True, use_threads=False), widths, title)


def read_feather(request: Request) -> tuple[Table, list[str]]:
    with parsing(request.source.title, "a Feather file"):
        from pyarrow import ipc

        frame = ipc.open_file(request.source.seekable()).read_pandas()
    return _located(as_table(frame), request.source.title), []


def _load_npy(where: Any, title: str) -> Any:
    with parsing(title, "a NumPy array of numbers"):
        return np.load(where, mmap_mode="r" if isinstance(where, Path) else None, allow_pickle=False)


def read_npy(request: Request) -> tuple[Any, list[str]]:
    where, title = request.source.seekable(), request.source.title
    array = _load_npy(where, title)
    if request.file.kind != "table":
        return array, []
    if array.ndim and array.size and array.dtype.kind in "biuf" and request.streams(array.nbytes):
        reopen = partial(_load_npy, where, title) if isinstance(where, Path) else array.view
        return _located(array_chunks(reopen), title), []
    return _located(as_table(np.array(array)), title), []


def read_h5ad(request: Request) -> tuple[Any, list[str]]:
    with parsing(request.source.title, "an AnnData file"):
        import anndata

        return anndata.read_h5ad(request.source.seekable()), []
