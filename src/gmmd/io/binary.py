"""Formats that carry their own types: Parquet, Feather, NumPy and AnnData."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gmmd.io.chunks import Chunks, chunk_rows
from gmmd.io.content import Request, expanded, parsing
from gmmd.io.frames import arrow_source
from gmmd.io.objects import mapped_source


def read_parquet(request: Request) -> tuple[Any, list[str]]:
    from pyarrow import parquet

    def tables(step: int, names: list[str] | None = None) -> Iterator[Any]:
        with parsing(request.content.title, "a Parquet file"):
            # By default a whole row group is buffered, and one may be the whole file.
            file = parquet.ParquetFile(request.content.seekable(), pre_buffer=False, buffer_size=1 << 18)
            batches = file.iter_batches(step, columns=names, use_threads=request.workers.threads != 1)
            yield from map(_checked, _evenly(batches, step))

    def read(fields: list[int]) -> Chunks:
        names = [schema.names[j] for j in fields]
        # Arrow picks columns by name, which must then be theirs alone, and takes "a.b" for a part of "a".
        is_clear = len(set(schema.names)) == len(schema) and "." not in "".join(schema.names) and bool(names)
        pieces = Chunks.streamed(partial(tables, chunk_rows(width), names if is_clear else None))
        return pieces if is_clear else pieces.then(lambda table: table.select(fields))

    with parsing(request.content.title, "a Parquet file"):
        file = parquet.ParquetFile(request.content.seekable())
        schema, first = file.schema_arrow, next(tables(256), None)
        # A list in each cell makes a row wider than its number of columns.
        lists = [own for own in (first.columns if first else ()) if hasattr(own.type, "value_field")]
        width = len(schema) + sum(len(own.combine_chunks().flatten()) // len(own) for own in lists)
        if request.streams(8 * file.metadata.num_rows * width) and first is not None:
            return arrow_source(schema, file.metadata.num_rows, read), ["in chunks"]
        return _checked(file.read()), []


def _evenly(batches: Iterator[Any], step: int) -> Iterator[Any]:
    """Tables of `step` rows. Where Arrow's own batches end depends on which columns are read."""
    waiting: list[Any] = []
    for batch in batches:
        waiting.append(batch)
        if sum(map(len, waiting)) >= step:
            table = pa.Table.from_batches(waiting)
            yield table.slice(0, step)
            waiting = table.slice(step).to_batches()
    if sum(map(len, waiting)):
        yield pa.Table.from_batches(waiting)


def read_feather(request: Request) -> tuple[Any, list[str]]:
    from pyarrow import ipc

    with parsing(request.content.title, "a Feather file"):
        return _checked(ipc.open_file(request.content.seekable()).read_all()), []


def _checked(table: Any) -> Any:
    table.validate(full=True)  # damaged offsets would otherwise be followed out of bounds
    return table


def read_npy(request: Request) -> tuple[Any, list[str]]:
    def load() -> Any:
        with parsing(request.content.title, "a NumPy array of numbers"):
            where = request.content.seekable()
            return np.load(where, mmap_mode="r" if isinstance(where, Path) else None, allow_pickle=False)

    array = load()
    if array.ndim and array.size and array.dtype.kind in "biuf" and request.streams(array.nbytes):
        return mapped_source(load if isinstance(array, np.memmap) else array.view), ["in chunks"]
    return np.array(array) if request.file.kind == "table" else array, []


def read_h5ad(request: Request) -> tuple[Any, list[str]]:
    with parsing(request.content.title, "an AnnData file"):
        import anndata

        return anndata.read_h5ad(request.content.seekable()), []


def read_zarr(request: Request) -> tuple[Any, list[str]]:
    with parsing(request.content.title, "an AnnData store"):
        import anndata

        return anndata.read_zarr(expanded(request.file.path)), []
