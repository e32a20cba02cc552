"""Weights that make clusters of unequal size equally noisy. See docs/methods.md, Designs."""

import numpy as np

from gmmd.arrays import Floats, Ints, ratio
from gmmd.design.regression import Contrast
from gmmd.stats.contrasts import completed

# Ratios of the variance between clusters to that within, in units of one over a cluster's usual size.
_RATIOS = np.array([0, 0.1, 0.25, 0.6, 1.5, 4, 12, np.inf])


def weights_for(step: int, sizes: Ints) -> Floats:
    noise = (1 / sizes) / np.mean(1 / sizes)
    return np.ones(len(sizes)) if np.isinf(_RATIOS[step]) else 1 / np.sqrt(_RATIOS[step] + noise)


def _nearest(total: Floats | float, within: Floats | float) -> Ints:
    """The step whose share of noise within clusters is nearest to this one."""
    share = np.where(np.asarray(total) > 0, ratio(within, total), 0)
    return np.asarray(np.abs(np.minimum(share, 1)[..., None] - 1 / (1 + _RATIOS)).argmin(axis=-1))


def step_of_kernel(between: Floats, twins: Floats, contrast: Contrast, sizes: Ints) -> int:
    """From its values between the clusters' means, and among pairs of rows that share a cluster.

    Noise is measured by the mean square of inner products, since that is what a statistic's variance is made of.
    """
    gaps = (twins[::2, ::2] - twins[::2, 1::2] - twins[1::2, ::2] + twins[1::2, 1::2]) / 2
    np.fill_diagonal(gaps, 0)
    within = np.sqrt(np.sum(gaps**2) / max(gaps.size - len(gaps), 1))
    # The tested difference is taken out, or a chance one would move the weights in its own favour.
    full, freedom = contrast.with_tested_adjusted_for(), contrast.freedom
    left = full.projected(completed(between, full))
    total = np.sqrt(np.sum(left**2) / max(freedom * (freedom + 1) - 2 * len(left), 1))
    return int(_nearest(total, within * np.mean(1 / sizes)))


def steps_of_features(between: Floats, twins: Floats, contrast: Contrast, sizes: Ints) -> Ints:
    """The same for each feature alone."""
    total = np.sum(contrast.with_tested_adjusted_for().residual(between) ** 2, axis=0) / max(
        contrast.freedom, 1
    )
    return _nearest(total, np.mean((twins[::2] - twins[1::2]) ** 2, axis=0) / 2 * np.mean(1 / sizes))
