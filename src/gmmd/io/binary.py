"""Formats that carry their own types: Feather, NumPy and AnnData."""

from pathlib import Path
from typing import Any

import numpy as np

from gmmd.io.content import Request, expanded, parsing
from gmmd.io.objects import mapped_source


def read_feather(request: Request) -> tuple[Any, list[str]]:
    from pyarrow import ipc

    with parsing(request.content.title, "a Feather file"):
        return checked(ipc.open_file(request.content.seekable()).read_all()), []


def checked(table: Any) -> Any:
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
