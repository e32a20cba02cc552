"""Every feature that the wide sweep times, as the library and the command take it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from benchmarks.timings import jobs
from benchmarks.timings.data import DESIGNS
from benchmarks.timings.files import FORMATS
from gmmd.engine.engines import ENGINES
from gmmd.kernels import KERNELS
from gmmd.stats.methods import METHODS


@dataclass(frozen=True)
class Feature:
    options: dict[str, Any] = field(default_factory=dict)  # of `job`
    flags: tuple[str, ...] | None = ()  # None where the command has no counterpart
    job: Callable[..., Any] = jobs.compare
    format: str | None = None  # of the file that the library reads too
    reason: str = ""  # why its arithmetic is dearer than the plain call's


def _option(name: str, value: str, reason: str = "", **data: Any) -> Feature:
    return Feature({name: value, **data}, (f"--{name}", value), reason=reason)


_NO_PRODUCT = "its distances are no matrix product"
_EVERY_PAIR = "it takes every pair of rows at any size"
_METRICS = {
    **dict.fromkeys(("sqeuclidean", "seuclidean", "mahalanobis", "cosine", "correlation"), ""),
    **dict.fromkeys(("cityblock", "chebyshev", "braycurtis", "jaccard"), _NO_PRODUCT),
}
_REASONS = {
    "normal": _EVERY_PAIR,
    "exact": _EVERY_PAIR,
    "pairwise": "each pair is a test of its own, and 100 groups have 4,950",
    "report": "drawing takes a fixed quarter of a second",
    "Excel": "each cell is parsed from XML",
    "distances": "the file has an entry for every pair of rows",
}
_FOLLOW_UP_FLAGS = {
    "json": ("--json",),
    "equivalence": ("--equivalence", "0.01"),
    "pairwise": ("--pairwise",),
    "control": ("--control", "g0"),
    "columns": ("--column-tests",),
    "typical rows": ("--typical-rows", "5"),
    "report": ("--report", "{folder}/report.html"),
}
_CONTAINERS = "pandas.DataFrame", "polars.DataFrame", "scipy.sparse.csr_array"
_FUSED = ["gaussian", "laplace", "energy"]

PLAIN = Feature()
FEATURES = {
    **{f"kernel {name}": _option("kernel", name) for name in KERNELS},
    "kernels fused": Feature({"kernel": _FUSED}, tuple(f"--kernel={name}" for name in _FUSED)),
    "kernel function": Feature(flags=None, job=jobs.own_kernel),
    **{
        f"metric {name}": _option("metric", name, reason, signed=name != "braycurtis")
        for name, reason in _METRICS.items()
    },
    **{f"method {name}": _option("method", name, _REASONS.get(name, "")) for name in METHODS},
    **{f"engine {name}": _option("engine", name, _REASONS.get(name, "")) for name in ENGINES},
    **{f"design {name}": Feature({"design": name}) for name in DESIGNS},
    **{
        f"follow-up {name}": Feature(
            {"then": [name]}, _FOLLOW_UP_FLAGS.get(name), reason=_REASONS.get(name, "")
        )
        for name in jobs.FOLLOW_UPS
    },
    **{f"table {kind}": Feature({"kind": kind}, None, jobs.in_container) for kind in _CONTAINERS},
    **{f"file {name}": Feature(format=name, reason=_REASONS.get(name, "")) for name in FORMATS},
}
del FEATURES["method permutation"]  # the plain call
