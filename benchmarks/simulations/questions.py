"""How often gmmd stops to ask about sequencing depth or subjects, and its false positives when it is answered."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

import gmmd
from benchmarks.common.bench import Bench
from benchmarks.common.figures import false_positives, rate

# Samples a group, taxa, the shallow group's depth, and how closely samples follow the community.
READS = {
    "10 + 10, 50 taxa": (10, 50, 2000, 200.0),
    "30 + 30, 300 taxa": (30, 300, 2000, 100.0),
    "30 + 30, 300 taxa, no variation but the draw": (30, 300, 5000, np.inf),
    "150 + 150, 1,000 taxa": (150, 1000, 1500, 500.0),
}
# Subjects a group, and rows a subject.
STUDIES = {"3 × 200": (3, 200), "5 × 10": (5, 10), "20 × 4": (20, 4), "300 × 2": (300, 2)}


def pvalue(data: Any, by: Any, rng: Generator, **options: Any) -> float:
    """2 stands for a question."""
    try:
        return gmmd.compare(data, by, method=gmmd.Permutation(199), threads=1, rng=rng, **options).pvalue
    except gmmd.InputError as error:
        if "advice" not in error.fields:
            raise
        return 2.0


def depth_trial(size: int, taxa: int, depth: int, closeness: float, rng: Generator) -> list[float]:
    community, groups = rng.lognormal(0, 2, taxa), np.repeat([0, 1], size)
    community /= community.sum()
    shares = community if closeness == np.inf else rng.dirichlet(closeness * community + 1e-3, 2 * size)
    counts = rng.multinomial((depth * 10**groups * rng.lognormal(0, 0.3, 2 * size)).astype(int), shares)
    calls = [{}, {"metric": "bray"}, {"transform": "rarefy"}, {"transform": "rarefy", "metric": "bray"}]
    calls += [
        {"transform": "rarefy", "metric": "jaccard"},
        {"transform": "proportions", "metric": "bray"},
        {"transform": "clr"},
    ]
    return [pvalue(counts, groups, rng, **options) for options in calls]


def subject_trial(subjects: int, rows: int, correlation: float, rng: Generator) -> list[float]:
    subject = np.repeat(np.arange(2 * subjects), rows)
    values = np.sqrt(correlation) * rng.normal(size=(2 * subjects, 5))[subject]
    values += np.sqrt(1 - correlation) * rng.normal(size=values.shape)
    frame = pd.DataFrame(values).add_prefix("x").assign(unit=[f"u{own}" for own in subject], arm=subject % 2)
    return [pvalue(frame, "arm", rng), pvalue(frame, "arm", rng, clusters=False)]


def run(bench: Bench) -> None:
    header = (
        "Asked",
        "Asked, Bray–Curtis",
        "Rarefied",
        "Rarefied, Bray–Curtis",
        "Rarefied, Jaccard",
        "Proportions",
        "CLR",
    )
    with bench.table("Null reads, tenfold depth: questions, then false positives", "Data", *header) as table:
        for name, settings in table.select(READS).items():
            found = bench.simulate(name, partial(depth_trial, *settings), 1000)
            asked = (rate(own == 2).at_least(0.99) for own in found[:2])
            rarefied = (false_positives(own, most=0.06) for own in found[2:])
            table.row(
                name,
                *asked,
                *rarefied,
            )
    header = "Correlation", "Asked", "False positives", "With clusters=False"
    with bench.table("Null studies with a column of subjects", "Subjects × rows", *header) as table:
        for name, settings in table.select(STUDIES).items():
            for correlation in 0, 0.02, 0.1, 0.4:
                default, overruled = bench.simulate(
                    f"{name} {correlation}", partial(subject_trial, *settings, correlation), 400
                )
                table.row(
                    name, correlation, rate(default == 2), rate(default <= 0.05), rate(overruled <= 0.05)
                )
