"""Closed-form permutation moments against every relabelling."""

import numpy as np
import pytest
from literal import all_labels, arrangements, gmmd2, kernel_matrix, labelled
from scipy.stats import pearson3, skew

import gmmd
from gmmd.design.bins import Bins
from gmmd.stats.moments import Centred, same_group, standardise
from gmmd.stats.weightings import Weighting

MOMENTS = gmmd.Moments()


@pytest.mark.parametrize("kernel", [gmmd.Gaussian(1), gmmd.Energy()], ids=str)
@pytest.mark.parametrize("sizes", [(2, 2), (2, 3), (3, 3), (3, 5), (2, 3, 3), (2, 2, 2, 2)], ids=str)
def test_rows(rng, kernel, sizes):
    x, labels = labelled(rng, sizes, 2, shift=0.5)
    matrix = kernel_matrix(kernel, x)
    values = np.array([gmmd2(matrix, other) for other in arrangements(labels)])
    result = gmmd.compare(x, labels, kernel=kernel, scale=False, method=MOMENTS)
    assert result.z == pytest.approx((gmmd2(matrix, labels) - values.mean()) / values.std())
    assert result.significance.skewness == pytest.approx(skew(values))


@pytest.mark.parametrize(
    "sets",
    [
        ["00111", "001011"],
        ["01", "001", "0011", "011"],
        ["0122", "012", "00112"],
        ["0011", "00", "1", "01101"],
    ],
    ids=str,
)
def test_several_swap_sets(rng, sets):
    group = np.array(list("".join(sets)), dtype=int)
    swap = np.repeat(np.arange(len(sets)), [len(labels) for labels in sets])
    bins = Bins(group, np.ones_like(group), swap, np.zeros_like(group), int(group.max()) + 1)
    weights = rng.uniform(0.5, 2, bins.n_groups)
    kernel = Centred(kernel_matrix(gmmd.Gaussian(1), rng.normal(size=(len(group), 2))), group, swap)
    labels = all_labels(bins)
    same = (labels[:, :, None] == labels[:, None]) * weights[labels][:, None]
    values = np.einsum("rab,ab->r", same, kernel.matrix)
    found = standardise(same_group(bins, Weighting(weights)), kernel)
    assert found.z == pytest.approx((values[0] - values.mean()) / values.std())
    assert found.skewness == pytest.approx(skew(values))


def test_the_pvalue_is_pearsons_and_goes_below_the_permutation_floor(rng):
    result = gmmd.compare(*labelled(rng, (60, 60), shift=0.8), kernel="gaussian", method=MOMENTS)
    assert result.pvalue == pytest.approx(
        pearson3.sf(result.z, result.significance.skewness), rel=1e-6, abs=0
    )
    assert result.pvalue < 1e-5


@pytest.mark.parametrize("sizes", [(40, 50), (400, 500, 600)], ids=["rows", "bins"])
def test_it_is_close_to_permuting(rng, sizes):
    x, labels = labelled(rng, sizes, shift=1.3 / sizes[0] ** 0.5)
    found, permuted = (gmmd.compare(x, labels, kernel="gaussian", method=m) for m in (MOMENTS, "permutation"))
    assert found.pvalue == pytest.approx(permuted.pvalue, rel=0.4, abs=0.002)


def test_kernels_are_combined_by_bonferronis_rule(rng):
    x, labels = labelled(rng, (40, 50), shift=0.5)
    kernels = [gmmd.Gaussian(), gmmd.Laplace(0.2), gmmd.Linear()]
    alone = [gmmd.compare(x, labels, kernel=kernel, method=MOMENTS).pvalue for kernel in kernels]
    assert gmmd.compare(x, labels, kernel=kernels, method=MOMENTS).pvalue == pytest.approx(3 * min(alone))


@pytest.mark.parametrize("kernel", ["auto", "gaussian"])
def test_degenerate_rows_and_the_designs_floor(kernel):
    options = {"kernel": kernel, "method": MOMENTS}
    assert gmmd.compare([np.ones(5), np.ones(5)], **options).pvalue == 1
    assert gmmd.compare([np.ones(5), np.arange(5) > 0], **options).pvalue == 1
    assert gmmd.compare([np.zeros(3), np.ones(3)], **options).pvalue >= 0.1 - 1e-12


def test_the_level_holds(rng):
    data = (labelled(rng, (10, 25, 40)) for _ in range(400))
    found = np.array([gmmd.compare(*rows, kernel="gaussian", method=MOMENTS).pvalue for rows in data])
    assert 0.01 <= np.mean(found <= 0.05) <= 0.08
