"""Kinds of array that pass between modules, and small operations that NumPy lacks."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
# An array on any device, or a SciPy sparse array.
AnyArray: TypeAlias = Any
# A pandas Series, named so that pandas need not be imported.
Series: TypeAlias = Any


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


def with_values(rows: AnyArray, change: Callable[[Floats], Floats]) -> AnyArray:
    """Dense rows changed, or the stored values of sparse ones."""
    if not is_sparse(rows):
        return change(rows)
    return type(rows)((change(rows.data), rows.indices, rows.indptr), rows.shape)


def slices(start: int, stop: int, step: int) -> list[slice]:
    step = max(step, 1)
    return [slice(first, min(first + step, stop)) for first in range(start, stop, step)]


def without(values: Ints, unwanted: Sequence[int]) -> Ints:
    return values[~np.isin(values, unwanted)] if unwanted else values


def run_starts(values: Ints) -> Ints:
    """Where each run of equal values begins."""
    changed = np.ones(len(values), dtype=bool)
    changed[1:] = values[1:] != values[:-1]
    return changed.nonzero()[0]


def places_in_runs(ascending: Ints) -> Ints:
    """For each of these sorted values, how many equal ones come before it."""
    starts = run_starts(ascending)
    return np.arange(len(ascending)) - starts.repeat(np.diff(starts, append=len(ascending)))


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


def row_spans(count: int) -> list[slice]:
    """Spans of the rows of a square matrix, small enough that work on one needs little memory."""
    return slices(0, count, (1 << 20) // count)


def sum_by_pair(matrix: Floats | Callable[[slice], Floats], codes: Ints) -> Floats:
    """Add up a symmetric matrix's entries by the codes of their row and column. A function gives it by rows."""
    count, rows = int(codes.max()) + 1, matrix if callable(matrix) else matrix.__getitem__
    sums = np.zeros((count, count))
    member = (codes[:, None] == np.arange(count)).astype(np.float64) if count <= 256 else None
    for span in row_spans(len(codes)):
        if member is not None:
            sums += member[span].T @ rows(span) @ member
        else:
            present, own = np.unique_inverse(codes[span])
            sums[present] += sum_by(sum_by(rows(span), own, len(present)).T, codes, count).T
    return sums


def ratio(top: Floats | float, bottom: Floats | float) -> Floats:
    """top / bottom, and 0 where the bottom is 0."""
    return top / np.where(bottom == 0, np.inf, bottom)


def largest(rows: Floats) -> Floats:
    """Of each row. NumPy reduces short rows slowly."""
    if rows.size < 1024 or rows.shape[1] > 128:
        return np.asarray(np.maximum.reduce(rows, axis=1))
    return np.asarray(np.maximum.reduce(rows.T.copy()))


def largest_eigenvalue(times: Callable[[Floats], Floats], vector: Floats) -> float:
    """Roughly, in absolute value, for the symmetric matrix by which `times` multiplies a column, from this start."""
    for _ in range(6):
        vector = times(vector / (np.linalg.norm(vector) or 1.0))
    return float(np.linalg.norm(vector))


def stack(blocks: Sequence[AnyArray]) -> AnyArray:
    """Blocks of rows as one, which is sparse if any of them is."""
    if len(blocks) == 1:
        return blocks[0]
    if not any(map(is_sparse, blocks)):
        return np.concatenate(blocks)
    from scipy import sparse

    return sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")


def column_ranges(rows: AnyArray) -> Floats:
    """Each column's least value and its greatest, in two rows. A NaN spoils both."""
    count, width = rows.shape
    if not count:
        return np.array([[np.inf], [-np.inf]]).repeat(width, axis=1)
    if isinstance(rows, np.ndarray) and rows.flags.c_contiguous and count > 2048 and 0 < width < 128:
        # NumPy reduces short rows slowly, so many are laid side by side.
        whole = count - count % 256
        wide = rows[:whole].reshape(-1, 256 * width)
        ends = (wide.min(axis=0).reshape(-1, width), wide.max(axis=0).reshape(-1, width))
        rows = np.concatenate([*ends, rows[whole:]])
    return np.array([as_dense(rows.min(axis=0)), as_dense(rows.max(axis=0))]).reshape(2, width)


def has_fractions(numbers: Floats) -> Mask:
    """For each column, whether it has a value that is not whole. The first rows usually tell."""
    if numbers.dtype.kind != "f":
        return np.zeros(numbers.shape[1], bool)
    found: Mask = np.any(np.floor(numbers[:100]) < numbers[:100], axis=0)
    found[~found] = np.any(np.floor(rest := numbers[:, ~found]) < rest, axis=0)
    return found


def widened(ranges: Floats, others: Floats) -> Floats:
    return np.array([np.minimum(ranges[0], others[0]), np.maximum(ranges[1], others[1])])


def to_host(array: AnyArray) -> Floats:
    """An array of any library and device, as a NumPy array."""
    # Through DLPack, PyTorch copies between devices only from 2.9, and neither library leaves the current GPU.
    if is_instance(array, "torch", "Tensor"):
        tensor = array.detach().cpu()
        return np.asarray((tensor.float() if "bfloat16" in str(tensor.dtype) else tensor).numpy())
    return array.get() if is_instance(array, "cupy", "ndarray") else np.from_dlpack(array, device="cpu")


def is_instance(value: object, module: str, *classes: str) -> bool:
    """`isinstance` that imports nothing: a module that is not loaded has no instances."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, name) for name in classes))
