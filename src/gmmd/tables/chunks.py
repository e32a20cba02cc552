"""Input that is read a piece at a time: large files, memory maps and Dask collections."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from gmmd.errors import InputError
from gmmd.tables.table import Numbered, Table

STREAM_BYTES = 256 << 20  # input larger than this is not held in memory
CHUNK_ROWS = 100_000
CHUNK_CELLS = 2_000_000

T = TypeVar("T")


@dataclass(frozen=True)
class Chunks:
    read: Callable[[], Iterable[Any]]  # from the start: arrays or pandas frames, or Dask tasks that give them
    count: int  # roughly how many there are
    dask: bool = False
    # Known after the survey:
    lengths: Sequence[int] = ()
    sample: Any = None  # some rows of every chunk, to judge the columns by
    sample_index: Any = None

    def apply(self, work: Callable[[Any, Any], Any], details: Iterable[Any]) -> Iterator[Any]:
        """`work(chunk, detail)` for each chunk in turn; on Dask, the tasks for it."""
        if self.dask:
            from dask.delayed import delayed

            work = delayed(work, pure=False, traverse=False)
            details = (delayed(detail, pure=False, traverse=False) for detail in details)
        return itertools.starmap(work, zip(self.read(), details, strict=False))

    def results(self, work: Callable[[Any, Any], T], details: Iterable[Any]) -> Iterable[T]:
        if not self.dask:
            return self.apply(work, details)
        from dask.base import compute

        return list(compute(*self.apply(work, details)))  # type: ignore[no-untyped-call]


def chunk_rows(width: int) -> int:
    return max(1, min(CHUNK_ROWS, CHUNK_CELLS // max(width, 1)))


def is_large_map(data: object) -> bool:
    return isinstance(data, np.memmap) and data.nbytes > STREAM_BYTES and data.dtype.kind in "biuf"


def array_chunks(open_array: Callable[[], Any]) -> Table:
    """A memory map in chunks. Opening it anew for each lets the system take the pages back."""
    from gmmd.tables.sources import check_shape

    array = open_array()
    check_shape(array.shape, array.dtype)
    width = 1 if array.ndim == 1 else array.shape[1]
    starts = range(0, len(array), chunk_rows(width))
    chunks = Chunks(partial(_array_pieces, open_array, starts, width), len(starts))
    return Table(chunks, 0, Numbered(range(width)), plain=True)


def _array_pieces(open_array: Callable[[], Any], starts: range, width: int) -> Iterator[Any]:
    for start in starts:
        yield np.array(open_array()[start : start + starts.step]).reshape(-1, width)


def dask_table(data: Any) -> Table:
    if hasattr(data, "to_frame") and data.ndim == 1:
        data = data.to_frame()
    if hasattr(data, "columns"):
        tasks = data.to_delayed()
        return Table(Chunks(tasks.copy, len(tasks), dask=True), 0, [str(name) for name in data.columns])
    if data.ndim not in (1, 2) or data.dtype.kind not in "biuf":
        raise InputError(
            f"A Dask array must be real numbers in rows by columns, not {data.ndim}-D {data.dtype}."
        )
    data = data[:, None] if data.ndim == 1 else data.rechunk({1: -1})
    tasks = list(data.to_delayed().ravel())
    return Table(Chunks(tasks.copy, len(tasks), dask=True), 0, Numbered(range(data.shape[1])), plain=True)
