"""One benchmark's options, worker processes and tables."""

from __future__ import annotations

import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from benchmarks.common.figures import Figure

Case = TypeVar("Case")
Trial: TypeAlias = Callable[[Generator], Sequence[float]]


@dataclass
class Bench:
    only: list[str]
    runs: int | None
    seed: int
    workers: int
    full: bool
    small: bool
    peers_python: str | None
    rows: int = 0
    misses: int = 0
    core_seconds: float = 0.0
    cleanup: ExitStack = field(default_factory=ExitStack)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()

    @cached_property
    def _map(self) -> Callable[..., Iterator[Any]]:
        if self.workers == 1:
            self.cleanup.enter_context(threadpool_limits(1))
            return map
        pool = ProcessPoolExecutor(self.workers, initializer=threadpool_limits, initargs=(1,))
        self.cleanup.callback(pool.shutdown, cancel_futures=True)
        return pool.map

    def map(self, tasks: Iterable[Callable[[], Case]]) -> Iterator[Case]:
        for outcome, seconds in self._map(_clocked, tasks):
            self.core_seconds += seconds
            yield outcome

    def seed_for(self, name: str) -> list[int]:
        """A row's data depend on its name alone, and not on the workers or the other rows."""
        return [self.seed, zlib.crc32(name.encode())]

    def simulate(self, name: str, trial: Trial, runs: int) -> np.ndarray:
        """What the trial returns, by runs."""
        batches = np.array_split(np.arange(self.runs or runs), 8 * self.workers)
        tasks = [partial(_repeat, trial, self.seed_for(name), batch.tolist()) for batch in batches]
        return np.array([outcome for batch in self.map(tasks) for outcome in batch], dtype=float).T

    @contextmanager
    def table(self, title: str, *header: str, note: str = "") -> Iterator[Table]:
        table, start = Table(self, title, header), time.perf_counter()
        yield table
        if table.has_rows:
            print(f"\n{note} Took {time.perf_counter() - start:.0f} s.\n".replace("\n ", "\n"), flush=True)


@dataclass
class Table:
    """Rows are printed as they come, so a long run can be watched."""

    bench: Bench
    title: str
    header: Sequence[str]
    has_rows: bool = False

    def wants(self, name: str) -> bool:
        only = self.bench.only
        return not only or any(text.lower() in f"{self.title}: {name}".lower() for text in only)

    def select(self, cases: Mapping[str, Case]) -> dict[str, Case]:
        return {name: case for name, case in cases.items() if self.wants(name)}

    def row(self, *cells: object) -> None:
        if not self.has_rows:
            print(f"### {self.title}\n\n| {' | '.join(self.header)} |\n{'|---' * len(self.header)}|")
        self.has_rows = True
        self.bench.rows += 1
        self.bench.misses += sum("MISS" in cell.mark for cell in cells if isinstance(cell, Figure | Failure))
        padding = [""] * (len(self.header) - len(cells))
        print(f"| {' | '.join(map(str, [*cells, *padding]))} |", flush=True)


@dataclass(frozen=True)
class Failure:
    """A cell that misses its target without a number."""

    reason: str
    mark = "**MISS**"

    def __str__(self) -> str:
        return f"{self.reason} {self.mark}"


def _clocked(task: Callable[[], Case]) -> tuple[Case, float]:
    start = time.process_time()
    return task(), time.process_time() - start


def _repeat(trial: Trial, seed: list[int], runs: list[int]) -> list[Sequence[float]]:
    return [trial(np.random.default_rng([*seed, run])) for run in runs]
