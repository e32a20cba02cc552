"""The level and power of the test of dispersion, and how often a difference is named spread."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import pdist
from scipy.stats import f

import gmmd
from benchmarks.common import studies
from benchmarks.common.bench import Bench
from benchmarks.common.figures import false_positives, rate

# The groups' sizes, the columns, and the kind of rows.
TABLES = {
    "10 + 10, 5 normal": ((10, 10), 5, "normal"),
    "3 + 20, 100 normal": ((3, 20), 100, "normal"),
    "5 + 30, 200 normal": ((5, 30), 200, "normal"),
    "4 + 8 + 30, 50 heavy-tailed": ((4, 8, 30), 50, "heavy"),
    "5 + 30, 200 skewed": ((5, 30), 200, "skewed"),
    "7 + 40, 1 skewed": ((7, 40), 1, "skewed"),
    "5 + 25, 100 counts, Bray–Curtis": ((5, 25), 100, "counts"),
}
# The groups' clusters, the rows of each, and the standard deviation between clusters.
CLUSTERS = {
    "4 + 4 clusters of 30": ((4, 4), 30, 1.0),
    "3 + 9 clusters of 30": ((3, 9), 30, 1.0),
    "3 + 9 clusters of 30, no cluster effect": ((3, 9), 30, 0.0),
}
# The strata, and each group's rows in one.
STRATA = {"40 strata of 1 + 4": (40, (1, 4)), "40 strata of 3 + 12": (40, (3, 12))}
# The same as TABLES, with how they are given.
NAMING = {
    "30 + 30, 10 columns": ((30, 30), 10, "normal", "euclidean"),
    "8 + 60, 2 columns": ((8, 60), 2, "normal", "euclidean"),
    "15 + 90, 3 columns, distances": ((15, 90), 3, "normal", "matrix"),
    "5 + 10 + 40, 2 columns, distances": ((5, 10, 40), 2, "normal", "matrix"),
    "10 + 60, 4 columns, Bray–Curtis": ((10, 60), 4, "positive", "braycurtis"),
    "60 + 900, 2 columns, distances": ((60, 900), 2, "normal", "matrix"),
}


def draw(kind: str, shape: tuple[int, int], rng: Generator) -> np.ndarray:
    if kind == "counts":
        return rng.negative_binomial(1, 1 / (1 + np.geomspace(0.3, 30, shape[1])), shape).astype(float)
    rows = rng.normal(size=shape)
    if kind == "heavy":
        return rows / np.sqrt(rng.chisquare(4, (shape[0], 1)) / 4)
    return np.exp(rows) if kind == "skewed" else rows


def compare(rows: Any, labels: np.ndarray, rng: Generator, **options: Any) -> gmmd.Result:
    return gmmd.compare(rows, labels, method=gmmd.Permutation(199), threads=1, rng=rng, **options)


def outcomes(rows: np.ndarray, labels: np.ndarray, rng: Generator, **options: Any) -> list[float]:
    """Our p-value, and that of the F table."""
    found = compare(rows, labels, rng, kernel=gmmd.Gaussian(), **options).dispersion()
    units, groups = len(np.unique(options.get("clusters", np.arange(len(rows))))), len(found.distances)
    return [found.pvalue, f.sf(found.f, groups - 1, units - groups)]


def table_trial(sizes: tuple[int, ...], width: int, kind: str, scale: float, rng: Generator) -> list[float]:
    labels = np.repeat(np.arange(len(sizes)), sizes)
    rows = draw(kind, (len(labels), width), rng)
    if kind == "counts":
        return outcomes(
            rows ** np.where(labels, 1, scale)[:, None], labels, rng, metric="bray", transform=False
        )
    return outcomes(rows * np.where(labels, 1, scale)[:, None] + labels[:, None], labels, rng, scale=False)


def cluster_trial(
    sizes: tuple[int, ...], size: int, between: float, scale: float, rng: Generator
) -> list[float]:
    cluster = np.arange(sum(sizes)).repeat(size)
    labels = np.repeat([0, 1], sizes)[cluster]
    rows = between * rng.normal(size=(sum(sizes), 30))[cluster] + draw("skewed", (len(cluster), 30), rng)
    return outcomes(
        rows * np.where(labels, 1, scale)[:, None] + labels[:, None], labels, rng, clusters=cluster
    )


def strata_trial(count: int, sizes: tuple[int, ...], scale: float, rng: Generator) -> list[float]:
    stratum, labels = np.arange(count).repeat(sum(sizes)), np.tile(np.repeat([0, 1], sizes), count)
    rows = rng.normal(size=(len(labels), 3)) * np.where(labels, 1, scale)[:, None] + labels[:, None]
    return outcomes(rows + 3 * rng.normal(size=(count, 3))[stratum], labels, rng, strata=stratum)


def study_trial(name: str, scale: float, rng: Generator) -> list[float]:
    study = studies.draw(name, 1.0, rng)
    return outcomes(study.rows * np.where(study.labels, 1, scale)[:, None], study.labels, rng, **study.design)


def naming_trial(
    sizes: tuple[int, ...], width: int, kind: str, metric: str, shift: float, scale: float, rng: Generator
) -> list[float]:
    labels = np.repeat(np.arange(len(sizes)), sizes)
    is_first = (labels == 0)[:, None]
    rows = rng.normal(size=(len(labels), width)) * np.where(is_first, scale, 1)
    rows += is_first * shift * (-1) ** np.arange(width) + 20 * (kind == "positive")
    if metric == "matrix":
        result = compare(gmmd.Distances(pdist(rows)), labels, rng)
    else:
        result = compare(rows, labels, rng, metric=metric)
    return [result.passes.plan.views[result.significance.strongest].name == "spread", result.view == "spread"]


def run(bench: Bench) -> None:
    trials = {name: partial(table_trial, *settings) for name, settings in TABLES.items()}
    trials |= {name: partial(cluster_trial, *settings) for name, settings in CLUSTERS.items()}
    trials |= {name: partial(strata_trial, *settings) for name, settings in STRATA.items()}
    trials |= {
        name: partial(study_trial, name) for name in ("3 batches of 30", "60 batches of 6", "25 pairs")
    }
    with bench.table("Equal spreads", "Data", "False positives", "By the F table") as table:
        for name, trial in table.select(trials).items():
            ours, plain = bench.simulate(name, partial(trial, 1.0), 600)
            table.row(name, false_positives(ours, most=0.07), rate(plain <= 0.05))
    with bench.table("The first group 1.5 times as wide", "Data", "Power") as table:
        for name, trial in table.select(trials).items():
            table.row(name, rate(bench.simulate(name, partial(trial, 1.5), 200)[0] <= 0.05))
    header = "Shift, unchecked", "Shift", "Wider, unchecked", "Wider", "Both, unchecked", "Both"
    with bench.table("Named spread", "Data", *header) as table:
        for name, settings in table.select(NAMING).items():
            before, after = bench.simulate(name, partial(naming_trial, *settings, 4.0, 1.0), 200)
            wider = bench.simulate(name, partial(naming_trial, *settings, 0.0, 2.0), 200)
            both = bench.simulate(name, partial(naming_trial, *settings, 4.0, 2.5), 200)
            table.row(name, rate(before > 0), rate(after > 0).at_most(0.05), *map(rate, [*wider, *both]))
