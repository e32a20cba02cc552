"""What bins cost in power against permuting rows, and what fusing two weightings costs against the better."""

from functools import partial

import numpy as np
from numpy.random import Generator

from benchmarks.common import literal
from benchmarks.common.bench import Bench
from benchmarks.common.calls import GAUSSIAN, PERMUTATIONS, compare
from benchmarks.common.figures import power, power_gain
from benchmarks.common.normal import NormalGroups, by_name

# Shifts at which power is middling, where a loss shows most.
BINNED = by_name(
    NormalGroups((300, 400), 30, 0.38),
    NormalGroups((131, 263, 406), 10, 0.42),
    NormalGroups((30, 5000, 5000), 2, 0.62, shifted=0),
    NormalGroups((30, 5000, 5000), 2, 0.075, shifted=1),
)
ONE_SMALL_GROUP = by_name(
    NormalGroups((5, 200, 200), 5, 1.8, shifted=0),
    NormalGroups((5, 200, 200), 5, 0.42, shifted=1),
)


def trial(case: NormalGroups, rng: Generator) -> list[float]:
    """P-values of gmmd, then of permuted rows: both weightings fused, GMMD's weights, size weights."""
    groups = case.draw(rng)
    result = compare(groups, kernel=GAUSSIAN, scale=False)
    rows, sizes = np.concatenate(groups), np.array(case.sizes)
    members = literal.memberships(case.sizes, PERMUTATIONS)
    if case.columns <= 2:
        within = literal.within_from_features(literal.gaussian_factor(rows, result.bandwidth), members)
    else:
        kernel = np.exp(literal.distances(rows, "sqeuclidean") / (-2 * result.bandwidth**2))
        within = literal.within_from_kernel(kernel, members)
    gmmd_weights = (1 + (len(sizes) - 2) * case.shares) / (sizes * (sizes - 1)) + 2 / (len(rows) * sizes)
    statistics = np.array([gmmd_weights, 1 / sizes]) @ within.T
    return [result.pvalue, literal.fused_pvalue(statistics), *map(literal.pvalue, statistics)]


def run(bench: Bench) -> None:
    note = "Both fuse GMMD's weights with size weights. The `level` benchmark has the false positives."
    with bench.table("Bins against rows", "Data", "Bins", "Rows", "Gain in points", note=note) as table:
        for name, case in table.select(BINNED).items():
            ours, rows, *_ = bench.simulate(name, partial(trial, case), 400)
            table.row(name, power(ours), power(rows), power_gain(ours, rows).at_least(-3))
    header = "Data", "gmmd", "GMMD's weights", "Size weights", "Gain on the better, in points"
    with bench.table("Weightings", *header) as table:
        for name, case in table.select(ONE_SMALL_GROUP).items():
            ours, _, *pure = bench.simulate(name, partial(trial, case), 500)
            better = max(pure, key=lambda pvalues: power(pvalues).value)
            table.row(name, power(ours), *map(power, pure), power_gain(ours, better).at_least(-10))
