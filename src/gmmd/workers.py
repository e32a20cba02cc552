"""Run tasks on threads or on a Dask cluster, in a way that Ctrl-C can stop and that gives results in order."""

import os
import pickle
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, islice
from typing import Any, TypeVar

from gmmd.errors import bad_option

T = TypeVar("T")
_DASK_BATCH = 64  # partitions at a time: they share one run of any shuffle, and their results wait in memory
_worker = threading.local()


class _Stopped(Exception):
    pass


def check_stop() -> None:
    """End this task if no one waits for it any more. Long tasks call this between tiles."""
    stop = getattr(_worker, "stop", None)
    if stop is not None and stop.is_set():
        raise _Stopped


@dataclass(frozen=True)
class Workers:
    threads: int | None = None  # by default one a core
    client: Any = None  # of a Dask cluster

    def __post_init__(self) -> None:
        if self.client is not None and not hasattr(self.client, "nthreads"):
            raise bad_option(
                f"client= takes a distributed.Client, not {self.client!r}. Make one with Client(address)."
            )

    def map(self, function: Callable[[Any], T], tasks: Iterable[Any]) -> Iterator[T]:
        """On the cluster if there is one, to which the function and all that it holds are sent once."""
        return self.here(function, tasks) if self.client is None else self._remotely(function, tasks)

    def here(self, function: Callable[[Any], T], tasks: Iterable[Any]) -> Iterator[T]:
        """On this machine's threads."""
        first = list(islice(tasks := iter(tasks), 2))
        if len(first) < 2 or hasattr(_worker, "stop") or (count := self.threads or _cores()) == 1:
            yield from map(function, chain(first, tasks))
            return

        from concurrent.futures import ThreadPoolExecutor

        stop = threading.Event()
        pool = ThreadPoolExecutor(count, initializer=lambda: setattr(_worker, "stop", stop))
        try:
            futures = (pool.submit(function, task) for task in chain(first, tasks))
            yield from _in_order(futures, 2 * count, deque())
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)

    def _remotely(self, function: Callable[[Any], T], tasks: Iterable[Any]) -> Iterator[T]:
        import cloudpickle

        client, running = self._open_client(), deque[Any]()
        # Unlike scattered data, a task's result is made again when the worker that held it dies.
        held = _quietly(client.submit, pickle.loads, cloudpickle.dumps(function), pure=False)
        futures = (_quietly(client.submit, _run, held, task, pure=False) for task in tasks)
        try:
            yield from _in_order(futures, 4 * max(1, sum(client.nthreads().values())), running)
        finally:
            client.cancel([*running, held])

    def compute(self, function: Callable[[Any], T], tasks: Iterator[tuple[Any, ...]]) -> Iterator[T]:
        """For tasks that start with a Dask partition, which stays where Dask computes it."""
        from dask.base import compute
        from dask.delayed import delayed

        opaque = partial(delayed, pure=False, traverse=False)
        held = opaque([function])[0]
        while batch := list(islice(tasks, _DASK_BATCH)):
            whole = ([first, *map(opaque, rest)] for first, *rest in batch)
            calls = [delayed(_run, pure=False)(held, task) for task in whole]
            yield from _quietly(compute, *calls, scheduler=self._open_client())

    def _open_client(self) -> Any:
        if getattr(self.client, "status", None) in ("closing", "closed"):
            raise bad_option("The Dask client is closed. Follow-ups read the rows again, so keep it open.")
        return self.client


ALONE = Workers(1)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _in_order(futures: Iterable[Any], ahead: int, running: deque[Any]) -> Iterator[Any]:
    """Tasks may be chunks of a file, so only a few wait at once."""
    for future in futures:
        running.append(future)
        if len(running) > ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def _quietly(submit: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return submit(*arguments, **options)


def _run(function: Callable[[Any], T], task: Any) -> T:
    with one_blas_thread():
        return function(task)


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
