"""Rows a group for 80% power on alternatives that played no part in the default test's design.

Once the design is tuned on them they are no longer a fair check, and new ones are needed.
"""

from functools import partial

import numpy as np
from numpy.random import Generator

from benchmarks.common import rivals
from benchmarks.common.alternatives import ALTERNATIVES, PUBLISHED_ERROR, Alternative, dataset
from benchmarks.common.bench import Bench
from benchmarks.common.calls import GAUSSIAN
from benchmarks.common.figures import Figure, geometric_mean
from benchmarks.common.search import gmmd_test, rows_needed

MOST_ROWS = 400


def mixed_shifts(rng: Generator, count: int, strength: float) -> np.ndarray:
    """A drifting series of 30 readings, of which six move up or down."""
    lags = np.abs(np.subtract.outer(np.arange(30), np.arange(30)))
    shifts = np.zeros(30)
    shifts[[2, 7, 13, 14, 22, 27]] = 0.45, -0.35, 0.3, 0.4, -0.45, -0.3
    return rng.normal(size=(count, 30)) @ np.linalg.cholesky(0.5**lags).T + strength * shifts


def skew(rng: Generator, count: int, strength: float) -> np.ndarray:
    """Three of six columns lean to the right, with the same mean and variance."""
    rows = rng.normal(size=(count, 6))
    if strength:
        shape = 1.5 / strength**2
        rows[:, :3] = (rng.gamma(shape, size=(count, 3)) - shape) / shape**0.5
    return rows


def dropouts(rng: Generator, count: int, strength: float) -> np.ndarray:
    """Log counts of 40 genes at uneven depths; ten drop to zero more often, with the same mean count."""
    lost = 0.1 + 0.17 * strength * (np.arange(40) % 4 == 0)
    rates = np.geomspace(0.5, 30, 40) / (1 - lost) * rng.lognormal(0, 0.3, (count, 1))
    return np.log1p(rng.poisson(rates * rng.gamma(3, 1 / 3, (count, 40))) * (rng.random((count, 40)) > lost))


def subpopulation(rng: Generator, count: int, strength: float) -> np.ndarray:
    """One row in seven is of a new type, marked in four columns of 15."""
    marks = np.pad([2.5, -2.5, 2.5, 2.5], (0, 11))
    return rng.normal(size=(count, 15)) + (rng.random((count, 1)) < strength / 7) * marks


def one_pair(rng: Generator, count: int, strength: float) -> np.ndarray:
    """Two columns of eight go from a negative correlation to a positive one."""
    rows, rho = rng.normal(size=(count, 8)), 0.9 * strength - 0.4
    rows[:, 1] = rho * rows[:, 0] + (1 - rho**2) ** 0.5 * rows[:, 1]
    return rows


def rotation(rng: Generator, count: int, strength: float) -> np.ndarray:
    """A three-axis sensor is mounted at an angle."""
    cos, sin = np.cos(0.45 * strength), np.sin(0.45 * strength)
    turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    mount = np.linalg.qr(np.random.default_rng(3).normal(size=(3, 3))).Q
    return rng.normal(0, [3, 1, 0.6], (count, 3)) @ turn @ mount


def nonlinear(rng: Generator, count: int, strength: float) -> np.ndarray:
    """Two columns of four come to share their magnitude, and stay normal and uncorrelated."""
    rows = rng.normal(size=(count, 4))
    tied = np.sign(rows[:, 1]) * np.abs(rows[:, 0])
    rows[:, 1] = np.where(rng.random(count) < 0.9 * strength, tied, rows[:, 1])
    return rows


def mixture_weights(rng: Generator, count: int, strength: float) -> np.ndarray:
    """Of eight cell types in 12 columns, two become rarer and two more common."""
    centres = np.random.default_rng(1).normal(0, 2, (8, 12))
    weights = 1 + 0.65 * strength * np.array([1, 1, -1, -1, 0, 0, 0, 0])
    return rng.normal(rng.choice(centres, count, p=weights / weights.sum()))


def embeddings(rng: Generator, count: int, strength: float) -> np.ndarray:
    """Unit vectors in 128 columns around 20 topics, and a new topic that takes a seventh of the rows."""
    fixed = np.random.default_rng(2)
    topics, basis = fixed.normal(size=(21, 128)), np.linalg.qr(fixed.normal(size=(128, 128))).Q
    topic = np.where(rng.random(count) < strength / 7, 20, rng.integers(20, size=count))
    rows = (rng.normal(topics[topic]) * np.arange(1, 129) ** -0.4 + 0.1) @ basis
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def categories(rng: Generator, count: int, strength: float) -> np.ndarray:
    """Six questions with four answers each, as indicators; two questions are answered differently."""
    usual, moved = np.array([0.4, 0.3, 0.2, 0.1]), strength * np.array([-0.16, 0.02, 0.02, 0.12])
    return np.hstack([rng.multinomial(1, usual + moved * (question < 2), count) for question in range(6)])


def wine(rng: Generator, count: int, strength: float) -> np.ndarray:
    """Wine assays with 3% noise, of which some are blended with another wine."""
    first, second = rng.choice(dataset("wine").data, (2, count))
    share = 0.4 * (rng.random((count, 1)) < 0.55 * strength)
    return (first + share * (second - first)) * rng.normal(1, 0.03, first.shape)


def latencies(rng: Generator, count: int, strength: float) -> np.ndarray:
    """Heavy-tailed timings of ten services under a common load; two get slower."""
    slower = 0.42 * strength * (np.arange(10) < 2)
    return np.exp(0.5 * rng.normal(size=(count, 1)) + 0.6 * rng.standard_t(6, (count, 10)) + slower)


UNSEEN = {
    draw.__name__.replace("_", " "): Alternative(draw, has_mixed_units=draw is wine)
    for draw in (
        *(mixed_shifts, skew, dropouts, subpopulation, one_pair, rotation),
        *(nonlinear, mixture_weights, embeddings, categories, wine, latencies),
    )
}


def mmd_fuse(alternative: Alternative, groups: list[np.ndarray]) -> float:
    return rivals.mmd_fuse(alternative.pooled_for_peers(groups), 299)


def check_mmd_fuse(bench: Bench) -> None:
    with bench.table(
        "NumPy MMD-FUSE against its authors' code", "Alternative", "Theirs", "Ours", "Ratio"
    ) as table:
        cases = table.select({name: ALTERNATIVES[name] for name in ("dense shift", "blobs", "tails")})
        search = partial(rows_needed, mmd_fuse, runs=bench.runs or 200, most=MOST_ROWS)
        found = bench.map(partial(search, case, seed=bench.seed_for(name)) for name, case in cases.items())
        for (name, case), rows in zip(cases.items(), found, strict=True):
            theirs = Figure(case.mmd_fuse, PUBLISHED_ERROR * case.mmd_fuse)
            table.row(name, case.mmd_fuse, rows, rows.over(theirs).between(0.8, 1.25))


def new_alternatives(bench: Bench) -> None:
    tests = {"Median Gaussian": gmmd_test(GAUSSIAN), "MMD-FUSE": mmd_fuse, "Default": gmmd_test("auto")}
    note = f"No run has over {MOST_ROWS} rows a group, so figures above that may be too low."
    with bench.table("New alternatives", "Alternative", *tests, "Default over MMD-FUSE", note=note) as table:
        cases, ratios = table.select(UNSEEN), []
        found = bench.map(
            partial(rows_needed, test, case, bench.runs or 200, bench.seed_for(name), MOST_ROWS)
            for name, case in cases.items()
            for test in tests.values()
        )
        for name in cases:
            gaussian, fuse, default = (next(found) for _ in tests)
            ratios.append(default.over(fuse))
            table.row(name, gaussian, fuse, default, ratios[-1].at_most(1.2))
        if cases == UNSEEN:
            table.row("geometric mean", "", "", "", geometric_mean(ratios).at_most(0.5))


def run(bench: Bench) -> None:
    check_mmd_fuse(bench)
    new_alternatives(bench)
