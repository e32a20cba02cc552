"""A sample of the rows that depends on neither their labels, their order nor their units.

Rows are sorted along a fixed direction and taken at even steps. See docs/methods.md, Scaling and bandwidth.
"""

from functools import partial

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, is_sparse, ratio, slices, with_values
from gmmd.io.chunks import Rows
from gmmd.precomputed import Precomputed
from gmmd.workers import Workers

SAMPLE_ROWS = 2048


def evenly(order: Ints, count: int) -> Ints:
    steps = ((np.arange(count) + 0.5) * len(order) / count).astype(int)
    return order if len(order) <= count else order[steps]


def sample_of(rows: Rows, low: Floats, high: Floats) -> AnyArray:
    return rows.take(evenly(np.argsort(heights_of(rows, low, high)), SAMPLE_ROWS))


def heights_of(rows: Rows, low: Floats, high: Floats) -> Floats:
    direction = ratio(1 + np.sin(np.cumsum(high > low) ** 2.0) / 2, high - low)
    heights = np.empty(rows.count)
    for span, own in zip(rows.spans, rows.map(partial(_heights, low, direction)), strict=True):
        heights[span] = own
    return heights


def without_twins(rows: AnyArray) -> AnyArray:
    """With each value replaced by its float32 copy, where these rows hold that too.

    A scale or a bandwidth fitted to the gap between 0.1 and its copy would tell groups apart by their dtype.
    """
    if rows.dtype != np.float64:
        return rows
    values = rows.data if is_sparse(rows) else rows
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    is_single = single == values
    copies = single[is_single]
    copies = copies[np.floor(copies) < copies]  # a large whole number is no copy of its neighbours
    if not len(copies) or is_single.all():
        return rows
    return with_values(rows, lambda own: np.where(np.isin(single, np.unique(copies)), single, own))


def without_near_ties(squared: Floats) -> Floats:
    """The same for squared distances, which show it as many ties, as many near ones, and then a wide gap."""
    if (ties := squared.size - np.count_nonzero(squared) - len(squared)) <= 0 or not squared.any():
        return squared
    apart = squared[squared > 0]
    usual = np.partition(apart, rank := len(apart) * 19 // 20)[rank]
    near = np.count_nonzero(apart < 1e-8 * usual)
    is_rounding = 0 < near <= 2 * ties and near == np.count_nonzero(apart < 1e-6 * usual)
    return np.where(squared < 1e-8 * usual, 0, squared) if is_rounding else squared


def sample_of_matrix(matrix: Precomputed, in_use: Ints, workers: Workers) -> Ints:
    """The same for a precomputed matrix, whose rows are sorted by their sums."""
    sums = workers.here(partial(matrix.row_sums, in_use), slices(0, len(in_use), (1 << 19) // len(in_use)))
    return in_use[evenly(np.argsort(sum(sums, np.zeros(len(in_use)))), SAMPLE_ROWS)]


def _heights(low: Floats, direction: Floats, rows: AnyArray) -> AnyArray:
    return rows @ direction - low @ direction if is_sparse(rows) else (rows - low) @ direction
