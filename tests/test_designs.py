"""Strata and clusters: the effect against literal formulas, and what is refused."""

from itertools import product

import numpy as np
import pytest
from literal import gmmd2, kernel_matrix

import gmmd

UNIT = {"kernel": gmmd.Gaussian(2), "scale": False, "method": gmmd.Permutation(199)}


def cluster_means(matrix, clusters):
    member = clusters == np.unique(clusters)[:, None]
    member = member / member.sum(axis=1, keepdims=True)
    return member @ matrix @ member.T


def stratified_mmd2(matrix, labels, strata):
    """Weighted inner products of the strata's differences, leaving out those that cannot be unbiased."""
    contrasts, weights, own = [], [], []
    for stratum in np.unique(strata):
        first, second = ((strata == stratum) & (labels == label) for label in np.unique(labels))
        if first.any() and second.any():
            contrasts.append(first / first.sum() - second / second.sum())
            weights.append(first.sum() * second.sum() / (first.sum() + second.sum()))
            rows = first | second
            enough = min(first.sum(), second.sum()) > 1
            own.append(gmmd2(matrix[np.ix_(rows, rows)], labels[rows]) if enough else np.nan)
    inner = np.array(contrasts) @ matrix @ np.array(contrasts).T
    np.fill_diagonal(inner, own)
    return np.nansum(inner * np.outer(weights, weights)) / np.sum(
        ~np.isnan(inner) * np.outer(weights, weights)
    )


@pytest.mark.parametrize("subjects", [12, 400])
def test_a_cluster_is_one_observation(rng, subjects):
    clusters = rng.permutation(np.repeat(np.arange(subjects), rng.integers(2, 9, subjects)))
    x = rng.normal(size=(len(clusters), 3)) + rng.normal(size=(subjects, 3))[clusters]
    result = gmmd.compare(x, by=clusters % 3, clusters=clusters, **UNIT)
    means = cluster_means(kernel_matrix(UNIT["kernel"], x), clusters)
    assert result.statistic == pytest.approx(gmmd2(means, np.arange(subjects) % 3), abs=1e-7)
    on_means = gmmd.compare(gmmd.Gram(means), by=np.arange(subjects) % 3, method=UNIT["method"])
    assert result.anova.f == pytest.approx(on_means.anova.f, rel=1e-5)
    even = {
        "by": np.arange(len(x) // subjects * subjects) % subjects % 3,
        "clusters": np.arange(len(x) // subjects * subjects) % subjects,
    }
    x = x[: len(even["by"])]
    means = gmmd.Gram(cluster_means(kernel_matrix(UNIT["kernel"], x), even["clusters"]))
    assert (
        gmmd.compare(x, **even, **UNIT).pvalue
        == gmmd.compare(means, by=np.arange(subjects) % 3, method=UNIT["method"]).pvalue
    )


@pytest.mark.parametrize(("count", "size"), [(4, 20), (30, 3), (5, 300), (9, 2), (500, 2)])
@pytest.mark.parametrize("groups", [2, 3])
def test_the_effect_compares_within_strata(rng, count, size, groups):
    size = max(size, groups)
    strata = np.repeat(np.arange(count), size)
    labels = np.arange(len(strata)) % groups if size == groups else rng.integers(groups, size=len(strata))
    x = rng.normal(size=(len(strata), 2)) + rng.normal(size=(count, 2))[strata] + 0.5 * labels[:, None]
    matrix, expected = kernel_matrix(UNIT["kernel"], x), 0.0
    used = np.array([len(set(labels[strata == stratum])) > 1 for stratum in strata])
    for j, k in product(range(groups), repeat=2):
        if j != k:
            rows = (labels == j) | (labels == k)
            pair = stratified_mmd2(matrix[np.ix_(rows, rows)], labels[rows], strata[rows])
            expected += np.mean(labels[used] == k) * pair
    assert gmmd.compare(x, by=labels, strata=strata, **UNIT).statistic == pytest.approx(expected, abs=1e-9)


def test_clusters_within_strata(rng):
    clusters = np.repeat(np.arange(600), rng.integers(1, 4, 600))
    x = rng.normal(size=(len(clusters), 2)) + (clusters % 2)[:, None]
    result = gmmd.compare(x, by=clusters % 2, strata=clusters // 2, clusters=clusters, **UNIT)
    means = cluster_means(kernel_matrix(UNIT["kernel"], x), clusters)
    assert result.statistic == pytest.approx(stratified_mmd2(means, np.arange(600) % 2, np.arange(600) // 2))


@pytest.mark.parametrize(("count", "size"), [(3, 10), (400, 2)])
def test_anova_is_that_of_least_squares_after_strata(rng, count, size):
    strata = np.repeat(np.arange(count), size)
    labels = np.arange(len(strata)) % 2 if size == 2 else rng.integers(3, size=len(strata))
    x = rng.normal(size=(len(strata), 2)) + strata[:, None] % 5 + labels[:, None]
    blocks, both = (
        np.eye(count)[strata],
        np.c_[np.eye(count)[strata], np.eye(labels.max() + 1)[labels][:, 1:]],
    )
    before, after = (np.linalg.lstsq(model, x)[1].sum() for model in (blocks, both))
    found = gmmd.compare(x, by=labels, strata=strata, kernel=gmmd.Energy(2), scale=False).anova
    assert (found.between, found.within) == pytest.approx((before - after, after))
    assert found.f == pytest.approx((before - after) / labels.max() / (after / (len(x) - both.shape[1])))


def test_pairs_are_enumerated_and_the_floor_is_stated(rng):
    strata = np.repeat(np.arange(6), 2)
    x = rng.normal(size=6)[strata] + np.tile([0, 1.0], 6)
    result = gmmd.compare(x, by=np.tile([0, 1], 6), strata=strata, kernel=gmmd.Linear())
    assert result.pvalue == 2 / 64
    assert "smallest p allowed is 0.0312" in " ".join(str(result).split())


@pytest.mark.parametrize("size", [3, 40, 700])
@pytest.mark.parametrize("groups", [2, 7])
def test_many_uneven_strata_find_a_shift_and_not_the_batches(rng, size, groups):
    strata = rng.integers(3000 // size, size=3000)
    odds = rng.random(strata.max() + 1)[strata]
    labels = np.where(rng.random(3000) < odds, 0, rng.integers(1, groups, size=3000))
    x = rng.normal(size=(3000, 2)) + 4 * odds[:, None]
    assert gmmd.compare(x, by=labels, **UNIT).pvalue == 0.005
    assert gmmd.compare(x, by=labels, strata=strata, **UNIT).pvalue > 0.01
    assert gmmd.compare(x + 0.6 * (labels == 0)[:, None], by=labels, strata=strata, **UNIT).pvalue == 0.005


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strata": np.arange(24) // 3}, "clusters="),
        ({"clusters": np.arange(24) % 6}, "strata="),
        ({"clusters": np.arange(24) // 12}, "at least two clusters"),
        ({"clusters": np.arange(24) // 3, "strata": np.arange(24) % 2}, "more than one stratum"),
        ({"strata": np.arange(24) % 2, "method": gmmd.Normal()}, "Permutation"),
        ({"clusters": np.arange(24) // 3, "method": gmmd.Moments()}, "Permutation"),
    ],
)
def test_refusals(rng, options, message):
    with pytest.raises(gmmd.InputError, match=message):
        gmmd.compare(rng.normal(size=24), by=np.arange(24) // 12, **options)


def test_one_kernel_keeps_a_shift_that_distant_pairs_share(rng):
    subjects = 30 * rng.normal(size=(25, 1, 3))
    x = (subjects + rng.normal(size=(25, 2, 3)) + [[0], [1.5]]).reshape(50, 3)
    result = gmmd.compare(x, by=np.arange(50) % 2, strata=np.arange(50) // 2, **UNIT)
    assert result.pvalue <= 0.01 < result.views[0].pvalue
    assert "Linear()" in str(result)


def test_cluster_sizes_that_follow_the_groups_are_no_difference(rng):
    clusters = np.repeat(np.arange(24), [2] * 6 + [12] * 18)
    options = {"by": clusters < 6, "clusters": clusters, "method": gmmd.Permutation(199)}
    draws = rng.normal(size=(100, len(clusters), 5)) + 0.5 * rng.normal(size=(100, 24, 5))[:, clusters]
    results = [gmmd.compare(x, **options) for x in draws]
    assert np.mean([result.pvalue <= 0.05 for result in results]) <= 0.12
    assert list(results[0].to_dict()["rows_left_out"].values()) == []
    assert gmmd.compare(draws[0] + 2 * (clusters < 6)[:, None], **options).pvalue == 0.005
    on_matrix = gmmd.compare(gmmd.Gram(kernel_matrix(UNIT["kernel"], draws[0])), **options)
    assert on_matrix.statistic == pytest.approx(gmmd.compare(draws[0], **options | UNIT).statistic)
