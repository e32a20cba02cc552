"""A sample of the rows that depends on neither their labels, their order nor their units.

Rows are sorted along a fixed direction and taken at even steps.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, as_dense, is_sparse, ratio, slices
from gmmd.engine.workers import Workers
from gmmd.precomputed import Precomputed
from gmmd.samples import Stream

SAMPLE_ROWS = 2048
# A longer stream is not read twice more for this. Its sample is then drawn from its own random one.
SORTED_ROWS = 250_000
_CHUNK_CELLS = 1 << 19


def chunks(rows: AnyArray) -> Iterator[tuple[int, int, Any]]:
    """Start, stop and rows of each chunk in turn. A stream's rows may be a Dask task."""
    if isinstance(rows, Stream):
        start = 0
        for count, chunk in rows.chunks():
            yield start, start + count, chunk
            start += count
        return
    width = rows.shape[1] if rows.ndim == 2 else 64
    step = min(1 << 15, max(1024, _CHUNK_CELLS // width))
    spans = slices(0, rows.shape[0], min(step, max(4096, rows.shape[0] // 4 + 1)))  # so that cores share them
    yield from ((span.start, span.stop, rows[span] if len(spans) > 1 else rows) for span in spans)


def computed(chunk: Any) -> AnyArray:
    """A chunk's rows, fetched if they are still a Dask task."""
    return chunk.compute() if hasattr(chunk, "dask") else chunk


def column_ranges(rows: AnyArray) -> tuple[Floats, Floats]:
    if isinstance(rows, Stream):
        return rows.low, rows.high
    count, width = rows.shape
    if isinstance(rows, np.ndarray) and rows.flags.c_contiguous and count > SAMPLE_ROWS and width < 128:
        # NumPy reduces short rows slowly, so many are laid side by side.
        whole = count - count % 256
        wide = rows[:whole].reshape(-1, 256 * width)
        ends = (wide.min(axis=0).reshape(-1, width), wide.max(axis=0).reshape(-1, width))
        rows = np.concatenate([*ends, rows[whole:]])
    return as_dense(rows.min(axis=0)).ravel(), as_dense(rows.max(axis=0)).ravel()


def evenly(order: Ints, count: int) -> Ints:
    return (
        order if len(order) <= count else order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]
    )


def sample_of(rows: AnyArray, low: Floats, high: Floats, workers: Workers) -> AnyArray:
    if isinstance(rows, Stream) and rows.shape[0] > SORTED_ROWS:
        rows = rows.sample
    direction = ratio(1 + np.sin(np.cumsum(high > low) ** 2.0) / 2, high - low)
    heights = workers.map(_heights, (low, direction), ((chunk,) for _, _, chunk in chunks(rows)))
    chosen = evenly(np.argsort(np.concatenate(list(heights))), SAMPLE_ROWS)
    if not isinstance(rows, Stream):
        return rows[chosen]
    ascending = np.sort(chosen)
    tasks = (
        (chunk, ascending[slice(*ascending.searchsorted([start, stop]))] - start)
        for start, stop, chunk in chunks(rows)
    )
    return np.concatenate(list(workers.map(_taken, None, tasks)))[np.searchsorted(ascending, chosen)]


def sample_of_matrix(matrix: Precomputed, workers: Workers) -> Ints:
    """The same for a precomputed matrix, whose rows are sorted by their sums."""
    count = matrix.shape[0]
    sums = workers.map(type(matrix).row_sums, matrix, slices(0, count, _CHUNK_CELLS // count))
    return evenly(np.argsort(sum(sums, np.zeros(count))), SAMPLE_ROWS)


def _heights(shared: tuple[Floats, Floats], task: tuple[Any]) -> AnyArray:
    (low, direction), rows = shared, computed(task[0])
    return (rows if is_sparse(rows) else rows - low) @ direction


def _taken(_: None, task: tuple[Any, Ints]) -> AnyArray:
    return computed(task[0])[task[1]]
