"""Bins of units that flip the sign of a contrast together. See docs/methods.md, Covariates."""

import numpy as np

from gmmd.arrays import Floats, Ints, run_starts
from gmmd.design.binning import BINS
from gmmd.design.bins import Bins
from gmmd.design.regression import Contrast, orthonormal

_LEAST_BINS = 24
_ROWS_A_COLUMN = 20  # in a bin, so that adjusting within it costs a twentieth of the information


def flip_bins(contrast: Contrast, rng: np.random.Generator, *, are_adjusted_alone: bool = False) -> Ints:
    """Each unit's bin. Strata that are taken out by their means stay whole."""
    block = contrast.stratum if contrast.is_blocked else np.arange(len(contrast.units))
    blocks, most = int(block[-1]) + 1, BINS
    if are_adjusted_alone:
        most = int(
            np.clip(len(block) // (_ROWS_A_COLUMN * max(contrast.plain.shape[1], 1)), _LEAST_BINS, BINS)
        )
    elif blocks <= BINS:
        return block
    count = -(-blocks // -(-blocks // most))  # as few as keep the bins of one size
    return np.asarray(rng.permutation(blocks) % count)[block]


def adjusted_alone(contrast: Contrast, of_unit: Ints) -> Floats:
    """The tested columns, with the plain ones projected off within each bin. Flipping a bin keeps that so."""
    tested, order = contrast.tested.copy(), np.argsort(of_unit.astype(np.int16), kind="stable")
    for own in np.split(order, run_starts(of_unit[order])[1:]):
        if len(own) > 4 * contrast.plain.shape[1] + 1 or not contrast.is_blocked:
            basis = orthonormal(contrast.plain[own])
            tested[own] -= basis @ (basis.T @ tested[own])
    return tested


def as_flips(count: int) -> Bins:
    """A pair of seats for each bin, so that their relabellings are the flips."""
    seats = np.arange(2 * count)
    return Bins(seats % 2, np.ones_like(seats), seats // 2, np.zeros_like(seats), 2)


def as_shuffles(stratum: Ints) -> Bins:
    """A group for each unit, so that their relabellings are the orders within strata."""
    return Bins(np.arange(len(stratum)), np.ones_like(stratum), stratum, stratum, len(stratum))
