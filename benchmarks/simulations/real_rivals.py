"""The real packages on one example. This runs in the peers' environment, which has no gmmd."""

from collections.abc import Callable

import numpy as np

from benchmarks.timings.data import distance_matrix, normal_rows

SIZES = 12, 20, 31
PERMUTATIONS = 999
_LABELS = np.repeat(np.arange(len(SIZES)), SIZES)


def example() -> np.ndarray:
    """A weak shift, so that p is far from both its ends."""
    return normal_rows(sum(SIZES), 4) + 0.3 * (_LABELS == 1)[:, None]


def outcome(name: str) -> Callable[[], list[float]]:
    """A job that gives the package's statistic and p-value."""
    groups = np.split(example(), np.cumsum(SIZES)[:-1])
    if name == "hyppo":
        from hyppo.ksample import KSample

        found = KSample("Dcorr").test(*groups)[:2]
    elif name == "dcor":
        from dcor.homogeneity import energy_test

        test = energy_test(*groups, num_resamples=PERMUTATIONS, random_state=0)
        found = test.statistic, test.pvalue
    else:
        from skbio.stats.distance import DistanceMatrix, permanova

        test = permanova(
            DistanceMatrix(distance_matrix(example())), _LABELS, permutations=PERMUTATIONS, seed=0
        )
        found = test["test statistic"], test["p-value"]
    return lambda: [float(value) for value in found]
