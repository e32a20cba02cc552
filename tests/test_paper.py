"""The weighted estimator and the normal test against literal formulas."""

import numpy as np
import pytest
from literal import arrangements, gmmd2, kernel_matrix, labelled
from scipy.stats import norm, pearson3, skew

import gmmd
from gmmd.design.draws import Draw

KERNEL = gmmd.Gaussian(1.5)
UNIT = {"kernel": KERNEL, "scale": False}


def alternating(count, gamma):
    return 1 + gamma * (-1.0) ** np.arange(1, count + 1)


def by_threes(count, gamma):
    return 1 + gamma * np.resize([1.0, 0.0, -1.0], count)


def weighted_estimate(matrix, labels, weights, gamma, eta):
    members = [labels == label for label in np.unique(labels)]
    total = 0.0
    for j, own in enumerate(members):
        for k, other in enumerate(members):
            cross = weights(own.sum(), gamma) @ matrix[own][:, other].mean(axis=1) / own.sum()
            norms = matrix[own][:, own].mean() + matrix[other][:, other].mean()
            total += (j != k) * eta[k] * (norms - 2 * cross)
    return total


@pytest.mark.parametrize("kernel", [KERNEL, gmmd.Energy(), gmmd.Linear()], ids=str)
@pytest.mark.parametrize("weights", [alternating, by_threes])
@pytest.mark.parametrize("eta", [None, (0.5, 0.2, 0.3)], ids=str)
def test_the_weighted_estimator(rng, kernel, weights, eta):
    x, labels = labelled(rng, (11, 130, 200), shift=0.5)
    options = {"weights": weights, "gamma": 0.7, "eta": eta, "kernel": kernel, "scale": False}
    shares = eta or np.bincount(labels) / len(labels)
    expected = weighted_estimate(kernel_matrix(kernel, x), labels, weights, 0.7, shares)
    assert gmmd.estimate(x, labels, estimator="weighted", **options) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("estimator", ["unbiased", "naive"])
def test_eta_by_order_and_by_label(rng, estimator):
    x, labels = labelled(rng, (11, 30, 20), shift=0.5)
    expected = gmmd2(kernel_matrix(KERNEL, x), labels, estimator == "unbiased", (0.5, 0.2, 0.3))
    for eta in ([0.5, 0.2, 0.3], {2: 0.3, 0: 0.5, 1: 0.2}):
        assert gmmd.estimate(x, labels, estimator=estimator, eta=eta, **UNIT) == pytest.approx(expected)


@pytest.mark.parametrize(("weights", "square"), [(alternating, 1.25), (by_threes, 1 + 0.25 * 2 / 3)])
def test_the_uncorrected_test(rng, weights, square):
    x, labels = labelled(rng, (21, 30, 40))
    matrix, shares = kernel_matrix(KERNEL, x), np.bincount(labels) / 91
    spread = sum(share * matrix[labels == j].mean(axis=1).var() for j, share in enumerate(shares))
    variance = 4 * (square - 1) * spread * np.sum((1 - shares) ** 2 / shares)
    z = weighted_estimate(matrix, labels, weights, 0.5, shares) * (91 / variance) ** 0.5
    result = gmmd.compare(x, labels, method=gmmd.Normal(0.5, corrected=False, weights=weights), **UNIT)
    assert (result.z, result.pvalue) == pytest.approx((z, norm.sf(z)))
    assert str(result).startswith("No verdict")


@pytest.mark.parametrize("weights", [alternating, by_threes])
@pytest.mark.parametrize("sizes", [(3, 5), (2, 3, 3)], ids=str)
def test_the_corrected_test(rng, weights, sizes):
    x, labels = labelled(rng, sizes, shift=0.5)
    result = gmmd.compare(x, labels, method=gmmd.Normal(0.5, weights=weights), **UNIT)
    matrix, shuffle = kernel_matrix(KERNEL, x), Draw.WEIGHTS.rng(result.seed)
    permuted = np.array([gmmd2(matrix, other) for other in arrangements(labels)])
    statistic, first = gmmd2(matrix, labels), 0.0
    for j, size in enumerate(sizes):
        w = shuffle.permutation(weights(size, 0.5) - weights(size, 0.5).mean())
        v = matrix[labels == j][:, labels != j].sum(axis=1) / len(labels)
        statistic -= 2 * w @ v / size
        first += 4 * (w @ w) * v.var(ddof=1) / size**2
    variance = first + permuted.var()
    z, skewness = statistic / variance**0.5, skew(permuted) * (permuted.var() / variance) ** 1.5
    assert (result.z, result.significance.skewness) == pytest.approx((z, skewness))
    assert result.pvalue == pytest.approx(pearson3.sf(z, skewness))


@pytest.mark.parametrize("rows", ["normal", "alternating"])
def test_the_corrections_restore_the_level(rng, rows):
    def rejections(method, runs):
        offsets = 2.0 * (np.arange(21) % 2)[:, None] * (rows == "alternating")
        data = (list(rng.normal(size=(3, 21, 30)) + offsets) for _ in range(runs))
        return np.mean([gmmd.compare(x, method=method, rng=i).pvalue <= 0.05 for i, x in enumerate(data)])

    assert rejections(gmmd.Normal(), 200) <= 0.09
    assert rejections(gmmd.Normal(corrected=False), 20) > 0.5


def test_the_corrected_test_finds_a_shift_and_ignores_equal_rows(rng):
    assert gmmd.compare(*labelled(rng, (300, 300, 300), shift=0.5), method="normal").pvalue < 1e-4
    assert gmmd.compare([np.ones(9), np.ones(9)], method="normal").pvalue == 1


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (lambda n, gamma: 1.01 * alternating(n, gamma), "break A3"),
        (lambda n, gamma: np.r_[n / 2, np.full(n - 1, 0.5)], "break A4"),
        (lambda n, gamma: np.ones(n), "break A5"),
        (lambda n, gamma: alternating(n, gamma / n**0.5), "break A5"),
        (lambda n, gamma: alternating(n, 3), "none of them negative"),
        (lambda n, gamma: alternating(n + 1, gamma), "must give 720 finite numbers"),
    ],
)
def test_weights_that_break_the_assumptions(rng, weights, message):
    with pytest.raises(gmmd.InputError, match=message):
        gmmd.Normal(weights=weights)
    with pytest.raises(gmmd.InputError, match=message):
        gmmd.estimate(*labelled(rng, (5, 5)), estimator="weighted", weights=weights)


@pytest.mark.parametrize("kernel", [gmmd.Energy(), gmmd.Linear(), gmmd.Custom(np.inner, False)], ids=str)
def test_the_normal_test_needs_a_bounded_kernel(rng, kernel):
    with pytest.raises(gmmd.InputError, match=r"bounded kernel \(A1\)"):
        gmmd.compare(*labelled(rng, (5, 5)), kernel=kernel, method=gmmd.Normal())


@pytest.mark.parametrize(
    ("kernel", "is_blind"), [(gmmd.Linear(), True), (gmmd.Energy(2), True), (gmmd.Energy(), False)], ids=str
)
def test_a_kernel_that_is_not_characteristic_says_so(rng, kernel, is_blind):
    result = gmmd.compare(*labelled(rng, (9, 9)), kernel=kernel)
    assert ("means only" in " ".join(str(result).split())) == is_blind


@pytest.mark.parametrize("metric", ["cityblock", "braycurtis"])
def test_an_interval_needs_a_positive_definite_kernel(rng, metric):
    x, labels = labelled(rng, (30, 30), 6, shift=2)
    result = gmmd.compare(np.abs(x), labels, kernel=gmmd.Gaussian(), metric=metric)
    assert result.pvalue < 0.01
    assert result.to_dict()["interval"] is None
    for follow_up in (result.confidence_interval, result.effect_size, lambda: result.equivalence(0.1)):
        with pytest.raises(gmmd.InputError, match="not positive definite"):
            follow_up()
    assert np.isnan(result.pairwise()[0].low)


def test_the_laplace_kernel_of_city_block_distances_has_an_interval(rng):
    result = gmmd.compare(*labelled(rng, (30, 30), 6, shift=2), kernel=gmmd.Laplace(), metric="cityblock")
    assert 0 < result.confidence_interval().low < result.statistic


def test_an_indefinite_function_gets_no_interval(rng):
    result = gmmd.compare(*labelled(rng, (30, 30), shift=1), kernel=lambda a, b: -a @ b.T)
    assert result.statistic < 0
    assert not result.has_interval
