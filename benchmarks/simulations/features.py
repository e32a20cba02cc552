"""The linear-time path at 20,000 rows: its power, level and coverage, and the choice of features."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

import gmmd
from benchmarks.common import literal
from benchmarks.common.alternatives import ALTERNATIVES, Alternative
from benchmarks.common.bench import Bench
from benchmarks.common.calls import FEW_PERMUTATIONS, GAUSSIAN, compare
from benchmarks.common.figures import coverage, covers, false_positives, power, power_gain
from benchmarks.common.normal import NormalGroups
from benchmarks.common.search import reach_power

SIZES = 10_000, 10_000
PILOT_SIZES = 800, 800
FEATURES = gmmd.Features(threads=1)


def calibrated(alternative: Alternative, runs: int, seed: list[int]) -> float:
    """The strength for 80% power, found by the exact test on fewer rows and carried over as 1/√n."""

    def pvalue_at(rng: Generator, strength: float) -> float:
        return compare(alternative.draw(rng, PILOT_SIZES, strength)).pvalue

    return reach_power(pvalue_at, 0.02, 1, runs, seed).value * (PILOT_SIZES[0] / SIZES[0]) ** 0.5


def power_trial(alternative: Alternative, strength: float, rng: Generator) -> list[float]:
    groups = alternative.draw(rng, SIZES, strength)
    return [compare(groups).pvalue, compare(groups, engine=FEATURES).pvalue]


def against_exact(bench: Bench) -> None:
    with bench.table(
        "Default test", "Alternative", "Strength", "Exact", "Features", "Gain in points"
    ) as table:
        cases, found = table.select(ALTERNATIVES), []
        searches = (
            partial(calibrated, case, bench.runs or 60, bench.seed_for(name)) for name, case in cases.items()
        )
        for (name, case), strength in zip(cases.items(), list(bench.map(searches)), strict=True):
            found.append(bench.simulate(name, partial(power_trial, case, strength), 15))
            exact, features = found[-1]
            table.row(name, f"{strength:.3f}", power(exact), power(features), power_gain(features, exact))
        if cases == ALTERNATIVES:
            exact, features = np.hstack(found)
            gain = power_gain(features, exact).at_least(-10)
            table.row("average", "", power(exact).between(0.7, 0.9), power(features), gain)


def validity_trial(case: NormalGroups, kernel: Any, engine: gmmd.Features, rng: Generator) -> list[float]:
    result = compare(case.draw(rng), kernel=kernel, engine=engine, scale=False, permutations=FEW_PERMUTATIONS)
    return [result.pvalue, covers(result.confidence_interval(), case.gmmd(result.bandwidth))]


def validity(bench: Bench) -> None:
    # With fewer landmarks than columns, the approximation's own error is most of the interval.
    coarse = gmmd.Features(rank=16, threads=1)
    settings = [("default", "auto", FEATURES, 10, 0.0), ("Gaussian", GAUSSIAN, FEATURES, 10, 0.5)]
    settings += [("Gaussian", GAUSSIAN, coarse, 30, shift) for shift in (0.0, 0.5)]
    with bench.table("Level and coverage", "Data", "False positives", "Covered") as table:
        for test, kernel, engine, columns, shift in settings:
            case = NormalGroups(SIZES, columns, shift)
            if table.wants(name := f"{case}, {test}, rank {engine.rank}"):
                pvalues, covered = bench.simulate(name, partial(validity_trial, case, kernel, engine), 200)
                table.row(name, "" if shift else false_positives(pvalues, is_exact=True), coverage(covered))


def fourier_trial(name: str, strength: float, bandwidth: float, rank: int, rng: Generator) -> list[float]:
    sizes = 2000, 2000
    groups = ALTERNATIVES[name].draw(rng, sizes, strength)
    test = partial(
        compare, groups, kernel=gmmd.Gaussian(bandwidth), scale=False, permutations=FEW_PERMUTATIONS
    )
    rows = np.concatenate(groups)
    angles = rows @ rng.normal(0, 1 / bandwidth, (rows.shape[1], rank // 2))
    members = literal.memberships(sizes, FEW_PERMUTATIONS)
    within = literal.within_from_features(np.hstack([np.cos(angles), np.sin(angles)]), members)
    nystrom = test(engine=gmmd.Features(rank=rank, threads=1))
    return [test().pvalue, nystrom.pvalue, literal.pvalue(within.sum(axis=1))]


def against_fourier(bench: Bench) -> None:
    # The alternative's strength, and a bandwidth that suits it.
    settings = {
        "dense shift": (0.22, 10.0),
        "correlation": (0.2, 3.0),
        "blobs": (0.45, 1.2),
        "digits": (0.25, 30.0),
    }
    header = "Alternative", "Exact", "Nyström", "Random Fourier", "Nyström's gain in points"
    with bench.table("Kinds of feature at rank 64", *header, note="One kernel, 2 × 2,000 rows.") as table:
        found = []
        for name, setting in table.select(settings).items():
            found.append(bench.simulate(name, partial(fourier_trial, name, *setting, 64), 60))
            table.row(name, *map(power, found[-1]), power_gain(*found[-1][1:]))
        if len(found) == len(settings):
            pooled = np.hstack(found)
            table.row("average", *map(power, pooled), power_gain(*pooled[1:]).at_least(0))


def run(bench: Bench) -> None:
    for part in against_exact, validity, against_fourier:
        part(bench)
