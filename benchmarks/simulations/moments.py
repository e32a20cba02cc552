"""False positives of `Moments()` under one kernel, far into the tail."""

from functools import partial

from numpy.random import Generator

import gmmd
from benchmarks.common.bench import Bench
from benchmarks.common.calls import GAUSSIAN, compare
from benchmarks.common.figures import false_positives
from benchmarks.common.nulls import Null, grid

CEILINGS = {0.05: 0.06, 0.001: 0.002}


def trial(null: Null, rng: Generator) -> list[float]:
    return [compare(null.draw(rng), kernel=GAUSSIAN, method=gmmd.Moments()).pvalue]


def run(bench: Bench) -> None:
    with bench.table("False positives", "Data", "Runs", *(f"At {level}" for level in CEILINGS)) as table:
        for name, null in table.select(grid(bench.full)).items():
            (pvalues,) = bench.simulate(name, partial(trial, null), 20_000)
            rates = (false_positives(pvalues, level, most=most) for level, most in CEILINGS.items())
            table.row(name, len(pvalues), *rates)
