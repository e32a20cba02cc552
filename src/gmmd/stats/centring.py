"""Remove f(x) + f(y) from sums by bin, so that only what tells groups apart is left."""

import numpy as np

from gmmd.arrays import Floats, Ints, ratio, run_starts, slices, sum_by
from gmmd.design.bins import Bins


def centre(sums: Floats, size: Floats, part: Ints, missing: Floats | float) -> Floats:
    """Centre a symmetric matrix in place, between each two parts, and return the effects taken out.

    Entry (a, b) adds up size[a] × size[b] pairs, less `missing` × size[a] on the diagonal. For single rows
    with `missing` 1 and one part, this is the U-centring of Székely and Rizzo (2014). The effects are by bin
    and part. See docs/methods.md, Centring.
    """
    parts, everyone, total = int(part.max()) + 1, np.arange(len(size)), np.bincount(part, size)
    spans, effects = slices(0, len(size), (1 << 17) // len(size)), np.empty((len(size), parts), sums.dtype)
    for span in spans:
        rows = sums[span]
        effects[span] = rows.sum(axis=1, keepdims=True) if parts == 1 else sum_by(rows.T, part, parts).T
    own = effects[everyone, part]
    between = effects.sum(keepdims=True) if parts == 1 else sum_by(effects, part, parts)
    for span in spans:
        effects[span] = (effects[span] - (size / (2 * total[part]))[span, None] * between[part[span]]) / total

    slack = total[part] - 2 * missing
    too_few = np.bincount(part, slack <= 1e-9 * total[part]) > 0  # their own block holds no information
    slack = np.where(too_few[part], 0, slack)
    common = np.bincount(part, ratio(own, slack)) / (1 + np.bincount(part, ratio(size, slack)))
    effects[everyone, part] = ratio(own - size * common[part], slack)

    sums[everyone, everyone] += 2 * effects[everyone, part] * missing
    for span in spans:
        if parts == 1:
            sums[span] -= effects[span] * size + size[span, None] * effects.T
        else:
            sums[span] -= effects[span][:, part] * size + size[span, None] * effects[:, part[span]].T
        if too_few.any():
            sums[span][(part[span, None] == part) & too_few[part]] = 0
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
