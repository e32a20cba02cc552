"""Time and peak memory, side by side with the peers.

One kernel means `Gaussian()` with 999 permutations; the default call has 9,999. Times are the best of
several calls, from raw rows to the p-value.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias

from benchmarks.common.bench import Bench, Failure
from benchmarks.common.figures import Figure
from benchmarks.timings import files, jobs, peer_jobs
from benchmarks.timings.data import DESIGNS
from benchmarks.timings.processes import GMMD, ROOT, Failed, Measured, Meter, peers_python

Timing: TypeAlias = Callable[[], Measured]
_SHRUNK = "rows", "side", "control"


@dataclass(frozen=True)
class Target:
    ours: Timing
    against: str = ""
    theirs: Timing | None = None
    speed: float | None = None  # at least this many times as fast
    cost: float | None = None  # at most this many times as long
    megabytes: float | None = None
    check: Callable[[Any], Figure] | None = None  # of what the call returned

    def cells(self) -> list[object]:
        ours = self.ours()
        memory = Figure(ours.megabytes, style=",.0f")
        cells = [f"{ours.seconds:.3g}", memory.at_most(self.megabytes) if self.megabytes else memory]
        cells += [self.against, *self._comparison(ours.seconds)]
        return [*cells, self.check(ours.value) if self.check else ""]

    def _comparison(self, seconds: float) -> list[object]:
        if self.theirs is None:
            return ["", "", ""]
        theirs = self.theirs().seconds
        speed = Figure(theirs / seconds, style=".2f").at_least(self.speed) if self.speed else ""
        cost = Figure(seconds / theirs, style=".2f").at_most(self.cost) if self.cost else ""
        return [f"{theirs:.3g}", speed, cost]


class Timings:
    """Makes timings that run when first asked for, and only once."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.meter = Meter(2, 2, 0, 120) if bench.small else Meter(2, 200, 4, 900)
        self.folder = Path(bench.cleanup.enter_context(tempfile.TemporaryDirectory()))
        self._measure, self.file = cache(self._job), cache(self._file)

    def scaled(self, count: int) -> int:
        return max(100, min(count // 20, 20_000)) if self.bench.small else count

    def _job(self, function: Callable[..., Any], is_peer: bool, **options: Any) -> Measured:
        options |= {name: self.scaled(options[name]) for name in _SHRUNK if name in options}
        python = peers_python(self.bench.peers_python) if is_peer else sys.executable
        return self.meter.job(function, python, **options)

    def _file(self, suffix: str, rows: int, columns: int) -> Path:
        return files.write_long(self.folder / f"long.{suffix}", self.scaled(rows), columns)

    def job(self, function: Callable[..., Any], **options: Any) -> Timing:
        return partial(self._measure, function, False, **options)

    def peer(self, function: Callable[..., Any], **options: Any) -> Timing:
        return partial(self._measure, function, True, **options)

    def default(self, rows: int, columns: int = 10, groups: int = 2, **options: Any) -> Timing:
        return self.job(jobs.compare, rows=rows, columns=columns, groups=groups, **options)

    def one_kernel(self, *shape: int, **options: Any) -> Timing:
        return self.default(*shape, one_kernel=True, **options)

    def skbio(self, rows: int, columns: int = 10, groups: int = 2, **options: Any) -> tuple[str, Timing]:
        timing = self.peer(peer_jobs.permanova, rows=rows, columns=columns, groups=groups, **options)
        return f"scikit-bio, {rows:,} rows", timing

    def command(self, *words: object) -> Timing:
        return partial(self.meter.command, *words)


def times(factor: float, timing: Timing) -> Timing:
    return lambda: replace(timing(), seconds=factor * timing().seconds)


def exact_targets(t: Timings) -> dict[str, Target]:
    keops = t.peer(peer_jobs.keops_product, rows=50_000, columns=10)
    operations = t.scaled(10_000) ** 2 * 768 / (2 * t.scaled(4096) ** 3)
    product = times(operations, t.job(peer_jobs.matrix_product, side=4096))
    return {
        "one kernel, 100 × 5": Target(t.one_kernel(100, 5), *t.skbio(100, 5), speed=1),
        "one kernel, 1,000 × 10": Target(t.one_kernel(1000), *t.skbio(1000), speed=5),
        "one kernel, 10,000 × 10": Target(t.one_kernel(10_000), *t.skbio(10_000), speed=60),
        "one kernel, 10,000 × 50, 5 groups": Target(
            t.one_kernel(10_000, 50, 5), *t.skbio(10_000, 50, 5), speed=40
        ),
        "one kernel, 50,000 × 10": Target(t.one_kernel(50_000), "a KeOps product", keops, 12, megabytes=300),
        "one kernel, 10,000 × 768": Target(
            t.one_kernel(10_000, 768), "n²d operations of a float32 product", product, speed=0.6
        ),
        "default, 1,000 × 10": Target(t.default(1000), *t.skbio(1000), speed=1),
        "default, 10,000 × 10": Target(t.default(10_000), *t.skbio(10_000), speed=10),
        "default, 50,000 × 10": Target(t.default(50_000), megabytes=400),
    }


def design_targets(t: Timings) -> dict[str, Target]:
    return {
        f"{name}, 10,000 × 10, {design}": Target(
            call(10_000, design=design), "no design", call(10_000), cost=1.5
        )
        for name, call in {"one kernel": t.one_kernel, "default": t.default}.items()
        for design in DESIGNS
    }


def input_targets(t: Timings) -> dict[str, Target]:
    def reading(job: Callable[..., Any]) -> Timing:
        return lambda: t.job(job, path=t.file("csv", 1_000_000, 20))()

    def streaming() -> Measured:
        path = t.file("parquet", 20_000_000, 10)
        return replace(t.meter, least=1).command(GMMD, "compare", path, "--by", "group")

    def importing(name: str) -> Timing:
        return t.command(sys.executable, "-c", f"import {name}")

    matrix = t.job(jobs.from_distances, rows=10_000, columns=10)
    penguins = t.command(GMMD, "compare", ROOT / "examples" / "penguins.csv", "--by", "species")
    return {
        "distances, 10,000 × 10,000": Target(matrix, *t.skbio(10_000, from_distances=True), speed=10),
        "reading CSV, 1,000,000 × 20": Target(
            reading(jobs.read), "pandas.read_csv", reading(peer_jobs.pandas_read), cost=1.3
        ),
        "command on Parquet, 20,000,000 × 10": Target(streaming, megabytes=1000),
        "import gmmd": Target(importing("gmmd"), "import numpy", importing("numpy"), cost=1.5),
        "command on the penguins": Target(penguins, "import pandas", importing("pandas"), cost=2),
    }


def follow_up_targets(t: Timings) -> dict[str, Target]:
    targets, batches = {}, 20 if t.bench.small else 1000
    loop = times(batches, t.skbio(5100, 50)[1])
    for name, one_kernel in {"one kernel": True, "default": False}.items():
        call = partial(t.default, 10_000, 50, 10, one_kernel=one_kernel)
        targets[f"{name}, 10,000 × 50, 10 groups, with interval, pairs and columns"] = Target(
            call(then=("interval", "pairwise", "columns")), "the test alone", call(), cost=3
        )
        drift = t.job(
            jobs.against_control, control=5000, groups=batches, size=100, columns=50, one_kernel=one_kernel
        )
        targets[f"{name}, 1,000 groups of 100 against a control of 5,000"] = Target(
            drift, "1,000 times one scikit-bio call", loop, speed=20, megabytes=1000
        )
    targets["report, 100,000 × 10; the check is its megabytes"] = Target(
        t.default(100_000, then=("report",)), check=lambda size: Figure(size / 1e6, style=".2f").at_most(3)
    )
    return targets


def scale_targets(t: Timings) -> dict[str, Target]:
    def agrees_with(reference: Timing) -> Callable[[float], Figure]:
        return lambda statistic: Figure(abs(statistic - reference().value), style=".0e").at_most(1e-6)

    million, exact = t.one_kernel(1_000_000), partial(t.one_kernel, engine="exact")
    one, two = (t.job(jobs.on_dask, rows=100_000, columns=10, workers=count) for count in (1, 2))
    targets = {
        "one kernel, 1,000,000 × 10": Target(million, *t.skbio(10_000), cost=0.5),
        "default, 1,000,000 × 10": Target(t.default(1_000_000), "one kernel", million, cost=4),
        "tenfold rows, to 1,000,000": Target(million, "100,000 rows", t.one_kernel(100_000), cost=12),
        "tenfold rows, to 10,000,000": Target(t.one_kernel(10_000_000), "1,000,000 rows", million, cost=12),
        "Dask, two workers, exact, 100,000 × 10": Target(
            two, "one worker", one, speed=1.6, check=agrees_with(exact(100_000))
        ),
    }
    if has_cuda():
        tiles = t.job(peer_jobs.torch_tiles, rows=200_000, columns=64)
        targets["GPU, exact, 200,000 × 64"] = Target(
            exact(200_000, 64, device="cuda"), "torch.cdist", tiles, 2, check=agrees_with(exact(200_000, 64))
        )
    return targets


def has_cuda() -> bool:
    probe = [sys.executable, "-c", "import sys, torch; sys.exit(not torch.cuda.is_available())"]
    return find_spec("torch") is not None and subprocess.run(probe).returncode == 0


PARTS = {
    "Exact pass": (exact_targets, ""),
    "Designs": (design_targets, "Blocks hold one row of each group, and subjects five rows."),
    "Input and start-up": (input_targets, ""),
    "Follow-ups": (follow_up_targets, ""),
    "Scale": (
        scale_targets,
        "The check is the statistic's distance from a plain exact call's. The GPU row needs torch with CUDA.",
    ),
}


def run(bench: Bench) -> None:
    timings = Timings(bench)
    header = "Call", "Seconds", "Peak MB", "Against", "Its seconds", "Times as fast", "Times as long", "Check"
    for title, (targets, note) in PARTS.items():
        with bench.table(title, *header, note=note) as table:
            for name, target in table.select(targets(timings)).items():
                try:
                    table.row(name, *target.cells())
                except Failed as failure:
                    table.row(name, Failure(str(failure)))
