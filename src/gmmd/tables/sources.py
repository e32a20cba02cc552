"""Each kind of object that users hold, as a `Table`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gmmd.arrays import is_sparse, to_host
from gmmd.errors import InputError
from gmmd.limits import check_limit
from gmmd.precomputed import Precomputed
from gmmd.tables.chunks import array_chunks, dask_table, is_large_map
from gmmd.tables.names import flag, listing
from gmmd.tables.table import Numbered, Table, is_frame, is_instance


def as_table(data: Any, layer: str | None = None, obsm: str | None = None) -> Table:
    if type(data) is not np.ndarray and hasattr(data, "obs") and hasattr(data, "obsm"):
        return _from_anndata(data, layer, obsm)
    if layer is not None or obsm is not None:
        raise InputError(f"{flag('layer')} and {flag('obsm')} apply only to AnnData and .h5ad files.")
    if type(data) is np.ndarray:
        return _from_array(data)
    if isinstance(data, Table):
        return data
    if isinstance(data, Precomputed):
        return Table(data, data.shape[0], (), ids=data.ids, title="the matrix")
    if hasattr(data, "condensed_form"):
        raise InputError("Give a distance matrix as `gmmd.Distances(matrix)`.")
    if is_sparse(data):
        from gmmd.tables.sparse import sparse_table

        return sparse_table(data)
    if hasattr(data, "__dask_graph__") and hasattr(data, "to_delayed"):
        return dask_table(data)
    if is_large_map(data):
        return array_chunks(data.view)
    if is_frame(data) or is_series(data) or _holds_named_values(data):
        from gmmd.tables.frames import frame_table

        return frame_table(data)
    return _from_array(host_array(data))


def is_series(data: object) -> bool:
    return (
        is_instance(data, "pandas", "Series", "Index", "Categorical")
        or is_instance(data, "polars", "Series")
        or is_instance(data, "pyarrow", "Array", "ChunkedArray")
    )


def _holds_named_values(data: Any) -> bool:
    """A dict of columns, or a list with a dict for each row."""
    return isinstance(data, Mapping) or (
        isinstance(data, list) and bool(data) and isinstance(data[0], Mapping)
    )


def host_array(data: Any) -> Any:
    """A NumPy array of anything array-like, on whichever device it is."""
    if is_instance(data, "numpy.ma", "MaskedArray"):
        return data.astype(float if data.dtype.kind in "biuf" else object).filled(np.nan)
    if is_instance(data, "torch", "Tensor"):
        data = data.detach().cpu()
        return np.from_dlpack(data.float() if "bfloat16" in str(data.dtype) else data)
    if hasattr(data, "__cuda_array_interface__") and hasattr(data, "get"):
        return data.get()
    is_foreign = hasattr(data, "device") or not hasattr(data, "__array__")
    if hasattr(data, "__dlpack__") and is_foreign and not isinstance(data, np.ndarray):
        return to_host(data)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise InputError("The rows are not all of the same length.") from error
    # NumPy turns numbers into text when a list holds both.
    return np.array(data, object) if array.dtype.kind == "U" and isinstance(data, list | tuple) else array


def check_shape(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if dtype.kind == "c":
        raise InputError("The data are complex numbers. Give the real and imaginary parts as columns.")
    if len(shape) > 2:
        raise InputError(
            f"The data must be rows by columns, but their shape is {shape}. "
            "Flatten each row with `x.reshape(len(x), -1)`, or give a list with one array for each group."
        )
    for what, count in zip(("rows", "columns"), shape, strict=False):
        check_limit(what, count)


def _from_array(array: Any) -> Table:
    if array.ndim == 0:
        raise InputError(
            f"Expected an array or a table, not {type(array.item()).__name__}. Give a list with one array "
            "for each group, or one table with `by=`."
        )
    check_shape(array.shape, array.dtype)
    if array.dtype.kind not in "biuf":
        from gmmd.tables.frames import frame_table

        return frame_table(array)
    if array.ndim == 1:
        array = array[:, None]
    return Table(array, len(array), Numbered(range(array.shape[1])), plain=True)


def _from_anndata(data: Any, layer: str | None, obsm: str | None) -> Table:
    if layer is not None and obsm is not None:
        raise InputError(f"Give {flag('layer')} or {flag('obsm')}, not both.")
    option, key, entries = ("layer", layer, data.layers) if obsm is None else ("obsm", obsm, data.obsm)
    if key is not None and key not in entries:
        known = listing(list(entries)) or "none"
        raise InputError(f"There is no {key!r} for {flag(option)}. The data have: {known}.")
    matrix = data.X if key is None else entries[key]
    if matrix is None:
        raise InputError(f"The AnnData has no X. Choose a matrix with {flag('layer')} or {flag('obsm')}.")
    table = as_table(matrix.to_memory() if hasattr(matrix, "to_memory") else matrix)
    if obsm is None:
        table = replace(table, names=[str(name) for name in data.var_names])
    return replace(table, ids=data.obs_names, labels=replace(as_table(data.obs), title=".obs"))
