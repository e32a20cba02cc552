"""Whatever the sizes and strata, bins hold what they say, and only like bins can swap."""

import numpy as np
import pytest

from gmmd.design.binning import bin_units
from gmmd.design.design import Design
from gmmd.design.relabelling import swap_counts


def random_design(rng):
    groups = rng.choice([2, 3, 7, 40, 300])
    sizes = np.exp(rng.uniform(1, rng.uniform(2, 11 - np.log(groups) / 2), groups)).astype(int)
    group = np.repeat(np.arange(groups), sizes)
    count = rng.choice([0, 0, 3, 30, len(group) // 5 + 1]) if groups < 100 else 0
    stratum = np.unique_inverse(rng.integers(count, size=len(group)) ** 2 // count)[1] if count else None
    return Design(group, groups, stratum)


@pytest.mark.parametrize("seed", range(120))
def test_bins(seed):
    design = random_design(rng := np.random.default_rng(seed))
    binning = bin_units(design, rng)
    bins, used = binning.bins, binning.of_row >= 0
    assert np.array_equal(np.bincount(binning.of_row[used]), bins.size)
    assert np.array_equal(bins.group[binning.of_row[used]], design.group[used])
    for shared in bins.size, bins.stratum:
        assert len(set(zip(bins.swap, shared, strict=True))) == bins.swap.max() + 1
    if not binning.cut:
        assert np.array_equal(bins.group_sizes, design.comparable().sum(axis=0))
    # No group is lost, and most of each can swap unless it outweighs all the others.
    assert np.array_equal(bins.group_sizes > 0, design.comparable().any(axis=0))
    moves = np.count_nonzero(swap_counts(bins), axis=1)[bins.swap] > 1
    moving = np.bincount(bins.group, bins.size * moves, design.n_groups)
    second = np.sort(bins.group_sizes)[-2]
    assert np.all(moving >= 0.5 * np.minimum(bins.group_sizes, second))
