"""Relabellings, centring and group sums against their definitions, and the test's level."""

from collections import Counter

import numpy as np
import pytest
from literal import all_labels, arrangements, gmmd2, kernel_matrix, labelled
from scipy.stats import chisquare

import gmmd
from gmmd.design.bins import Bins
from gmmd.design.relabelling import log_arrangements, random_labels
from gmmd.stats.centring import centre
from gmmd.stats.group_sums import GroupSums


def bins_of(group, swap):
    group, swap = np.array(group), np.array(swap)
    return Bins(group, np.ones_like(group), swap, np.zeros_like(group), int(group.max()) + 1)


def u_centred(matrix):
    n, matrix = len(matrix), matrix - np.diag(np.diag(matrix))
    rows = matrix.sum(axis=1) / (n - 2)
    return (matrix - rows - rows[:, None] + matrix.sum() / ((n - 1) * (n - 2))) * (1 - np.eye(n))


@pytest.mark.parametrize("kernel", [gmmd.Gaussian(1), gmmd.Energy(), gmmd.Linear()], ids=str)
@pytest.mark.parametrize("sizes", [(2, 2), (4, 4), (2, 6), (2, 3, 3), (2, 2, 2, 2)], ids=str)
@pytest.mark.parametrize("is_tied", [False, True])
def test_enumerated_pvalues(rng, kernel, sizes, is_tied):
    x, labels = labelled(rng, sizes, 2, shift=1)
    x = (x > 0.5).astype(float) if is_tied else x
    matrix = kernel_matrix(kernel, x)
    values = np.array([gmmd2(matrix, other) for other in arrangements(labels)])
    result = gmmd.compare(x, labels, kernel=kernel, scale=False)
    assert result.pvalue == pytest.approx(np.mean(values >= gmmd2(matrix, labels) - 1e-9))
    assert result.to_dict()["permutations"] == len(values)


@pytest.mark.parametrize("kernel", ["auto", [gmmd.Gaussian(), gmmd.Laplace(0.3)]], ids=["default", "list"])
@pytest.mark.parametrize("sizes", [(3, 5), (2, 2, 2)], ids=str)
def test_fused_pvalues_are_uniform_over_all_labellings(rng, kernel, sizes):
    x, labels = labelled(rng, sizes)
    found = np.sort([gmmd.compare(x, other, kernel=kernel).pvalue for other in arrangements(labels)])
    np.testing.assert_allclose(found, np.searchsorted(found, found + 1e-9) / len(found))


def test_random_pvalues_approach_the_enumerated_one(rng):
    x, labels = labelled(rng, (9, 9), shift=0.4)
    exact, drawn = (
        gmmd.compare(x, labels, kernel="gaussian", method=gmmd.Permutation(count))
        for count in (48_620, 20_000)
    )
    assert (exact.significance.is_complete, drawn.significance.is_complete) == (True, False)
    assert drawn.pvalue == pytest.approx(exact.pvalue, abs=4 * (exact.pvalue / 20_000) ** 0.5)


@pytest.mark.parametrize(
    ("group", "swap", "count"),
    [([0, 0, 1, 1, 2], [0] * 5, 30), ([1, 0, 0, 2, 0, 1, 1], [0, 0, 0, 1, 1, 1, 2], 18)],
)
def test_relabellings_are_complete_uniform_and_within_swap_sets(group, swap, count):
    bins = bins_of(group, swap)
    allowed = {
        tuple(labels)
        for labels in arrangements(group)
        if sorted(zip(swap, labels, strict=True)) == sorted(zip(swap, group, strict=True))
    }
    listed = all_labels(bins)
    assert (len(listed), len(allowed), np.exp(log_arrangements(bins)[0])) == pytest.approx((count,) * 3)
    assert set(map(tuple, listed)) == allowed
    assert listed[0].tolist() == group
    drawn = Counter(map(tuple, random_labels(bins, 30_000, [1]).tolist()))
    assert set(drawn) == allowed
    assert chisquare(list(drawn.values())).pvalue > 0.001


@pytest.mark.parametrize(("sets", "groups"), [(1, 2), (1, 1500), (700, 3)])
def test_many_bins_keep_their_labels_and_mix_evenly(sets, groups):
    size = 4200 // sets
    bins = bins_of(np.tile(np.sort(np.arange(size) % groups), sets), np.repeat(np.arange(sets), size))
    labels = random_labels(bins, 200, [2]).reshape(200, sets, size)
    assert (np.sort(labels, axis=2) == bins.group.reshape(sets, size)).all()
    halves = labels[..., : size // 2].mean(), labels[..., size // 2 :].mean()
    assert halves[0] == pytest.approx(halves[1], abs=5 * bins.group.std() * (4 / labels.size) ** 0.5)


@pytest.mark.parametrize("sizes", [[1] * 9, [3, 1, 4, 2, 2, 5]], ids=["rows", "bins"])
def test_centring_is_u_centring(rng, sizes):
    member = np.repeat(np.eye(len(sizes)), sizes, axis=0)
    matrix = kernel_matrix(gmmd.Laplace(1), rng.normal(size=(len(member), 2))) - np.eye(len(member))
    sums = member.T @ matrix @ member
    centre(sums, np.array(sizes), np.zeros(len(sizes), int), 1.0)
    np.testing.assert_allclose(sums, member.T @ u_centred(matrix) @ member, atol=1e-12)


def test_centring_by_parts(rng):
    matrix = kernel_matrix(gmmd.Laplace(1), rng.normal(size=(11, 2))) - np.eye(11)
    found, between = matrix.copy(), matrix[:5, 5:] - matrix[:5, 5:].mean(axis=0)
    centre(found, np.ones(11), np.repeat([0, 1], [5, 6]), 1.0)
    np.testing.assert_allclose(found[5:, 5:], u_centred(matrix[5:, 5:]), atol=1e-12)
    np.testing.assert_allclose(found[:5, 5:], between - between.mean(axis=1, keepdims=True), atol=1e-12)


@pytest.mark.parametrize("sizes", [(4, 9), (3, 5, 3, 7)], ids=str)
@pytest.mark.parametrize("looks_up", [False, True])
def test_both_ways_to_group_sums(rng, sizes, looks_up):
    features, group = labelled(rng, sizes, 5)
    bins = bins_of(group, np.zeros_like(group))
    matrices = np.stack([u_centred(kernel_matrix(gmmd.Gaussian(h), features)) for h in (1, 3)])
    sums, labels = GroupSums(bins, np.float64), random_labels(bins, 20, [3])
    sums.looks_up_features = looks_up
    batch, member = sums.of(labels), (labels == sums.groups[:, None, None]).astype(float)
    pairs = (
        batch.pairs_by_look_up(np.moveaxis(matrices, 0, 2)) if looks_up else batch.pairs_by_product(matrices)
    )
    np.testing.assert_allclose(pairs, np.einsum("gra,vab,grb->gvr", member, matrices, member), atol=1e-12)
    np.testing.assert_allclose(batch.squares(features), (member @ features).mT ** 2, atol=1e-12)


@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ((15, 15), {}),
        ((10, 25, 90), {"kernel": "gaussian"}),
        ((6, 150, 160), {"kernel": "gaussian"}),
        ((30, 30), {"kernel": "gaussian", "engine": gmmd.Features(6)}),
    ],
    ids=["default", "uneven", "bins", "features"],
)
def test_the_level_is_nominal(rng, sizes, options):
    method = gmmd.Permutation(99)
    found = [gmmd.compare(*labelled(rng, sizes), method=method, rng=i, **options).pvalue for i in range(200)]
    assert np.mean(np.array(found) <= 0.05) <= 0.095
    assert np.mean(found) == pytest.approx(0.505, abs=0.065)


@pytest.mark.parametrize("kernel", ["auto", "gaussian"])
@pytest.mark.parametrize(("shifted", "shift"), [(0, 2.0), (1, 0.4)], ids=["small", "large"])
def test_a_small_group_hides_nothing(rng, kernel, shifted, shift):
    x, labels = labelled(rng, (5, 200, 200))
    assert gmmd.compare(x + shift * (labels == shifted)[:, None], labels, kernel=kernel).pvalue < 0.01
