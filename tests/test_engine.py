"""The tiled, binned engines against literal formulas."""

import numpy as np
import pytest
from literal import gmmd2, kernel_matrix, labelled
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist, pdist

import gmmd

KERNELS = [
    gmmd.Gaussian(),
    gmmd.Laplace(),
    gmmd.Matern(nu=0.5),
    gmmd.Matern(),
    gmmd.Matern(nu=2.5),
    gmmd.InverseMultiquadric(),
    gmmd.Energy(),
    gmmd.Energy(exponent=0.5),
    gmmd.Linear(),
]
FEW = gmmd.Permutation(99)


def check(x, labels, tolerance, metric="euclidean", **options):
    result = gmmd.compare(x, by=labels, scale=False, metric=metric, method=FEW, **options)
    expected = gmmd2(kernel_matrix(result.kernel, x, metric=metric), labels)
    assert result.statistic == pytest.approx(expected, abs=tolerance)
    return result


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize(("sizes", "tolerance"), [((7, 30, 60), 1e-10), ((40, 700, 1500), 1e-6)])
def test_kernels(rng, kernel, sizes, tolerance):
    x, labels = labelled(rng, sizes, 6, shift=0.5)
    x[::7] = x[0]
    check(x, labels, tolerance, kernel=kernel)


@pytest.mark.parametrize("kernel", [gmmd.Gaussian(), gmmd.Laplace(), gmmd.Gaussian(1)], ids=str)
@pytest.mark.parametrize("size", [60, 1100])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda x, rng: x + 1e9,
        lambda x, rng: (x + 1e5).astype(np.float32),
        lambda x, rng: np.where(np.arange(x.size).reshape(x.shape) == 5, 1e12, x),
        lambda x, rng: x + 1e6 * rng.integers(2, size=(len(x), 1)),
        lambda x, rng: (x > 1).astype(bool),
        lambda x, rng: (10 * x + 100).astype(np.uint8),
        lambda x, rng: (10 * x).astype(np.int64) + 10**12,
        lambda x, rng: x.astype(np.float16),
        lambda x, rng: x * (rng.random((len(x), 1)) > 0.85),
        lambda x, rng: x / np.abs(rng.normal(size=(len(x), 1))),
    ],
    ids=["offset", "float32", "wild", "far", "bool", "uint8", "int64", "float16", "tied", "heavy"],
)
def test_hard_numbers(rng, kernel, size, spoil):
    x, labels = labelled(rng, (size, size), 3, shift=0.7)
    check(spoil(x, rng), labels, 1e-9 if size < 1000 else 1e-6, kernel=kernel)


@pytest.mark.parametrize(
    "metric",
    [
        "cityblock",
        "braycurtis",
        "cosine",
        "correlation",
        "sqeuclidean",
        "chebyshev",
        "seuclidean",
        "mahalanobis",
    ],
)
def test_metrics(rng, metric):
    x, labels = labelled(rng, (130, 170), 5, shift=0.5)
    x = np.abs(x)
    result = gmmd.compare(x, by=labels, scale=False, metric=metric, kernel=gmmd.Laplace(), method=FEW)
    distances = pdist(x, metric)
    assert result.bandwidth == pytest.approx(np.median(distances))
    same = gmmd.compare(gmmd.Distances(distances), by=labels, kernel=gmmd.Laplace(), method=FEW)
    assert (result.statistic, result.pvalue) == pytest.approx((same.statistic, same.pvalue), rel=1e-9)


def test_functions_and_matrices_agree(rng):
    x, labels = labelled(rng, (150, 250), shift=0.2)
    options = {"by": labels, "method": FEW}
    expected = check(x, labels, 1e-12, kernel=gmmd.Gaussian(2))
    for found in (
        gmmd.compare(x, kernel=lambda a, b: np.exp(-cdist(a, b, "sqeuclidean") / 8), scale=False, **options),
        gmmd.compare(gmmd.Gram(kernel_matrix(gmmd.Gaussian(2), x)), **options),
        gmmd.compare(gmmd.Distances(cdist(x, x)), kernel=gmmd.Gaussian(2), **options),
    ):
        assert (found.statistic, found.pvalue) == pytest.approx((expected.statistic, expected.pvalue))
        assert found.confidence_interval().high == pytest.approx(expected.confidence_interval().high)


@pytest.mark.parametrize("options", [{}, {"metric": "cosine"}, {"engine": gmmd.Features(50)}], ids=str)
def test_sparse_rows_give_the_dense_answer(rng, options):
    x, labels = labelled(rng, (140, 160), 40, shift=0.1)
    x *= rng.random(x.shape) < 0.3
    dense, sparse = (gmmd.compare(rows, by=labels, **options) for rows in (x, csr_array(x)))
    assert (sparse.statistic, sparse.pvalue) == pytest.approx((dense.statistic, dense.pvalue), rel=1e-6)


@pytest.mark.parametrize("size", [97, 1300])
def test_threads_and_tiles_change_nothing(rng, size):
    x, labels = labelled(rng, (size, size + 5), 4)
    engines = [gmmd.Exact(), gmmd.Exact(threads=1, tile=97), gmmd.Exact(threads=5, tile=3000)]
    first, *others = (gmmd.compare(x, by=labels, engine=engine) for engine in engines)
    for other in others:
        assert other.pvalue == first.pvalue
        assert other.statistic == pytest.approx(first.statistic, abs=1e-9)


@pytest.mark.parametrize("kernel", [gmmd.Gaussian(), gmmd.Laplace(), gmmd.Energy(), gmmd.Linear()], ids=str)
def test_features_of_full_rank_are_exact(rng, kernel):
    x, labels = labelled(rng, (100, 120, 130), shift=0.3)
    exact, features = (gmmd.compare(x, by=labels, kernel=kernel, engine=e) for e in ("exact", "features"))
    assert features.statistic == pytest.approx(exact.statistic, abs=1e-8)
    assert features.anova.f == pytest.approx(exact.anova.f, rel=1e-4)


@pytest.mark.parametrize("design", ["free", "clusters", "pairs", "batches"])
def test_low_rank_features_estimate_the_exact_effect_without_bias(rng, design):
    labels = np.arange(12_000) // (6 if design == "clusters" else 1) % 2
    x = rng.normal(size=(len(labels), 12)) + 0.3 * labels[:, None]
    options = {
        "free": {},
        "clusters": {"clusters": np.arange(len(x)) // 6},
        "pairs": {"strata": np.arange(len(x)) // 2},
        "batches": {"strata": np.arange(len(x)) // 2000},
    }[design] | {"by": labels, "kernel": gmmd.Gaussian(), "method": FEW}
    exact = gmmd.compare(x, **options)
    found = [gmmd.compare(x, engine=gmmd.Features(8), rng=seed, **options).statistic for seed in range(8)]
    assert np.mean(found) == pytest.approx(exact.statistic, abs=4 * np.std(found) / 8**0.5 + 1e-6)
    assert np.std(found) < 0.1 * exact.statistic
    close = gmmd.compare(x, engine=gmmd.Features(), **options)
    assert close.effect_size().estimate == pytest.approx(exact.effect_size().estimate, rel=0.05)


def test_a_wild_row_under_an_unbounded_kernel_needs_the_exact_engine(rng, monkeypatch):
    x, labels = labelled(rng, (2500, 2500), shift=0.3)
    options = {"by": labels, "kernel": gmmd.Energy(), "method": FEW}
    monkeypatch.setattr("gmmd.options.EXACT_ROWS", 1000)
    assert "features" in gmmd.compare(x, **options).to_dict()["engine"]
    x[0, 0] = 1e8
    assert check(x, labels, 1e-6, kernel=gmmd.Energy()).to_dict()["engine"] == "exact"
    with pytest.raises(gmmd.InputError, match="far out"):
        gmmd.compare(x, engine="features", **options)


def test_the_ends_of_the_floats(rng):
    x, labels = labelled(rng, (50, 50), shift=1)
    x[:, 2] = 10.0 ** -rng.uniform(0, 2000, 100).clip(max=300)  # as p-values can be
    assert gmmd.compare(x, labels).pvalue < 0.01
    assert gmmd.compare(np.ones(600), by=np.arange(600) % 2).statistic == 0
    with pytest.raises(gmmd.InputError, match="too little to square"):
        gmmd.compare(x * 1e-200, labels)
