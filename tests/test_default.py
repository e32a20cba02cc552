"""The default test finds each kind of difference, names it, and stays sound on awkward shapes."""

import re
import tracemalloc

import numpy as np
import pytest
from literal import arrangements, labelled
from scipy.sparse import random_array
from scipy.spatial.distance import pdist

import gmmd

SOME = gmmd.Permutation(999)


def words(result):
    return " ".join(str(result).split())


def correlated(x):
    return 0.8 * x + 0.6 * x.sum(axis=1, keepdims=True)[::-1] / x.shape[1] ** 0.5


def on_a_grid(x):
    return np.round(x / 0.7) * 0.7


@pytest.mark.parametrize(
    ("columns", "change", "view"),
    [
        (20, lambda x: x + 0.2, "overall location"),
        (20, lambda x: x + 2, "overall location"),
        (20, lambda x: x * 1.15, "spread"),
        (20, lambda x: x * 3, "spread"),
        (100, lambda x: x + 0.7 * (np.arange(100) == 7), "single columns"),
        (100, lambda x: x + 5 * (np.arange(100) == 7), "single columns"),
        (100, lambda x: x * (1 + (np.arange(100) == 7)), "single columns"),
        (10, correlated, "correlations"),
        (2, on_a_grid, "local structure"),
    ],
)
def test_the_view_is_named(rng, columns, change, view):
    first, second = rng.normal(size=(2, 200, columns))
    result = gmmd.compare([first, change(second)], method=SOME)
    assert result.pvalue <= 0.005
    assert result.view == view
    assert f"Found by {view}" in words(result)
    assert (re.search(r"most of all the \w+ of (column )?7\b", words(result)) is not None) == (
        view == "single columns"
    )


def test_a_small_p_beside_a_small_effect_is_explained(rng):
    first, second = rng.normal(size=(2, 200, 2))
    result = gmmd.compare([first, on_a_grid(second)], method=SOME)
    assert result.statistic == pytest.approx(gmmd.estimate([first, on_a_grid(second)]))
    assert result.confidence_interval().low == 0
    assert "barely sees this kind of difference" in words(result)


def test_no_view_is_named_without_a_difference(rng):
    x = rng.normal(size=(50, 3))
    assert "Found by" not in words(gmmd.compare([x, x]))


def far_clusters(columns):
    def make(rng, shift):
        x, labels = labelled(rng, (150, 150), 5, shift=0.5 * shift)
        x[:, columns] += 1e6 * rng.integers(2, size=(300, 1))
        return x, labels

    return make


def shift_under_the_offset(rng, shift):
    x, labels = labelled(rng, (150, 150), 5)
    x[:, 0] += 1e6 * rng.integers(2, size=300) + 1.2 * shift * labels
    return x, labels


def component_scores(rng, shift):
    x, labels = labelled(rng, (150, 150), 50)
    x[:, :3] += 0.5 * shift * labels[:, None]
    return x / np.arange(1, 51), labels


def outliers(rng, shift):
    x, labels = labelled(rng, (100, 100), 5, shift=0.6 * shift)
    return x * np.where(rng.random((200, 1)) < 0.05, 1e4, 1), labels


def counts(rng, shift):
    labels = np.arange(200) % 2
    return rng.poisson(0.3 + 0.25 * shift * labels[:, None], (200, 8)), labels


SHAPES = {
    "one column": lambda rng, shift: labelled(rng, (80, 80), 1, shift=0.9 * shift),
    "20,000 columns": lambda rng, shift: labelled(rng, (15, 15), 20_000, shift=0.1 * shift),
    "fewer rows than columns": lambda rng, shift: labelled(rng, (12, 12, 12), 300, shift=0.3 * shift),
    "counts": counts,
    "outliers": outliers,
    "far clusters": far_clusters(slice(None)),
    "far clusters in one column": far_clusters(slice(1)),
    "a shift in the far column": shift_under_the_offset,
    "component scores": component_scores,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_awkward_shapes(rng, shape):
    assert gmmd.compare(*SHAPES[shape](rng, 1), method=SOME).pvalue <= 0.01
    assert np.median([gmmd.compare(*SHAPES[shape](rng, 0), method=SOME).pvalue for _ in range(3)]) > 0.05


@pytest.mark.parametrize("groups", [3, 10])
def test_one_changed_group_of_several(rng, groups):
    x, labels = labelled(rng, [40] * groups, 10)
    result = gmmd.compare(x * (1 + 0.6 * (labels == 1))[:, None], labels, method=SOME)
    assert (result.pvalue, result.view) == (0.001, "spread")


def test_distances_keep_the_views_that_need_no_coordinates(rng):
    x, labels = labelled(rng, (100, 100), 30)
    result = gmmd.compare(gmmd.Distances(pdist(x * (1 + 0.15 * labels[:, None]))), labels, method=SOME)
    assert (result.pvalue, result.view) == (0.001, "spread")
    assert {row.name for row in result.views} == {"overall location", "spread", "local structure"}


def test_the_cosine_metric_brings_no_length_back(rng):
    x, labels = labelled(rng, (60, 60), 5)
    plain, stretched = (gmmd.compare(x * k, labels, metric="cosine") for k in (1, 1 + 9 * labels[:, None]))
    assert stretched.statistic == pytest.approx(plain.statistic)
    assert stretched.pvalue > 0.01


def test_a_list_of_kernels_is_fused_and_reports_the_first(rng):
    x, labels = labelled(rng, (100, 100), 5)
    x *= 1 + 0.6 * labels[:, None]
    result = gmmd.compare(x, labels, kernel=[gmmd.Linear(), gmmd.Gaussian()], method=SOME)
    assert result.statistic == pytest.approx(gmmd.estimate(x, labels, kernel=gmmd.Linear()))
    assert result.pvalue <= 0.002
    assert result.view.startswith("Gaussian")
    assert "it compares means only" not in words(result)


@pytest.mark.parametrize("kernel", ["auto", "gaussian"])
def test_a_wide_sparse_matrix_is_never_dense(rng, kernel):
    x, labels = random_array((200, 50_000), density=0.01, format="csr", random_state=rng), np.arange(200) % 2
    tracemalloc.start()
    try:
        found = gmmd.compare(x, labels, kernel=kernel, method=SOME)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 200 * 50_000 * 8 / 2
    dense = gmmd.compare(x.toarray(), labels, kernel=kernel, method=SOME)
    assert (found.statistic, found.pvalue) == pytest.approx((dense.statistic, dense.pvalue))


@pytest.mark.parametrize(("sizes", "columns"), [((4, 5), 1), ((4, 5), 30), ((2, 2, 3), 4)])
def test_the_pvalues_of_all_labellings_are_exactly_uniform(rng, sizes, columns):
    """Any use of the labels or the rows' order in choosing the views would break this."""
    x = rng.normal(size=(sum(sizes), columns)) * rng.lognormal(size=columns)
    labellings = arrangements(np.repeat(np.arange(len(sizes)), sizes))
    pvalues = np.array(
        [gmmd.compare([x[by == code] for code in range(len(sizes))]).pvalue for by in labellings]
    )
    assert pvalues == pytest.approx((pvalues[:, None] >= pvalues).mean(axis=1))
    assert len(set(pvalues)) > len(pvalues) / 3
