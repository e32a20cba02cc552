"""Run tasks on all cores, in a way that Ctrl-C can stop and that gives results in a fixed order."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import Any, Protocol, TypeVar

Shared = TypeVar("Shared")
Outcome = TypeVar("Outcome")

_worker = threading.local()


class Workers(Protocol):
    def map(
        self, function: Callable[[Shared, Any], Outcome], shared: Shared, tasks: Iterable[Any]
    ) -> Iterator[Outcome]:
        """`function(shared, task)` for each task, in order."""


class _Stopped(Exception):
    pass


def check_stop() -> None:
    """End this task if no one waits for it any more. Long tasks call this between tiles."""
    stop = getattr(_worker, "stop", None)
    if stop is not None and stop.is_set():
        raise _Stopped


@dataclass(frozen=True)
class Threads:
    count: int | None = None

    def map(
        self, function: Callable[[Shared, Any], Outcome], shared: Shared, tasks: Iterable[Any]
    ) -> Iterator[Outcome]:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        count = self.count or cores or 1
        tasks = iter(tasks)
        first = list(islice(tasks, 2))
        if count == 1 or len(first) < 2 or hasattr(_worker, "stop"):
            yield from (function(shared, task) for task in chain(first, tasks))
            return

        from concurrent.futures import Future, ThreadPoolExecutor

        stop = threading.Event()
        pool = ThreadPoolExecutor(count, initializer=lambda: setattr(_worker, "stop", stop))
        running: deque[Future[Outcome]] = deque()
        try:
            for task in chain(first, tasks):
                running.append(pool.submit(function, shared, task))
                if len(running) > 2 * count:  # tasks may be chunks of a file, so few wait at once
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


ALONE = Threads(1)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_lock = threading.Lock()
_holders: list[Any] = []


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our own threads use the cores better, and then no sum depends on how many there are."""
    with _lock:
        _holders.append(None if _holders else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            if (limits := _holders.pop()) is not None:
                limits.restore_original_limits()
