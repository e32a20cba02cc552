"""Awkward numbers, under the default test and under one kernel."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from literal import gmmd2, kernel_matrix, labelled

import gmmd


@pytest.fixture(params=["auto", gmmd.Gaussian()], ids=str)
def compare(request):
    return partial(gmmd.compare, kernel=request.param, method=gmmd.Permutation(999))


def words(result):
    return " ".join(str(result).split())


def answer(result):
    return result.statistic, result.pvalue


@pytest.mark.parametrize("shape", [(10,), (10, 3), (700, 2), (2600, 2)], ids=str)
@pytest.mark.parametrize("value", [0.0, 0.1, 1e9])
def test_identical_rows(compare, shape, value):
    result = compare(np.full(shape, value), np.arange(shape[0]) % 2)
    assert answer(result) == pytest.approx((0, 1), abs=1e-9)
    assert words(result).startswith("No difference")
    assert result.to_dict()["effect_size"]["estimate"] == 0


@pytest.mark.parametrize("place", [0, 9])
def test_one_odd_row_of_ten(compare, place):
    assert compare(np.arange(10) == place, np.arange(10) // 5).pvalue == 1


def test_six_against_six_is_enumerated(compare):
    result = compare([np.zeros(6), np.full(6, 5)])
    assert result.pvalue == pytest.approx(2 / 924)
    assert "all 924 arrangements" in words(result)


def test_three_against_three_states_its_floor(compare, rng):
    x, labels = np.array([0, 0.3, 1, 50, 50.2, 51]), np.repeat(["a", "b"], 3)
    for order in (rng.permutation(6) for _ in range(5)):
        result = compare(x[order], labels[order])
        assert result.pvalue == pytest.approx(0.1)
        assert "no smaller p is possible for this design" in words(result)
        assert "cannot show a difference" in words(result)


@pytest.mark.parametrize("size", [20, 400])
def test_the_floor_of_99_permutations(compare, rng, size):
    result = compare(*labelled(rng, (size, size), shift=30), method=gmmd.Permutation(99))
    assert result.pvalue == 0.01
    assert "floor: no smaller p is possible with this many permutations" in words(result)


def test_a_rare_indicator_holds_the_level(compare, rng):
    labels, method = np.repeat([0, 1], [20, 40]), gmmd.Permutation(99)
    found = [compare(rng.random(60) < 0.05, labels, method=method, rng=seed).pvalue for seed in range(200)]
    assert np.mean(np.array(found) <= 0.05) <= 0.065


def test_mostly_equal_rows(compare, rng):
    x, labels = labelled(rng, (200, 200), 2, shift=3)
    result = compare(x * (rng.random((400, 1)) > 0.85), labels)
    assert 0 < result.bandwidth < np.inf
    assert result.statistic > 0
    assert result.pvalue <= 0.01


@pytest.mark.parametrize(
    ("dtype", "offset"), [(np.uint8, 120), (np.int8, 0), (np.int64, 10**12), (bool, 0), (np.float16, 0)]
)
def test_every_dtype_gives_the_float64_answer(compare, rng, dtype, offset):
    x, labels = labelled(rng, (40, 50), shift=0.2)
    x = x > 0 if dtype is bool else (np.round(30 * x).clip(-120, 120) + offset).astype(dtype)
    assert answer(compare(x, labels)) == pytest.approx(answer(compare(x.astype(float), labels)), rel=1e-9)


def test_groups_of_mixed_precision(compare, rng):
    first, second = rng.normal(size=(40, 2)).astype(np.float32), rng.normal(size=(40, 2))
    assert answer(compare([first, second])) == answer(compare([first.astype(float), second]))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: x + 1e9,
        lambda x: (x + 1e5).astype(np.float32),
        lambda x: np.where(np.arange(x.size).reshape(x.shape) == 5, 1e12, x),
    ],
    ids=["offset", "float32", "wild"],
)
def test_large_values_hide_no_shift(compare, rng, spoil):
    x, labels = labelled(rng, (80, 80), shift=0.7)
    x = spoil(x)
    assert compare(x, labels).pvalue == 0.001
    result = compare(x, labels, scale=False)
    assert result.statistic == pytest.approx(gmmd2(kernel_matrix(result.kernel, x), labels), abs=1e-9)
    assert result.pvalue == 0.001


def test_far_clusters_under_a_narrow_kernel_show_a_shift(rng):
    x, labels = labelled(rng, (80, 80), shift=1.2)
    x += 1e6 * rng.integers(2, size=(160, 1))
    assert gmmd.compare(x, labels, kernel=gmmd.Gaussian(1), scale=False).pvalue < 0.01


def test_a_constant_column_is_harmless(compare, rng):
    x, labels = labelled(rng, (40, 50), shift=0.3)
    plain, padded = compare(x, labels), compare(np.c_[np.full(90, 0.1), x], labels)
    assert padded.statistic == pytest.approx(plain.statistic)
    assert padded.pvalue == pytest.approx(plain.pvalue, rel=0.2, abs=0.002)


def test_units_hide_nothing(compare, rng):
    x, labels = labelled(rng, (60, 60), 2)
    x[:, 1] += 1.2 * labels
    plain, mixed = compare(x, labels), compare(x * [1e3, 1e-3], labels)
    assert answer(mixed) == pytest.approx((plain.statistic, 0.001))


@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_infinity_is_named(compare, rng, value):
    x, labels = labelled(rng, (10, 10))
    x[7, 2] = value
    with pytest.raises(gmmd.InputError, match=r"Column '?2'?, row 7, is infinite"):
        compare(x, labels)
    with pytest.raises(gmmd.InputError, match="Column 'mass', row 7, is infinite"):
        compare(pd.DataFrame(x, columns=["a", "b", "mass"]), labels)


def test_two_rows_against_five_hundred(compare, rng):
    small, large = rng.normal(size=(2, 3)) + 5, rng.normal(size=(500, 3))
    first, second = compare([small, large]), compare([large, small])
    assert first.statistic == pytest.approx(second.statistic)
    assert max(first.pvalue, second.pvalue) <= 0.01


def test_twenty_rows_of_two_thousand_columns(compare, rng):
    x, labels = labelled(rng, (10, 10), 2000, shift=0.3)
    first, second = compare(x, labels), compare(x, 1 - labels)
    assert first.statistic == pytest.approx(second.statistic)
    assert first.pvalue <= 0.005


def test_a_hundred_groups(compare, rng):
    x, labels = labelled(rng, [12] * 100, shift=3)
    result = compare(x, labels, scale=False)
    assert result.statistic == pytest.approx(gmmd2(kernel_matrix(result.kernel, x), labels))
    assert result.pvalue <= 0.005
    assert "and 88 more" in words(result)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("aaaaaa", "only one group, 'a'.*at least two"),
        ("aaabbc", "Group 'c' has only one row.*groups="),
        ("abcdef", "Every label is unique.*'a'.*by="),
    ],
)
def test_groups_that_cannot_be_compared(compare, rng, labels, message):
    with pytest.raises(gmmd.InputError, match=message):
        compare(rng.normal(size=6), list(labels))


def test_a_negative_estimate_is_kept_and_explained(compare, rng):
    x = rng.normal(size=(30, 2))
    result = compare([x, x])
    assert result.statistic < 0
    assert "negative when groups are alike" in words(result)


def test_each_result_stays_with_its_label(compare, rng):
    parts = {"z": rng.normal(size=(30, 2)), "a": rng.normal(size=(20, 2)) + 3, "m": rng.normal(size=(25, 2))}
    labels, order = np.repeat(list(parts), [30, 20, 25]), rng.permutation(75)
    results = compare(parts), compare(np.concatenate(list(parts.values()))[order], labels[order])
    assert results[0].statistic == pytest.approx(results[1].statistic)
    for result in results:
        assert result.groups == {"z": 30, "a": 20, "m": 25}
        assert {frozenset((row.a, row.b)) for row in result.pairwise() if row.statistic > 0.3} == {
            frozenset("az"),
            frozenset("am"),
        }
        assert list(result.groups)[result.witness([[3, 3]]).argmax()] == "a"


@pytest.mark.parametrize("form", ["read-only", "strided", "fortran", "big-endian", "frame"])
@pytest.mark.parametrize("columns", [1, 3])
def test_input_is_accepted_and_unchanged(compare, rng, form, columns):
    x, labels = labelled(rng, (30, 40), columns, shift=0.3)
    data = {
        "read-only": np.broadcast_to(x.copy(), x.shape),
        "strided": np.repeat(x, 2, axis=1)[:, ::2],
        "fortran": x.copy(order="F"),
        "big-endian": x.astype(">f8"),
        "frame": pd.DataFrame(x.copy()),
    }[form]
    result = compare(data, labels)
    assert answer(result) == pytest.approx(answer(compare(x.copy(), labels)))
    assert len(result.columns()) == columns
    assert result.witness(data).shape == (70, 2)
    np.testing.assert_array_equal(data, x)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(100, 0.2, (600, 1)).round(1),
        lambda rng: np.where(rng.random((600, 1)) < 0.9, 0.1, rng.normal(size=(600, 1))),
        lambda rng: np.c_[np.full(600, 0.1), rng.normal(size=600)],
    ],
    ids=["rounded", "mostly one value", "a constant column"],
)
@pytest.mark.parametrize("shift", [0, 0.1])
def test_a_group_stored_as_float32_gets_the_float64_answer(compare, draw, shift):
    rng = np.random.default_rng(0)
    x, y = draw(rng), draw(rng) + shift
    expected, found = compare([x, y]), compare([x, y.astype(np.float32)])
    assert found.pvalue == pytest.approx(expected.pvalue, abs=0.01)
    assert found.statistic == pytest.approx(expected.statistic, abs=1e-4)
