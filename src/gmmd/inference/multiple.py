"""Many tests at once: how many permutations each needs, and adjusted p-values."""

from __future__ import annotations

import numpy as np

from gmmd.arrays import Floats
from gmmd.designs.bins import Bins
from gmmd.errors import InputError
from gmmd.inference.analysis import Analysis
from gmmd.inference.permutation import Relabellings
from gmmd.limits import LIMITS

# A test stops after this many permutations unless its p-value is then at most SMALL. Either way the level is
# exact: a p-value below SMALL comes from the second round, and one above it needed the first to be as small.
FIRST_ROUND = 999
SMALL = 0.01

ADJUSTMENTS = {
    "holm": "Holm's method for the family-wise error rate",
    "fdr": "Benjamini and Hochberg's method for the false discovery rate",
}
_ALIASES = {"fwer": "holm", "bh": "fdr", "fdr_bh": "fdr"}


def second_round(tests: int, n_resamples: int) -> int:
    """Enough that the smallest adjusted p-value is 0.005, rising to 0.025 for thousands of tests."""
    return min(max(n_resamples, min(200 * tests, max(40 * tests, 50_000))), LIMITS["permutations"])


def rounds(bins: Bins, most: int, analysis: Analysis) -> list[Relabellings]:
    """The first round and the second, or only the second if it tries every arrangement."""
    second = Relabellings.of(bins, most, analysis.relabelling_seed(2))
    if second.is_complete or most <= FIRST_ROUND:
        return [second]
    return [Relabellings.of(bins, FIRST_ROUND, analysis.relabelling_seed(1)), second]


def adjustment(name: str) -> str:
    name = _ALIASES.get(str(name).lower(), str(name).lower())
    if name not in ADJUSTMENTS:
        raise InputError(f"adjust= (--adjust) takes {' or '.join(map(repr, ADJUSTMENTS))}, not {name!r}.")
    return name


def adjusted(pvalues: Floats, name: str) -> Floats:
    order, count = np.argsort(pvalues), len(pvalues)
    result = np.empty(count)
    if name == "holm":
        result[order] = np.maximum.accumulate(pvalues[order] * np.arange(count, 0, -1))
    else:
        result[order] = np.minimum.accumulate((pvalues[order] * count / np.arange(1, count + 1))[::-1])[::-1]
    return np.minimum(result, 1)
