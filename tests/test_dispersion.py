"""PERMDISP against vegan and a literal formula, its level, and the name "spread"."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, stats
from scipy.spatial.distance import cdist, pdist

import gmmd
from gmmd.explain import spread

PENGUINS = Path(__file__).parents[1] / "examples" / "penguins.csv"
QUICK = {"method": gmmd.Permutation(199), "threads": 1}


def table(sizes, width, seed=0, scale=1.0, shift=0.0):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    rows = np.random.default_rng(seed).normal(size=(len(labels), width))
    rows[labels == 0] = rows[labels == 0] * scale + shift * (-1) ** np.arange(width)
    return rows, labels


def literal(rows, labels, clusters=None):
    """F and the mean distances, with each median from a general minimiser."""
    clusters = np.arange(len(rows)) if clusters is None else clusters
    weights, found = 1 / np.bincount(clusters)[clusters], []
    for own in (labels == label for label in np.unique(labels)):
        total = lambda centre, own=own: weights[own] @ np.linalg.norm(rows[own] - centre, axis=1)  # noqa: E731
        centre = optimize.minimize(total, rows[own].mean(axis=0), tol=1e-10).x
        found.append(pd.Series(np.linalg.norm(rows[own] - centre, axis=1)).groupby(clusters[own]).mean())
    return stats.f_oneway(*found).statistic, [own.mean() for own in found]


def assert_gives(found, f, distances, rel=1e-5):
    assert found.f == pytest.approx(f, rel=rel)
    assert list(found.distances.values()) == pytest.approx(distances, rel=rel)


@pytest.mark.parametrize(
    ("metric", "f", "distances"),
    [
        ("euclidean", 0.4768931, [6.098334, 6.641296, 6.162161]),
        ("braycurtis", 1.470759, [0.01666452, 0.01716801, 0.01496988]),
        ("cityblock", 0.537058, [8.239201, 9.018695, 8.39458]),
    ],
)
def test_penguins_as_in_vegan(metric, f, distances):
    columns = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm"]
    options = {"columns": columns, "missing": "drop", "metric": metric, "scale": False, "transform": False}
    assert_gives(gmmd.compare(PENGUINS, "species", **options, **QUICK).dispersion(), f, distances, rel=1e-3)


def test_negative_axes_as_in_vegan():
    i, j = np.ogrid[:24, 1:9]
    counts = (i * i * j + 3 * i + j * j) % 11 * ((i + j) % 3 > 0) + (i < 5) * j
    result = gmmd.compare(gmmd.Distances(pdist(counts, "braycurtis")), np.repeat([1, 2, 3], [5, 8, 11]))
    assert_gives(result.dispersion(), 19.05931, [0.1521538, 0.4124993, 0.4303994], rel=1e-4)


@pytest.mark.parametrize("route", ["dense", "sparse", "distances", "gram", "stream", "dask", "called"])
def test_every_route_gives_the_literal_answer(route, tmp_path):
    rows, labels = table([20, 31, 40], 4, scale=1.6, shift=1)
    rows[np.abs(rows) < 0.5] = 0
    path = tmp_path / "rows.csv"
    pd.DataFrame(rows).add_prefix("x").to_csv(path, index=False)
    data = {
        "sparse": lambda: sparse.csr_array(rows),
        "distances": lambda: gmmd.Distances(pdist(rows)),
        "gram": lambda: gmmd.Gram(rows @ rows.T),
        "stream": lambda: gmmd.File(path, stream=True),
        "dask": lambda: pytest.importorskip("dask.array").from_array(rows, chunks=(30, 4)),
    }.get(route, lambda: rows)()
    metric = (lambda x, y: np.linalg.norm(x - y)) if route == "called" else "euclidean"
    found = gmmd.compare(data, labels, scale=False, metric=metric, **QUICK).dispersion()
    assert_gives(found, *literal(rows, labels))
    assert found.pvalue == gmmd.compare(rows, labels, scale=False, **QUICK).dispersion().pvalue


def test_a_cluster_is_one_observation():
    clusters = np.arange(12).repeat(np.tile([3, 3, 9, 9], 3))
    rows, labels = table([len(clusters)], 3)[0], clusters % 2
    found = gmmd.compare(rows, labels, clusters=clusters, scale=False).dispersion()
    assert_gives(found, *literal(rows, labels, clusters))


def test_many_rows_and_landmarks(monkeypatch):
    rows, labels = table([3000, 6000], 3, scale=1.05, shift=1)
    found = gmmd.compare(rows, labels, scale=False, **QUICK).dispersion()
    assert_gives(found, *literal(rows, labels), rel=1e-3)
    assert found.pvalue <= 0.01
    compare = lambda: gmmd.compare(np.exp(rows[::4]), labels[::4], metric="bray", **QUICK).dispersion()  # noqa: E731
    rough = compare()
    monkeypatch.setattr(spread, "_EXACT_ROWS", 3000)
    exact = compare()
    assert ("landmark" in str(rough), "landmark" in str(exact)) == (True, False)
    assert_gives(rough, exact.f, list(exact.distances.values()), rel=0.05)


def test_covariates_are_removed_from_the_coordinates():
    rows, labels = table([30, 30], 3)
    age = np.random.default_rng(1).normal(size=(60, 1)) * np.where(labels, 1, 4)[:, None]
    terms = np.c_[age - age.mean(), np.ones(60), labels]
    adjusted = rows + age - terms[:, :1] @ np.linalg.lstsq(terms, rows + age)[0][:1]
    for data in rows + age, gmmd.Distances(pdist(rows + age)):
        assert gmmd.compare(data, labels, scale=False, **QUICK).dispersion().pvalue <= 0.01
        found = gmmd.compare(data, labels, covariates=age, scale=False, **QUICK).dispersion()
        assert_gives(found, *literal(adjusted, labels), rel=1e-4)


def test_level_with_a_small_group_in_many_columns():
    found = [
        gmmd.compare(*table([4, 25], 100, seed), kernel="gaussian", **QUICK).dispersion()
        for seed in range(100)
    ]
    assert sum(own.pvalue <= 0.05 for own in found) <= 10
    assert sum(stats.f.sf(own.f, 1, 27) <= 0.05 for own in found) > 50


def test_unbalanced_batches_are_no_difference_in_spread():
    rows, labels = table([60, 60], 3)
    batch = (np.arange(120) % 60 < np.where(labels, 30, 6)).astype(int)
    rows += 8 * batch[:, None]
    assert gmmd.compare(rows, labels, **QUICK).dispersion().pvalue <= 0.01
    assert gmmd.compare(rows, labels, strata=batch, **QUICK).dispersion().pvalue > 0.05


def test_pairs_and_output():
    rows, labels = table([30, 30, 30], 5, scale=2)
    found = gmmd.compare(rows, np.array(["a\x1b[2J", "b", "c"])[labels]).dispersion()
    assert [row.adjusted_pvalue <= 0.05 for row in found.pairwise()] == [True, True, False]
    assert [(row.a, row.difference > 1) for row in found.pairwise("c")] == [("c", True), ("c", False)]
    assert str(found).startswith("The groups differ in spread")
    assert "\x1b" not in str(found)
    assert json.loads(json.dumps(found.to_dict()))["distances"] == found.distances


def test_groups_of_two_and_constant_rows():
    found = gmmd.compare(*table([2, 20], 3)).dispersion()
    assert (found.to_dict()["pvalue"], str(found)[:10]) == (None, "No verdict")
    with pytest.raises(gmmd.InputError, match="three independent"):
        found.pairwise()
    labels = np.repeat([0, 1], [6, 9])
    for data in labels[:, None] * [0.1, 0.7], gmmd.Distances(cdist(*[labels[:, None]] * 2)), np.ones((15, 2)):
        assert gmmd.compare(data, labels).dispersion().pvalue == 1
    assert gmmd.compare(gmmd.Distances(np.zeros((15, 15))), labels).dispersion().pvalue == 1


@pytest.mark.parametrize("as_given", [lambda rows: rows, lambda rows: gmmd.Distances(pdist(rows))])
def test_only_a_change_of_spread_is_named_spread(as_given):
    def results(**change):
        tables = (table([10, 60], 2, seed, **change) for seed in range(15))
        return [gmmd.compare(as_given(rows), labels, **QUICK) for rows, labels in tables]

    def strongest(result):
        return result.passes.plan.views[result.significance.strongest].name

    moved, wider = results(shift=4), results(scale=3)
    assert sum(strongest(result) == "spread" for result in moved) >= 8
    assert sum(result.view == "spread" for result in moved) <= 1
    assert sum(result.pairwise()[0].view == "spread" for result in moved) <= 1
    assert (
        sum(result.view == "spread" for result in wider)
        >= sum(strongest(own) == "spread" for own in wider) - 1
        > 6
    )
