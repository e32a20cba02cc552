"""The pooled rows with their metric, scaling and sample. No label is seen here."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from copy import copy
from functools import cached_property

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints
from gmmd.engine import metrics
from gmmd.engine.devices import Device
from gmmd.engine.geometry import Geometry, Stored
from gmmd.engine.sampling import chunks, column_ranges, computed, evenly, sample_of, sample_of_matrix
from gmmd.engine.scaling import Scaling
from gmmd.engine.workers import Workers
from gmmd.errors import InputError
from gmmd.precomputed import Gram, Precomputed
from gmmd.samples import Role, Samples, Stream

MEDIAN_ROWS = 512  # above this, the median distance comes from this many rows
_WIDEST = 1e60


class Space:
    def __init__(
        self,
        samples: Samples,
        metric: metrics.Metric,
        scale: bool,
        device: Device,
        workers: Workers,
        local: Workers,
    ) -> None:
        self.samples, self.metric, self.scaled, self.device = samples, metric, scale, device
        source = samples.rows
        self.count: int = source.shape[0]
        self.matrix = source if isinstance(source, Precomputed) else None
        self.rows: AnyArray = source if self.matrix is None else np.arange(self.count)
        if self.matrix is not None:
            self.sample: AnyArray = sample_of_matrix(self.matrix, local)
            self.geometry: Geometry = Stored(self.matrix, is_metric=not isinstance(source, Gram))
            return

        self.check_rows(source, samples.ids)
        self.low, self.high = column_ranges(source)
        self.sample = sample_of(source, self.low, self.high, workers if isinstance(source, Stream) else local)
        assert samples.columns is not None
        self.scaling = Scaling.fit(
            self.sample, self.low, self.high, samples.columns.role == Role.NUMBER, local
        )
        self.factor = self.scaling.inverse if scale else np.ones_like(self.low)
        if not scale and (self.high - self.low).max() > _WIDEST:
            raise InputError(
                f"Unscaled values more than {_WIDEST:g} apart would overflow. Change their unit."
            )
        self.geometry = metrics.geometry_for(metric, self.sample, self.scaling.centre, self.factor)

    def unscaled(self) -> Space:
        """The same rows in their own units."""
        other = copy(self)
        other.scaled, other.factor = False, np.ones_like(self.low)
        for cached in ("squared", "median"):
            vars(other).pop(cached, None)
        other.geometry = metrics.geometry_for(self.metric, self.sample, self.scaling.centre, other.factor)
        return other

    def check_rows(self, rows: AnyArray, ids: Sequence[Hashable] | Ints | None = None) -> None:
        """Refuse rows at which the metric is undefined."""
        if self.metric in metrics.SCALED:
            return
        for start, _, chunk in chunks(rows):
            for fault, wrong in metrics.unusable_rows(self.metric, computed(chunk)).items():
                if len(places := start + np.flatnonzero(wrong)[:10]):
                    names = ", ".join(str(place if ids is None else ids[place]) for place in places)
                    raise InputError(
                        f"The {self.metric} distance is undefined for rows that {fault}: {names}. "
                        "Remove them or choose another metric."
                    )

    def in_memory(self) -> AnyArray:
        if isinstance(self.rows, Stream):
            return np.concatenate([computed(chunk) for _, _, chunk in chunks(self.rows)])
        return self.rows

    def landmarks(self, count: int) -> AnyArray:
        """Rows spread evenly through the sample."""
        held = self.sample.shape[0]
        return self.sample if held <= count else self.sample[evenly(np.arange(held), count)]

    @cached_property
    def squared(self) -> Floats:
        """Squared distances among a few rows, with exact zeros for equal ones."""
        return self.geometry.among(self.landmarks(MEDIAN_ROWS))

    @cached_property
    def median(self) -> float:
        """The median of the non-zero distances."""
        rows = self.landmarks(MEDIAN_ROWS)
        # Half of the sample against the other half is as accurate as all of its pairs, at a quarter of the cost.
        squared = (
            self.squared if self.count <= MEDIAN_ROWS else self.geometry.among(rows[::2], rows[1::2])
        ).ravel()
        zeros = squared.size - np.count_nonzero(squared)
        if zeros == squared.size:
            return self.reach() or 1.0
        middle = (squared.size + zeros) // 2
        parts = np.partition(squared, middle)
        return float(np.sqrt(parts[: middle + (squared.size - zeros) % 2].max()) + np.sqrt(parts[middle])) / 2

    def reach(self) -> float:
        """No two rows are further apart than this, under the Euclidean metric."""
        if self.matrix is not None:
            return float(np.sqrt(self.squared.max()))
        return float(np.linalg.norm((self.high - self.low) * self.factor))
