"""Power with 3 and 10 groups, one changed, against hyppo's KSample, dcor's energy test and PERMANOVA."""

from functools import partial

import numpy as np
from numpy.random import Generator

from benchmarks.common.alternatives import ALTERNATIVES, Alternative
from benchmarks.common.bench import Bench, Failure
from benchmarks.common.calls import FEW_PERMUTATIONS, compare
from benchmarks.common.figures import Figure, power, power_gain
from benchmarks.common.normal import Sizes
from benchmarks.common.rivals import K_SAMPLE
from benchmarks.simulations import real_rivals
from benchmarks.timings.processes import Failed, Meter, peers_python

# The first group is the changed one. Sizes are shares of the rows that the better two-sample peer needs.
LAYOUTS = {
    "3 equal groups": (0.6,) * 3,
    "3 unequal groups, the smallest changed": (0.45, 0.9, 1.5),
    "3 unequal groups, the largest changed": (0.9, 0.45, 0.1),
    "10 equal groups": (0.55,) * 10,
    "10 unequal groups": (0.6, 0.08, 0.12, 0.16, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9),
}


def trial(alternative: Alternative, sizes: Sizes, rng: Generator) -> list[float]:
    groups = alternative.draw(rng, sizes)
    rows = alternative.pooled_for_peers(groups)
    theirs = (test(rows, sizes, FEW_PERMUTATIONS).pvalue for test in K_SAMPLE.values())
    return [compare(groups, permutations=FEW_PERMUTATIONS).pvalue, *theirs]


def powers(found: np.ndarray) -> tuple[list[Figure], Figure]:
    """Each test's power, and ours less the best of the others."""
    figures = [power(pvalues) for pvalues in found]
    best = 1 + np.argmax([figure.value for figure in figures[1:]])
    return figures, power_gain(found[0], found[best])


def layout(bench: Bench, title: str, shares: tuple[float, ...]) -> None:
    header = "Alternative", "Rows changed", "Default", *K_SAMPLE, "Gain on the best, in points"
    with bench.table(title, *header) as table:
        found = []
        for name, alternative in table.select(ALTERNATIVES).items():
            sizes = tuple(round(share * alternative.better_peer) for share in shares)
            found.append(bench.simulate(f"{title} {name}", partial(trial, alternative, sizes), 100))
            figures, gain = powers(found[-1])
            table.row(name, f"{sizes[0]} of {sum(sizes)}", *figures, gain.at_least(-12))
        if len(found) == len(ALTERNATIVES):
            figures, gain = powers(np.hstack(found))
            table.row("average", "", *figures, gain.at_least(0))


def agreement(bench: Bench) -> None:
    header = "Test", "Its statistic", "Relative difference", "Its p-value", "Ours less its"
    with bench.table("The NumPy rivals against the real packages", *header) as table:
        for name, test in table.select(K_SAMPLE).items():
            try:
                python = peers_python(bench.peers_python)
                statistic, pvalue = Meter(1, 1, 0, 600).job(real_rivals.outcome, python, name=name).value
            except Failed as failure:
                table.row(name, Failure(str(failure)))
                continue
            ours = test(real_rivals.example(), real_rivals.SIZES, real_rivals.PERMUTATIONS)
            difference = Figure(abs(ours.statistic / statistic - 1), style=".0e").at_most(1e-4)
            error = (2 * pvalue * (1 - pvalue) / real_rivals.PERMUTATIONS) ** 0.5
            table.row(
                name,
                f"{statistic:.6g}",
                difference,
                f"{pvalue:.3f}",
                Figure(ours.pvalue - pvalue, error).near(0),
            )


def run(bench: Bench) -> None:
    for title, shares in LAYOUTS.items():
        layout(bench, title, shares)
    agreement(bench)
