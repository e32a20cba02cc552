"""How often 95% intervals cover the true effect, how wide they are, and the equivalence test's level."""

from functools import partial

import numpy as np
from numpy.random import Generator

import gmmd
from benchmarks.common import studies
from benchmarks.common.bench import Bench
from benchmarks.common.calls import GAUSSIAN, compare
from benchmarks.common.figures import Figure, coverage, covers, false_positives, mean, never, power, rate
from benchmarks.common.normal import NormalGroups, by_name

SIZES = (20, 20), (30, 50, 80), (500, 500)
SHIFTS = 0.0, 0.25, 0.75, 2.5
# Unscaled, so that the truth at the reported bandwidth has a closed form. The p-value is not used.
estimate = partial(compare, kernel=GAUSSIAN, scale=False, permutations=1)


def free_trial(case: NormalGroups, rng: Generator) -> list[float]:
    result = estimate(case.draw(rng))
    truth, interval = case.gmmd(result.bandwidth), result.confidence_interval()
    return [
        covers(interval, truth),
        covers(result.effect_size(), case.effect_size(result.bandwidth)),
        interval.high - interval.low,
        result.statistic - truth,
        result.equivalence(truth).pvalue if case.shift else np.nan,
    ]


def free_groups(bench: Bench) -> None:
    cases = [NormalGroups(sizes, width, shift) for sizes in SIZES for width in (1, 30) for shift in SHIFTS]
    header = "Data", "GMMD² covered", "Effect size covered", "Relative width", "Alike at the margin"
    note = "Width is relative to ±1.96 standard deviations of the estimate over the runs."
    with bench.table("Independent rows", *header, note=note) as table:
        for name, case in table.select(by_name(*cases)).items():
            effect, size, widths, errors, alike = bench.simulate(name, partial(free_trial, case), 1000)
            deviation = Figure(2 * 1.96 * errors.std(), 2 * 1.96 * errors.std() / np.sqrt(2 * len(errors)))
            width = mean(widths).over(deviation)
            table.row(
                name,
                coverage(effect),
                coverage(size),
                width.at_most(1.2) if case.shift == max(SHIFTS) else width,
                false_positives(alike) if case.shift else "",
            )


def weighted_trial(case: NormalGroups, rng: Generator) -> list[float]:
    result = estimate(case.draw(rng), method=gmmd.Normal())
    return [covers(result.confidence_interval(estimator="weighted"), case.gmmd(result.bandwidth))]


def weighted(bench: Bench) -> None:
    cases = by_name(*(NormalGroups(sizes, 5, shift) for sizes in SIZES for shift in (0.0, 0.75, 2.5)))
    note = "The theorem is a limit, so only the largest size has a target."
    with bench.table("Theorem 1's weighted interval", "Data", "Covered", note=note) as table:
        for name, case in table.select(cases).items():
            (covered,) = bench.simulate(name, partial(weighted_trial, case), 1000)
            table.row(name, coverage(covered) if case.sizes == SIZES[-1] else rate(covered))


def study_trial(name: str, shift: float, rng: Generator) -> list[float]:
    study = studies.draw(name, shift, rng)
    result = estimate(study.rows, study.labels, **study.design)
    return [covers(result.confidence_interval(), study.gmmd(result.bandwidth))]


def designed(bench: Bench) -> None:
    shifts = 0.0, 1.0, 3.0
    with bench.table("Coverage under designs", "Study", *(f"Shift {shift:g}" for shift in shifts)) as table:
        for name in table.select(studies.STUDIES):
            found = (bench.simulate(name, partial(study_trial, name, shift), 600) for shift in shifts)
            table.row(name, *(coverage(covered) for (covered,) in found))


def far_column_trial(shift: float, rng: Generator) -> list[float]:
    groups = rng.normal(size=(2, 120, 200))
    groups[0, :, 0] += shift
    results = (compare(list(groups), kernel=kernel, permutations=1) for kernel in (GAUSSIAN, "auto"))
    return [result.equivalence(0.2).pvalue for result in results]


def far_column(bench: Bench) -> None:
    cases = {"no column shifted": 0.0, "one column shifted by 10": 10.0}
    note = "The share of runs passed as alike, at 2 × 120 rows and a margin of 0.2."
    with bench.table("Equivalence with 200 columns", "Data", "Gaussian", "Default", note=note) as table:
        for name, shift in table.select(cases).items():
            one, default = bench.simulate(name, partial(far_column_trial, shift), 20)
            # A test that never passes anything would meet the second target, so the first has one too.
            table.row(name, power(one), never(default) if shift else power(default).at_least(0.5))


def run(bench: Bench) -> None:
    for part in free_groups, weighted, designed, far_column:
        part(bench)
