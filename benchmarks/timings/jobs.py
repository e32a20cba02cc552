"""The calls to gmmd that are timed."""

import atexit
import tempfile
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import gmmd
from benchmarks.timings.data import design_labels, distance_matrix, group_labels, normal_rows
from benchmarks.timings.peer_jobs import Call


def _report_bytes(result: gmmd.Result) -> int:
    with tempfile.TemporaryDirectory() as folder:
        result.report(path := Path(folder, "report.html"))
        return path.stat().st_size


FOLLOW_UPS: dict[str, Callable[[gmmd.Result], Any]] = {
    "summary": str,
    "json": gmmd.Result.to_dict,
    "interval": gmmd.Result.confidence_interval,
    "effect size": gmmd.Result.effect_size,
    "equivalence": lambda result: result.equivalence(0.01),
    "pairwise": gmmd.Result.pairwise,
    "control": lambda result: result.pairwise(control=next(iter(result.groups))),
    "columns": gmmd.Result.columns,
    "witness": gmmd.Result.witness,
    "typical rows": gmmd.Result.typical_rows,
    "plot": gmmd.Result.plot,
    "report": _report_bytes,
}


def call_on(data: Any, by: Any, then: Sequence[str] = (), one_kernel: bool = False, **options: Any) -> Call:
    """The call returns the last number that it finds: the statistic, or a report's size."""
    if one_kernel:
        options |= {"kernel": gmmd.Gaussian(), "method": gmmd.Permutation(999)}

    def call() -> float:
        result = gmmd.compare(data, by, **options)
        found = [result.statistic, *(FOLLOW_UPS[name](result) for name in then)]
        return [value for value in found if isinstance(value, int | float)][-1]

    return call


def in_container(kind: str, rows: int, columns: int, groups: int) -> Call:
    module, name = kind.rsplit(".", 1)
    data = getattr(import_module(module), name)(normal_rows(rows, columns))
    return call_on(data, group_labels(rows, groups))


def compare(
    rows: int, columns: int, groups: int = 2, design: str | None = None, signed: bool = True, **options: Any
) -> Call:
    labels = design_labels(design, rows, groups)
    return call_on(normal_rows(rows, columns, signed), group_labels(rows, groups), **labels, **options)


def own_kernel(**shape: int) -> Call:
    return compare(**shape, kernel=lambda first, second: np.tanh(first @ second.T / first.shape[1]))


def from_file(path: str, metadata: str | None, kind: str, by: str, **options: Any) -> Call:
    return call_on(gmmd.File(path, kind=kind), by, metadata=metadata, **options)


def from_distances(rows: int, columns: int) -> Call:
    matrix, labels = distance_matrix(normal_rows(rows, columns)), group_labels(rows, 2)
    return lambda: call_on(gmmd.Distances(matrix), labels, one_kernel=True)()


def against_control(control: int, groups: int, size: int, columns: int, **options: Any) -> Call:
    labels = np.repeat(np.arange(groups + 1), [control, *[size] * groups])
    return call_on(normal_rows(len(labels), columns), labels, ["control"], **options)


def read(path: str) -> Call:
    from gmmd.data.samples import read_samples

    return lambda: read_samples(path, "group").rows.count


def on_dask(rows: int, columns: int, workers: int) -> Call:
    from distributed import Client, LocalCluster

    cluster = LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    client = Client(cluster)
    atexit.register(cluster.close)
    atexit.register(client.close)
    return compare(rows, columns, one_kernel=True, engine=gmmd.Exact(client=client))
