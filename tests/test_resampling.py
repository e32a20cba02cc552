"""Work that is done in blocks, for the sake of memory, gives what it gives whole."""

import itertools

import numpy as np
import pytest
from literal import labelled

import gmmd
from gmmd import arrays
from gmmd.design.bins import Bins
from gmmd.design.relabelling import listed_labels
from gmmd.explain import columns
from gmmd.stats import effect, interval, resampling
from gmmd.workers import ALONE


def test_any_span_of_the_list_of_relabellings():
    group, swap = np.array([1, 0, 2, 0, 1, 0, 1]), np.array([0, 0, 0, 0, 1, 1, 1])
    bins = Bins(group, np.ones(7, int), swap, swap, 3)
    expected = {a + b for a in itertools.permutations(group[:4]) for b in itertools.permutations(group[4:])}
    listed = np.concatenate([listed_labels(bins, span) for span in arrays.slices(0, 36, 5)])
    assert len(listed) == len(expected)
    assert set(map(tuple, listed)) == expected
    assert listed[0].tolist() == group.tolist()


def test_counting_in_batches_keeps_the_level_exact(rng, monkeypatch):
    """Over all labellings, at most a share p may have a p-value of p or less."""
    monkeypatch.setattr(resampling, "_KEPT_VALUES", 1)
    monkeypatch.setattr("gmmd.stats.permutation.ViewTest.pilot", 300)
    x = rng.normal(size=(8, 2))
    pvalues = np.sort(
        [gmmd.compare(x, np.isin(range(8), own)).pvalue for own in itertools.combinations(range(8), 3)]
    )
    # Each labelling has a pilot of its own, which may swap near neighbours.
    assert np.abs(pvalues - np.arange(1, 57) / 56).max() < 0.06


def test_counting_in_batches_agrees_with_keeping_them(rng, monkeypatch):
    x, labels = labelled(rng, (30, 40), 3, shift=0.3)

    def pvalues():
        one, default = gmmd.compare(x, labels, kernel="gaussian"), gmmd.compare(x, labels)
        return [one.pvalue, *(row.pvalue for row in default.columns())], default.pvalue

    exact, fused = pvalues()
    monkeypatch.setattr(resampling, "_KEPT_VALUES", 1)
    assert pvalues() == (exact, pytest.approx(fused, abs=0.02))


def test_only_small_pvalues_go_on_to_later_rounds(rng):
    class Uniform:
        """Test j is reached by a share j of the relabellings."""

        batch, pilot = 4096, 1

        def __init__(self, shares):
            self.shares, self.size = shares, len(shares)

        def values(self, labels):
            return rng.random((self.size, len(labels)))

        def tally(self, observed, seen):
            return lambda values: (values <= self.shares[:, None]).sum(axis=1, keepdims=True)

        def only(self, tests):
            asked.append(self.shares[tests].tolist())
            return Uniform(self.shares[tests])

    asked, shares, ones = [], np.array([0.3, 1e-4, 0.003, 0.05]), np.ones(60, int)
    bins = Bins(np.arange(60) % 2, ones, 0 * ones, 0 * ones, 2)
    found = resampling.resample(bins, lambda _: Uniform(shares), [999, 19_999, 399_999], 0, ALONE)
    assert asked == [[1e-4, 0.003], [1e-4]]
    np.testing.assert_allclose(found.pvalues[:, 0], shares, rtol=0.4)


def test_columns_in_blocks(rng, monkeypatch):
    x, labels = labelled(rng, (30, 40), 7, shift=0.5)
    x[::9, 2] = np.nan
    whole = gmmd.compare(x, labels, kernel="gaussian").columns()
    monkeypatch.setattr(columns, "_BLOCK_CELLS", 70 * 2)
    found = gmmd.compare(x, labels, kernel="gaussian").columns()
    assert {row.name: (round(row.statistic, 9), row.kind) for row in found} == {
        row.name: (round(row.statistic, 9), row.kind) for row in whole
    }
    assert sorted(row.pvalue for row in found) == pytest.approx(sorted(row.pvalue for row in whole), abs=0.06)


@pytest.mark.parametrize("width", [2, 3, 60])
def test_estimates_in_blocks(rng, monkeypatch, width):
    x, labels = rng.normal(size=(600, 2)), np.arange(600) % 3

    def numbers():
        result = gmmd.compare(x, labels, strata=np.arange(600) // width, method=gmmd.Permutation(9))
        return [
            result.statistic,
            result.confidence_interval().high,
            result.effect_size().high,
            result.anova.f,
        ]

    whole = numbers()
    for module in arrays, effect, interval:
        monkeypatch.setattr(module, "row_spans", lambda count: arrays.slices(0, count, 7))
    monkeypatch.setattr(effect, "_HELD_CELLS", 0)
    assert numbers() == pytest.approx(whole)


def test_no_interval_where_no_two_bundles_compare_the_same_groups(rng):
    first = rng.integers(200, size=1700)
    labels = np.c_[first, (first + rng.integers(1, 200, 1700)) % 200].ravel()
    result = gmmd.compare(
        rng.normal(size=3400), labels, strata=np.arange(3400) // 2, method=gmmd.Permutation(9)
    )
    assert not result.has_interval
