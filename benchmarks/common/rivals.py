"""Other packages' tests in plain NumPy, because the packages are too slow to simulate.

The rows are pooled in the groups' order. Benchmarks that use these tests also check them.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, logsumexp

from benchmarks.common.literal import distances, group_sums, memberships, pvalue, u_centred
from benchmarks.common.normal import Sizes


class Outcome(NamedTuple):
    statistic: float
    pvalue: float


def permanova(rows: np.ndarray, sizes: Sizes, permutations: int) -> Outcome:
    """Anderson's pseudo-F on Euclidean distances."""
    rows = rows - rows.mean(axis=0)
    between = (group_sums(rows, memberships(sizes, permutations)) ** 2).sum(axis=2) @ (1 / np.array(sizes))
    f = between / (len(sizes) - 1) / (((rows**2).sum() - between) / (len(rows) - len(sizes)))
    return Outcome(float(f[0]), pvalue(f))


def energy(rows: np.ndarray, sizes: Sizes, permutations: int) -> Outcome:
    """Székely and Rizzo's k-sample statistic, as in dcor's `energy_test`."""
    members, count, matrix = memberships(sizes, permutations), np.array(sizes), distances(rows)
    # The mean cancels below, and taking it out first saves float32's digits.
    means = group_sums(matrix - matrix.mean(), members) @ members.mT / np.outer(count, count)
    own = np.diagonal(means, axis1=1, axis2=2)
    apart = 2 * means - own[:, None] - own[:, :, None]
    statistics = (apart * np.outer(count, count) / np.add.outer(count, count)).sum(axis=(1, 2)) / 2
    return Outcome(float(statistics[0]), pvalue(statistics))


def ksample(rows: np.ndarray, sizes: Sizes, permutations: int) -> Outcome:
    """hyppo's `KSample("Dcorr")`, whose default is a chi-square p-value with no permutations."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    first, second = u_centred(distances(rows)), u_centred(1.0 * (labels[:, None] != labels))
    statistic = float(np.vdot(first, second) / np.sqrt(np.vdot(first, first) * np.vdot(second, second)))
    return Outcome(statistic, float(chdtrc(1, max(len(rows) * statistic + 1, 0))))


K_SAMPLE = {"hyppo": ksample, "dcor": energy, "PERMANOVA": permanova}


def mmd_fuse(rows: np.ndarray, permutations: int) -> float:
    """The p-value of Biggs, Schrab and Gretton's MMD-FUSE for equal groups, with its authors' defaults."""
    count = len(rows) // 2
    signs = 2 * memberships((count, count), permutations)[:, 0] - 1
    scores = []
    for metric, exponent, factor in ("cityblock", 1, 2**0.5), ("euclidean", 2, 0.5):
        matrix = distances(rows, metric).astype(np.float32)
        low, high = np.quantile(matrix[matrix > 0], [0.05, 0.95]).tolist()
        matrix **= exponent
        for bandwidth in np.linspace(low / 2, 2 * high, 10).tolist():
            kernel = np.exp(np.maximum(matrix * (-factor / bandwidth**exponent), -30))
            np.fill_diagonal(kernel, 0)
            # With equal groups, the unbiased MMD² is this quadratic form plus a multiple of the total.
            total, form = kernel.sum(dtype=float), np.vecdot(signs @ kernel, signs).astype(float)
            mmd = (total + form) / (2 * count * (count - 1)) - (total - form) / (2 * count**2)
            # The authors' code has λ = n(n − 1), the square of their paper's.
            scores.append(mmd * (count * (count - 1)) ** 1.5 / np.linalg.norm(kernel))
    return pvalue(logsumexp(scores, axis=0))
