"""The paper's two normal limits, what each correction does to its test, and the choice of γ."""

from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

import gmmd
from benchmarks.common.bench import Bench
from benchmarks.common.calls import FEW_PERMUTATIONS, GAUSSIAN, compare
from benchmarks.common.figures import Figure, coverage, false_positives, mean, power, rate, rejections
from benchmarks.common.normal import NormalGroups, by_name
from benchmarks.common.nulls import NORMAL_CEILINGS, ODD, TINY, UNEVEN, Null

AS_IN_THE_PAPER, CORRECTED = gmmd.Normal(gamma=0.5, corrected=False), gmmd.Normal(gamma=0.5)
GAMMAS = 0.05, 0.1, 0.2, 0.5, 1.0
STEPS = "As printed", "Factor 4 once", "Unbiased, weights shuffled and centred", "Full variance", "Skewness"
LARGEST = 500


def limit_trial(case: NormalGroups, rng: Generator) -> list[float]:
    kernel = gmmd.Gaussian(bandwidth=2.0)  # the theorems are for a fixed kernel
    found = compare(case.draw(rng), kernel=kernel, scale=False, method=AS_IN_THE_PAPER).asymptotics
    error = (found.weighted - case.gmmd(kernel.bandwidth)) * sum(case.sizes) ** 0.5
    return [error, found.variance if case.shift else found.null_variance]


def limits(bench: Bench) -> None:
    cases = by_name(*(NormalGroups((size,) * 3, 2, shift) for shift in (0, 1) for size in (30, 120, LARGEST)))
    header = "Data", "Simulated over plug-in variance", "Mean of z", "Skewness", "Within 1.96 of the mean"
    note = (
        "z is √n (weighted estimate − truth) over the plug-in deviation: Proposition 2's without a shift and "
        "Theorem 1's with one. Its mean is the diagonal's bias, which fades only as 1/√n."
    )
    with bench.table("Normal limits", *header, note=note) as table:
        for name, case in table.select(cases).items():
            errors, variances = bench.simulate(name, partial(limit_trial, case), 1000)
            z = errors / np.sqrt(variances)
            ratio = mean((errors - errors.mean()) ** 2).over(mean(variances))
            skewness = Figure(np.mean(((z - z.mean()) / z.std()) ** 3), (6 / len(z)) ** 0.5, ".2f")
            inside = np.abs(z - z.mean()) <= 1.96
            if case.sizes[0] == LARGEST:
                table.row(name, ratio.between(0.85, 1.15), mean(z, ".2f"), skewness, coverage(inside))
            else:
                table.row(name, ratio, mean(z, ".2f"), skewness, rate(inside))


def steps_trial(null: Null, rng: Generator) -> list[float]:
    groups = null.draw(rng)
    paper, corrected = (compare(groups, method=method) for method in (AS_IN_THE_PAPER, CORRECTED))
    found = corrected.asymptotics
    unbiased = found.weighted * (sum(null.sizes) / found.null_variance) ** 0.5
    return [*ndtr(-np.array([paper.z / 2, paper.z, unbiased, corrected.z])), corrected.pvalue]


def corrections(bench: Bench) -> None:
    even = (50, 50, 50)
    cases = Null(even, 2), Null(ODD, 2), Null(even, 10), Null(even, 100), Null(even, 2, "alternating")
    note = "False positives at γ = 0.5. Each column adds a correction, and the last is `Normal()`."
    with bench.table("Corrections", "Data", "Level", *STEPS, note=note) as table:
        for name, null in table.select({str(null): null for null in (*cases, Null(TINY, 1))}).items():
            *earlier, last = bench.simulate(name, partial(steps_trial, null), 1000)
            for level, most in NORMAL_CEILINGS.items():
                rates = (rate(rejections(pvalues, level)) for pvalues in earlier)
                table.row(name, level, *rates, false_positives(last, level, most=most))


def gamma_trial(case: Null | NormalGroups, rng: Generator) -> list[float]:
    groups = case.draw(rng)
    methods = *(gmmd.Normal(gamma=gamma) for gamma in GAMMAS), gmmd.Permutation(FEW_PERMUTATIONS)
    return [compare(groups, kernel=GAUSSIAN, method=method).pvalue for method in methods]


def gammas(bench: Bench) -> None:
    tests = *(f"γ = {gamma:g}" for gamma in GAMMAS), "Permutation"
    nulls = Null(TINY, 1), Null(ODD, 10), Null(UNEVEN, 5, "heavy-tailed")
    with bench.table("False positives by γ", "Data", "Level", *tests) as table:
        for name, null in table.select({str(null): null for null in nulls}).items():
            found = bench.simulate(name, partial(gamma_trial, null), 1000)
            for level, most in NORMAL_CEILINGS.items():
                table.row(name, level, *(false_positives(pvalues, level, most=most) for pvalues in found))
    shifted = NormalGroups(TINY, 1, 1.1), NormalGroups(ODD, 10, 0.8), NormalGroups((200,) * 3, 2, 0.3)
    with bench.table("Power by γ", "Data", *tests) as table:
        for name, case in table.select(by_name(*shifted)).items():
            table.row(name, *map(power, bench.simulate(name, partial(gamma_trial, case), 400)))


def run(bench: Bench) -> None:
    for part in limits, corrections, gammas:
        part(bench)
