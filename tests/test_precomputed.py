import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.spatial.distance import pdist, squareform

from gmmd.data.samples import read_samples
from gmmd.errors import InputError
from gmmd.precomputed import Distances, Gram
from gmmd.workers import Workers

IDS = list("uvwxyz")
LABELS = list("aaabbb")


def square(size=6):
    return squareform(pdist(np.random.default_rng(0).normal(size=(size, 3))))


def whole(matrix):
    return matrix.block(np.arange(matrix.shape[0]), np.arange(matrix.shape[0]))


@pytest.mark.parametrize(
    "form",
    [
        np.array,
        np.asfortranarray,
        squareform,
        lambda m: m.repeat(2, axis=1)[:, ::2],
        np.ndarray.tolist,
        pd.DataFrame,
    ],
)
def test_blocks_are_fresh(form):
    matrix, in_use = square(30), np.arange(3, 30, 2)
    rows, cols = np.array([5, 0, 13, 2], np.int8), np.array([2, 9, 0])
    samples = read_samples(
        Distances(form(matrix)), np.where(np.isin(range(30), in_use), np.arange(30) % 4, np.nan)
    )
    np.testing.assert_array_equal(samples.rows.whole(), in_use)
    samples.matrix.block(rows, cols)[:] = -1
    np.testing.assert_array_equal(samples.matrix.block(rows, cols), matrix[np.ix_(rows, cols)])


@pytest.mark.parametrize(
    "form",
    [
        lambda m: pd.DataFrame(m, IDS, IDS),
        lambda m: pd.DataFrame(m, IDS, IDS)[IDS[::-1]],
        lambda m: pd.DataFrame(m, IDS, IDS).reset_index(),
        lambda m: pd.DataFrame(m, IDS),
        lambda m: pl.DataFrame(m, schema=IDS),
        lambda m: SimpleNamespace(data=m, ids=tuple(IDS), condensed_form=None),
    ],
)
def test_ids_come_with_the_matrix(form):
    given = Distances(form(square()))
    assert given.ids == tuple(IDS)
    np.testing.assert_array_equal(whole(given), square())


def test_a_memory_map_is_checked_without_a_copy(tmp_path):
    np.save(tmp_path / "d.npy", square(1500))
    matrix = np.load(tmp_path / "d.npy", mmap_mode="r")
    tracemalloc.start()
    checked = Distances(matrix)
    checked.check(Workers())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.shares_memory(checked.matrix, matrix)
    assert peak < matrix.nbytes / 2


def test_rounding_is_not_asymmetry():
    matrix = square()
    matrix[1, 4] += 1e-10
    assert read_samples(Distances(matrix), LABELS).rows.count == 6


@pytest.mark.parametrize("size", [6, 700])
@pytest.mark.parametrize(
    ("change", "message"), [(0.3, "not symmetric"), (np.nan, "blank"), (np.inf, "infinite")]
)
@pytest.mark.parametrize("above", [True, False])
def test_a_bad_entry_is_named(size, change, message, above):
    matrix, last = square(size), size - 1
    matrix[(1, last) if above else (last, 1)] += change
    with pytest.raises(InputError, match=message) as caught:
        Distances(matrix, [f"s{i}" for i in range(size)]).check(Workers())
    assert "'s1'" in str(caught.value)
    assert f"'s{last}'" in str(caught.value)


@pytest.mark.parametrize(("value", "message"), [(np.nan, "blank"), (-1, "negative")])
@pytest.mark.parametrize("pair", [(0, 1), (0, 5), (1, 2), (2, 4), (4, 5)])
def test_a_bad_condensed_entry_is_named(value, message, pair):
    matrix = square()
    matrix[pair] = value
    with pytest.raises(InputError, match=rf"\({pair[0]}, {pair[1]}\).*{message}"):
        Distances(squareform(matrix, checks=False)).check(Workers())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Distances(np.zeros((3, 4))), "square"),
        (lambda: Distances(np.zeros(4)), "fits no n"),
        (lambda: Distances(square() * 1j), "real numbers"),
        (lambda: Distances(square(), IDS[1:]), "5 IDs"),
        (lambda: Distances(square(), list("uvwxyu")), "'u' is repeated"),
        (lambda: Distances(pd.DataFrame(square(), IDS, list("uvwxyq"))), "row 'z'"),
        (lambda: Distances(np.exp(-square())).check(Workers()), "gmmd.Gram"),
        (lambda: Gram(square()).check(Workers()), "gmmd.Distances"),
        (lambda: read_samples(square(), LABELS), "gmmd.Distances"),
        (
            lambda: read_samples(pd.DataFrame(square(), IDS, IDS).assign(site=LABELS), "site"),
            "gmmd.Distances",
        ),
        (lambda: read_samples(Distances(square()), LABELS, exclude="x"), "no columns"),
        (lambda: read_samples([Distances(square()), Distances(square())]), "one matrix"),
    ],
)
def test_the_wrong_kind_of_matrix(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_labels_are_matched_by_id_and_blank_ones_leave_the_matrix():
    labels = pd.Series(["a", None, "a", "b", "b", "b"], IDS).iloc[::-1]
    samples = read_samples(Gram(np.exp(-square()), IDS), labels)
    assert isinstance(samples.matrix, Gram)
    assert samples.ids(np.arange(5)) == list("uwxyz")
    assert samples.groups.codes.tolist() == [0, 0, 1, 1, 1]
    np.testing.assert_array_equal(
        samples.matrix.block(*[samples.rows.whole()] * 2), np.exp(-np.delete(np.delete(square(), 1, 0), 1, 1))
    )


def test_columns_may_be_named_as_r_names_them():
    ids, header = ["1-a", "2", "plot 3", "_d", ".e", "f"], ["X1.a", "X2", "plot.3", "X_d", ".e", "f"]
    given = Distances(pd.DataFrame(square(), ids, header)[header[::-1]])
    assert given.ids == tuple(ids)
    np.testing.assert_array_equal(whole(given), square())
