"""Run tasks on a Dask cluster."""

from __future__ import annotations

import pickle
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from gmmd.engine.workers import Outcome, Shared, one_blas_thread
from gmmd.errors import InputError

_AHEAD = 4  # tasks a thread: enough to keep it busy, and few enough that chunks do not pile up


@dataclass(frozen=True)
class Cluster:
    client: Any

    def __post_init__(self) -> None:
        if not hasattr(self.client, "nthreads"):
            raise InputError(
                f"client= takes a distributed.Client, not {self.client!r}. Make one with Client(address)."
            )
        if self.client.status in ("closing", "closed"):
            raise InputError("The Dask client is closed. Follow-ups read the rows again, so keep it open.")

    def map(
        self, function: Callable[[Shared, Any], Outcome], shared: Shared, tasks: Iterable[Any]
    ) -> Iterator[Outcome]:
        import cloudpickle

        client, threads = self.client, self.client.nthreads()
        ahead = _AHEAD * max(1, sum(threads.values()))
        running: deque[Any] = deque()
        # Unlike scattered data, a task's result is made again when the worker that held it dies.
        held = _quietly(client.submit, pickle.loads, cloudpickle.dumps(shared), pure=False)
        try:
            for task in tasks:
                parts = [self._started(part) if hasattr(part, "dask") else part for part in task]
                running.append(_quietly(client.submit, _run, function, held, parts, pure=False))
                if len(running) > ahead:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            client.cancel([*running, held])

    def _started(self, partition: Any) -> Any:
        """A partition being computed on a worker, so that it never comes to the client."""
        from dask.delayed import Delayed
        from dask.optimization import cull

        # Its graph is the whole collection's, which for one made in memory holds every row.
        graph, _ = cull(partition.dask, [partition.key])  # type: ignore[no-untyped-call]
        return _quietly(self.client.compute, Delayed(partition.key, graph))  # type: ignore[no-untyped-call]


def reading_on(client: Any) -> AbstractContextManager[Any]:
    """While this holds, Dask input is computed on the client's cluster, even if that is not the default one."""
    return nullcontext() if client is None else Cluster(client).client.as_current()


def _quietly(submit: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return submit(*arguments, **options)


def _run(function: Callable[[Shared, Any], Outcome], shared: Shared, task: Any) -> Outcome:
    with one_blas_thread():
        return function(shared, task)
