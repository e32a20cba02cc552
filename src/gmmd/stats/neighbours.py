"""A contrast over blocks of time, with the pairs of neighbouring blocks left out. See docs/time.md, Method."""

from typing import Any

import numpy as np

from gmmd.arrays import Floats, Ints, Mask, largest_eigenvalue, ratio, sum_by_pair
from gmmd.design.regression import Contrast
from gmmd.stats.adjusted import uncertainty_of
from gmmd.stats.contrasts import OfUnits
from gmmd.stats.interval import Uncertainty

_LEFT_OVER = 1.1  # what the dependence that blocks tolerate adds to a sum's variance


class OfBlocks(OfUnits):
    """Its parts are the blocks. A product of neighbours is replaced by what centring alone would give."""

    def __init__(self, contrast: Contrast, block: Ints, is_shuffled: bool) -> None:
        places, part = np.unique_inverse(block)
        if is_shuffled:
            super().__init__(contrast, None, contrast.tested / contrast.weight[:, None])
        else:
            super().__init__(contrast, part)
        self.first = np.flatnonzero(np.diff(places) == 1)
        near = self.lengths[self.first, self.first + 1]
        # The noise is judged from each block with itself and its neighbours, and so not from the tested pairs.
        noise = np.trace(self.lengths) + 2 * near.sum()
        self.expected = near / max(noise, 0.1 * np.trace(self.lengths), 1e-300)

    def apart(self, matrix: Floats) -> Floats:
        first = self.first
        noise = np.trace(matrix) + 2 * matrix[first, first + 1].sum()
        matrix[first, first + 1] = matrix[first + 1, first] = noise * self.expected
        return matrix

    def squares(self, combinations: Floats, features: Floats) -> Floats:
        first = self.first
        excess = np.einsum("lij,lij->ij", features[:, first], features[:, first + 1])
        noise = np.einsum("lij,lij->j", features, features) + 2 * excess.sum(axis=0)
        excess -= np.outer(self.expected.astype(features.dtype), noise)
        together = np.einsum("lri,lri->ri", combinations[:, :, first], combinations[:, :, first + 1])
        return np.asarray(super().squares(combinations, features) - 2 * together @ excess)


def filled(kernel: Floats, contrast: Contrast, is_unknown: Mask) -> Floats:
    """The kernel with those entries that projecting turns into zeros, as near as can be to the ones it had."""
    from scipy.sparse.linalg import LinearOperator, cg

    def among(values: Any) -> Floats:
        matrix = np.zeros_like(kernel)
        matrix[is_unknown] = values
        return contrast.projected(matrix)[is_unknown]

    wanted = contrast.projected(kernel)[is_unknown]
    # The ridge holds still the entries that the others do not determine.
    operator: Any = LinearOperator((len(wanted),) * 2, lambda own: among(own) + 1e-9 * own)  # type: ignore[call-overload]
    kernel = kernel.copy()
    kernel[is_unknown] -= cg(operator, wanted, rtol=1e-7, atol=1e-13 * np.abs(kernel).max(), maxiter=60)[0]
    return kernel


def effect_in_time(kernel: Floats, contrast: Contrast, block: Ints) -> tuple[Uncertainty, float]:
    """Like `effect_of`, from the pairs of units that are at least two blocks apart."""
    tested, emphasis, full = contrast.tested, contrast.emphasis, contrast.with_tested_adjusted_for()
    is_near, part = np.abs(block - block[:, None]) <= 1, np.unique_inverse(block).inverse_indices
    kernel = filled(kernel * contrast.weight * contrast.weight[:, None], full, is_near)
    towards, pairs = kernel @ tested, tested * emphasis @ tested.T
    explained = np.vecdot(tested.T, towards.T)

    information = np.bincount(part, tested**2 @ emphasis)
    # Fitting takes a share of each block's noise with it, and the pairs that are left count for more.
    leverage = np.bincount(part, np.vecdot(full.basis, full.basis) * (tested**2 @ emphasis))
    kept = np.maximum(1 - ratio(leverage, information), 0.25)
    far = max(1 - float(np.vdot(pairs * is_near, pairs) / np.vdot(pairs, pairs)), 0.1)
    restored = np.sqrt(_LEFT_OVER / kept / np.sqrt(far))
    terms = sum_by_pair(pairs * full.projected(kernel), part)
    influence = np.bincount(part, np.vecdot(tested * emphasis, full.residual(towards)))
    found = uncertainty_of(
        float(emphasis @ explained),
        terms * restored * restored[:, None] / np.sqrt(far),
        influence * restored,
        information,
        len(information) - 1 - len(emphasis),
    )
    return found, float(explained.sum()) / len(kernel)


def effect_of_one_block(kernel: Floats, lone: int) -> tuple[Uncertainty, float]:
    """Of one block against the others, from how far each of those lies from the rest. They are of one length."""
    count, places = len(kernel), np.arange(len(kernel))
    is_other = (np.abs(places - places[:, None]) > 1) & (places != lone)
    gaps = np.eye(count) - is_other / is_other.sum(axis=1, keepdims=True)
    products, usual = gaps @ kernel @ gaps.T, places != lone
    distances, among = products.diagonal()[usual], products[np.ix_(usual, usual)] / (count - 1)
    estimate, floor = (
        float(products[lone, lone] - distances.mean()),
        float(distances.var(ddof=1)) * count / (count - 1),
    )
    steepest = 4 * largest_eigenvalue(among.__matmul__, among[distances.argmax()])
    # Along a difference that is all noise, this comes to twice the floor, as a jackknife's does.
    jackknife = 4 * float(np.mean(products[lone, usual] ** 2))
    return Uncertainty.fitted(estimate, floor, jackknife, steepest, count - 2), estimate * (
        count - 1
    ) / count**2
