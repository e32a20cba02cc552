"""Slow, literal formulas on a whole kernel matrix, to check the fast paths against."""

from itertools import permutations

import numpy as np
from scipy.spatial.distance import cdist

import gmmd
from gmmd.design.relabelling import listed_labels, log_arrangements


def kernel_matrix(kernel, x, y=None, metric="euclidean"):
    x = np.asarray(x, float).reshape(len(x), -1)
    y = x if y is None else y
    d = cdist(x, y, metric)
    r = d / (getattr(kernel, "bandwidth", None) or 1)
    match kernel:
        case gmmd.Gaussian():
            return np.exp(-(r**2) / 2)
        case gmmd.Laplace() | gmmd.Matern(nu=0.5):
            return np.exp(-r)
        case gmmd.Matern(nu=1.5):
            return (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r)
        case gmmd.Matern(nu=2.5):
            return (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r)
        case gmmd.InverseMultiquadric():
            return (1 + r**2) ** -0.5
        case gmmd.Energy():
            return -(d**kernel.exponent)
        case gmmd.Linear():
            return x @ y.T
    raise AssertionError(kernel)


def gmmd2(matrix, labels, unbiased=True, eta=None):
    """Definition 1."""
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    eta = [len(rows) / len(labels) for rows in members] if eta is None else eta

    def inner(j, k):
        block = matrix[np.ix_(members[j], members[k])]
        if j == k and unbiased:
            return (block.sum() - np.trace(block)) / (len(block) * (len(block) - 1))
        return block.mean()

    table = [[inner(j, k) for k in range(len(members))] for j in range(len(members))]
    pairs = permutations(range(len(members)), 2)
    return sum(eta[k] * (table[j][j] + table[k][k] - 2 * table[j][k]) for j, k in pairs)


def arrangements(labels):
    return np.array(sorted(set(permutations(labels))))


def labelled(rng, sizes, columns=3, shift=0.0):
    """Normal rows in shuffled order, with the first group shifted."""
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return rng.normal(size=(len(labels), columns)) + shift * (labels == 0)[:, None], labels


def all_labels(bins):
    return listed_labels(bins, slice(0, round(np.exp(log_arrangements(bins)[0]))))
