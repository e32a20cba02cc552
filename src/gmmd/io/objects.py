"""Each kind of object that users hold, as a `Source`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gmmd.arrays import is_instance, is_sparse, slices, to_host
from gmmd.errors import InputError, bad_option, flag, unknown
from gmmd.io import chunks
from gmmd.io.chunks import Chunks
from gmmd.io.dask import array_source, dask_frame_source, is_dask
from gmmd.io.source import Chunk, Numbered, Source
from gmmd.limits import check_limit
from gmmd.precomputed import Precomputed


def as_source(data: Any, layer: str | None = None, obsm: str | None = None) -> Source:
    if is_instance(data, "anndata", "Raw"):
        data = data.to_adata()
    if hasattr(type(data), "obs") and hasattr(type(data), "obsm"):
        return _from_anndata(data, layer, obsm)
    if layer is not None or obsm is not None:
        raise bad_option(f"{flag('layer')} and {flag('obsm')} apply only to AnnData and its files.")
    if isinstance(data, Source):
        return data
    if isinstance(data, Precomputed):
        return replace(as_source(np.empty((data.size, 0))), ids=data.ids, title="the matrix", matrix=data)
    if hasattr(type(data), "condensed_form"):
        raise InputError("Give a distance matrix as `gmmd.Distances(matrix)`.", "matrix")
    if is_dask(data):
        return (
            array_source(data, _array_facts(data))
            if hasattr(type(data), "rechunk")
            else dask_frame_source(data)
        )
    if isinstance(data, np.memmap) and data.nbytes > chunks.STREAM_BYTES and data.dtype.kind in "biuf":
        return mapped_source(data.view)
    is_records = isinstance(data[0] if isinstance(data, list) and data else data, Mapping)
    if not (is_frame(data) or is_series(data) or is_records):
        data = data if is_sparse(data) else host_array(data)
        facts = _array_facts(data)
        if data.dtype.kind in "biuf":
            return Source.of(chunks=Chunks.held([Chunk.of(data)]), **facts)
    from gmmd.io.frames import frame_source

    source = frame_source(data)
    return replace(source, is_bare=True) if is_series(data) else source


def is_frame(data: object) -> bool:
    return hasattr(type(data), "columns")


def is_series(data: object) -> bool:
    return (
        is_instance(data, "pandas", "Series", "Index", "Categorical")
        or is_instance(data, "polars", "Series")
        or is_instance(data, "pyarrow", "Array", "ChunkedArray")
    )


def host_array(data: Any) -> Any:
    """A NumPy array of anything array-like, on whichever device it is."""
    if is_instance(data, "numpy.ma", "MaskedArray"):
        return data.astype(float if data.dtype.kind in "biuf" else object).filled(np.nan)
    is_foreign = hasattr(data, "device") or not hasattr(data, "__array__")
    if hasattr(data, "__dlpack__") and is_foreign and not isinstance(data, np.ndarray):
        return to_host(data)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise InputError("The rows are not all of the same length.") from error
    # NumPy turns numbers into text when a list holds both.
    return np.array(data, object) if array.dtype.kind == "U" and isinstance(data, list | tuple) else array


def _array_facts(array: Any) -> dict[str, Any]:
    """What a `Source` says of an array, once its shape is checked."""
    each = "a list with one array for each group"
    if array.ndim == 0:
        given = type(array.item()).__name__
        raise InputError(f"Expected an array or a table, not {given}. Give {each}, or one table with `by=`.")
    if array.dtype.kind == "c":
        raise InputError("The data are complex numbers. Give the real and imaginary parts as columns.")
    if array.ndim > 2:
        raise InputError(
            f"The data must be rows by columns, but their shape is {array.shape}. "
            f"Flatten each row with `x.reshape(len(x), -1)`, or give {each}."
        )
    for what, count in zip(("rows", "columns"), array.shape, strict=False):
        check_limit(what, count)
    width = array.shape[1] if array.ndim == 2 else 1
    return {"names": Numbered(range(width)), "is_array": True, "is_bare": True}


def mapped_source(open_array: Callable[[], Any]) -> Source:
    """A memory map in chunks. Opening it anew for each lets the system take the pages back."""
    facts = _array_facts(open_array())
    spans = slices(0, len(open_array()), chunks.chunk_rows(len(facts["names"])))
    pieces = Chunks.streamed(lambda: (np.array(open_array()[span]) for span in spans))
    return Source.of(chunks=pieces.then(Chunk.of), **facts)


def _from_anndata(data: Any, layer: str | None, obsm: str | None) -> Source:
    if layer is not None and obsm is not None:
        raise bad_option(f"Give {flag('layer')} or {flag('obsm')}, not both.")
    option, key, entries = ("layer", layer, data.layers) if obsm is None else ("obsm", obsm, data.obsm)
    known = [*entries, *["raw"] * (obsm is None and data.raw is not None)]
    if key is not None and key not in known:
        raise unknown(option, key, option, [name for name in known if name is not None])
    owner = data if key is None or key in entries else data.raw
    matrix = owner.X if owner is not data or key is None else entries[key]
    if matrix is None:
        raise bad_option(f"The AnnData has no X. Choose a matrix with {flag('layer')} or {flag('obsm')}.")
    source = as_source(matrix.to_memory() if hasattr(matrix, "to_memory") else matrix)
    obs = as_source(data.obs.to_memory() if hasattr(type(data.obs), "to_memory") else data.obs)
    names = list(map(str, owner.var_names)) if obsm is None else source.names
    return replace(source, names=names, ids=data.obs_names, obs=replace(obs, title=".obs"))
