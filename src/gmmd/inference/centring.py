"""Remove f(x) + f(y) from sums by bin, so that only what tells groups apart is left."""

from __future__ import annotations

import numpy as np

from gmmd.arrays import Floats, Ints, ratio, run_starts, slices, sum_by
from gmmd.designs.bins import Bins


def centre(sums: Floats, size: Floats, part: Ints, missing: Floats | float) -> Floats:
    """Centre a symmetric matrix in place, between each two parts, and return the effects taken out.

    Entry (a, b) adds up size[a] × size[b] pairs, less `missing` × size[a] on the diagonal. For single rows
    with `missing` 1 and one part, this is U-centring. The effects are by bin and part.
    """
    parts, everyone = int(part.max()) + 1, np.arange(len(size))
    total = np.bincount(part, size)
    rows = sums.sum(axis=1, keepdims=True) if parts == 1 else sum_by(sums, part, parts).T
    effects = rows / total - size[:, None] * (sum_by(rows, part, parts) / total / (2 * total[:, None]))[part]

    slack = total[part] - 2 * missing
    too_few = np.bincount(part, slack <= 1e-9 * total[part]) > 0  # their own block holds no information
    slack = np.where(too_few[part], 0, slack)
    own = rows[everyone, part]
    common = np.bincount(part, ratio(own, slack)) / (1 + np.bincount(part, ratio(size, slack)))
    effects[everyone, part] = ratio(own - size * common[part], slack)

    for span in slices(0, len(size), (1 << 17) // len(size)):
        if parts == 1:
            sums[span] -= effects[span] * size + size[span, None] * effects.T
        else:
            sums[span] -= effects[span][:, part] * size + size[span, None] * effects[:, part[span]].T
    sums[everyone, everyone] += 2 * effects[everyone, part] * missing
    if too_few.any():
        sums[(part[:, None] == part) & too_few[part]] = 0
    return effects


def centre_features(sums: Floats, bins: Bins) -> Floats:
    """Feature sums by bin, less what each bin's stratum would give it."""
    flat = sums.reshape(len(bins), -1)
    size = bins.size.astype(flat.dtype)[:, None]
    if bins.stratum[-1] == 0:
        centred: Floats = flat - size / size.sum() * flat.sum(axis=0)
    else:
        starts = run_starts(bins.stratum)
        centred = flat - size * (np.add.reduceat(flat, starts) / np.add.reduceat(size, starts))[bins.stratum]
    # What is left of a constant feature is rounding.
    centred *= np.einsum("ij,ij->j", centred, centred) > 1e-11 * np.einsum("ij,ij->j", flat, flat)
    return centred.reshape(sums.shape)
