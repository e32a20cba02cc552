"""Covariates, several terms and unequal clusters: false positives, power and coverage, beside `adonis2`.

`adonis2` is a NumPy version of its marginal test, which permutes the residuals of the model without the term, on
the same scaled columns. For clusters it is given their means, since its permutations need clusters of one size.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

import gmmd
from benchmarks.common.bench import Bench
from benchmarks.common.figures import coverage, covers, power, power_gain, rate

ROWS, WIDTH, RESAMPLES = (60, 200, 2000), 5, 199
HOW: dict[str, Any] = {"method": gmmd.Permutation(RESAMPLES), "threads": 1}


def adonis2(y: np.ndarray, others: np.ndarray, tested: np.ndarray, rng: Generator) -> float:
    y, others = y / y.std(axis=0), np.c_[np.ones(len(y)), others]
    basis, count = np.linalg.qr(np.c_[others, tested])[0], others.shape[1]
    left = y - basis[:, :count] @ (basis[:, :count].T @ y)
    orders = [np.arange(len(y)), *(rng.permutation(len(y)) for _ in range(RESAMPLES))]
    squares = np.array([((basis.T @ left[order]) ** 2).sum(axis=1) for order in orders])
    f = squares[:, count:].sum(axis=1) / ((left**2).sum() - squares.sum(axis=1))
    return float(np.mean(f >= f[0] * (1 - 1e-12)))


def confounded(rows: int, count: int, acts: str, rng: Generator) -> tuple[np.ndarray, ...]:
    """Covariates with a correlation of 0.5, groups that follow their sum, their effects, and the noise."""
    x = (rng.normal(size=(rows, 1)) + rng.normal(size=(rows, count))) / np.sqrt(2)
    index, slopes = x.sum(axis=1) / x.sum(axis=1).std(), rng.normal(size=(count, WIDTH)) / np.sqrt(count)
    effects = np.exp(0.8 * x) @ slopes + np.sin(2 * index)[:, None] if acts == "curve" else x @ slopes
    noise = rng.normal(size=(rows, WIDTH)) * (np.exp(index / 2)[:, None] if acts == "noise" else 1)
    return x, rng.random(rows) < expit(1.5 * index), effects, noise


def covariate_trial(rows: int, count: int, acts: str, rng: Generator) -> list[float]:
    x, group, effects, noise = confounded(rows, count, acts, rng)
    y = effects + noise
    return [gmmd.compare(y, group, covariates=x, rng=rng, **HOW).pvalue, adonis2(y, x, group, rng)]


def factor_trial(rows: int, is_interaction: bool, is_uneven: bool, rng: Generator) -> list[float]:
    b = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    a, others = rng.random(rows) < np.array([0.25, 0.5, 0.75])[b], np.eye(3)[b][:, 1:]
    noise = rng.normal(size=(rows, WIDTH)) * (np.array([1, 1.5, 2.5])[b, None] if is_uneven else 1)
    y = 3 * rng.normal(size=(3, WIDTH))[b] + noise + is_interaction * 1.5 * a[:, None]
    fit = gmmd.model(
        y,
        "a * b" if is_interaction else "a + b",
        metadata=pd.DataFrame({"a": a, "b": np.array(list("uvw"))[b]}),
        rng=rng,
        **HOW,
    )
    theirs = (
        adonis2(y, np.c_[others, a], others * a[:, None], rng)
        if is_interaction
        else adonis2(y, others, a, rng)
    )
    return [np.nan_to_num(fit.terms[2 if is_interaction else 0].pvalue, nan=1), theirs]


def cluster_trial(
    rows: int, count: int, small: float, between: float, aged: bool, shift: float, rng: Generator
) -> list[float]:
    """A `small` share of the clusters have a fifth of the others' rows."""
    group = np.arange(count) < round(small * count)
    sizes = np.where(group, 1, 5) * rng.uniform(0.7, 1.3, count)
    sizes = (sizes * rows / sizes.sum()).round().astype(int).clip(1)
    cluster, age = np.repeat(np.arange(count), sizes), rng.normal(size=count) + group
    means = np.sqrt(between) * rng.normal(size=(count, WIDTH)) + (aged * 0.3 * age + shift * group)[:, None]
    y = means[cluster] + rng.normal(size=(len(cluster), WIDTH))
    result = gmmd.compare(
        y, group[cluster], clusters=cluster, covariates=age[cluster] if aged else None, rng=rng, **HOW
    )
    observed = np.add.reduceat(y, np.cumsum(sizes) - sizes) / sizes[:, None]
    return [result.pvalue, adonis2(observed, age[:, None][:, : int(aged)], group, rng)]


def power_trial(rows: int, count: int, change: str, size: float, rng: Generator) -> list[float]:
    x, group, effects, noise = confounded(rows, count, "line", rng)
    direction = rng.normal(size=WIDTH)
    changed = {
        "shift": noise + size * np.sqrt(WIDTH) * direction / np.linalg.norm(direction),
        "spread": noise * size,
        "shape": (rng.gamma(size, size=noise.shape) - size) / np.sqrt(size),
        "correlation": np.sqrt(1 - min(size, 1)) * noise + np.sqrt(size) * rng.normal(size=(rows, 1)),
    }[change]
    y = effects + np.where(group[:, None], changed, noise)
    return [gmmd.compare(y, group, covariates=x, rng=rng, **HOW).pvalue, adonis2(y, x, group, rng)]


def coverage_trial(rows: int, shift: float, groups: int, rng: Generator) -> list[float]:
    """Under the linear kernel the true effect is known."""
    x, group, effects, noise = confounded(rows, 2, "line", rng)
    group = group * rng.integers(1, groups, rows)
    result = gmmd.compare(
        effects + noise + shift * (group == 1)[:, None],
        group,
        covariates=x,
        kernel="linear",
        scale=False,
        rng=rng,
        **HOW,
    )
    truth = WIDTH * shift**2 * (1 + (groups - 2) * np.mean(group == 1))
    return [covers(result.confidence_interval(), truth)]


def _level_cells() -> dict[str, Any]:
    acts = {"line": "linear", "curve": "through a curve", "noise": "on the noise"}
    cells = {}
    for rows in ROWS:
        for count in 1, 2, 3:
            cells |= {
                f"{rows} rows, {count} covariates, {word}": partial(covariate_trial, rows, count, key)
                for key, word in acts.items()
            }
        for term, is_interaction in ("second factor", False), ("interaction", True):
            cells[f"{rows} rows, {term}"] = partial(factor_trial, rows, is_interaction, False)
            cells[f"{rows} rows, {term}, uneven noise"] = partial(factor_trial, rows, is_interaction, True)
        for count, small in (6, 1 / 2), (8, 1 / 2), (12, 1 / 3), (20, 1 / 2), (40, 1 / 4), (18, 2 / 3):
            for between in (0, 0.3) if rows > 2 * count else ():
                cells[f"{rows} rows, {count} clusters, variance between {between}"] = partial(
                    cluster_trial, rows, count, small, between, False, 0
                )
        cells[f"{rows} rows, 12 clusters and a covariate"] = partial(
            cluster_trial, rows, 12, 1 / 2, 0.1, True, 0
        )
    return cells


POWER = {
    "shift, 60 rows, 1 covariate": (60, 1, "shift", 0.45),
    "shift, 60 rows, 3 covariates": (60, 3, "shift", 0.45),
    "shift, 200 rows, 1 covariate": (200, 1, "shift", 0.23),
    "shift, 200 rows, 3 covariates": (200, 3, "shift", 0.23),
    "shift, 2000 rows, 3 covariates": (2000, 3, "shift", 0.075),
    "shift, 4000 rows, 3 covariates": (4000, 3, "shift", 0.053),
    "spread 1.3, 200 rows": (200, 2, "spread", 1.3),
    "skew, 400 rows": (400, 2, "shape", 0.5),
    "correlation 0.6, 200 rows": (200, 2, "correlation", 0.6),
}


def run(bench: Bench) -> None:
    with bench.table("False positives", "Study", "gmmd", "adonis2") as table:
        for name, trial in table.select(_level_cells()).items():
            ours, theirs = bench.simulate(name, trial, 1000)
            table.row(name, rate(ours <= 0.05).at_most(0.07), rate(theirs <= 0.05))
    with bench.table("Power", "Change", "gmmd", "adonis2", "Gain in points") as table:
        for name, settings in table.select(POWER).items():
            ours, theirs = bench.simulate(name, partial(power_trial, *settings), 400)
            table.row(
                name,
                power(ours),
                power(theirs),
                power_gain(ours, theirs).at_least(-10 if "shift" in name else 30),
            )
    with bench.table("Coverage", "Study", "95% interval") as table:
        cells = {
            f"{n} rows, shift {shift}, {k} groups": (n, shift, k)
            for n in (60, 200, 4000)
            for shift, k in ((0, 2), (0.3, 2), (1, 2), (0.5, 3))
        }
        for name, settings in table.select(cells).items():
            table.row(name, coverage(bench.simulate(name, partial(coverage_trial, *settings), 400)[0]))
