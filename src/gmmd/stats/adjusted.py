"""The test of a contrast under one view or several, and its effect."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from gmmd.arrays import Floats, Ints, Mask, largest_eigenvalue, ratio, sum_by_pair
from gmmd.design.regression import Contrast
from gmmd.embedding.plan import Plan, View
from gmmd.stats.contrasts import Redraws, completed, quadratic
from gmmd.stats.interval import Uncertainty
from gmmd.stats.naming import plainest
from gmmd.stats.permutation import Fused


class Seen(NamedTuple):
    """A view's sums between the parts of its redraws: a matrix, or layers of features."""

    redraws: Redraws
    sums: Floats
    is_scan: bool = False

    @classmethod
    def of_kernel(cls, redraws: Redraws, kernel: Any, rounding: float) -> Self:
        matrix, size = redraws.apart(redraws.matrix(kernel)), float(np.abs(kernel).max())
        norm, scale = (
            float(np.linalg.norm(matrix)),
            float(np.linalg.norm(redraws.lengths)) if redraws.are_units else 1,
        )
        return cls(redraws, matrix / norm if norm > 64 * rounding * size * scale else 0 * matrix)

    @classmethod
    def of_features(cls, redraws: Redraws, sums: Any, view: View) -> Self:
        features = redraws.features(sums)
        variances = np.einsum("lij,lij->j", features, features)
        features *= ratio(1.0, np.sqrt(variances.sum() if view.keeps_scale else variances))
        if view.is_scan or len(features) * features.shape[2] < features.shape[1]:
            return cls(redraws, features, view.is_scan)
        return cls(redraws, redraws.apart(np.asarray(sum(layer @ layer.T for layer in features))))


class ContrastTest:
    """A family of one test, like `ViewTest`."""

    pilot, batch = 9999, 500

    def __init__(self, plan: Plan, views: Sequence[Seen], dtype: Any) -> None:
        self.plan, self.size, self.dtype = plan, len(views), dtype
        self.views = [own._replace(sums=own.sums.astype(dtype)) for own in views]
        self.noise = np.zeros((len(views), 1))

    def values(self, labels: Ints) -> Floats:
        found, drawn = (
            np.empty((1, self.size, len(labels)), self.dtype),
            dict[Redraws, tuple[Floats, Floats]](),
        )
        for out, (redraws, sums, is_scan) in zip(found[0], self.views, strict=True):
            if redraws not in drawn:
                own = redraws.combinations(labels, self.dtype)
                drawn[redraws] = own, ratio(1.0, redraws.squared_lengths(own))
            combinations, inverse = drawn[redraws]
            if sums.ndim == 2:
                out[:] = quadratic(combinations, sums) * inverse
            else:
                terms = redraws.squares(combinations, sums)
                out[:] = (
                    terms.max(axis=1) if is_scan else terms @ np.ones(terms.shape[1], self.dtype)
                ) * inverse
        return found

    def tally(self, observed: Floats, seen: Floats) -> Callable[[Floats], Ints]:
        return Fused(self, observed, seen)

    def only(self, tests: Mask) -> Self:
        return self

    def named(self, strengths: Floats) -> int:
        return plainest(self.plan, strengths, 1)


def effect_of(kernel: Floats, contrast: Contrast) -> tuple[Uncertainty, float]:
    """The contrast's unbiased effect, from a kernel between units, and the variance that it explains.

    The estimate's own variance is judged by what is left once the contrast is adjusted for too.
    """
    tested, emphasis, count = contrast.tested, contrast.emphasis, len(kernel)
    full, pairs = contrast.with_tested_adjusted_for(), tested * emphasis @ tested.T
    kept = np.ones(len(emphasis))
    if contrast.is_blocked:  # pairs within a stratum are left out
        is_own = contrast.stratum[:, None] == contrast.stratum
        kept, pairs = 1 - np.vecdot(tested.T**2 @ is_own, tested.T**2), pairs * ~is_own
    towards = completed(kernel, contrast) @ tested
    explained = ratio(np.vecdot(tested.T, towards.T), kept)
    estimate = float(emphasis @ explained)

    left = full.projected(completed(kernel, full))
    leverage = (
        np.vecdot(full.basis, full.basis)
        + contrast.is_blocked / np.bincount(contrast.stratum)[contrast.stratum]
    )
    restored = 1 / np.sqrt(np.maximum(1 - leverage, 0.1))
    terms = pairs * left * restored * restored[:, None]
    influence = np.vecdot(tested * emphasis, full.residual(towards)) * restored
    if contrast.is_blocked:
        terms, influence = (
            sum_by_pair(terms / restored / restored[:, None], contrast.stratum),
            np.bincount(contrast.stratum, influence / restored),
        )
    information = (
        pairs.diagonal() if not contrast.is_blocked else np.bincount(contrast.stratum, tested**2 @ emphasis)
    )
    return uncertainty_of(estimate, terms, influence, information, contrast.freedom), float(
        explained.sum()
    ) / count


def uncertainty_of(
    estimate: float, terms: Floats, influence: Floats, information: Floats, most: int
) -> Uncertainty:
    """From the noise that each pair of replicates adds, and that each adds alone. `most` bounds the freedom."""
    floor, jackknife = 2 * float(np.vdot(terms, terms)), 4 * float(influence @ influence)
    steepest = 4 * largest_eigenvalue(terms.__matmul__, terms[np.vecdot(terms, terms).argmax()])
    freedom = max(min(information.sum() ** 2 / (information @ information) - 1, most), 1)
    return Uncertainty.fitted(estimate, floor, jackknife, steepest, freedom)


def effect_of_bins(
    kernels: Sequence[Floats], lengths: Floats, contrast: Contrast
) -> tuple[Uncertainty, float]:
    """The same from a kernel between bins for each tested column. `lengths` is their squares, by bin and column."""
    scale = ratio(1.0, lengths.sum(axis=0) ** 2 - np.sum(lengths**2, axis=0))
    share = lengths @ contrast.emphasis / (lengths @ contrast.emphasis).sum()
    kernel = np.tensordot(contrast.emphasis * scale, kernels, 1) * (1 - share @ share)
    # Each bin is then one unit of a contrast with a single column.
    root, count = np.sqrt(share), len(share)
    alone = replace(
        contrast,
        units=np.arange(count),
        tested=root[:, None],
        emphasis=np.ones(1),
        basis=np.empty((count, 0)),
        stratum=np.arange(count),
        is_blocked=False,
    )
    found = effect_of(kernel * ratio(1.0, np.outer(root, root)), alone)[0]
    explained = np.array([own.sum() - np.trace(own) for own in kernels]) * scale
    return replace(found, estimate=float(contrast.emphasis @ explained)), float(explained.sum()) / len(
        contrast.units
    )
