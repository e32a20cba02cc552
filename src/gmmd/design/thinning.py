"""Thin large clusters when cluster sizes follow the groups.

A large cluster's mean is less noisy, so sizes that differ by group would pass for a difference in the rows.
See docs/methods.md, Designs.
"""

import math

import numpy as np

from gmmd.arrays import Floats, Ints, places_in_runs
from gmmd.design.design import Design
from gmmd.design.draws import Draw


def thinning(design: Design, seed: int) -> tuple[Ints, str] | None:
    """The rows to keep and why, if sizes follow the groups. Only sizes and labels decide, never the values."""
    if (cluster := design.unit_of_row) is None or not _follows_groups(1 / np.bincount(cluster), design.group):
        return None
    # Down to the size at which a cluster is as noisy as those of the noisiest group are on average.
    harmonic = np.bincount(design.group) / np.bincount(design.group, 1 / np.bincount(cluster))
    most, order = max(1, round(float(harmonic.min()))), Draw.THINNING.rng(seed).permutation(len(cluster))
    order = order[np.argsort(cluster[order], kind="stable")]
    kept = np.sort(order[places_in_runs(cluster[order]) < most])
    return kept, f"cluster sizes differ by group, so clusters were thinned at random to {most:,}"


def _follows_groups(noise: Floats, group: Ints) -> bool:
    counts = np.bincount(group)
    means = np.bincount(group, noise) / counts
    errors = noise.std(ddof=1) * np.sqrt(1 / counts - 1 / len(group))
    beyond_chance = np.abs(means - noise.mean()) > math.sqrt(2 * math.log(15 * len(counts))) * errors
    return bool(means.max() > 1.2 * means.min() and beyond_chance.any())
