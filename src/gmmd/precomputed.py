"""Matrices of distances or kernel values that the user computed, read in tiles and never copied."""

import math
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints
from gmmd.errors import InputError, bad_matrix, listing
from gmmd.workers import ALONE, Workers

_TILE = 256  # a tile and its mirror image fit in a core's cache together
_ASYMMETRY = 1e-5  # of an entry: more than single precision or six printed digits can explain


class Precomputed(ABC):
    """A symmetric matrix with one row and one column for each observation."""

    def __init__(self, matrix: AnyArray, ids: Iterable[Hashable] | None = None) -> None:
        own_ids = None
        if hasattr(matrix, "ids") and hasattr(matrix, "condensed_form"):
            matrix, own_ids = matrix.data, matrix.ids
        elif hasattr(matrix, "columns"):
            matrix, own_ids = _from_frame(matrix)
        self.matrix = _real_array(matrix)
        self.size = self._side()
        ids = own_ids if ids is None else ids
        self.ids = None if ids is None else _checked_ids(ids, self.size)

    @property
    def shape(self) -> tuple[int, int]:
        return self.size, self.size

    def block(self, rows: Ints, cols: Ints) -> Floats:
        """A fresh array of the entries between two sets of rows."""
        return self._gather(np.asarray(rows, np.intp)[:, None], np.asarray(cols, np.intp))

    def row_sums(self, in_use: Ints, span: slice) -> Floats:
        """A span's part in each row's sum over the rows in use. The parts of all spans add up to those sums."""
        sums, is_plain = np.zeros(len(in_use)), self.matrix.ndim == 2 and len(in_use) == self.size
        entries = self.matrix[span] if is_plain else self.block(in_use[span], in_use)
        sums[span] = np.einsum("ij->i", entries, dtype=np.float64)
        return sums

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.size} × {self.size})"

    def _gather(self, rows: Ints, cols: Ints) -> Floats:
        if self.matrix.flags.forc:  # by symmetry, either order in memory will do
            return np.asarray(self.matrix.ravel("K").take(rows * self.size + cols))
        return self.matrix[rows, cols]

    def _side(self) -> int:
        shape = self.matrix.shape
        if len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
            raise bad_matrix(f"A {type(self).__name__} matrix must be square, but its shape is {shape}.")
        return int(shape[0])

    @abstractmethod
    def check(self, workers: Workers) -> None: ...

    def _entry(self, row: int, col: int) -> str:
        a, b = (row, col) if self.ids is None else (self.ids[row], self.ids[col])
        return f"({a!r}, {b!r})"

    def _symmetric_range(self, workers: Workers) -> tuple[float, float]:
        """The least and greatest entry of a square matrix, which must be finite and symmetric."""
        starts = range(0, self.size, _TILE)
        ranges = list((workers if len(starts) > 2 else ALONE).here(self._band_range, starts))
        return min(low for low, _ in ranges), max(high for _, high in ranges)

    def _band_range(self, top: int) -> tuple[float, float]:
        low, high = math.inf, -math.inf
        for left in range(top, self.size, _TILE):
            upper = self.matrix[top : top + _TILE, left : left + _TILE]
            # The contiguous copy makes the transposed read stay in cache.
            lower = self.matrix[left : left + _TILE, top : top + _TILE].copy()
            least, greatest = float(lower.min()), float(lower.max())
            if not (math.isfinite(least) and math.isfinite(greatest) and (upper == lower.T).all()):
                self._check_tile(upper, lower, top, left)
            low, high = min(low, least), max(high, greatest)
        return low, high

    def _check_tile(self, upper: Floats, lower: Floats, top: int, left: int) -> None:
        for tile, first_row, first_col in (upper, top, left), (lower, left, top):
            if not np.isfinite(tile).all():
                row, col = np.argwhere(~np.isfinite(tile))[0].tolist()
                raise self._not_finite(first_row + row, first_col + col, tile[row, col])
        size = np.abs(upper, dtype=float)
        with np.errstate(over="ignore"):
            gap = np.abs(np.subtract(upper, lower.T, dtype=float))
        uneven = gap > _ASYMMETRY * size + self._rounding() * size.max()
        if uneven.any():
            row, col = np.argwhere(uneven)[0].tolist()
            raise bad_matrix(
                f"The matrix is not symmetric: entry {self._entry(top + row, left + col)} is "
                f"{upper[row, col]:g}, but {self._entry(left + col, top + row)} is {lower[col, row]:g}."
            )

    def _not_finite(self, row: int, col: int, value: float) -> InputError:
        what = "blank (NaN)" if math.isnan(value) else "infinite"
        return bad_matrix(f"Entry {self._entry(row, col)} of the matrix is {what}. Every pair needs a value.")

    def _rounding(self) -> float:
        """The error that computing an entry may have left, relative to the largest."""
        return 1e-5 if self.matrix.dtype.kind == "f" and self.matrix.itemsize < 8 else 1e-8


class Distances(Precomputed):
    """Distances between all pairs of rows.

    Takes a square array, SciPy's condensed form, a frame whose index or header holds the IDs,
    or scikit-bio's `DistanceMatrix`. With `ids`, labels that carry IDs are matched by them.
    """

    def _side(self) -> int:
        if self.matrix.ndim != 1:
            return super()._side()
        pairs = len(self.matrix)
        side = (1 + math.isqrt(1 + 8 * pairs)) // 2
        if side * (side - 1) // 2 != pairs or not pairs:
            raise bad_matrix(f"Condensed distances have n(n−1)/2 entries, and {pairs:,} fits no n.")
        return side

    def _offset(self, row: Any) -> Any:
        """Entry (row, col), above the diagonal, lies at this offset plus col in the condensed form."""
        return row * (2 * self.size - row - 3) // 2 - 1

    def _gather(self, rows: Ints, cols: Ints) -> Floats:
        if self.matrix.ndim == 2:
            return super()._gather(rows, cols)
        block: Floats = self.matrix[
            np.where(rows < cols, self._offset(rows) + cols, self._offset(cols) + rows)
        ]
        block[rows == cols] = 0
        return block

    def row_sums(self, in_use: Ints, span: slice) -> Floats:
        if self.matrix.ndim == 2 or len(in_use) < self.size:
            return super().row_sums(in_use, span)
        sums = np.zeros(self.size)
        for row in range(span.start, span.stop):  # in the order of memory
            entries = self.matrix[self._offset(row) + row + 1 : self._offset(row) + self.size]
            sums[row] += entries.sum(dtype=np.float64)
            sums[row + 1 :] += entries
        return sums

    def _pair(self, position: int) -> tuple[int, int]:
        if self.matrix.ndim == 2:
            return divmod(position, self.size)
        rows = np.arange(self.size - 1)
        row = int(np.searchsorted(self._offset(rows) + rows, position)) - 1
        return row, position - self._offset(row)

    def check(self, workers: Workers) -> None:
        if self.matrix.ndim == 2:
            low, high = self._symmetric_range(workers)
            self._check_diagonal(high)
        else:
            low, high = float(self.matrix.min()), float(self.matrix.max())
            if not (math.isfinite(low) and math.isfinite(high)):
                position = int(np.isfinite(self.matrix).argmin())
                raise self._not_finite(*self._pair(position), self.matrix[position])
        if low < -self._rounding() * high:
            entry = self._entry(*self._pair(int(self.matrix.argmin())))
            raise bad_matrix(f"Entry {entry} of the matrix is {low:g}, but a distance cannot be negative.")

    def _check_diagonal(self, largest: float) -> None:
        diagonal = np.abs(self.matrix.diagonal(), dtype=float)
        row = int(diagonal.argmax())
        # A distance is often the root of a rounded square.
        if diagonal[row] > math.sqrt(self._rounding()) * abs(largest):
            raise bad_matrix(
                f"Entry {self._entry(row, row)} is {self.matrix[row, row]:g}, but a row's distance to itself "
                "is 0. Give similarities or kernel values as `gmmd.Gram(matrix)` (`--gram`)."
            )


class Gram(Precomputed):
    """Kernel values between all pairs of rows: a square array, or a frame that holds the IDs."""

    def check(self, workers: Workers) -> None:
        low, high = self._symmetric_range(workers)
        if low >= 0 and high > 0 and np.abs(self.matrix.diagonal(), dtype=float).max() <= 1e-6 * high:
            raise _distances_in_disguise("kernel values")


def refuse_distances(blocks: Iterable[AnyArray]) -> None:
    """For the rows of a square table. Distances read as features would give an answer, and a wrong one."""
    start, largest, diagonal, sums = 0, 0.0, 0.0, list[Floats]()
    for block in blocks:
        if not isinstance(block, np.ndarray) or block.dtype.kind == "b" or not block.min(initial=0) >= 0:
            return
        largest = max(largest, block.max(initial=0))
        diagonal = max(diagonal, block.diagonal(start).max(initial=0))
        # A symmetric matrix gives the same whether it multiplies a vector from the left or from the right.
        probe, rows = 2 + np.sin(np.arange(block.shape[1]) ** 2.0), slice(start, start := start + len(block))
        sums = sums or [np.zeros(len(probe)), np.zeros(len(probe))]
        sums[0][rows] = np.einsum("ij,j->i", block, probe)
        sums[1] += np.einsum("i,ij->j", probe[rows], block)
    if (
        0 < largest < math.inf
        and diagonal <= 1e-6 * largest
        and np.allclose(sums[0], sums[1], rtol=_ASYMMETRY, atol=0)
    ):
        raise _distances_in_disguise("features")


def _distances_in_disguise(given_as: str) -> InputError:
    return bad_matrix(
        f"This is square and symmetric with a zero diagonal, so it holds distances, not {given_as}. "
        "Give it as `gmmd.Distances(matrix)` (`--distances`)."
    )


def _real_array(matrix: AnyArray) -> Floats:
    if hasattr(matrix, "tocsr"):
        raise bad_matrix("A matrix of distances or kernel values must be dense: every pair needs a value.")
    try:
        array = np.asarray(matrix.astype(float).filled(np.nan) if hasattr(matrix, "filled") else matrix)
        if array.dtype.kind in "OUS":
            array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise bad_matrix(f"The matrix must be a full array of numbers: {error}.") from error
    if array.dtype.kind not in "biuf":
        raise bad_matrix(f"The matrix must hold real numbers, not {array.dtype}.")
    return array


def _from_frame(table: Any) -> tuple[Floats, list[Hashable] | None]:
    """The entries and IDs of a frame, whose row IDs are its index or an extra first column."""
    if not hasattr(table, "index"):
        import pyarrow

        table = (table.to_arrow() if hasattr(table, "to_arrow") else pyarrow.table(table)).to_pandas()
    header = list(_checked_ids(table.columns, len(table.columns)))
    numbered, ids = list(range(len(table))), list(table.index)
    if len(header) == len(table) + 1:
        ids, header, table = table.iloc[:, 0].to_list(), header[1:], table.iloc[:, 1:]
    if len(header) != len(table) or header == numbered == ids:
        return table.to_numpy(), None
    if header == numbered and set(ids) != set(numbered):
        return table.to_numpy(), ids
    if ids == numbered and set(header) != set(numbered):
        unnamed = header in ([str(i) for i in numbered], [f"column_{i}" for i in numbered])
        return table.to_numpy(), None if unnamed else header
    return table.to_numpy()[:, _column_order(header, _checked_ids(ids, len(ids)))], ids


def _column_order(header: list[Hashable], ids: tuple[Hashable, ...]) -> list[int] | slice:
    place = {str(name): position for position, name in enumerate(header)}
    names = [str(name) for name in ids]
    if set(names) != place.keys() and set(map(as_r_name, names)) == place.keys():
        names = list(map(as_r_name, names))
    for name in names:
        if name not in place:
            raise bad_matrix(
                f"The matrix has a row {name!r}, but no column of that name among {listing(header, 3)}."
            )
    order = [place[name] for name in names]
    return slice(None) if order == sorted(order) else order


def as_r_name(name: str) -> str:
    """R's data frames change the names of columns, but not of rows: "1-a" becomes "X1.a"."""
    prefix = "" if re.match(r"[^\W\d_]|\.(?!\d)", name) else "X"
    return prefix + re.sub(r"\W", ".", name)


def _checked_ids(ids: Iterable[Hashable], size: int) -> tuple[Hashable, ...]:
    plain = tuple(name.item() if isinstance(name, np.generic) else name for name in ids)
    if len(plain) != size:
        raise bad_matrix(f"There are {len(plain):,} IDs for a matrix of {size:,} rows.")
    for name, count in Counter(plain).most_common(1):
        if count > 1:
            raise bad_matrix(f"The ID {name!r} is repeated in the matrix.")
    return plain
