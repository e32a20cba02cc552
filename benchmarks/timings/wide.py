"""Every feature's time and peak memory at several shapes, through the library and the command.

A cell is seconds, peak MB, and the ratio of its time to the plain call's. Shapes are rows × columns, groups.
Without `--full`, each shape differs in one way from the first, and away from the first shape files are
timed through the command and everything else through the library.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

from benchmarks.common.bench import Bench, Failure
from benchmarks.timings import jobs
from benchmarks.timings.catalogue import FEATURES, PLAIN, Feature
from benchmarks.timings.data import design_labels, group_labels, normal_rows
from benchmarks.timings.files import FORMATS, frame_of
from benchmarks.timings.processes import GMMD, Failed, Measured, Meter, Refused, TooSlow

OUTLIER = 3  # times the plain call


class Shape(NamedTuple):
    rows: int
    columns: int
    groups: int

    def __str__(self) -> str:
        return f"{self.rows:,} × {self.columns:,}, {self.groups}"


def shapes(bench: Bench) -> list[Shape]:
    if bench.small:
        return [Shape(200, 4, 2)]
    if bench.full:
        crossed = map(Shape._make, product((10_000, 100, 100_000), (10, 1, 2000), (2, 100)))
        return [shape for shape in crossed if shape.rows >= 10 * shape.groups]
    base = Shape(10_000, 10, 2)
    changes = (
        {"rows": 100},
        {"rows": 100_000},
        {"groups": 100},
        {"columns": 1},
        {"rows": 1000, "columns": 2000},
    )
    return [base, *(base._replace(**change) for change in changes)]


class TooLarge(Exception):
    """Writing the file would take most of the run."""


class Sweep:
    def __init__(self, bench: Bench) -> None:
        self.folder = Path(bench.cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.meter = Meter(least=1, most=2, patience=0.6, limit=120 if bench.full else 15)
        self.file = cache(self._file)

    def _file(self, shape: Shape, name: str, design: str | None = None, signed: bool = True) -> list[Path]:
        """The data, and its metadata if the format holds no labels."""
        format, (rows, columns, groups) = FORMATS[name], shape
        if rows * (rows if format.is_square else columns) > format.most_cells:
            raise TooLarge
        labels = {"group": group_labels(rows, groups), **design_labels(design, rows, groups)}
        frame = frame_of(normal_rows(rows, columns, signed).round(6), **labels)
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        format.write(frame, path := folder / f"rows.{format.suffix}")
        if format.has_labels:
            return [path]
        frame[list(labels)].to_csv(metadata := folder / "labels.csv", index=False)
        return [path, metadata]

    def library(self, feature: Feature, shape: Shape) -> Measured:
        if feature.format is None:
            return self.meter.job(feature.job, **shape._asdict(), **feature.options)
        path, *metadata = self.file(shape, feature.format)
        kind = "distances" if FORMATS[feature.format].is_square else "table"
        return self.meter.job(
            jobs.from_file, path=path, metadata=next(iter(metadata), None), kind=kind, by="group"
        )

    def command(self, feature: Feature, shape: Shape) -> Measured:
        # Parquet is the plain call's format because it can be written at every shape.
        name, design = feature.format or "Parquet", feature.options.get("design")
        path, *metadata = self.file(shape, name, design, feature.options.get("signed", True))
        flags = [flag.format(folder=self.folder) for flag in feature.flags or ()]
        flags += [word for role in design_labels(design, 1, 1) for word in (f"--{role}", role)]
        flags += ["--metadata", *metadata] if metadata else []
        flags += ["--distances"] if FORMATS[name].is_square else []
        return self.meter.command(GMMD, "compare", path, "--by", "group", *flags)


def cell(
    timed: Callable[[], Measured], plain: Callable[[], Measured], reason: str, may_refuse: bool
) -> object:
    try:
        found = timed()
        ratio = found.seconds / plain().seconds
    except TooLarge:
        return "not written"
    except Failed as failure:
        if isinstance(failure, Refused) and may_refuse:
            return f"refused: {failure}"
        return str(failure) if isinstance(failure, TooSlow) and reason else Failure(str(failure))
    text = f"{found.seconds:.2g} s, {found.megabytes:,.0f} MB, {ratio:.1f}×"
    return Failure(text) if ratio > OUTLIER and not reason else text


def interface(bench: Bench, title: str, measure: Callable[[Feature, Shape], Measured]) -> None:
    every, is_command = shapes(bench), title == "Command"
    plain = cache(partial(measure, PLAIN))
    note = f"The target is at most {OUTLIER} times the plain call, unless a reason is given."
    with bench.table(title, "Feature", *map(str, every), "Reason", note=note) as table:
        chosen = table.select(FEATURES)
        for name, feature in ({"plain": PLAIN, **chosen} if chosen else {}).items():
            if is_command and feature.flags is None:
                continue
            everywhere = bench.full or feature is PLAIN or is_command == bool(feature.format)
            timed = plain if feature is PLAIN else partial(measure, feature)
            # Some features make no sense at some shapes, such as a correlation of one column.
            cells = [
                cell(partial(timed, shape), partial(plain, shape), feature.reason, shape != every[0])
                if everywhere or shape == every[0]
                else ""
                for shape in every
            ]
            table.row(name, *cells, feature.reason)


def run(bench: Bench) -> None:
    sweep = Sweep(bench)
    interface(bench, "Library", sweep.library)
    interface(bench, "Command", sweep.command)
