"""Distances between rows, fitted to a sample of them. It holds that sample, and neither the rows nor a label."""

from abc import ABC, abstractmethod
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, Mask, column_ranges
from gmmd.embedding.sampling import evenly, sample_of, sample_of_matrix, without_near_ties, without_twins
from gmmd.embedding.scaling import Scaling
from gmmd.errors import past_limit
from gmmd.geometry import metrics
from gmmd.geometry.devices import HOST, Device
from gmmd.geometry.distances import Geometry, Stored
from gmmd.io.chunks import HeldRows, Rows
from gmmd.precomputed import Gram, Precomputed
from gmmd.workers import ALONE, Workers

MEDIAN_ROWS = 512  # above this, the median distance comes from this many rows
_WIDEST = 1e60


class Space(ABC):
    count: int  # of all the rows
    sample: AnyArray
    geometry: Geometry
    metric: metrics.Metric = "precomputed"
    scaled = False
    device = HOST

    def landmarks(self, count: int) -> AnyArray:
        """Rows spread evenly through the sample."""
        held = self.sample.shape[0]
        return self.sample if held <= count else self.sample[evenly(np.arange(held), count)]

    @cached_property
    def squared(self) -> Floats:
        """Squared distances among a few rows, with exact zeros for equal ones."""
        return without_near_ties(self.geometry.among(self.landmarks(MEDIAN_ROWS)))

    @cached_property
    def median(self) -> float:
        """The median of the non-zero distances."""
        rows = self.landmarks(MEDIAN_ROWS)
        # Half of the sample against the other half is as accurate as all of its pairs, at a quarter of the cost.
        squared = (
            self.squared
            if self.count <= MEDIAN_ROWS
            else without_near_ties(self.geometry.among(rows[::2], rows[1::2]))
        ).ravel()
        zeros = squared.size - np.count_nonzero(squared)
        if zeros == squared.size:
            return self.reach() or 1.0
        middle = (squared.size + zeros) // 2
        parts = np.partition(squared, middle)
        return float(np.sqrt(parts[: middle + (squared.size - zeros) % 2].max()) + np.sqrt(parts[middle])) / 2

    @abstractmethod
    def reach(self) -> float:
        """No two rows are further apart than this, under the Euclidean metric."""

    def is_definite(self, power: float) -> bool | None:
        """Whether −distance^power is positive definite after centring; None if only its eigenvalues can tell."""
        return None


class MatrixSpace(Space):
    def __init__(self, matrix: Precomputed, in_use: Ints, workers: Workers) -> None:
        self.count, self.sample = len(in_use), sample_of_matrix(matrix, in_use, workers)
        self.geometry = Stored(matrix, is_metric=not isinstance(matrix, Gram))

    def reach(self) -> float:
        return float(np.sqrt(self.squared.max()))


class ColumnSpace(Space):
    def __init__(
        self, rows: Rows, ranges: Floats, is_number: Mask, metric: metrics.Metric, scale: bool, device: Device
    ) -> None:
        self.count, self.is_number, self.metric, self.device = rows.count, is_number, metric, device
        self.low, self.high = without_twins(ranges)
        self.sample = without_twins(sample_of(rows, self.low, self.high))
        self.scaling = Scaling.fit(self.sample, self.low, self.high, is_number, rows.workers)
        if not scale and (self.high - self.low).max() > _WIDEST:
            raise past_limit(
                f"Unscaled values more than {_WIDEST:g} apart would overflow. Change their unit."
            )
        self._set_scale(scale)

    @classmethod
    def of(cls, rows: Floats, *, scale: bool = True, ranges: Floats | None = None) -> Self:
        """Of dense numbers, under the Euclidean metric."""
        is_number = np.ones(rows.shape[1], bool)
        ranges = column_ranges(rows) if ranges is None else ranges
        return cls(HeldRows(rows, ALONE), ranges, is_number, "euclidean", scale, HOST)

    def _set_scale(self, scale: bool) -> None:
        self.scaled, self.factor = scale, self.scaling.inverse if scale else np.ones_like(self.low)
        self.geometry = metrics.geometry_for(self.metric, self.sample, self.scaling.centre, self.factor)

    def refitted(self, rows: Rows) -> "ColumnSpace":
        """The same columns, fitted to these rows."""
        ranges = np.stack([self.low, self.high])
        return ColumnSpace(rows, ranges, self.is_number, self.metric, self.scaled, self.device)

    def unscaled(self) -> Self:
        """The same rows in their own units."""
        other = copy(self)
        other._set_scale(False)
        for cached in ("squared", "median"):
            vars(other).pop(cached, None)
        return other

    def reach(self) -> float:
        return float(np.linalg.norm((self.high - self.low) * self.factor))

    def is_definite(self, power: float) -> bool | None:
        if self.metric in metrics.EUCLIDEAN:
            return True
        return False if power > 1 and len(self.low) > 1 else None
