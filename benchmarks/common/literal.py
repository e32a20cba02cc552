"""Permutation tests written straight from their formulas. They permute rows and share no code with gmmd."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata

from benchmarks.common.normal import Sizes


@lru_cache(maxsize=1)
def memberships(sizes: Sizes, permutations: int) -> np.ndarray:
    """Relabellings by groups by rows, as 0 or 1. The first is the observed one."""
    labels = np.tile(np.repeat(np.arange(len(sizes), dtype=np.int8), sizes), (permutations + 1, 1))
    labels[1:] = np.random.default_rng(0).permuted(labels[1:], axis=1)
    return (labels[:, None] == np.arange(len(sizes))[:, None]).astype(np.float32)


def group_sums(values: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Relabellings by groups by the columns of `values`."""
    sums = members.reshape(-1, len(values)) @ values.astype(np.float32)
    return sums.reshape(*members.shape[:2], -1)


def pvalue(statistics: np.ndarray) -> float:
    return float(np.mean(statistics >= statistics[0]))


def fused_pvalue(statistics: np.ndarray) -> float:
    """For several statistics by relabellings: the sum of their reciprocal p-values, calibrated in turn."""
    return pvalue((1 / rankdata(-statistics, method="max", axis=1)).sum(axis=0))


def distances(rows: np.ndarray, metric: str = "euclidean") -> np.ndarray:
    return squareform(pdist(rows, metric))


def u_centred(matrix: np.ndarray) -> np.ndarray:
    """With a zero diagonal and zero row sums."""
    count = len(matrix)
    sums = matrix.sum(axis=1) - np.diag(matrix)
    centred = matrix - (sums + sums[:, None]) / (count - 2) + sums.sum() / ((count - 1) * (count - 2))
    np.fill_diagonal(centred, 0)
    return centred


def within_from_kernel(kernel: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The U-centred kernel's sums within groups, by relabellings and groups."""
    return np.vecdot(group_sums(u_centred(kernel), members), members)


def within_from_features(features: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The same for the kernel `features @ features.T`, up to a constant for each group."""
    features = features - features.mean(axis=0)
    sums = group_sums(np.column_stack([features, (features**2).sum(axis=1)]), members)
    # Centred features leave each row's sum off the diagonal at minus its squared norm.
    share = 1 - 2 * (members[0].sum(axis=1) - 1) / (len(features) - 2)
    return (sums[..., :-1] ** 2).sum(axis=2) - share * sums[..., -1]


def gaussian_factor(rows: np.ndarray, bandwidth: float, tolerance: float = 1e-5) -> np.ndarray:
    """Features whose products are within the tolerance of the kernel, by pivoted Cholesky."""
    factor, residual = np.empty((0, len(rows))), np.ones(len(rows))
    while residual[pivot := residual.argmax()] > tolerance:
        column = np.exp(-((rows - rows[pivot]) ** 2).sum(axis=1) / (2 * bandwidth**2))
        column = (column - factor[:, pivot] @ factor) / np.sqrt(residual[pivot])
        factor, residual = np.vstack([factor, column]), residual - column**2
    return factor.T
