"""Kernels fitted to a space: their bandwidths, and the fastest tiles that are accurate enough for them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gmmd.embedding.space import MEDIAN_ROWS, ColumnSpace, Space
from gmmd.errors import bad_option
from gmmd.geometry.distances import Called, Euclidean, Geometry, SparseEuclidean, Stored
from gmmd.geometry.tiles import KernelSet
from gmmd.kernels import Custom, Given, Kernel, Scaled

FLOAT64_ROWS = 2048  # up to this, tiles are always float64


def fit_kernels(space: Space, kernels: Sequence[Kernel], *, reported: bool = True) -> list[KernelSet]:
    """The kernels with their bandwidths. If `reported`, the first one's sums are shown, so need all digits."""
    sets = [KernelSet(_called(space, kernel), (kernel,)) for kernel in kernels if isinstance(kernel, Custom)]
    shared = tuple(
        kernel.fitted(space.median) if isinstance(kernel, Scaled) else kernel
        for kernel in kernels
        if not isinstance(kernel, Custom)
    )
    if shared:
        together = KernelSet(_tuned(space, shared, reported), shared)
        sets.insert(len(sets) if isinstance(kernels[0], Custom) else 0, together)
    return sets


def _called(space: Space, kernel: Custom) -> Called:
    assert isinstance(space, ColumnSpace)
    geometry = Called(kernel.function, space.scaling.centre * space.scaled, space.factor, is_metric=False)
    values = geometry.among(space.landmarks(64))
    if np.abs(values - values.T).max() > 1e-5 * np.abs(values).max():
        raise bad_option("The kernel function must be symmetric, but k(x, y) differs from k(y, x).")
    return geometry


def _tuned(space: Space, kernels: tuple[Kernel, ...], reported: bool) -> Geometry:
    """The fastest geometry whose rounding these kernels can bear. See docs/methods.md, Rounding."""
    geometry = space.geometry
    if isinstance(kernels[0], Given) or isinstance(geometry, Called):
        return geometry
    widths = [getattr(kernel, "bandwidth", space.median) for kernel in kernels]
    single = (
        space.count > FLOAT64_ROWS
        and 1e-6 < min(widths) <= max(widths) < 10 * space.median  # a very wide kernel is all but constant
        and space.reach() < (1e8 if all(kernel.bounded for kernel in kernels) else 100 * space.median)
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
    if single and _share_repaired(space, geometry, 8 * safe) < 0.003:
        return replace(geometry, safe_norm=8 * safe, dtype=np.float32, device=space.device)
    return replace(geometry, safe_norm=1e4 * safe, device=space.device)


def _share_repaired(space: Space, geometry: Euclidean, safe_norm: float) -> float:
    """The share of pairs that float32 would send to direct differences."""
    norms = geometry.prepare(space.landmarks(MEDIAN_ROWS), np.arange(MEDIAN_ROWS)).norms
    if not (far := norms > safe_norm).any():
        return 0.0
    squared = np.sqrt(space.squared[far]) if geometry.squares_again else space.squared[far]
    near = np.count_nonzero(squared < norms[far, None] * Euclidean.NEAR[np.float32]) - far.sum()
    return float(near / space.squared.size)


def is_positive_definite(space: Space, fitted: KernelSet) -> bool:
    """Whether the set's first kernel is, so that GMMD² is a squared distance. See docs/methods.md, Intervals."""
    kernel = fitted.kernels[0]
    if isinstance(kernel, Given):
        values = fitted.geometry.among(space.landmarks(MEDIAN_ROWS))
    elif (known := space.is_definite(kernel.power)) is not None:
        return known
    else:
        values = -(space.squared ** (kernel.power / 2))
    values = values - values.mean(axis=0)
    spectrum = np.linalg.eigvalsh(values - values.mean(axis=1, keepdims=True))
    return bool(-spectrum[0] <= 1e-3 * spectrum[-1])  # room for a matrix saved with few digits
