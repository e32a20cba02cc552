"""A contrast's quadratic forms in the sums, and how they vary when it is flipped or shuffled.

For a redrawn contrast `v`, with the covariates projected off again, the statistic is `v′Kv / v′v`. See
docs/methods.md, Covariates.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from gmmd.arrays import Floats, Ints, sum_by_pair
from gmmd.design.bins import Bins
from gmmd.design.flips import as_flips, as_shuffles
from gmmd.design.regression import Contrast


class Redraws(ABC):
    """Each redrawn contrast is a combination of a few fixed ones, its parts."""

    bins: Bins  # whose relabellings stand for the redraws
    lengths: Floats  # the parts' inner products
    are_units = False  # whether sums come by unit, rather than by part

    @abstractmethod
    def matrix(self, kernel: Any) -> Floats:
        """A kernel's products between the parts."""

    @abstractmethod
    def features(self, sums: Any) -> Floats:
        """Layers by parts by features."""

    def combinations(self, labels: Ints, dtype: Any) -> Floats:
        """Layers by redraws by parts. Squares are added up over these layers and those of the features."""
        return np.asarray(1 - 2 * labels[None, :, ::2], dtype)

    def apart(self, matrix: Floats) -> Floats:
        """Products between the parts, without those that are not independent. It may be changed in place."""
        return matrix

    def squares(self, combinations: Floats, features: Floats) -> Floats:
        """Redraws by features."""
        total: Any = 0
        for product in (own @ layer for own in combinations for layer in features):
            total = total + np.square(product, out=product)
        return np.asarray(total)

    def squared_lengths(self, combinations: Floats) -> Floats:
        lengths = quadratic(combinations, self.lengths.astype(combinations.dtype))
        return np.where(lengths > 1e-5 * np.trace(self.lengths) / len(self.lengths), lengths, 0)


def quadratic(combinations: Floats, matrix: Floats) -> Floats:
    return np.asarray(np.vecdot(combinations @ matrix, combinations).sum(axis=0))


class OfUnits(Redraws):
    """From sums by unit. Without `flips`, the contrast's entries are shuffled within strata.

    Given the `unweighted` tested columns, those are shuffled in its place, and each unit keeps its weight.
    """

    are_units = True

    def __init__(self, contrast: Contrast, flips: Ints | None, unweighted: Floats | None = None) -> None:
        self._unweighted = unweighted
        self.contrast, self.flips, count = contrast, flips, len(contrast.units)
        if flips is None:
            self.bins, self._parts = as_shuffles(contrast.stratum), [contrast.residual(np.eye(count))]
        else:
            member = flips[:, None] == np.arange(flips.max() + 1)
            self.bins = as_flips(member.shape[1])
            self._parts = [contrast.residual(member * own[:, None]) for own in contrast.tested.T]
        self.lengths = np.asarray(sum(own.T @ own for own in self._parts))

    def matrix(self, kernel: Floats) -> Floats:
        weight = self.contrast.weight
        kernel = completed(kernel * weight * weight[:, None] if np.ptp(weight) else kernel, self.contrast)
        if self.flips is None:
            return self.contrast.projected(kernel)
        tested = self.contrast.tested
        return sum_by_pair(self.contrast.projected(kernel) * (tested @ tested.T), self.flips)

    def features(self, sums: Floats) -> Floats:
        sums = sums * self.contrast.weight[:, None]
        found = np.stack([own.T @ sums for own in self._parts])
        # What is left of a feature that the covariates explain is rounding.
        size = np.einsum("ij,ij->j", sums, sums) * np.trace(self.lengths) / len(sums)
        return np.asarray(found * (np.einsum("lij,lij->j", found, found) > 1e-11 * size))

    def combinations(self, labels: Ints, dtype: Any) -> Floats:
        if self._unweighted is not None:
            return np.asarray(
                self._unweighted.T.astype(dtype)[:, labels] * self.contrast.weight.astype(dtype)
            )
        if self.flips is None:
            return np.asarray(self.contrast.tested.T.astype(dtype)[:, labels])
        return super().combinations(labels, dtype)


class OfBins(Redraws):
    """From sums by bin, one set for each tested column, whose entries were the units' weights."""

    def __init__(self, lengths: Floats) -> None:
        self.bins, self.lengths = as_flips(len(lengths)), np.diag(lengths)

    def matrix(self, kernel: Sequence[Floats]) -> Floats:
        total = np.sum(kernel, axis=0)
        np.fill_diagonal(total, 0)  # no flip changes it
        return np.asarray(total)

    def features(self, sums: Sequence[Floats]) -> Floats:
        found = np.stack(sums)
        size = np.einsum("lij,lij->j", found, found)
        return np.asarray(found * (size > 1e-10 * np.trace(self.lengths)))


def completed(kernel: Floats, contrast: Contrast) -> Floats:
    """The kernel with the diagonal that projecting turns into zeros, so that no unit is paired with itself.

    With an intercept alone, this is the U-centring of Székely and Rizzo (2014).
    """
    kernel, basis = kernel.copy(), contrast.basis
    if contrast.is_blocked:
        kernel = contrast.projected(kernel)
        kernel[contrast.stratum[:, None] == contrast.stratum] = 0
        return kernel
    np.fill_diagonal(kernel, 0)
    along, spare = kernel @ basis, 1 - 2 * np.vecdot(basis, basis)
    wanted = np.vecdot(2 * along - basis @ (basis.T @ along), basis)
    # Conjugate gradients on (M∘M) d = −diag(M K M), for the projection M = I − QQ′.
    found, direction, left = np.zeros(len(kernel)), wanted, wanted
    for _ in range(40):
        image = spare * direction + np.vecdot(basis @ (basis.T * direction @ basis), basis)
        if (size := left @ left) <= 1e-22 * (wanted @ wanted) or direction @ image <= 1e-9 * (
            direction @ direction
        ):
            break
        step = size / (direction @ image)
        found, left = found + step * direction, left - step * image
        direction = left + left @ left / size * direction
    np.fill_diagonal(kernel, found)
    return kernel
