"""The faults of single columns in some windows of rows, against the reference. See docs/monitor.md, Findings."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gmmd.arrays import Floats, Mask
from gmmd.data.findings import Fault, Finding
from gmmd.data.levels import RARE, has_many
from gmmd.data.schema import Schema
from gmmd.errors import quote
from gmmd.io.notation import is_number
from gmmd.monitoring.evidence import Seen, evidence_of
from gmmd.monitoring.spikes import Spikes
from gmmd.monitoring.values import ABSENT, ODD

WINDOWS = {8: 8, 32: 32, 128: 128, 512: 128}  # their rows, and how often each is judged
_COUNTED = Fault.BLANKS, Fault.UNSEEN, Fault.RANGE
_MOSTLY = 0.9
_BY_CHANCE = 6.0  # about the strongest evidence of a spike that independent rows give in a reference


@dataclass(frozen=True)
class Tallies:
    """What the reference has of each."""

    schema: Schema
    reference: Floats
    lingering: Floats  # each column's rows for an effective one; infinity if it only wanders
    bursts: (
        Floats  # counted kinds and then spikes, by columns: how much more they vary than in independent rows
    )

    @classmethod
    def fit(cls, schema: Schema, reference: Floats, lingering: Floats) -> Self:
        found = cls(schema, reference, lingering, np.ones((len(_COUNTED) + 1, reference.shape[1])))
        bursts, some = found.bursts.copy(), reference[-65_536:]
        bursts[_COUNTED.index(Fault.RANGE)] = lingering.min()
        for width in (own for own in WINDOWS if 3 * own <= len(some)):
            windows = some[: len(some) // width * width].reshape(-1, width, some.shape[1]).transpose(0, 2, 1)
            for place, kind in enumerate(_COUNTED if lingering.max() > 1 else ()):
                count = found._events(kind, windows).sum(axis=2)
                others = np.maximum(found._counts[kind] - count, 0)
                noise = 2 * np.abs(evidence_of(count, width, others, len(reference) - width))
                bursts[place] = np.maximum(bursts[place], noise.mean(axis=0) * (1 + 8 / len(windows)))
            for seen in found._spikes.seen(windows, _BY_CHANCE, found.bursts[-1], is_own=True):
                bursts[-1, seen.place] = max(bursts[-1, seen.place], seen.evidence / _BY_CHANCE)
        return replace(found, bursts=bursts)

    @cached_property
    def _is_number(self) -> Mask:
        return ~np.isin(np.arange(len(self.schema.names)), list(self.schema.levels))

    @cached_property
    def _ends(self) -> Floats:
        return np.array([np.fmin.reduce(self.reference), np.fmax.reduce(self.reference)])

    @cached_property
    def _is_varied(self) -> Mask:
        return np.asarray(self._is_number & (self._ends[0] < self._ends[1]))

    @cached_property
    def _reach(self) -> Floats:
        """The reference's range, with as much again on either side."""
        return np.where(self._is_varied, 2 * self._ends - self._ends[::-1], [[ABSENT], [ODD]])

    @cached_property
    def _spikes(self) -> Spikes:
        return Spikes(self.reference, self._is_varied, self._reach, self.lingering)

    @cached_property
    def _rare(self) -> Floats:
        """The code that stands for any value too rare to be a level."""
        codes = np.full(len(self.schema.names), np.nan)
        codes[list(self.schema.levels)] = [self.schema.code(place, RARE) for place in self.schema.levels]
        return codes

    def _events(self, kind: Fault, windows: Floats) -> Mask:
        if kind is Fault.BLANKS:
            return np.asarray(np.isnan(windows))
        if kind is Fault.RANGE:
            low, high = self._reach[:, :, None]
            return np.asarray(((windows < low) | (windows > high)) & np.isfinite(windows))
        is_unseen = np.zeros(windows.shape, bool)
        if len(at := np.flatnonzero(~self._is_varied)):
            own = windows[:, at]
            is_other = np.isfinite(own) & (own != self._ends[0, at, None])
            is_new = (own == ODD) | (own == self._rare[at, None])
            is_unseen[:, at] = np.where(self._is_number[at, None], is_other, is_new)
        return is_unseen

    @cached_property
    def _counts(self) -> dict[Fault, Floats]:
        """What each row would count as, had it been left out of the reference: Good and Turing's rule."""
        counts = {kind: 1.0 * self._events(kind, self.reference.T[None]).sum(axis=2)[0] for kind in _COUNTED}
        for place, levels in self.schema.levels.items():
            codes = self.reference[:, place]
            sizes = np.bincount(codes[(codes >= 0) & (codes != self._rare[place])].astype(int))
            least = sizes[sizes > 0].min(initial=len(codes)) if RARE in levels else 1
            # Where only so many levels are kept, one that loses a row ties with the last of them.
            is_marginal = sizes <= least + has_many(levels)
            counts[Fault.UNSEEN][place] += sizes[is_marginal].sum() * (least <= max(20, len(codes) / 500))
        counts[Fault.RANGE] += self._is_varied
        return counts

    @cached_property
    def _penalties(self) -> Floats:
        """For the number of tests of each kind."""
        varied, width = self._is_varied.sum(), len(self._is_varied)
        return np.asarray(
            np.log(np.maximum(len(self.bursts) * np.array([2 * width, width - varied, varied, varied]), 1))
        )

    def seen(self, windows: Floats, level: float) -> Iterator[Seen]:
        """In windows by columns by rows. The chance of anything in a steady window is at most the level."""
        least, width = -math.log(level), windows.shape[2]
        counted = list(self._counted(windows, least))
        far = {(own.window, own.place) for own in counted if own.kind is Fault.RANGE}
        yield from counted
        if (is_word := windows == ODD).any():
            words, filled = is_word.sum(axis=2) * self._is_number, (windows > ABSENT).sum(axis=2)
            for window, place in np.argwhere((words >= _MOSTLY * filled) & (2 * words > width)).tolist():
                yield Seen(window, place, Fault.TYPE, math.inf, int(words[window, place]), width)
        penalty = self._penalties[-1]
        for own in (
            self._spikes.seen(windows, least + penalty, self.bursts[-1]) if width > min(WINDOWS) else ()
        ):
            if (own.window, own.place) not in far:
                yield own._replace(evidence=own.evidence - penalty)

    def _counted(self, windows: Floats, least: float) -> Iterator[Seen]:
        total = len(self.reference)
        for kind, burst, penalty in zip(_COUNTED, self.bursts, self._penalties, strict=False):
            events, others = self._events(kind, windows), self._counts[kind]
            if not (events.any() or (kind is Fault.BLANKS and others.any())):
                continue
            count, rows = events.sum(axis=2), (windows != ABSENT).sum(axis=2)
            evidence = evidence_of(count, rows, others, total)
            evidence = (np.abs(evidence) if kind is Fault.BLANKS else evidence) / burst - penalty
            for at in map(tuple, np.argwhere(evidence > least).tolist()):
                seen = Seen(
                    at[0],
                    at[1],
                    kind,
                    float(evidence[at]),
                    int(count[at]),
                    int(rows[at]),
                    others[at[1]] / total,
                )
                if kind is Fault.RANGE:
                    values, ties = np.unique_counts(windows[at][events[at]])
                    is_spike = ties.max() >= _MOSTLY * seen.cells
                    seen = seen._replace(
                        kind=Fault.SPIKE if is_spike else kind, value=values[ties.argmax()], expected=0
                    )
                yield seen

    def words(self, values: Floats) -> Iterator[Seen]:
        """Any cell among numbers that is no number. Its window is its first row."""
        is_word = (values == ODD) & self._is_number
        for place in np.flatnonzero(is_word.any(axis=0)).tolist():
            own = is_word[:, place]
            yield Seen(int(own.argmax()), place, Fault.WORDS, math.inf, int(own.sum()), len(own))

    def marks(self, seen: Seen, values: Floats) -> Mask:
        """Which of these rows have what was seen."""
        if seen.kind in _COUNTED:
            return np.asarray(self._events(seen.kind, values.T[None])[0, seen.place])
        return np.asarray(values[:, seen.place] == (seen.value if seen.kind is Fault.SPIKE else ODD))

    def finding(self, seen: Seen, examples: Mapping[int, str]) -> Finding:
        kind, example, place = seen.kind, examples.get(seen.place, ""), seen.place
        such, share = f", such as {quote(example)}" * bool(example), f"{seen.cells:,} of {seen.rows:,} rows"
        against = (
            f"against {seen.expected:.2%} of the reference" if seen.expected else "and none in the reference"
        )
        low, high = self._ends[:, place]
        held_words = not any(map(is_number, filter(None, self.schema.levels.get(place, ["1"]))))
        if kind is Fault.UNSEEN and held_words and is_number(example) and seen.cells >= _MOSTLY * seen.rows:
            kind, detail = Fault.TYPE, f"it held words, and now holds numbers{such}"
        elif kind is Fault.UNSEEN and self._is_number[place]:
            detail = f"it was always {low:g}, and is not in {share}"
        else:
            detail = {
                Fault.TYPE: f"it held numbers, and now holds other things{such}",
                Fault.WORDS: f"it has cells that are no finite number{such}",
                Fault.BLANKS: f"{share} are blank, {against}",
                Fault.UNSEEN: f"{share} have a category that is new or rare{such}, {against}",
                Fault.RANGE: f"{share} are far outside the reference's {low:g} to {high:g}, such as {seen.value:g}",
                Fault.SPIKE: f"{share} are exactly {seen.value:.10g}, {against}",
            }[kind]
        return Finding(self.schema.names[place], kind.value, detail, math.exp(-seen.evidence))
