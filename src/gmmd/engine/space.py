"""The pooled rows with their metric and scaling, and kernels fitted to them. No label is seen here."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints
from gmmd.engine import metrics
from gmmd.engine.devices import Device
from gmmd.engine.geometry import Called, Euclidean, Geometry, SparseEuclidean, Stored
from gmmd.engine.sampling import chunks, column_ranges, computed, evenly, sample_of, sample_of_matrix
from gmmd.engine.scaling import Scaling
from gmmd.engine.workers import Workers
from gmmd.errors import InputError
from gmmd.kernels import Custom, Given, Kernel, Scaled
from gmmd.precomputed import Gram, Precomputed
from gmmd.samples import Role, Samples, Stream

MEDIAN_ROWS = 512  # above this, the median distance comes from this many rows
FLOAT64_ROWS = 2048  # up to this, tiles are always float64
_WIDEST = 1e60


@dataclass(frozen=True)
class KernelSet:
    """Kernels that share each tile of distances."""

    geometry: Geometry
    kernels: tuple[Kernel, ...]

    @property
    def rounding(self) -> float:
        return float(np.finfo(self.geometry.dtype).eps)

    def precise(self) -> KernelSet:
        """The same in float64."""
        if isinstance(self.geometry, Euclidean | Stored):
            return replace(self, geometry=replace(self.geometry, dtype=np.float64))
        return self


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
        other = object.__new__(Space)
        vars(other).update(vars(self), scaled=False, factor=np.ones_like(self.low))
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
            return self._reach() or 1.0
        middle = (squared.size + zeros) // 2
        parts = np.partition(squared, middle)
        return float(np.sqrt(parts[: middle + (squared.size - zeros) % 2].max()) + np.sqrt(parts[middle])) / 2

    def _reach(self) -> float:
        """No two rows are further apart than this, under the Euclidean metric."""
        if self.matrix is not None:
            return float(np.sqrt(self.squared.max()))
        return float(np.linalg.norm((self.high - self.low) * self.factor))

    def fit(self, kernels: Sequence[Kernel], *, reported: bool = True) -> list[KernelSet]:
        """The kernels with their bandwidths. If `reported`, the first one's sums are shown, so need all digits."""
        sets = [
            KernelSet(self._called(kernel), (kernel,)) for kernel in kernels if isinstance(kernel, Custom)
        ]
        shared = tuple(
            kernel.fitted(self.median) if isinstance(kernel, Scaled) else kernel
            for kernel in kernels
            if not isinstance(kernel, Custom)
        )
        if shared:
            together = KernelSet(self._tuned(shared, reported), shared)
            sets.insert(len(sets) if isinstance(kernels[0], Custom) else 0, together)
        return sets

    def _called(self, kernel: Custom) -> Called:
        geometry = Called(kernel.function, self.scaling.centre * self.scaled, self.factor, is_metric=False)
        values = geometry.among(self.landmarks(64))
        if np.abs(values - values.T).max() > 1e-5 * np.abs(values).max():
            raise InputError("The kernel function must be symmetric, but k(x, y) differs from k(y, x).")
        return geometry

    def _tuned(self, kernels: tuple[Kernel, ...], reported: bool) -> Geometry:
        """The fastest geometry whose rounding these kernels can bear."""
        geometry = self.geometry
        if isinstance(kernels[0], Given) or isinstance(geometry, Called):
            return geometry
        widths = [getattr(kernel, "bandwidth", self.median) for kernel in kernels]
        single = (
            self.count > FLOAT64_ROWS
            and 1e-6 < min(widths) <= max(widths) < 10 * self.median  # a very wide kernel is all but constant
            and self._reach() < (1e8 if all(kernel.bounded for kernel in kernels) else 100 * self.median)
        )
        if isinstance(geometry, Stored):
            return replace(geometry, dtype=np.float32) if single and kernels[0].bounded else geometry
        assert isinstance(geometry, Euclidean)
        # An exponent is off by about eps ‖x‖² / h². A kernel that only feeds the test can bear more of that.
        slack = [1 if reported and place == 0 else 1000 for place in range(len(kernels))]
        power = 1 if geometry.squares_again else 2
        smooth = all(kernel.smooth for kernel in kernels)
        safe = smooth * min(room * width**power for room, width in zip(slack, widths, strict=True))
        if isinstance(geometry, SparseEuclidean):
            return replace(geometry, safe_norm=1e4 * safe)
        if single and self._share_repaired(geometry, 8 * safe) < 0.003:
            return replace(geometry, safe_norm=8 * safe, dtype=np.float32, device=self.device)
        return replace(geometry, safe_norm=1e4 * safe, device=self.device)

    def _share_repaired(self, geometry: Euclidean, safe_norm: float) -> float:
        """The share of pairs that float32 would send to direct differences."""
        norms = geometry.prepare(self.landmarks(MEDIAN_ROWS), np.arange(MEDIAN_ROWS)).norms
        if not (far := norms > safe_norm).any():
            return 0.0
        squared = np.sqrt(self.squared[far]) if geometry.squares_again else self.squared[far]
        near = np.count_nonzero(squared < norms[far, None] * Euclidean.NEAR[np.float32]) - far.sum()
        return float(near / self.squared.size)

    def is_positive_definite(self, fitted: KernelSet) -> bool:
        """Whether the set's first kernel is, so that GMMD² is a squared distance and cannot be negative."""
        kernel = fitted.kernels[0]
        if isinstance(kernel, Given):
            values = fitted.geometry.among(self.landmarks(MEDIAN_ROWS))
        elif self.matrix is None and self.metric in metrics.EUCLIDEAN:
            return True
        elif self.matrix is None and kernel.power > 1 and len(self.low) > 1:
            return False
        else:
            values = -(self.squared ** (kernel.power / 2))
        values = values - values.mean(axis=0)
        spectrum = np.linalg.eigvalsh(values - values.mean(axis=1, keepdims=True))
        return bool(-spectrum[0] <= 1e-3 * spectrum[-1])  # room for a matrix saved with few digits
