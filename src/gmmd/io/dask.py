"""Dask collections, whose rows may come in another order each time they are computed."""

import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from gmmd.arrays import is_sparse
from gmmd.errors import InputError
from gmmd.io.chunks import Chunks
from gmmd.io.source import Chunk, Source

_MAY_HOLD_LISTS = ("object", "list", "fixed_size_list", "large_list")


def is_dask(data: object) -> bool:
    return hasattr(type(data), "__dask_graph__") and hasattr(type(data), "to_delayed")


def computed(data: Any) -> Any:
    return data.compute() if is_dask(data) else data


def attached(data: Any, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """A Dask frame with its Dask labels as columns, since computed apart they might come in another order."""
    for option, given in options.items():
        if is_dask(data) and hasattr(data, "assign") and is_dask(given) and hasattr(given, "index"):
            series = [given[name] for name in given.columns] if given.ndim == 2 else [given]
            columns = {f"{option}={own.name}": own for own in series}
            data, options = data.assign(**columns), options | {option: list(columns)}
    return data, options


def array_source(array: Any, facts: dict[str, Any]) -> Source:
    if array.dtype.kind not in "biuf":
        raise InputError(f"A Dask array must hold real numbers, not {array.dtype}.")
    blocks = list((array if array.ndim == 1 else array.rechunk({1: -1})).to_delayed().ravel())
    pieces = Chunks.streamed(blocks.copy).then(_dask_block)
    return Source.of(chunks=pieces, is_shuffled=_is_shuffled(blocks), **facts)


def _dask_block(block: Any) -> Chunk:
    chunk = Chunk.of(block if is_sparse(block) else np.asarray(block))
    stored: Any = chunk.numbers.data if is_sparse(block) else np.ascontiguousarray(chunk.numbers)
    # No labels travel with an array, so one checksum is enough to refuse a block that has changed.
    return replace(chunk, hashes=np.array([zlib.crc32(stored)]))


def dask_frame_source(frame: Any) -> Source:
    from gmmd.io.frames import index_names

    is_bare, frame = frame.ndim == 1, frame.to_frame() if frame.ndim == 1 else frame
    partitions = frame.to_delayed()
    return Source.of(
        list(map(str, frame.columns)),
        Chunks.streamed(partitions.copy).then(_dask_partition),
        is_bare=is_bare,
        is_shuffled=_is_shuffled(partitions),
        lists=[j for j, dtype in enumerate(frame.dtypes) if dtype.name.startswith(_MAY_HOLD_LISTS)],
        index_may_restart=True,
        index_names=index_names(frame._meta.index),
    )


def _is_shuffled(partitions: list[Any]) -> bool:
    """Whether the graph has one of the barriers at which rows meet in whichever order they arrive."""
    return any("barrier" in str(key) for key in partitions[0].dask)


def _dask_partition(frame: Any) -> Chunk:
    from pandas.util import hash_pandas_object

    from gmmd.io.frames import pandas_chunk

    chunk = pandas_chunk(frame)
    try:
        hashes = hash_pandas_object(frame, index=False)
    except (TypeError, ValueError, NotImplementedError):  # lists, which cannot be hashed
        hashes = hash_pandas_object(frame.astype(str), index=False)
    return replace(chunk, hashes=hashes.to_numpy())
