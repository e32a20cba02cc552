"""The relabellings that a set of bins allows: counted, listed, or drawn at random."""

import math
from collections import Counter

import numpy as np

from gmmd.arrays import Ints
from gmmd.design.bins import Bins


def swap_counts(bins: Bins) -> Ints:
    """Bins by swap set and group."""
    cells = (int(bins.swap[-1]) + 1) * bins.n_groups
    return np.bincount(bins.swap * bins.n_groups + bins.group, minlength=cells).reshape(-1, bins.n_groups)


def log_arrangements(bins: Bins) -> tuple[float, float]:
    """Logarithms of the number of relabellings, and of how many merely rename alike groups."""
    counts = swap_counts(bins)
    total = sum(math.lgamma(size + 1) for size in counts.sum(axis=1).tolist())
    total -= sum(math.lgamma(size + 1) for size in counts[counts > 1].tolist())
    alike = Counter(column.tobytes() for column in counts.T)
    return total, sum(math.lgamma(count + 1) for count in alike.values())


def smallest_pvalue(bins: Bins) -> float:
    """The least that any number of relabellings could give, kept above zero."""
    total, alike = log_arrangements(bins)
    return max(math.exp(alike - total), 1e-300)


def listed_labels(bins: Bins, span: slice) -> Ints:
    """A span of the list of every relabelling, one a row. The observed one is first in the list.

    A place in the list is read digit by digit: each bin's label splits the arrangements of those after it.
    """
    places, seats = np.arange(span.start, span.stop), iter(np.lexsort((bins.group, bins.swap)).tolist())
    labels, rows = np.empty((len(places), len(bins)), np.int16), np.arange(len(places))
    for counts in swap_counts(bins):
        total = math.factorial(counts.sum()) // math.prod(map(math.factorial, counts.tolist()))
        places, own = np.divmod(places, total)
        ways, left = np.full(len(rows), total), np.tile(counts, (len(rows), 1))
        for remaining in range(counts.sum(), 0, -1):
            shares = ways[:, None] * left // remaining
            ends = shares.cumsum(axis=1)
            labels[:, next(seats)] = label = (ends > own[:, None]).argmax(axis=1)
            ways = shares[rows, label]
            own -= ends[rows, label] - ways
            left[rows, label] -= 1
    return labels


def random_labels(bins: Bins, count: int, seed: list[int]) -> Ints:
    """Uniform relabellings, one a row.

    Sorting keys made of swap set, random bits and label is four times as fast as shuffling.
    """
    swap_bits, label_bits = int(bins.swap[-1]).bit_length(), (bins.n_groups - 1).bit_length()
    # Keys that tie in their random bits would sort by label, so there are 16 bits more than bins need.
    crowd = int(np.bincount(bins.swap).max()).bit_length()
    width = 32 if swap_bits + label_bits + crowd + 16 <= 32 else 64
    dtype = np.dtype(f"u{width // 8}")
    cells = count * len(bins)
    keys = np.random.SFC64(seed).random_raw(-(-cells * width // 64)).view(dtype)[:cells].reshape(count, -1)
    keys &= dtype.type((1 << width - swap_bits) - (1 << label_bits))
    keys |= bins.swap.astype(dtype) << dtype.type(width - max(swap_bits, 1)) | bins.group.astype(dtype)
    keys.sort(axis=1)
    labels: Ints = keys.astype(np.int16)
    labels &= (1 << label_bits) - 1
    return labels
