"""Blanks, unseen categories and spikes in some windows of rows, against the reference. See docs/monitor.md, Findings.

Each count is judged by how it splits between a window and the reference, which needs no model of the column.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gmmd.arrays import Floats, Ints, Mask, ratio, run_starts
from gmmd.data.findings import Fault, Finding
from gmmd.data.schema import Schema
from gmmd.errors import quote
from gmmd.io.notation import is_number
from gmmd.monitoring.values import ABSENT, ODD

WINDOWS = {8: 8, 32: 32, 128: 128, 512: 128}  # their rows, and how often each is judged
KINDS = Fault.BLANKS, Fault.UNSEEN, Fault.SPIKE
_MOSTLY, _LEAST_TIES, _TIMES_AS_COMMON = 0.9, 3, 3


class Seen(NamedTuple):
    """Something in one column of one window."""

    window: int
    place: int
    kind: Fault
    evidence: float  # −log p, adjusted
    cells: int
    rows: int
    expected: float  # its share in the reference
    value: float = math.nan


def _evidence(count: Floats, rows: Floats, others: Floats, other_rows: Floats) -> Floats:
    """Chernoff's bound on −log p that a window takes this share of the events. It is negative for too few."""
    total, share = count + others, rows / (rows + other_rows)
    found = sum(
        own * np.log(np.maximum(ratio(own, total * part), 1e-300))
        for own, part in ((count, share), (others, 1 - share))
    )
    return np.asarray(np.where(count > total * share, found, -found))


@dataclass(frozen=True)
class Tallies:
    """What the reference has of each."""

    schema: Schema
    reference: Floats
    bursts: Floats  # kinds by columns: how much more the reference's windows vary than independent rows would
    inflation: float  # the reference's rows for each effective one

    @classmethod
    def fit(cls, schema: Schema, reference: Floats, inflation: float) -> Self:
        found = cls(schema, reference, np.ones((len(KINDS), reference.shape[1])), inflation)
        bursts, some = found.bursts.copy(), reference[-65_536:]
        for width in (own for own in WINDOWS if 3 * own <= len(some)):
            windows = some[: len(some) // width * width].reshape(-1, width, some.shape[1]).transpose(0, 2, 1)
            for burst, events, counts in zip(bursts, found._events(windows), found._counts, strict=False):
                count = events.sum(axis=2)
                noise = 2 * np.abs(
                    _evidence(
                        count,
                        np.array(width),
                        np.maximum(counts - count, 0),
                        np.array(len(reference) - width),
                    )
                )
                rise = noise.mean(axis=0) * (1 + 8 / len(windows))
                np.maximum(burst, rise * (inflation > 1), out=burst)
            for seen in found._spikes(windows, 6.0, is_own=True) if width > min(WINDOWS) else ():
                bursts[2, seen.place] = max(bursts[2, seen.place], seen.evidence / 6)
        return replace(found, bursts=bursts)

    @cached_property
    def _is_number(self) -> Mask:
        return ~np.isin(np.arange(len(self.schema.names)), list(self.schema.levels))

    @cached_property
    def _rare(self) -> Floats:
        """The code that stands for any value too rare to be a level."""
        codes = np.full(len(self.schema.names), np.nan)
        codes[list(self.schema.levels)] = [self.schema.code(place, "") for place in self.schema.levels]
        return codes

    @cached_property
    def _constants(self) -> Floats:
        low, high = np.fmin.reduce(self.reference), np.fmax.reduce(self.reference)
        return np.where(self._is_number & (low == high), low, np.nan)

    @cached_property
    def _may_be_unseen(self) -> Mask:
        return ~self._is_number | ~np.isnan(self._constants)

    def _events(self, windows: Floats) -> tuple[Mask, Mask]:
        """Blanks, and values unlike any in the reference."""
        is_unseen = np.zeros(windows.shape, bool)
        if len(at := np.flatnonzero(self._may_be_unseen)):
            own, constants = windows[:, at], self._constants[at, None]
            is_other = np.where(np.isnan(constants), own == ODD, np.isfinite(own) & (own != constants))
            is_unseen[:, at] = is_other | (own == self._rare[at, None])
        return np.isnan(windows), is_unseen

    @cached_property
    def _counts(self) -> tuple[Floats, Floats]:
        """By Good and Turing's rule, unseen levels are about as common as those seen once."""
        blanks, unseen = (own.sum(axis=2)[0] * 1.0 for own in self._events(self.reference.T[None]))
        for place in self.schema.levels:
            codes = self.reference[:, place]
            unseen[place] += np.count_nonzero(np.bincount(codes[codes >= 0].astype(int)) == 1)
        return blanks, unseen

    @cached_property
    def _sorted(self) -> dict[int, tuple[Floats, int]]:
        return {}

    def _in_reference(self, place: int, values: Floats) -> tuple[Floats, int]:
        """How often each value occurs, and how many of the column's values recur."""
        if place not in self._sorted:
            own = np.sort(self.reference[:, place])
            self._sorted[place] = own, len(run_starts(own[1:][own[1:] == own[:-1]]))
        own, tied = self._sorted[place]
        return 1.0 * (np.searchsorted(own, values, side="right") - np.searchsorted(own, values)), tied

    def _spikes(self, windows: Floats, least: float, *, is_own: bool = False) -> Iterator[Seen]:
        """`is_own` says that the windows are part of the reference."""
        count, _, width = windows.shape
        ordered = np.sort(windows, axis=2)
        first, last = ordered[:, :, : 1 - _LEAST_TIES], ordered[:, :, _LEAST_TIES - 1 :]
        has_ties = ((first == last) & np.isfinite(first)).any(axis=(0, 2)) & ~self._may_be_unseen
        for place in np.flatnonzero(has_ties).tolist():
            own = ordered[:, place]
            is_start = np.ones((count, width), bool)
            is_start[:, 1:] = own[:, 1:] != own[:, :-1]
            starts = np.flatnonzero(is_start)
            window, values, ties = starts // width, own.ravel()[starts], np.diff(starts, append=own.size)
            rows, (others, tied) = (own != ABSENT).sum(axis=1)[window], self._in_reference(place, values)
            others, other_rows = others - ties * is_own, len(self.reference) - rows * is_own
            expected = (others + 0.5) / other_rows * rows
            # After a shift, the values on either side are too common as well.
            excess = np.where(np.isfinite(values), ties - 2 * expected, 0)
            beside = np.maximum(
                np.r_[0, excess[:-1] * (np.diff(window) == 0)], np.r_[excess[1:] * (np.diff(window) == 0), 0]
            )
            stands_out = (ties >= np.maximum(_LEAST_TIES, _TIMES_AS_COMMON * expected)) & (
                beside <= np.maximum(1, ties / 4)
            )
            at = np.flatnonzero(stands_out & np.isfinite(values))
            evidence = _evidence(1.0 * ties[at], rows[at], others[at], other_rows[at]) / self.bursts[2, place]
            if (
                tied and self.inflation > 1 and not is_own
            ):  # a rounded series can linger at any value in its reach
                low, high = self._sorted[place][0][[0, len(self.reference) - 1 - int(self._counts[0][place])]]
                evidence /= np.where(np.abs(values[at] - (low + high) / 2) <= high - low, self.inflation, 1)
            evidence -= math.log(tied + 2)
            for j, size in zip(
                at[evidence > least].tolist(), evidence[evidence > least].tolist(), strict=True
            ):
                yield Seen(
                    int(window[j]),
                    place,
                    Fault.SPIKE,
                    size,
                    int(ties[j]),
                    int(rows[j]),
                    others[j] / other_rows[j],
                    values[j],
                )

    def seen(self, windows: Floats, level: float) -> Iterator[Seen]:
        """In windows by columns by rows. The chance of anything in a steady window is at most the level."""
        tests = len(KINDS) * np.array(
            [2 * len(self._is_number), self._may_be_unseen.sum(), self._is_number.sum()]
        )
        penalties, least = np.log(np.maximum(tests, 1)), -math.log(level)
        if (
            not (is_whole := bool(np.isfinite(windows).all()))
            or self._counts[0].any()
            or self._may_be_unseen.any()
        ):
            rows, total = (windows != ABSENT).sum(axis=2), np.array(len(self.reference))
            for kind, events, counts, burst, penalty in zip(
                KINDS, self._events(windows), self._counts, self.bursts, penalties, strict=False
            ):
                count = events.sum(axis=2)
                evidence = _evidence(count, rows, counts, total)
                evidence = (np.abs(evidence) if kind is Fault.BLANKS else evidence) / burst - penalty
                for window, place in np.argwhere(evidence > least).tolist():
                    at = window, place
                    yield Seen(
                        window,
                        place,
                        kind,
                        float(evidence[at]),
                        int(count[at]),
                        int(rows[at]),
                        counts[place] / total,
                    )
        if not is_whole:
            words, filled = (windows == ODD).sum(axis=2) * self._is_number, (windows > ABSENT).sum(axis=2)
            for window, place in np.argwhere(
                (words >= _MOSTLY * filled) & (2 * words > windows.shape[2])
            ).tolist():
                yield Seen(
                    window, place, Fault.TYPE, math.inf, int(words[window, place]), windows.shape[2], 0.0
                )
        if windows.shape[2] > min(WINDOWS):
            spikes = self._spikes(windows, least + penalties[2])
            yield from (own._replace(evidence=own.evidence - penalties[2]) for own in spikes)

    def words(self, values: Floats) -> Iterator[Seen]:
        """Any cell among numbers that is no number. Its window is its first row."""
        is_word = (values == ODD) & self._is_number
        for place in np.flatnonzero(is_word.any(axis=0)).tolist():
            yield Seen(
                int(is_word[:, place].argmax()),
                place,
                Fault.WORDS,
                math.inf,
                int(is_word[:, place].sum()),
                len(values),
                0.0,
            )

    def marks(self, seen: Seen, values: Floats) -> Mask:
        """Which of these rows have what was seen."""
        if seen.kind in (Fault.BLANKS, Fault.UNSEEN):
            return np.asarray(self._events(values.T[None])[KINDS.index(seen.kind)][0, seen.place])
        return np.asarray(values[:, seen.place] == (seen.value if seen.kind is Fault.SPIKE else ODD))

    def finding(self, seen: Seen, examples: Mapping[int, str]) -> Finding:
        kind, example, place = seen.kind, examples.get(seen.place), seen.place
        such = f", such as {quote(example)}" if example else ""
        share = f"{seen.cells:,} of {seen.rows:,} rows"
        against = (
            f"against {seen.expected:.2%} of the reference" if seen.expected else "and none in the reference"
        )
        is_coded = (
            example
            and is_number(example)
            and not any(map(is_number, filter(None, self.schema.levels.get(place, ["1"]))))
        )
        if kind is Fault.UNSEEN and is_coded and seen.cells >= _MOSTLY * seen.rows:
            kind, detail = Fault.TYPE, f"it held words, and now holds numbers{such}"
        elif kind is Fault.UNSEEN and self._is_number[place]:
            detail = f"it was always {self._constants[place]:g}, and is not in {share}"
        else:
            detail = {
                Fault.TYPE: f"it held numbers, and now holds other things{such}",
                Fault.WORDS: f"it has cells that are no finite number{such}",
                Fault.BLANKS: f"{share} are blank, {against}",
                Fault.UNSEEN: f"{share} have a category that is new or rare{such}",
                Fault.SPIKE: f"{share} are exactly {seen.value:.10g}, {against}",
            }[kind]
        return Finding(self.schema.names[place], kind.value, detail, math.exp(-seen.evidence))


def onset_of(marks: Mask, expected: float) -> Ints:
    """The first of the latest rows that most surely have the marks at another rate."""
    counts, rows = np.cumsum(marks[::-1]), np.arange(1, len(marks) + 1)
    share, usual = counts / rows, min(max(expected, 1e-4), 1 - 1e-4)
    gains = sum(
        own * np.log(np.maximum(own, 1e-300) / part) for own, part in ((share, usual), (1 - share, 1 - usual))
    )
    return np.asarray(len(marks) - 1 - np.argmax(rows * gains))
