"""Weights that make clusters of unequal size equally noisy. See docs/methods.md, Designs."""

import numpy as np

from gmmd.arrays import Floats, Ints, ratio
from gmmd.design.regression import Contrast
from gmmd.stats.contrasts import completed

# Ratios of the variance between clusters to that within, in units of one over a cluster's usual size.
_RATIOS = np.array([0, 0.1, 0.25, 0.6, 1.5, 4, 12, np.inf])
_BY_CHANCE = 2.0  # a mean square this many times its expected size


def weights_for(step: int, sizes: Ints) -> Floats:
    noise = (1 / sizes) / np.mean(1 / sizes)
    return np.ones(len(sizes)) if np.isinf(_RATIOS[step]) else 1 / np.sqrt(_RATIOS[step] + noise)


def _nearest(total: Floats | float, within: Floats | float) -> Ints:
    """The step whose share of noise within clusters is nearest to this one."""
    share = np.where(np.asarray(total) > 0, ratio(within, total), 0)
    return np.asarray(np.abs(np.minimum(share, 1)[..., None] - 1 / (1 + _RATIOS)).argmin(axis=-1))


def sizes_follow(contrast: Contrast, sizes: Ints) -> bool:
    """Whether the tested columns explain more of the clusters' sizes than they usually would by chance."""
    left = contrast.residual(np.column_stack([1 / sizes, np.log(sizes)]))
    chance = np.sum(left**2, axis=0) / (contrast.freedom + contrast.tested.shape[1])
    return bool((np.mean((contrast.tested.T @ left) ** 2, axis=0) > _BY_CHANCE * chance).any())


def step_of_kernel(between: Floats, twins: Floats, known: Contrast, sizes: Ints) -> int:
    """From its values between the clusters' means, less what is `known`, and among pairs of rows in one cluster.

    Noise is measured by the mean square of inner products, since that is what a statistic's variance is made of.
    """
    gaps = (twins[::2, ::2] - twins[::2, 1::2] - twins[1::2, ::2] + twins[1::2, 1::2]) / 2
    np.fill_diagonal(gaps, 0)
    within = np.sqrt(np.sum(gaps**2) / max(gaps.size - len(gaps), 1))
    left, freedom = known.projected(completed(between, known)), known.freedom
    total = np.sqrt(np.sum(left**2) / max(freedom * (freedom + 1) - 2 * len(left), 1))
    return int(_nearest(total, within * np.mean(1 / sizes)))


def steps_of_features(between: Floats, twins: Floats, known: Contrast, sizes: Ints) -> Ints:
    """The same for each feature alone."""
    total = np.sum(known.residual(between) ** 2, axis=0) / max(known.freedom, 1)
    return _nearest(total, np.mean((twins[::2] - twins[1::2]) ** 2, axis=0) / 2 * np.mean(1 / sizes))
