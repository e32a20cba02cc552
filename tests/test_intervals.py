"""Intervals, the 0-to-1 effect and equivalence, against the closed form for normal groups."""

import numpy as np
import pytest
from literal import gmmd2, kernel_matrix, labelled

import gmmd


def fitted(x, labels, **options):
    options = {"method": gmmd.Permutation(1), **options}
    return gmmd.compare(x, labels, kernel=gmmd.Gaussian(x.shape[1] ** 0.5), scale=False, **options)


def truth(sizes, columns, shift):
    """GMMD² and the 0-to-1 effect under `fitted`'s kernel, when the first group is shifted."""
    alike = (columns / (columns + 2)) ** (columns / 2)
    apart = 2 * alike * (1 - np.exp(-columns * shift**2 / (2 * (columns + 2))))
    effect = apart * (1 + (len(sizes) - 2) * sizes[0] / sum(sizes))
    return effect, effect / (effect + 2 * (len(sizes) - 1) * (1 - alike))


def covers(interval, value):
    return interval.low <= value <= interval.high


@pytest.mark.parametrize(("sizes", "columns"), [((20, 20), 1), ((30, 50, 80), 30)], ids=str)
@pytest.mark.parametrize("shift", [0, 0.3, 1.2])
def test_coverage(rng, sizes, columns, shift):
    effect, share = truth(sizes, columns, shift)
    results = [fitted(*labelled(rng, sizes, columns, shift)) for _ in range(150)]
    assert np.mean([covers(result.confidence_interval(), effect) for result in results]) >= 0.89
    assert np.mean([covers(result.effect_size(), share) for result in results]) >= 0.89


@pytest.mark.parametrize("engine", [gmmd.Exact(), gmmd.Features(8)], ids=["exact", "features"])
def test_a_large_effects_interval_is_as_wide_as_its_error(rng, engine):
    results = [fitted(*labelled(rng, (200, 200), 3, 1), engine=engine) for _ in range(60)]
    intervals = [result.confidence_interval() for result in results]
    width = np.mean([interval.high - interval.low for interval in intervals])
    assert width == pytest.approx(2 * 1.96 * np.std([result.statistic for result in results]), rel=0.3)
    assert np.mean([covers(interval, truth((200, 200), 3, 1)[0]) for interval in intervals]) >= 0.85


@pytest.mark.parametrize("design", ["pairs", "batches"])
def test_coverage_within_strata(rng, design):
    labels, strata = np.arange(80) % 2, np.arange(80) // (2 if design == "pairs" else 20)
    data = (rng.normal(size=(80, 2)) + 0.8 * labels[:, None] for _ in range(100))
    intervals = [fitted(x, labels, strata=strata).confidence_interval() for x in data]
    assert np.mean([covers(interval, truth((40, 40), 2, 0.8)[0]) for interval in intervals]) >= 0.88


def test_repeating_a_clusters_rows_adds_no_precision(rng):
    x, labels = labelled(rng, (20, 20), shift=1)
    rows = np.repeat(np.arange(40), rng.integers(1, 9, 40))
    once, often = fitted(x, labels), fitted(x[rows], labels[rows], clusters=rows)
    assert vars(often.confidence_interval()) == pytest.approx(vars(once.confidence_interval()))
    assert vars(often.effect_size()) == pytest.approx(vars(once.effect_size()))


def test_theorem_ones_interval(rng):
    method = gmmd.Normal(gamma=0.5)
    results = [fitted(*labelled(rng, (60, 80), 2, 1), method=method, rng=seed) for seed in range(100)]
    intervals = [result.confidence_interval(estimator="weighted") for result in results]
    assert np.mean([covers(interval, truth((60, 80), 2, 1)[0]) for interval in intervals]) >= 0.88
    errors = [result.asymptotics.standard_error for result in results]
    assert np.mean(errors) == pytest.approx(np.std([interval.estimate for interval in intervals]), rel=0.2)


@pytest.mark.parametrize("sizes", [(3, 4), (5, 6)], ids=str)
def test_an_interval_holds_only_possible_values(rng, sizes):
    """Under a kernel between 0 and 1, two mean embeddings are at most √2 apart."""
    results = [fitted(*labelled(rng, sizes)) for _ in range(40)]
    assert max(result.confidence_interval().high for result in results) <= 2
    assert max(result.pairwise()[0].high for result in results) <= 2


def test_intervals_nest(rng):
    result = fitted(*labelled(rng, (50, 50), shift=1))
    narrow, wide = result.confidence_interval(0.5), result.confidence_interval(0.99)
    assert 0 < wide.low < narrow.low < result.statistic < narrow.high < wide.high


def test_the_effect_size_is_a_share_of_the_squared_distance(rng):
    x, labels = labelled(rng, (30, 50), shift=1)
    result = fitted(x, labels)
    matrix = kernel_matrix(result.kernel, x)
    between = 2 - 2 * matrix[labels == 0][:, labels == 1].mean()
    assert result.effect_size().estimate == pytest.approx(gmmd2(matrix, labels) / between)
    assert gmmd.compare([np.zeros(9), np.ones(9)]).effect_size().estimate == 1


def test_equivalence_holds_its_level_at_the_margin(rng):
    margin = truth((40, 40), 2, 0.6)[0]
    found = [fitted(*labelled(rng, (40, 40), 2, 0.6)).equivalence(margin).pvalue for _ in range(200)]
    assert np.mean(np.array(found) <= 0.05) <= 0.09


@pytest.mark.parametrize("kernel", ["auto", "gaussian"])
def test_alike_groups_are_shown_to_be_alike(rng, kernel):
    result = gmmd.compare(*labelled(rng, (600, 600), 5), kernel=kernel, method=gmmd.Permutation(99))
    assert result.equivalence(0.05).pvalue < 0.01
    assert result.equivalence(1e-6).pvalue > 0.05


def test_one_far_column_of_many_is_never_passed_as_alike(rng):
    x, labels = labelled(rng, (300, 300), 200)
    x[:, 17] += 10 * labels
    assert gmmd.compare(x, labels, kernel="gaussian").equivalence(0.05).pvalue < 0.01
    assert gmmd.compare(x, labels, method=gmmd.Permutation(99)).equivalence(0.05).pvalue > 0.5


def test_equal_rows_are_alike():
    assert gmmd.compare([np.ones(20), np.ones(20)]).equivalence(0.01).pvalue < 0.001
