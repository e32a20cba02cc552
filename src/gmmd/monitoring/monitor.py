"""The monitor as users hold it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from gmmd.data.findings import Finding
from gmmd.data.schema import Schema
from gmmd.explain.table import Table
from gmmd.monitoring import storage, words
from gmmd.monitoring.alarms import Alarm
from gmmd.monitoring.checks import checked
from gmmd.monitoring.learning import learned_from
from gmmd.monitoring.storage import Batch, Contents
from gmmd.monitoring.stream import Stream
from gmmd.options import Options
from gmmd.output import check_writable, input_files, plain, plain_fields, write_whole
from gmmd.report.text import ALPHA
from gmmd.result import Result
from gmmd.stats.methods import Permutation
from gmmd.workers import one_blas_thread

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_KEPT = 1000  # of the batches, and of the alarms


@dataclass(frozen=True, repr=False)
class State:
    """Rows count from 0 since the last reset. An alarm stands until the next one."""

    rows: int
    alarm: bool
    alarm_row: int | None
    onset: int | None
    """Where the change most likely began."""
    view: str | None
    changes: Mapping[str, str]
    """The columns that moved, the clearest first, and how."""
    findings: Sequence[Finding]
    level: float = field(compare=False)
    """The evidence at the last row, as a share of what raises an alarm."""

    @property
    def columns(self) -> list[str]:
        return list(self.changes)

    def to_dict(self) -> dict[str, Any]:
        lists = {
            "changes": dict(self.changes),
            "columns": self.columns,
            "findings": list(map(plain_fields, self.findings)),
        }
        return {name: plain(value) for name, value in vars(self).items()} | lists

    def __repr__(self) -> str:
        return words.of_state(
            self.rows, self.level, self.alarm_row, self.onset, self.view, self.changes, self.findings
        )


class Monitor:
    """Watches later rows for a change from a reference.

    Args:
        reference: An array, frame or file of at least 100 rows from a steady time, or a list of files.
        run_length: The mean number of rows between false alarms.
        time: The column that orders the reference; by default a date, or else the rows' own order. True is their own
            order, and False says that they are independent, however they are sorted.
        faults_only: Columns that may wander, as a temperature does with the season. They only have findings.
        columns, include, exclude, na_values, threads, rng: As for `compare`.
    """

    @one_blas_thread()
    def __init__(
        self,
        reference: Any,
        run_length: float = 10_000,
        *,
        columns: Any = None,
        include: Any = None,
        exclude: Any = None,
        faults_only: Any = None,
        na_values: Any = None,
        time: Any = None,
        threads: int | None = None,
        rng: Any = 0,
    ) -> None:
        options = Options.of(None, threads=threads, rng=rng)
        reading = {
            "columns": columns,
            "include": include,
            "exclude": exclude,
            "na_values": na_values,
            "time": time,
        }
        learned = learned_from(reference, run_length, faults_only, options.seed, options.workers, **reading)
        self._contents, self._inputs = Contents(learned, Stream.of(learned)), input_files(reference)
        self._savings = dict[Path, str]()

    @property
    def schema(self) -> Schema:
        return self._contents.learned.schema

    @property
    def run_length(self) -> float:
        return self._contents.learned.run_length

    @property
    def state(self) -> State:
        stream = self._contents.stream
        level, findings = (
            max(stream.evidence, 0) / self._contents.learned.threshold.height,
            tuple(stream.findings),
        )
        if (alarm := stream.alarm) is None:
            return State(stream.rows, False, None, None, None, {}, findings, level)
        return State(
            stream.rows, True, alarm.row, alarm.onset, alarm.view, dict(alarm.changes), findings, level
        )

    @property
    def alarms(self) -> Table[Alarm]:
        """The latest 1,000, across resets."""
        return Table(tuple(self._contents.all_alarms))

    @property
    def batches(self) -> Table[Batch]:
        """The latest 1,000 checks."""
        return Table(tuple(self._contents.batches))

    def update(self, rows: Any) -> State:
        """Take the next row, or many. The outcome is the same however a stream is cut."""
        contents = self._contents
        for piece in contents.learned.reader.pieces(rows):
            contents.stream.add(contents.learned, piece, contents.trace)
        return self.state

    def reset(self) -> None:
        """Clear the alarm and the findings, and count rows from 0 again. The reference and the history stay."""
        contents = self._contents
        contents.alarms, contents.stream = list(self.alarms[-MOST_KEPT:]), Stream.of(contents.learned)

    @one_blas_thread()
    def check(
        self, batch: Any, *, name: str | None = None, n_resamples: int = 9999, threads: int | None = None
    ) -> Result:
        """Compare a batch with the reference, and note it for the report. The stream is left as it is."""
        contents = self._contents
        options = Options.of(
            None, method=Permutation(n_resamples), threads=threads, rng=contents.learned.seed
        )
        result = checked(contents.learned, batch, options)
        size = result.effect_size() if result.has_interval else None
        effect, low, high = (size.estimate, size.low, size.high) if size else (None, None, None)
        columns = result.columns() if result.pvalue <= ALPHA else ()
        record = Batch(
            name or (Path(result.inputs[0]).name if result.inputs else f"batch {len(contents.batches) + 1}"),
            datetime.now(UTC).isoformat(timespec="seconds"),
            result.groups["batch"],
            result.pvalue,
            effect,
            low,
            high,
            {row.name: row.kind for row in columns[:5] if row.adjusted_pvalue <= ALPHA},
            list(map(str, result.findings[:10])),
        )
        contents.batches = [*contents.batches, record][-MOST_KEPT:]
        return result

    def save(self, path: str | os.PathLike[str]) -> None:
        """Whole or not at all. The file holds the reference's rows, and the latest ones, in the columns in use."""
        target = storage.check_target(path)
        saving = storage.write(self._contents, path, self._savings.get(target))
        if target in self._savings:
            self._savings[target] = saving

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        monitor, target = cls.__new__(cls), Path(path).expanduser().resolve()
        monitor._contents, saving = storage.read(path)
        monitor._inputs, monitor._savings = (str(target),), {target: saving}
        return monitor

    @classmethod
    @contextmanager
    def open(cls, path: str | os.PathLike[str]) -> Iterator[Self]:
        """Load it, and save it if the block ends without an error. Runs that overlap take turns."""
        if not Path(path).expanduser().is_file():
            storage.read(path)  # which says what is wrong
        with storage.locked(check_writable(path, ())):
            yield (monitor := cls.load(path))
            monitor.save(path)

    def plot(self) -> "Figure":
        from gmmd.monitoring.page import figure

        return figure(self._contents)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page of the batches and the stream so far."""
        from gmmd.monitoring.page import page

        check_writable(path, self._inputs)
        write_whole(path, page(self._contents), self._inputs)

    def to_dict(self) -> dict[str, Any]:
        """Values that JSON can hold."""
        learned = self._contents.learned
        return {
            "run_length": learned.run_length,
            "reference_rows": len(learned.reference),
            "effective_rows": len(learned.reference) / learned.dependence.inflation,
            "time": learned.time,
            "columns_used": list(self.schema.names),
            "columns_left_out": dict(self.schema.left_out),
            "state": self.state.to_dict(),
            "alarms": [vars(own) for own in self.alarms],
            "batches": [vars(own) for own in self.batches],
        }

    def __repr__(self) -> str:
        return f"{self.state}\n\n{words.summary(self._contents.learned)}"
