"""Level, bias and power with batches, matched pairs and repeated measures."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

import gmmd
from benchmarks.common import literal, studies
from benchmarks.common.bench import Bench
from benchmarks.common.calls import FEW_PERMUTATIONS, KERNELS, PERMUTATIONS, compare
from benchmarks.common.figures import false_positives, mean, power, power_gain, rate, rejections

quick = partial(compare, permutations=FEW_PERMUTATIONS)


def null_trial(name: str, kernel: Any, rng: Generator) -> list[float]:
    study = studies.draw(name, 0.0, rng)
    result = quick(study.rows, study.labels, kernel=kernel, **study.design)
    return [result.pvalue, quick(study.rows, study.labels, kernel=kernel).pvalue, result.statistic]


def nulls(bench: Bench) -> None:
    cases = {
        f"{study}, {test}": (study, kernel) for study in studies.STUDIES for test, kernel in KERNELS.items()
    }
    with bench.table("No difference", "Study", "False positives", "Design ignored", "Mean effect") as table:
        for name, (study, kernel) in table.select(cases).items():
            honoured, ignored, effects = bench.simulate(study, partial(null_trial, study, kernel), 1000)
            level = false_positives(honoured, is_exact=True)
            table.row(name, level, rate(rejections(ignored)), mean(effects, ".5f").near(0))


def effect_trial(name: str, rng: Generator) -> list[float]:
    study = studies.draw(name, 1.5, rng)
    estimate = partial(compare, study.rows, study.labels, scale=False, permutations=1, **study.design)
    fixed, default = estimate(kernel=gmmd.Gaussian(bandwidth=4.0)), estimate()
    truth = study.gmmd(fixed.bandwidth)
    return [truth, fixed.statistic - truth, default.statistic - study.gmmd(default.bandwidth)]


def effects(bench: Bench) -> None:
    note = "The Gaussian's bandwidth is 4. The default's truth is taken at the bandwidth it reports."
    with bench.table(
        "A shift", "Study", "True effect", "Bias, Gaussian", "Bias, default", note=note
    ) as table:
        for name in table.select(studies.STUDIES):
            truth, *errors = bench.simulate(name, partial(effect_trial, name), 400)
            table.row(name, f"{truth[0]:.4f}", *(mean(error, ".4f").near(0) for error in errors))


def pairs_trial(count: int, rng: Generator) -> list[float]:
    study = studies.pairs(count, 5 / count**0.5, rng)
    # Within pairs, PERMANOVA's F rises with the squared length of the summed differences.
    signs = rng.choice([-1.0, 1.0], (PERMUTATIONS + 1, count))
    signs[0] = 1
    permanova = literal.pvalue(((signs @ (study.rows[1::2] - study.rows[::2])) ** 2).sum(axis=1))
    ours = (compare(study.rows, study.labels, kernel=kernel, **study.design) for kernel in KERNELS.values())
    return [*(result.pvalue for result in ours), permanova]


def pairs(bench: Bench) -> None:
    header = "Study", "Test", "Power", "PERMANOVA within pairs", "Gain in points"
    with bench.table("Power with pairs", *header) as table:
        for name, count in table.select({"25 pairs": 25, "200 pairs": 200}).items():
            *ours, permanova = bench.simulate(name, partial(pairs_trial, count), 600)
            for test, pvalues in zip(KERNELS, ours, strict=True):
                gain = power_gain(pvalues, permanova)
                table.row(
                    name,
                    test,
                    power(pvalues),
                    power(permanova),
                    gain if test == "default" else gain.at_least(-5),
                )


def subjects_trial(kernel: Any, rng: Generator) -> list[float]:
    study = studies.subjects(12, 2.6, rng)
    subject = study.design["clusters"]
    means = np.array([study.rows[subject == one].mean(axis=0) for one in range(12)])
    on_rows = compare(study.rows, study.labels, kernel=kernel, clusters=subject)
    return [on_rows.pvalue, compare(means, np.arange(12) % 2, kernel=kernel).pvalue]


def subjects(bench: Bench) -> None:
    header = "Test", "With clusters", "On subjects' means", "Gain in points"
    with bench.table("Power with 6 against 6 subjects", *header) as table:
        for name, kernel in table.select(KERNELS).items():
            ours, on_means = bench.simulate("subjects", partial(subjects_trial, kernel), 600)
            table.row(name, power(ours), power(on_means), power_gain(ours, on_means).at_least(-5))


def run(bench: Bench) -> None:
    for part in nulls, effects, pairs, subjects:
        part(bench)
