"""Telling counters and subjects from measurements, by their set of values."""

from __future__ import annotations

import numpy as np

from gmmd.arrays import Floats, Ints

LEAST_SUBJECTS = 8  # fewer values, under a name that says nothing, are a category or a scale


def is_counter(values: Floats) -> bool:
    """Whether whole numbers are spread as only a count of the rows is."""
    low, rows = values.min(), len(values)
    span = float(values.max()) - float(low) + 1
    # A measurement with this many rows in this span would have about so many ties.
    too_dense_for_no_ties = rows * (rows - 1) / 2 / span >= 12 or (span == rows >= 10)
    if not too_dense_for_no_ties:
        return False
    if span >= rows:
        ordered = np.sort(values)
        return bool((ordered[1:] != ordered[:-1]).all())
    if low not in (0, 1) or span < 20:
        return False
    # A counter that starts again in each file or group reaches each value no more often than the last.
    counts = np.bincount((values - low).astype(np.intp))
    return bool(counts[0] <= span / 4 and (np.diff(counts) <= 0).all())


def looks_like_subjects(values: Floats, groups: Ints, *, named: bool, measured: bool) -> bool:
    """Whether there are many repeated values, each in one group only.

    `named` says that the name suggests subjects; `measured`, that the values could be a measurement.
    """
    step = len(values) // 1000
    if step > 1 and _nested(values[::step], groups[::step]) is None:
        return False
    if (nested := _nested(values, groups)) is None:
        return False
    levels, counts = nested
    group_count = int(np.count_nonzero(np.bincount(groups)))
    if group_count < 2 or len(values) < 1.5 * len(levels):
        return False
    if named:
        return len(levels) > group_count
    if len(levels) < max(LEAST_SUBJECTS, 2 * group_count) or np.mean(counts > 1) < 0.8:
        return False
    if not measured:
        return True
    # Groups far apart also share no values, but a measurement leaves gaps and has uneven counts.
    unbroken = float(levels[-1]) - float(levels[0]) + 1 == len(levels)
    usual = np.bincount(counts)
    return bool(unbroken or (usual.max() >= 0.8 * len(levels)))


def _nested(values: Floats, groups: Ints) -> tuple[Floats, Ints] | None:
    """The distinct values and their counts, if each is in one group only."""
    levels, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    group_of = np.empty(len(levels), groups.dtype)
    group_of[codes] = groups
    return (levels, counts) if (group_of[codes] == groups).all() else None
