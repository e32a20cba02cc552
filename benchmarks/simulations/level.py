"""False positives when no group differs."""

from functools import partial

from numpy.random import Generator

import gmmd
from benchmarks.common.bench import Bench
from benchmarks.common.calls import GAUSSIAN, KERNELS, compare
from benchmarks.common.figures import false_positives
from benchmarks.common.nulls import NORMAL_CEILINGS, Null, grid

BINNED = {Null((300, 400), 10): 2000, Null((30, 5000, 5000), 2): 200}


def trial(null: Null, rng: Generator) -> list[float]:
    groups = null.draw(rng)
    permuted = [compare(groups, kernel=kernel).pvalue for kernel in KERNELS.values()]
    return [*permuted, compare(groups, kernel=GAUSSIAN, method=gmmd.Normal()).pvalue]


def run(bench: Bench) -> None:
    cases = {name: (null, 2000) for name, null in grid(bench.full).items()}
    cases |= {f"{null}, binned": (null, runs) for null, runs in BINNED.items()}
    header = [f"{test} at {level}" for test in (*KERNELS, "Normal()") for level in NORMAL_CEILINGS]
    with bench.table("False positives", "Data", "Runs", *header) as table:
        for name, (null, runs) in table.select(cases).items():
            *permuted, normal = bench.simulate(name, partial(trial, null), runs)
            table.row(
                name,
                len(normal),
                *(
                    false_positives(pvalues, level, is_exact=null.is_exact)
                    for pvalues in permuted
                    for level in NORMAL_CEILINGS
                ),
                *(false_positives(normal, level, most=most) for level, most in NORMAL_CEILINGS.items()),
            )
