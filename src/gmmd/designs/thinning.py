"""Thin large clusters when cluster sizes follow the groups.

A large cluster's mean is less noisy, so sizes that differ by group would pass for a difference in the rows.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from gmmd.arrays import Floats, Ints, run_starts
from gmmd.designs.design import Design
from gmmd.errors import InputError
from gmmd.precomputed import Precomputed
from gmmd.samples import Factor, Samples, Stream


def thinned(samples: Samples, design: Design, rng: np.random.Generator) -> Samples:
    """The same samples, unless sizes follow the groups. Only sizes and labels decide, never the values."""
    if (cluster := design.unit_of_row) is None:
        return samples
    sizes = np.bincount(cluster)
    if not _follows_groups(1 / sizes, design.group):
        return samples
    # Down to the size at which a cluster is as noisy as those of the noisiest group are on average.
    most = max(1, round(float((np.bincount(design.group) / np.bincount(design.group, 1 / sizes)).min())))
    if isinstance(samples.rows, Stream):
        raise InputError(
            "Clusters are larger in some groups than in others, which would pass for a difference. Read the "
            f"data whole (--no-stream) so that they can be thinned, or keep at most {most:,} rows of each."
        )
    order = rng.permutation(len(cluster))
    order = order[np.argsort(cluster[order], kind="stable")]
    kept = np.sort(order[np.arange(len(order)) - run_starts(cluster[order])[cluster[order]] < most])
    reason = f"cluster sizes differ by group, so clusters were thinned at random to {most:,}"
    return _subset(samples, kept, reason)


def _follows_groups(noise: Floats, group: Ints) -> bool:
    counts = np.bincount(group)
    means = np.bincount(group, noise) / counts
    errors = noise.std(ddof=1) * np.sqrt(1 / counts - 1 / len(group))
    beyond_chance = np.abs(means - noise.mean()) > math.sqrt(2 * math.log(15 * len(counts))) * errors
    return bool(means.max() > 1.2 * means.min() and beyond_chance.any())


def _subset(samples: Samples, kept: Ints, reason: str) -> Samples:
    def part(factor: Factor) -> Factor:
        return replace(factor, codes=factor.codes[kept])

    rows, ids, notes = samples.rows, samples.ids, samples.notes
    return replace(
        samples,
        rows=rows.subset(kept) if isinstance(rows, Precomputed) else rows[kept],
        groups=part(samples.groups),
        strata=samples.strata and part(samples.strata),
        clusters=samples.clusters and part(samples.clusters),
        ids=kept if ids is None else [ids[row] for row in kept.tolist()],
        notes=replace(notes, rows_left_out={**notes.rows_left_out, reason: rows.shape[0] - len(kept)}),
    )
