"""Every feature's time and peak memory at several shapes, through the library and the command.

A cell is seconds, peak MB, and the ratio of its time to the plain call's. Shapes are rows × columns, groups.
Without `--full`, each shape differs in one way from the first, and away from the first shape files are
timed through the command and everything else through the library.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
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

    def library(self, feature: Feature, shape: Shape, meter: Meter) -> Measured:
        if feature.format is None:
            return meter.job(feature.job, **shape._asdict(), **feature.options)
        path, *metadata = self.file(shape, feature.format)
        kind = "distances" if FORMATS[feature.format].is_square else "table"
        return meter.job(
            jobs.from_file, path=path, metadata=next(iter(metadata), None), kind=kind, by="group"
        )

    def command(self, feature: Feature, shape: Shape, meter: Meter) -> Measured:
        # Parquet is the plain call's format because it can be written at every shape.
        name, design = feature.format or "Parquet", feature.options.get("design")
        path, *metadata = self.file(shape, name, design, feature.options.get("signed", True))
        flags = [flag.format(folder=self.folder) for flag in feature.flags or ()]
        flags += [word for role in design_labels(design, 1, 1) for word in (f"--{role}", role)]
        flags += ["--metadata", *metadata] if metadata else []
        flags += ["--distances"] if FORMATS[name].is_square else []
        return meter.command(GMMD, "compare", path, "--by", "group", *flags)


@dataclass
class Interface:
    """The library or the command."""

    bench: Bench
    measure: Callable[[Feature, Shape, Meter], Measured]
    is_command: bool

    def __post_init__(self) -> None:
        limit = 120 if self.bench.full else 15
        self.quick, self.warm = Meter(1, 2, 0.6, limit), Meter(2, 2, 0, 2 * limit)
        self.plain = cache(partial(self.measure, PLAIN, meter=self.warm))
        self.shapes = shapes(self.bench)

    def timed(self, feature: Feature, shape: Shape) -> Measured:
        if feature is PLAIN:
            return self.plain(shape)
        found = self.measure(feature, shape, self.quick)
        # A lone call may have paid for imports, so an outlier gets a second, warm one.
        return self.measure(feature, shape, self.warm) if self.is_outlier(feature, shape, found) else found

    def is_outlier(self, feature: Feature, shape: Shape, found: Measured) -> bool:
        return not feature.reason and found.seconds > OUTLIER * self.plain(shape).seconds

    def cell(self, feature: Feature, shape: Shape) -> object:
        is_base = shape == self.shapes[0]
        if not (is_base or self.bench.full or feature is PLAIN or self.is_command == bool(feature.format)):
            return ""
        try:
            found = self.timed(feature, shape)
            ratio = found.seconds / self.plain(shape).seconds
        except TooLarge:
            return "not written"
        except Failed as failure:
            # Some features make no sense at some shapes, such as a correlation of one column.
            if isinstance(failure, Refused) and not is_base:
                return f"refused: {failure}"
            return str(failure) if isinstance(failure, TooSlow) and feature.reason else Failure(str(failure))
        text = f"{found.seconds:.2g} s, {found.megabytes:,.0f} MB, {ratio:.1f}×"
        return Failure(text) if self.is_outlier(feature, shape, found) else text

    def print(self) -> None:
        title = "Command" if self.is_command else "Library"
        note = f"The target is at most {OUTLIER} times the plain call, unless a reason is given."
        with self.bench.table(title, "Feature", *map(str, self.shapes), "Reason", note=note) as table:
            chosen = table.select(FEATURES)
            for name, feature in ({"plain": PLAIN, **chosen} if chosen else {}).items():
                if feature.flags is not None or not self.is_command:
                    table.row(name, *(self.cell(feature, shape) for shape in self.shapes), feature.reason)


def run(bench: Bench) -> None:
    sweep = Sweep(bench)
    Interface(bench, sweep.library, is_command=False).print()
    Interface(bench, sweep.command, is_command=True).print()
