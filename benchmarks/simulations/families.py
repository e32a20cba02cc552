"""Family-wise error of `pairwise()` and `columns()` beside real differences, and the columns' ranking."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from benchmarks.common.bench import Bench
from benchmarks.common.calls import KERNELS, compare
from benchmarks.common.figures import false_positives, mean, power, rate, rejections
from benchmarks.common.normal import Sizes, sizes_name

IS_SHIFTED = np.arange(6) >= 4
SHIFTED_COLUMNS = [5, 21, 38]
POWER_NEAR_ONE = 0.99


def errors_and_finds(rows: Any, is_real: list[bool]) -> list[float]:
    """The least adjusted p-value among true null hypotheses, and the share of the others found."""
    adjusted, real = np.array([row.adjusted_pvalue for row in rows]), np.array(is_real)
    return [adjusted[~real].min(), rejections(adjusted[real]).mean()]


def pairs_trial(kernel: Any, control: int | None, rng: Generator) -> list[float]:
    groups = {label: rng.normal(0.6 * shifted, 1, (30, 5)) for label, shifted in enumerate(IS_SHIFTED)}
    rows = compare(groups, kernel=kernel).pairwise(control)
    return errors_and_finds(rows, [IS_SHIFTED[row.a] != IS_SHIFTED[row.b] for row in rows])


def columns_trial(sizes: Sizes, shift: float, rng: Generator) -> list[float]:
    import pandas

    labels = np.repeat(np.arange(len(sizes)), sizes)
    rows = rng.normal(size=(len(labels), 50))
    rows[: sizes[0], SHIFTED_COLUMNS] += shift
    frame = pandas.DataFrame(rows).add_prefix("x")
    result = compare(frame, labels)
    ranked = result.columns()
    is_real = [row.name in frame.columns[SHIFTED_COLUMNS] for row in ranked]
    return [*errors_and_finds(ranked, is_real), result.pvalue, all(is_real[: len(SHIFTED_COLUMNS)])]


def run(bench: Bench) -> None:
    families = {"all pairs": None, "against a control": 0}
    cases = {
        f"{family}, {test}": (kernel, control)
        for family, control in families.items()
        for test, kernel in KERNELS.items()
    }
    with bench.table(
        "Six groups of 30, two shifted", "Family", "Family-wise error", "Real ones found"
    ) as table:
        for name, case in table.select(cases).items():
            least, found = bench.simulate(name, partial(pairs_trial, *case), 500)
            table.row(name, false_positives(least), mean(found, ".2f"))

    settings = ((100, 100), 0.8), ((60, 60, 60), 1.0), ((100, 100), 0.45)
    shifts = {f"{sizes_name(sizes)}, shifted by {shift:g}": (sizes, shift) for sizes, shift in settings}
    header = "Data", "Family-wise error", "Real ones found", "Overall power", "The three rank first"
    note = f"The ranking has a target where overall power is at least {POWER_NEAR_ONE}."
    with bench.table("Fifty columns, three shifted", *header, note=note) as table:
        for name, case in table.select(shifts).items():
            least, found, overall, first = bench.simulate(name, partial(columns_trial, *case), 500)
            ranking = rate(first).at_least(0.95) if power(overall).value >= POWER_NEAR_ONE else rate(first)
            table.row(name, false_positives(least), mean(found, ".2f"), power(overall), ranking)
