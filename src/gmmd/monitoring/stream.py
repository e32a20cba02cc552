"""The rows since the last reset: all that changes as they come. Nothing here depends on how they were cut."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gmmd.arrays import Floats, largest
from gmmd.data.findings import Fault, Finding
from gmmd.monitoring.alarms import Alarm, explained
from gmmd.monitoring.evidence import Seen, onset_of
from gmmd.monitoring.findings import WINDOWS
from gmmd.monitoring.learning import Learned
from gmmd.monitoring.values import ABSENT, Piece

_LONGEST, _SHORTEST = max(WINDOWS), min(WINDOWS)
_FOR_FINDINGS = 0.1  # of the false alarms
_MOST_FINDINGS, _POINTS = 1000, 512


@dataclass
class Trace:
    """The highest evidence in each of a bounded number of equal stretches of all the rows so far."""

    heights: Floats = field(default_factory=lambda: np.zeros(_POINTS))
    step: int = 1
    rows: int = 0

    def add(self, evidence: Floats) -> None:
        while self.rows + len(evidence) > self.step * _POINTS:
            self.heights = np.r_[self.heights.reshape(-1, 2).max(axis=1), np.zeros(_POINTS // 2)]
            self.step *= 2
        places = np.arange(self.rows, self.rows + len(evidence))
        np.maximum.at(self.heights, places // self.step, evidence)
        self.rows += len(evidence)


@dataclass
class Stream:
    means: Floats
    kept: Floats  # the latest values, with room after them
    end: int  # of those in `kept`
    rows: int = 0
    evidence: float = 0.0
    alarm: Alarm | None = None
    findings: list[Finding] = field(default_factory=list)
    examples: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, learned: Learned, recent: Floats | None = None) -> Self:
        memory = (
            int(np.clip(4 * learned.averages.memories[-1], 2 * _LONGEST, 16_384))
            if recent is None
            else len(recent)
        )
        kept = np.full((2 * memory, len(learned.schema.names)), ABSENT)
        kept[:memory] = ABSENT if recent is None else recent
        return cls(np.zeros(learned.averages.precisions.shape), kept, memory)

    @property
    def recent(self) -> Floats:
        return self.kept[self.end - len(self.kept) // 2 : self.end]

    def add(self, learned: Learned, piece: Piece, trace: Trace) -> None:
        self.examples.update(piece.examples)
        if piece.findings:
            self._note([replace(own, row=self.rows, onset=self.rows) for own in piece.findings])
        step = len(self.kept) // 2
        for start in range(0, len(piece.values), step):
            self._add(learned, piece.values[start : start + step], trace)

    def _add(self, learned: Learned, values: Floats, trace: Trace) -> None:
        first, memory = self.rows, len(self.kept) // 2
        if self.end + len(values) > len(self.kept):
            self.kept[:memory], self.end = self.recent, memory
        self.kept[self.end : self.end + len(values)] = values
        self.end, self.rows = self.end + len(values), first + len(values)
        if found := list(self._findings(learned, values, first)):
            self._note(found)

        averages, threshold, evidence = learned.averages, learned.threshold, []
        for means, last in averages.in_steps(learned.features(learned.encoder(values)), self.means):
            evidence.append(threshold.evidence(averages.statistics(means)))
            self.means = last
        by_view = evidence[0] if len(evidence) == 1 else np.concatenate(evidence)
        heights = largest(by_view)
        self.evidence = float(heights[-1])
        if self.alarm is None and (self.findings or heights.max() > threshold.height):
            self.alarm = self._alarm(learned, by_view, first, trace.rows - first)
        trace.add(heights)

    def _upto(self, row: int) -> Floats:
        """The values that were kept when this row came."""
        end = self.end - (self.rows - 1 - row)
        return self.kept[end - min(len(self.kept) // 2, row + 1) : end]

    def _findings(self, learned: Learned, values: Floats, first: int) -> Iterator[Finding]:
        tallies, found = learned.tallies, list[tuple[int, Seen]]()
        if np.isinf(values).any():
            found += [(first + own.window, own) for own in tallies.words(values)]
        for width, step in WINDOWS.items() if first // _SHORTEST < self.rows // _SHORTEST else ():
            if (stop := (first // step + 1) * step) <= self.rows:
                rows = self.kept[self.end - (self.rows - stop) - width : self.end]
                level = min(_FOR_FINDINGS * step / learned.run_length, 0.01) / len(WINDOWS)
                windows = sliding_window_view(rows, width, axis=0)[::step]
                found += [(stop - 1 + own.window * step, own) for own in tallies.seen(windows, level)]
        known = {(own.column, own.kind) for own in self.findings} if found else set()
        for row, seen in sorted(found, key=lambda own: (own[0], own[1].place, own[1].kind, own[1].rows)):
            if (key := (learned.schema.names[seen.place], seen.kind.value)) not in known:
                known.add(key)
                marks = tallies.marks(seen, self._upto(row))
                onset = row + 1 - len(marks) + onset_of(marks, seen.expected)
                yield replace(tallies.finding(seen, self.examples), row=row, onset=onset)

    def _note(self, findings: list[Finding]) -> None:
        """Each column has each kind once. Words that turn out to fill it become a change of type."""
        for new in findings:
            alike = [Fault.WORDS, Fault.TYPE] if new.kind in (Fault.WORDS, Fault.TYPE) else [new.kind]
            places = (
                j for j, own in enumerate(self.findings) if own.column == new.column and own.kind in alike
            )
            if (place := next(places, None)) is None:
                self.findings += [new] * (len(self.findings) < _MOST_FINDINGS)
            elif new.kind == Fault.TYPE:
                self.findings[place] = replace(self.findings[place], kind=new.kind, detail=new.detail)

    def _alarm(self, learned: Learned, evidence: Floats, first: int, before: int) -> Alarm:
        over = first + np.flatnonzero(evidence.max(axis=1) > learned.threshold.height)[:1]
        row = min([*over.tolist(), *(own.row or 0 for own in self.findings)])
        if found := [own for own in self.findings if own.row == row]:
            changes = {own.column: "words" if own.kind == Fault.TYPE else own.kind for own in found}
            return Alarm(row, min(own.onset or 0 for own in found), before, "a finding", changes)
        memory, place = divmod(int(evidence[row - first].argmax()), len(learned.averages.views))
        view = learned.averages.views[place]
        since, changes = explained(learned, self._upto(row), memory, view)
        return Alarm(row, row + 1 - since, before, view.detail, changes)
