"""Rows in chunks, whether held in memory, read from a file on each pass, or computed by Dask."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain, groupby, pairwise
from typing import Any

import numpy as np

from gmmd.arrays import AnyArray, Ints, slices, stack
from gmmd.workers import Workers

STREAM_BYTES = 256 << 20  # input larger than this is not held in memory
CHUNK_ROWS = 100_000
CHUNK_CELLS = 2_000_000


def chunk_rows(width: int) -> int:
    return max(1, min(CHUNK_ROWS, CHUNK_CELLS // max(width, 1)))


@dataclass(frozen=True)
class Chunks:
    """A step is done at once to chunks that are held, and to the others on each pass."""

    tasks: Callable[[], Iterable[tuple[Any, ...]]]  # each is a piece, and then the steps still to do to it
    is_held: bool = False

    @classmethod
    def held(cls, pieces: Iterable[Any]) -> Chunks:
        return cls([(piece,) for piece in pieces].copy, is_held=True)

    @classmethod
    def streamed(cls, read: Callable[[], Iterable[Any]]) -> Chunks:
        return cls(lambda: zip(read()))

    @classmethod
    def pooled(cls, parts: Sequence[Chunks]) -> Chunks:
        return cls(partial(_chained, parts), all(part.is_held for part in parts))

    def then(self, work: Callable[..., Any], *details: Sequence[Any]) -> Chunks:
        """`work(chunk, *detail)` for each chunk, with its own entry of each of the details."""

        def paired() -> Iterator[Any]:
            return zip(self.tasks(), *details, strict=True)

        if self.is_held:
            return Chunks.held(work(piece, *own) for (piece,), *own in paired())
        return Chunks(lambda: ((*task, (work, *own)) for task, *own in paired()))

    def __getstate__(self) -> bytes:
        import cloudpickle

        return bytes(cloudpickle.dumps(vars(self)))  # steps may be closures, which pickle refuses

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))

    def rows_at_once(self, lengths: Sequence[int]) -> int:
        return sum(lengths) if self.is_held else max(lengths)

    def results(self, workers: Workers) -> Iterator[Any]:
        if self.is_held:
            return (piece for (piece,) in self.tasks())
        return _run(_finished, self.tasks(), workers.here, workers)


class Rows:
    """Finite numbers, and no labels. They can be read any number of times, always in the same order."""

    def __init__(self, chunks: Chunks, lengths: Sequence[int], workers: Workers) -> None:
        self._chunks, self.workers, self.count = chunks, workers, sum(lengths)
        self.spans = [slice(*ends) for ends in pairwise([0, *accumulate(lengths)])]

    @staticmethod
    def of(chunks: Chunks, lengths: Sequence[int], workers: Workers) -> Rows:
        if chunks.is_held:
            return HeldRows(stack(list(chunks.results(workers))), workers)
        return Rows(chunks, lengths, workers)

    def map(self, work: Callable[..., Any], *details: Iterable[Any], share: bool = False) -> Iterator[Any]:
        """`work(block, *detail)` for each of the spans. With `share`, it is worth sending rows to a cluster."""
        tasks = ((*task, own) for task, *own in zip(self._tasks(), *details, strict=True))
        run = self.workers.map if share else self.workers.here
        return _run(partial(_worked, work), tasks, run, self.workers)

    def _tasks(self) -> Iterable[tuple[Any, ...]]:
        return self._chunks.tasks()

    def then(self, work: Callable[[AnyArray], AnyArray]) -> Rows:
        """The rows as `work` changes each block of them."""
        return Rows(self._chunks.then(work), [span.stop - span.start for span in self.spans], self.workers)

    def subset(self, index: Ints) -> Rows:
        """The rows at these places, which ascend."""
        pieces = np.split(index, np.searchsorted(index, [span.start for span in self.spans[1:]]))
        inside = [piece - span.start for piece, span in zip(pieces, self.spans, strict=True)]
        return Rows(self._chunks.then(_taken, inside), list(map(len, inside)), self.workers)

    def take(self, index: Ints) -> AnyArray:
        return self.subset(np.sort(index)).whole()[np.argsort(np.argsort(index))]

    def whole(self) -> AnyArray:
        return stack(list(self._chunks.results(self.workers)))


class HeldRows(Rows):
    def __init__(self, array: AnyArray, workers: Workers) -> None:
        self._array, self.workers, self.count = array, workers, array.shape[0]
        step = min(1 << 15, max(1024, (1 << 19) // (array.shape[1] if array.ndim == 2 else 64)))
        quarter = max(4096, self.count // 4 + 1)  # so that cores share the work
        self.spans = slices(0, self.count, min(step, quarter))

    def _tasks(self) -> Iterable[tuple[Any, ...]]:
        return ((self._array[span] if len(self.spans) > 1 else self._array,) for span in self.spans)

    def then(self, work: Callable[[AnyArray], AnyArray]) -> Rows:
        return HeldRows(stack(list(self.map(work))), self.workers)

    def subset(self, index: Ints) -> Rows:
        return HeldRows(self._array[index], self.workers)

    def take(self, index: Ints) -> AnyArray:
        return self._array[index]

    def whole(self) -> AnyArray:
        return self._array


def _run(work: Callable[[Any], Any], tasks: Iterable[Any], run: Any, workers: Workers) -> Iterator[Any]:
    for is_dask, alike in groupby(tasks, lambda task: hasattr(type(task[0]), "__dask_graph__")):
        yield from (workers.compute if is_dask else run)(work, alike)


def _finished(task: Sequence[Any]) -> Any:
    piece, *steps = task
    for work, *details in steps:
        piece = work(piece, *details)
    return piece


def _worked(work: Callable[..., Any], task: Sequence[Any]) -> Any:
    return work(_finished(task[:-1]), *task[-1])


def _chained(parts: Sequence[Chunks]) -> Iterator[tuple[Any, ...]]:
    return chain.from_iterable(part.tasks() for part in parts)


def _taken(block: AnyArray, rows: Ints) -> AnyArray:
    return block[rows]
