"""Single values that have become far more common than the reference has them."""

import math
from collections.abc import Iterator

import numpy as np

from gmmd.arrays import Floats, Ints, Mask, run_starts
from gmmd.data.findings import Fault
from gmmd.monitoring.evidence import Seen, evidence_of
from gmmd.monitoring.values import ABSENT

_LEAST_TIES, _TIMES_AS_COMMON = 3, 3


class Spikes:
    def __init__(self, reference: Floats, is_varied: Mask, reach: Floats, lingering: Floats) -> None:
        """A rounded series can stay at any value within its `reach`, for `lingering` rows at a time."""
        self.reference, self.is_varied, self.reach, self.lingering = reference, is_varied, reach, lingering
        self._sorted = dict[int, tuple[Floats, int]]()

    def _in_reference(self, place: int, values: Floats) -> tuple[Ints, int]:
        """How often each value occurs, and how many of the column's values recur."""
        if place not in self._sorted:
            own = np.sort(self.reference[:, place])
            self._sorted[place] = own, len(run_starts(own[1:][own[1:] == own[:-1]]))
        own, tied = self._sorted[place]
        return np.searchsorted(own, values, side="right") - np.searchsorted(own, values), tied

    def seen(self, windows: Floats, least: float, bursts: Floats, *, is_own: bool = False) -> Iterator[Seen]:
        """Those with more than the least evidence. `is_own` says that the windows are part of the reference."""
        ordered = np.sort(windows, axis=2)
        first, last = ordered[:, :, : 1 - _LEAST_TIES], ordered[:, :, _LEAST_TIES - 1 :]
        has_ties = ((first == last) & np.isfinite(first)).any(axis=(0, 2)) & self.is_varied
        for place in np.flatnonzero(has_ties).tolist():
            window, values, ties = _runs(ordered[:, place])
            rows = (ordered[:, place] != ABSENT).sum(axis=1)[window]
            others, tied = self._in_reference(place, values)
            others, other_rows = others - ties * is_own, len(self.reference) - rows * is_own
            at = _standing_out(window, ties * np.isfinite(values), (others + 0.5) / other_rows * rows)
            evidence = evidence_of(ties[at], rows[at], others[at], other_rows[at]) / bursts[place]
            if tied and not is_own:
                low, high = self.reach[:, place]
                evidence /= np.where((low <= values[at]) & (values[at] <= high), self.lingering[place], 1)
            for j, size in zip(at.tolist(), (evidence - math.log(tied + 2)).tolist(), strict=True):
                if size > least:
                    counts = int(ties[j]), int(rows[j]), others[j] / other_rows[j]
                    yield Seen(int(window[j]), place, Fault.SPIKE, size, *counts, values[j])


def _runs(ordered: Floats) -> tuple[Ints, Floats, Ints]:
    """The window, value and length of each run of equal values."""
    is_start = np.ones(ordered.shape, bool)
    is_start[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(is_start)
    return starts // ordered.shape[1], ordered.ravel()[starts], np.diff(starts, append=ordered.size)


def _standing_out(window: Ints, ties: Ints, expected: Floats) -> Ints:
    """After a shift, the values on either side are too common as well."""
    excess, is_same = ties - 2 * expected, np.diff(window) == 0
    beside = np.maximum(np.r_[0, excess[:-1] * is_same], np.r_[excess[1:] * is_same, 0])
    is_common = ties >= np.maximum(_LEAST_TIES, _TIMES_AS_COMMON * expected)
    return np.flatnonzero(is_common & (beside <= np.maximum(1, ties / 4)))
