"""Kinds of array that pass between modules, and small operations that NumPy lacks."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
# An array on any device, or a SciPy sparse array.
AnyArray: TypeAlias = Any


def namespace(array: AnyArray) -> Any:
    """The array API functions for this array's library."""
    if isinstance(array, np.ndarray):
        return np
    from array_api_compat import array_namespace

    return array_namespace(array)


def is_sparse(rows: AnyArray) -> bool:
    return hasattr(rows, "toarray")


def as_dense(rows: AnyArray) -> Floats:
    """The rows as float64, copied only if they are something else."""
    return np.asarray(rows.toarray() if is_sparse(rows) else rows, dtype=np.float64)


def slices(start: int, stop: int, step: int) -> list[slice]:
    step = max(step, 1)
    return [slice(first, min(first + step, stop)) for first in range(start, stop, step)]


def run_starts(values: Ints) -> Ints:
    """Where each run of equal values begins."""
    changed = np.ones(len(values), dtype=bool)
    changed[1:] = values[1:] != values[:-1]
    return changed.nonzero()[0]


def sum_by(values: Floats, codes: Ints, count: int) -> Floats:
    """Add up the rows of `values` that share a code."""
    order = np.argsort(codes, kind="stable")
    starts = run_starts(codes[order])
    sums = np.zeros((count, *values.shape[1:]))
    present, edges = codes[order[starts]], np.append(starts, len(order))
    # A few codes at a time, since sorting the rows copies them.
    for part in slices(0, len(starts), (1 << 18) * len(starts) // max(values.size, 1)):
        rows = values[order[edges[part.start] : edges[part.stop]]]
        sums[present[part]] = np.add.reduceat(rows, starts[part] - starts[part.start], dtype=np.float64)
    return sums


def ratio(top: Floats | float, bottom: Floats | float) -> Floats:
    """top / bottom, and 0 where the bottom is 0."""
    return top / np.where(bottom == 0, np.inf, bottom)


def largest_eigenvalue(times: Callable[[Floats], Floats], vector: Floats) -> float:
    """Roughly, in absolute value, for the symmetric matrix by which `times` multiplies a column, from this start."""
    for _ in range(6):
        vector = times(vector / (np.linalg.norm(vector) or 1.0))
    return float(np.linalg.norm(vector))


def to_host(array: AnyArray) -> Floats:
    """An array of any library and device, as a NumPy array."""
    return np.from_dlpack(array, device="cpu")
