"""Every option is used or refused, and a refusal says what to do."""

import numpy as np
import pytest
from literal import kernel_matrix, labelled
from scipy.spatial.distance import pdist

import gmmd

X, LABELS = labelled(np.random.default_rng(0), (10, 12, 14), shift=1)
DISTANCES, GRAM = gmmd.Distances(pdist(X)), gmmd.Gram(kernel_matrix(gmmd.Gaussian(1), X))


def refused(message):
    return pytest.raises(gmmd.InputError, match=message)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "gauss"}, "not a kernel.*gaussian"),
        ({"kernel": 1.5}, "not a kernel"),
        ({"kernel": ["auto", "laplace"]}, "'auto' alone"),
        ({"kernel": []}, "from 1 to 64 kernels"),
        ({"kernel": lambda a, b: a @ (b + 1).T}, "symmetric"),
        ({"kernel": lambda a, b: a.sum(axis=1)}, "one value for each pair"),
        ({"kernel": lambda a, b: np.full((len(a), len(b)), np.nan)}, "not finite"),
        ({"kernel": "linear", "metric": "cosine"}, "take no metric"),
        ({"kernel": np.inner, "metric": "cityblock"}, "take no metric"),
        ({"metric": "nearness"}, "no metric called 'nearness'"),
        ({"metric": "cosine", "scale": True}, "scale=True works with"),
        ({"metric": "braycurtis"}, "negative values"),
        ({"scale": "no"}, "scale="),
        ({"missing": "ignore"}, "missing"),
        ({"method": "bootstrap"}, "method= takes"),
        ({"method": 999}, "method= takes"),
        ({"method": "normal", "kernel": ["gaussian", "laplace"]}, "one kernel"),
        ({"method": "normal", "engine": "features"}, "cannot use Features"),
        ({"engine": "fast"}, "engine= takes"),
        ({"engine": gmmd.Exact(threads=1), "threads": 2}, "not to both"),
        ({"threads": 0}, "threads must be a whole number"),
        ({"threads": -1}, "threads must be a whole number"),
        ({"rng": -1}, "rng="),
        ({"rng": "seed"}, "rng="),
        ({"rng": 0.5}, "rng="),
        ({"layer": "counts"}, "AnnData"),
        ({"groups": [0, 7]}, "no group 7"),
        ({"by": LABELS[1:]}, "35 labels for 36 rows"),
        ({"by": None}, "by="),
    ],
    ids=lambda value: value if isinstance(value, str) else "+".join(value),
)
def test_compare(options, message):
    with refused(message):
        gmmd.compare(X, **{"by": LABELS, **options})


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DISTANCES, {"metric": "cosine"}, "already computed"),
        (DISTANCES, {"scale": True}, "already computed"),
        (DISTANCES, {"kernel": "linear"}, r"Energy\(exponent=2\)"),
        (DISTANCES, {"columns": [0]}, "columns"),
        (GRAM, {"kernel": "gaussian"}, "takes no kernel="),
        (X * 1e200, {}, "too large to square"),
        (np.c_[X, X], {"metric": "mahalanobis"}, "no redundant column"),
    ],
)
def test_options_that_the_data_rule_out(data, options, message):
    with refused(message):
        gmmd.compare(data, LABELS, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": "biased"}, "estimator= takes"),
        ({"kernel": ["gaussian", "laplace"]}, "one kernel"),
        ({"estimator": "naive", "strata": np.arange(36) % 2}, "Only the unbiased"),
        ({"estimator": "weighted", "gamma": 0}, "gamma must be"),
        ({"gamma": 0.9}, "weighted"),
        ({"estimator": "naive", "weights": lambda count, gamma: np.ones(count)}, "weighted"),
        ({"eta": [0.5, 0.5]}, "each of the 3 groups"),
        ({"eta": [1, 1, 1]}, "adding up to 1"),
        ({"eta": [1.2, -0.1, -0.1]}, "positive weight"),
        ({"eta": {0: 0.5, 1: 0.5}}, "each of the 3 groups"),
    ],
)
def test_estimate(options, message):
    with refused(message):
        gmmd.estimate(X, LABELS, **options)


@pytest.mark.parametrize(
    ("kind", "name", "values", "message"),
    [
        (gmmd.Gaussian, "bandwidth", [0, -1, np.nan, np.inf, "median", True], "bandwidth must be a positive"),
        (gmmd.Matern, "nu", [1, "2.5"], "0.5, 1.5 or 2.5"),
        (gmmd.Energy, "exponent", [0, 2.5, None], "at most 2"),
        (gmmd.Permutation, "n_resamples", [0, 99.5, None, True], "whole number"),
        (gmmd.Normal, "gamma", [0, 1.5, np.nan, None, "0.5"], "gamma must be"),
        (gmmd.Normal, "weights", [[0.5, 1.5]], "weights"),
        (gmmd.Features, "rank", [0, 2.5], "whole number"),
        (gmmd.Exact, "tile", [0, "97"], "whole number"),
    ],
)
def test_settings(kind, name, values, message):
    for value in values:
        with refused(message):
            kind(**{name: value})


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("confidence_interval", {"level": 95}, "between 0 and 1"),
        ("confidence_interval", {"level": "95%"}, "between 0 and 1"),
        ("confidence_interval", {"estimator": "weighted"}, "Normal"),
        ("effect_size", {"level": 0}, "between 0 and 1"),
        ("equivalence", {"margin": 0}, "positive"),
        ("equivalence", {"margin": None}, "positive"),
        ("pairwise", {"control": "none"}, "no group 'none' for `control=`.*. The groups are 0, 1, 2"),
        ("pairwise", {"adjust": "sidak"}, "'holm' or 'fdr'"),
        ("pairwise", {"level": 1}, "between 0 and 1"),
        ("columns", {"adjust": None}, "'holm' or 'fdr'"),
        ("typical_rows", {"count": 0}, "whole number"),
        ("witness", {"points": np.ones((4, 2))}, "columns"),
        ("witness", {"points": np.full((4, 3), np.inf)}, "infinite"),
    ],
)
def test_follow_ups(name, options, message):
    with refused(message):
        getattr(gmmd.compare(X, LABELS, kernel="gaussian", method=gmmd.Permutation(9)), name)(**options)


@pytest.mark.parametrize(
    ("short", "full"),
    [
        ({"kernel": "Laplace"}, {"kernel": gmmd.Laplace()}),
        ({"kernel": gmmd.Energy}, {"kernel": [gmmd.Energy()]}),
        ({"method": "moments"}, {"method": gmmd.Moments()}),
        ({"engine": "features"}, {"engine": gmmd.Features()}),
        ({"metric": "manhattan"}, {"metric": "cityblock", "scale": True}),
    ],
)
def test_short_forms(short, full):
    assert gmmd.compare(X, LABELS, **short).to_dict() == gmmd.compare(X, LABELS, **full).to_dict()


def test_a_metric_may_be_a_function():
    found = gmmd.compare(X, LABELS, metric=lambda u, v: np.abs(u - v).max(), kernel="laplace")
    assert found.statistic == gmmd.compare(X, LABELS, metric="chebyshev", kernel="laplace").statistic


def test_the_first_of_a_mixed_list_is_the_one_reported():
    for kernels in ([np.inner, "laplace"], ["laplace", np.inner], [np.inner, "laplace", np.inner]):
        found = gmmd.compare(X, LABELS, kernel=kernels)
        assert found.statistic == pytest.approx(gmmd.estimate(X, LABELS, kernel=kernels[0]))


def test_large_input_switches_to_linear_time_and_says_so(rng):
    result = gmmd.compare(*labelled(rng, (40_000, 40_000), 1, shift=0.1), method=gmmd.Permutation(99))
    assert "linear time" in " ".join(str(result).split())
    assert result.pvalue == 0.01


@pytest.mark.parametrize("method", ["permutation", "moments", "normal"])
def test_numbers_are_plain_floats(method):
    result = gmmd.compare(X, LABELS, method=method)
    numbers = [
        result.statistic,
        result.pvalue,
        result.confidence_interval().high,
        result.pairwise()[0].pvalue,
    ]
    assert {type(number) for number in numbers} == {float}


def test_witness_refuses_points_at_which_the_metric_is_undefined(rng):
    result = gmmd.compare(list(rng.normal(size=(2, 9, 3))), metric="cosine")
    with pytest.raises(gmmd.InputError, match="all zero: 1"):
        result.witness([[1, 2, 3], [0, 0, 0]])


@pytest.mark.parametrize("bandwidth", [1e-4, 1e9])
def test_a_kernel_that_sees_nothing_is_pointed_out(rng, bandwidth):
    result = gmmd.compare(
        [rng.normal(size=(30, 3)), rng.normal(2, size=(30, 3))], kernel=gmmd.Gaussian(bandwidth)
    )
    assert "far from the median distance" in str(result)
