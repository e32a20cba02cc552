"""The columns' centres and scales, which wild values do not move. See docs/methods.md, Scaling and bandwidth."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gmmd.arrays import AnyArray, Floats, as_dense, is_sparse, ratio, slices
from gmmd.errors import past_limit
from gmmd.workers import Workers

_CELLS = 1 << 17


def column_blocks(rows: AnyArray, cells: int = _CELLS) -> Iterator[tuple[slice, Floats]]:
    """A few columns at a time as float64, so that sparse rows are never dense as a whole."""
    spans = slices(0, rows.shape[1], cells // rows.shape[0])
    if len(spans) == 1:
        yield spans[0], as_dense(rows)
        return
    rows = rows.tocsc() if is_sparse(rows) else rows
    yield from ((span, as_dense(rows[:, span])) for span in spans)


@dataclass(frozen=True)
class Scaling:
    centre: Floats  # medians
    inverse: Floats  # one over each column's scale; 0 for a constant column
    limit: Floats  # distance from the centre past which a value counts as wild

    @classmethod
    def fit(
        cls, sample: AnyArray, low: Floats, high: Floats, is_number: AnyArray, workers: Workers
    ) -> Scaling:
        """The standard deviation after wild values are pulled in. Indicator columns stay 0 and 1."""
        if max(-low.min(), high.max()) > 1e150:
            raise past_limit("Values beyond 1e150 are too large to square. Remove them or change the unit.")
        if np.any((high > low) & (high - low < 1e-100)):
            raise past_limit("A column spans less than 1e-100, too little to square. Change its unit.")
        count = sample.shape[0]
        centre, scale, limit = np.concatenate(list(workers.here(_spreads, column_blocks(sample))), axis=1)
        unseen = scale == 0  # constant in the sample, though perhaps not in all rows
        scale[unseen], limit[unseen] = (high - low)[unseen] / np.sqrt(count), (high - low)[unseen]
        scale = np.where(is_number, np.maximum(scale, 1e-30 * (high - low)), 1)  # squares must stay finite
        only_rounding = high - low <= 4 * np.finfo(float).eps * np.abs(high)
        return cls(centre, ratio(1.0, np.where(only_rounding, 0, scale)), limit)


def _spreads(task: tuple[slice, Floats]) -> Floats:
    """Each column's median, standard deviation within the limit, and that limit."""
    columns = np.array(task[1].T, order="C")
    count = columns.shape[1]
    columns.sort(axis=1)
    centre = (columns[:, (count - 1) // 2] + columns[:, count // 2]) / 2
    columns -= centre[:, None]
    deviations = np.abs(columns)
    deviations.sort(axis=1)
    # Zeros are passed over, so that a mostly constant column keeps its few other values.
    zeros = np.minimum((deviations == 0).sum(axis=1), count - 1)
    limit = 3 * deviations[np.arange(len(zeros)), zeros + (count - 1 - zeros) * 4 // 5]
    columns.clip(-limit[:, None], limit[:, None], out=columns)
    columns *= ratio(1.0, limit[:, None])  # so that squares neither overflow nor vanish
    return np.stack([centre, columns.std(axis=1) * limit, limit])
