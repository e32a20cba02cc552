"""Exact medians of columns that come in chunks."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, as_dense, is_sparse
from gmmd.io.chunks import Chunks
from gmmd.workers import Workers

_STEP = 256


def known_values(numbers: AnyArray, columns: Ints) -> Iterator[Floats]:
    numbers = numbers.tocsc() if is_sparse(numbers) and len(columns) else numbers
    for j in columns.tolist():
        values = as_dense(numbers[:, j : j + 1])[:, 0]
        yield values[~np.isnan(values)]


def medians(chunks: Chunks, columns: Ints, workers: Workers) -> Iterator[float]:
    """Of the values that are not NaN; 0 if there are none. Two passes, after Munro and Paterson (1980).

    Every `_STEP`th sorted value of each chunk brackets the median, and the values in the bracket are then read.
    """
    brackets = []
    for steps in zip(*chunks.then(partial(_steps, columns)).results(workers), strict=True):
        slack = len(steps) + 1  # each chunk can misplace the median among them by one
        padded = np.r_[[-np.inf] * slack, np.sort(np.concatenate(steps)), [np.inf] * (slack + 1)]
        brackets.append(padded[(len(padded) - 1) // 2 + np.array([-slack, slack])])
    for found in zip(*chunks.then(partial(_bracketed, columns, brackets)).results(workers), strict=True):
        total, below, values, counts = map(np.hstack, zip(*found, strict=True))
        order, middle = np.argsort(values), np.array([total.sum() - 1, total.sum()]) // 2 - below.sum()
        places = np.searchsorted(np.cumsum(counts[order]), middle, side="right")
        yield float((values[order[places]] / 2).sum()) if total.any() else 0.0


def _steps(columns: Ints, numbers: AnyArray) -> list[Floats]:
    return [np.sort(known)[::_STEP].copy() for known in known_values(numbers, columns)]


def _bracketed(columns: Ints, brackets: list[Floats], numbers: AnyArray) -> list[tuple[Any, ...]]:
    return [
        (len(known), np.sum(known < low), *np.unique_counts(known[(low <= known) & (known <= high)]))
        for known, (low, high) in zip(known_values(numbers, columns), brackets, strict=True)
    ]
