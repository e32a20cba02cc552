"""Soft balls around landmark rows, each wide enough to hold a set share of all rows.

Their widths follow the data, so they work alike in tight clusters, thin tails and under any distance.
See docs/methods.md, The default test.
"""

from dataclasses import dataclass, field

import numpy as np

from gmmd.arrays import AnyArray, Floats, namespace, ratio
from gmmd.embedding.fitting import fit_kernels
from gmmd.embedding.sampling import evenly
from gmmd.embedding.space import MEDIAN_ROWS, Space
from gmmd.geometry.binned import Binned, to_points
from gmmd.kernels import Gaussian

LANDMARKS = 128


@dataclass(frozen=True)
class _Balls(Gaussian):
    """exp(−d² / r²), with a radius for each column of the tile. `bandwidth` is the least of them."""

    stretch: Floats = field(default_factory=lambda: np.ones(1), compare=False)

    def apply(self, squared: AnyArray, out: AnyArray = None) -> AnyArray:
        stretch = namespace(squared).asarray(self.stretch, dtype=squared.dtype, device=squared.device)
        return super().apply(
            squared * stretch if out is None else np.multiply(squared, stretch, out=out), out
        )


def neighbour_radii(space: Space, ranks: list[int], landmarks: int = LANDMARKS) -> Floats:
    """Ranks by landmarks: the squared distance to that neighbour in the sample, and never zero."""
    nearest = np.sort(space.squared[evenly(np.arange(len(space.squared)), landmarks)], axis=1)
    least = nearest[np.arange(len(nearest)), (nearest > 0).argmax(axis=1)]
    radii = np.maximum(nearest[:, np.minimum(ranks, nearest.shape[1] - 1)].T, least / 3)
    bounded: Floats = np.where(radii > 0, radii, space.median**2).clip(1e-280, 1e280)
    return bounded


class Neighbourhoods:
    def __init__(
        self, space: Space, shares: tuple[float, ...], patterns: tuple[int, ...], landmarks: int = LANDMARKS
    ) -> None:
        """For each share, about as many of the leading patterns count alike, and the rest by their variance."""
        count = len(space.squared)
        chosen = evenly(np.arange(count), landmarks)
        self.radii = radii = neighbour_radii(
            space, [max(2, int(count * share)) for share in shares], landmarks
        )
        self.points = space.landmarks(MEDIAN_ROWS)[chosen]
        balls = [_Balls(np.sqrt(row.min() / 2), row.min() / row) for row in radii]
        self._sums = to_points(fit_kernels(space, balls, reported=False)[0], self.points)
        self.bases = []
        for ball, leading in zip(balls, patterns, strict=True):
            values = ball.apply(space.squared[:, chosen])
            values -= values.mean(axis=0)
            variances, axes = np.linalg.eigh(values.T @ values / count)
            ridge = variances[-1 - min(leading, len(variances) // 2)] + 1e-6 * variances[-1]
            kept = variances > max(ridge / 5, 1e-20)  # the rest would add work and next to nothing else
            self.bases.append(axes[:, kept] * ratio(1.0, np.sqrt(variances[kept] + ridge)))

    def __call__(self, chunk: Binned) -> Floats:
        """Sums by bin, share and landmark."""
        sums: Floats = self._sums(chunk).transpose(1, 0, 2)
        return sums
