"""Run tasks on a Dask cluster."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from gmmd.engine.workers import Outcome, Shared, one_blas_thread


@dataclass(frozen=True)
class Cluster:
    client: Any

    def map(
        self, function: Callable[[Shared, Any], Outcome], shared: Shared, tasks: Iterable[Any]
    ) -> Iterator[Outcome]:
        import pickle
        import warnings

        import cloudpickle

        client = self.client
        ahead = 4 * max(1, sum(client.nthreads().values()))
        running: deque[Any] = deque()
        with warnings.catch_warnings():
            # Unlike scattered data, a task's result is made again when the worker that held it dies.
            warnings.filterwarnings("ignore", "Sending large graph")
            held = client.submit(pickle.loads, cloudpickle.dumps(shared), pure=False)
        try:
            for task in tasks:
                # A Dask partition is computed where it is needed, and never comes to the client.
                parts = [client.compute(part) if hasattr(part, "dask") else part for part in task]
                running.append(client.submit(_run, function, held, parts, pure=False))
                if len(running) > ahead:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            client.cancel([*running, held])


def _run(function: Callable[[Shared, Any], Outcome], shared: Shared, task: Any) -> Outcome:
    with one_blas_thread():
        return function(shared, task)
