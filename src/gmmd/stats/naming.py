"""Say which view tells most about a difference. No p-value depends on this.

See docs/methods.md, Naming the difference.
"""

from collections.abc import Sequence

import numpy as np

from gmmd.arrays import Floats, largest_eigenvalue, ratio, sum_by, sum_by_pair
from gmmd.design.bins import Bins
from gmmd.embedding.default import CORRELATIONS, LOCAL, SHAPE, SPREAD
from gmmd.embedding.plan import Plan

# Past this −log p, the difference itself widens the permutation distribution, most of all for the views
# that see it best. They are then compared by the variation within groups.
_SATURATED = 20
# These views also see plainer differences, the more so when those are large, so they must be well ahead.
_PLAINNESS = {SPREAD: 0.9, CORRELATIONS: 0.85, SHAPE: 0.8, LOCAL: 0.6}


def most_telling(
    plan: Plan, strengths: Floats, bins: Bins, kernels: Sequence[Floats], scores: Sequence[Floats]
) -> int:
    """`strengths` are the views' −log p, and `kernels` and `scores` their centred sums."""
    power = 1 + (plan.is_adaptive and strengths.max() > _SATURATED)
    if power > 1:
        found = [_kernel_ratio(bins, kernel) for kernel in kernels]
        found += [
            _feature_ratio(bins, sums, view.is_scan, view.keeps_scale)
            for view, sums in zip(plan.feature_views, scores, strict=True)
        ]
        strengths = np.array(found) / np.add(found, 1) * (strengths > strengths.max() / 10)
    return plainest(plan, strengths, power)


def plainest(plan: Plan, strengths: Floats, power: int) -> int:
    return int(np.argmax(strengths * [_PLAINNESS.get(view.name, 1.0) ** power for view in plan.views]))


def _split(bins: Bins, sums: Floats) -> tuple[Floats, Floats]:
    """The sums by group over their standard deviations, and what the groups' means leave of each bin."""
    by_group = sum_by(sums, bins.group, bins.n_groups)
    means = by_group / bins.group_sizes[:, None]
    return by_group / np.sqrt(bins.group_sizes)[:, None], sums - bins.size[:, None] * means[bins.group]


def _start(bins: Bins) -> Floats:
    start: Floats = np.cos(np.arange(len(bins)) ** 2.0)[:, None]
    return start


def _kernel_ratio(bins: Bins, kernel: Floats) -> float:
    between = np.diag(sum_by_pair(kernel, bins.group)) @ (1 / bins.group_sizes)

    def within(vector: Floats) -> Floats:
        return _split(bins, kernel @ _split(bins, vector)[1].astype(kernel.dtype))[1]

    return float(ratio(between, largest_eigenvalue(within, _start(bins))))


def _feature_ratio(bins: Bins, sums: Floats, is_scan: bool, keeps_scale: bool) -> float:
    by_group, within = _split(bins, sums)
    between = np.einsum("ij,ij->j", by_group, by_group)
    variances = np.einsum("ij,ij->j", within, within) + 1e-6 * between
    if is_scan or len(between) == 1:
        return float(ratio(between, variances).max())
    scale = np.ones_like(variances) if keeps_scale else ratio(1.0, variances)
    largest = largest_eigenvalue(lambda vector: within @ (scale[:, None] * (within.T @ vector)), _start(bins))
    return float(ratio(between @ scale, largest + 1e-6 * between @ scale))
