"""Which columns are compared, and how they are encoded."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_wine

from gmmd.data.samples import read_samples
from gmmd.data.schema import Role
from gmmd.errors import InputError

RNG = np.random.default_rng(0)
BASE = pd.DataFrame({"g": np.repeat(["a", "b"], 30), "x": RNG.normal(size=60)})
MIXED = pd.DataFrame(
    {"g": list("aaabbb"), "x": [1, 2, None, 4, 9, 5], "kind": ["u", "v", "u", None, "v", "v"]}
)


def test_a_blank_is_a_value_of_its_own():
    samples = read_samples(MIXED, "g")
    assert samples.rows.whole()[:, :2].tolist() == [[1, 0], [2, 0], [4, 1], [4, 0], [9, 0], [5, 0]]
    assert samples.rows.whole()[:, 2:].argmax(axis=1).tolist() == [0, 1, 0, 2, 1, 1]
    assert samples.schema.role.tolist() == [Role.NUMBER, Role.BLANK] + [Role.LEVEL] * 3
    assert samples.schema.source.tolist() == [0, 0, 1, 1, 1]
    assert samples.schema.levels == {1: ["u", "v", None]}
    assert samples.blanks == {"a": 1, "b": 1}


def test_blanks_can_be_dropped_or_refused():
    samples = read_samples(MIXED, "g", missing="drop")
    assert samples.rows.whole().tolist() == [[1, 1, 0], [2, 0, 1], [9, 0, 1], [5, 0, 1]]
    assert samples.rows_left_out == {"with a blank cell": 2}
    with pytest.raises(InputError, match="Column 'x', row 2, is blank"):
        read_samples(MIXED, "g", missing="raise")
    with pytest.raises(InputError, match="Every row of group 'b' has a blank"):
        read_samples(MIXED.assign(x=[1, 2, 3, None, None, None]), "g", missing="drop")


def test_masked_cells_are_blanks():
    assert read_samples([np.ma.masked_equal([1, 2, 99], 99), [3, 4]]).blanks == {0: 1, 1: 0}


def test_further_rows_are_encoded_like_the_data():
    samples = read_samples(MIXED, "g")
    np.testing.assert_array_equal(samples.schema.encode(MIXED[["kind", "x"]]), samples.rows.whole())
    assert samples.schema.encode(pd.DataFrame({"x": [7], "kind": ["new"]})).tolist() == [[7, 0, 0, 0, 0]]
    arrays = read_samples(np.eye(4, 3), list("aabb"), exclude=1)
    assert arrays.schema.encode([[1, 2, 3]]).tolist() == arrays.schema.encode([1, 3]).tolist() == [[1, 3]]
    with pytest.raises(InputError, match="no column 'kind'"):
        samples.schema.encode(MIXED[["x"]])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", np.arange(60) + 500),
        ("n", np.arange(60.0)),
        ("n", np.r_[1:31, 1:31]),
        ("X", np.sort(RNG.choice(100, 60, replace=False))),
        ("Unnamed: 0", np.arange(60) * 1000),
        ("Sample Number", RNG.integers(1, 500, 60)),
        ("orderId", RNG.integers(10**6, size=60)),
        ("tag", [f"t{i}" for i in range(60)]),
        ("laid", pd.date_range("2024-01-01", periods=60)),
        ("laid", np.repeat(["2024-01-31", "2024-02-29"], 30)),
        ("laid", np.repeat([f"{day}.01.2024" for day in range(11, 21)], 6)),
        ("laid", np.repeat(["Jan 3, 2024", "7 February 2024"], 30)),
        ("date", np.repeat([20240131, 20240229], 30)),
        ("created_at", 1.7e9 + RNG.random(60)),
        ("year", np.repeat([2007, 2008], 30)),
        ("empty", [None] * 60),
    ],
)
def test_left_out_whatever_the_order_and_brought_back_by_name(name, values):
    frame = BASE.assign(**{name: values})
    for rows in frame, frame.sample(frac=1, random_state=0):
        samples = read_samples(rows, "g")
        assert samples.schema.names == ["x"]
        assert list(samples.schema.left_out) == [name]
    assert read_samples(frame, "g", columns=["x", name]).schema.names == ["x", name]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("mass", np.sort(RNG.choice(5000, 60, replace=False))),
        ("age", RNG.integers(20, 40, 60)),
        ("count", np.r_[RNG.poisson(5, 30), RNG.poisson(100, 30)]),
        ("copy number", RNG.integers(0, 6, 60)),
        ("body mass index", RNG.integers(18, 35, 60)),
        ("lipid", RNG.integers(0, 900, 60)),
        ("NO", RNG.integers(0, 90, 60)),
        ("mouse", RNG.integers(0, 2, 60)),
        ("years", RNG.integers(0, 30, 60)),
        ("time", RNG.integers(200, 900, 60)),
        ("dose", np.repeat([0, 10, 20, 30], 15)),
        ("Unnamed: 3", RNG.normal(size=60)),
        ("Comments", ["dry", None, None] * 20),
        ("children", ["0", "1", "2", "3+"] * 15),
    ],
)
def test_measurements_are_kept(name, values):
    assert read_samples(BASE.assign(**{name: values}), "g").schema.names == ["x", name]


@pytest.mark.parametrize("load", [load_wine, load_digits])
def test_real_measurements_are_kept(load):
    data = load(as_frame=True)
    np.testing.assert_array_equal(read_samples(data.frame, "target").rows.whole(), data.data)


def test_wide_frames_follow_the_same_rules():
    wide = pd.DataFrame(RNG.integers(0, 4, (60, 300))).add_prefix("otu")
    extra = BASE.assign(n=range(60), year=2024, site_id=[3, 4] * 30, empty=np.nan)
    samples = read_samples(pd.concat([extra, wide], axis=1), "g")
    assert list(samples.schema.left_out) == ["n", "year", "site_id", "empty"]
    np.testing.assert_array_equal(samples.rows.whole()[:, 1:], wide)


def test_an_array_keeps_even_a_counter():
    rows = np.c_[np.arange(60), BASE.x]
    for data in rows, pd.DataFrame(rows), rows.astype(object):
        np.testing.assert_array_equal(read_samples(data, BASE.g).rows.whole(), rows)


def test_named_dates_are_days():
    frame = MIXED.assign(on=["13/01/1970", "01/02/1970", "1970-01-03"] * 2)
    assert read_samples(frame, "g", columns="on").rows.whole()[:3, 0].tolist() == [12, 31, 2]
    with pytest.raises(InputError, match="day or the month first"):
        read_samples(MIXED.assign(on="01/02/2024"), "g", columns="on")


def test_columns_are_matched_by_name():
    first = pd.DataFrame({"a": [1, 2], "b": [3, 4], "c": [5, 6]})
    second = first[["c", "a", "b"]].rename(columns={"a": " A"})
    assert read_samples([first, second]).rows.whole().tolist() == [[1, 3, 5], [2, 4, 6]] * 2
    with pytest.raises(InputError, match="'b' is in group 0, but not in group 1"):
        read_samples([first, second.drop(columns="b")])
    assert read_samples([first, second.drop(columns="b")], exclude="b").schema.names == ["a", "c"]
    assert read_samples([first, second.drop(columns="b")], columns="c").schema.names == ["c"]


@pytest.mark.parametrize("dtype", [object, "category"])
def test_levels_come_from_the_pooled_rows(dtype):
    frames = [pd.DataFrame({"k": list(levels)}, dtype=dtype) for levels in ("vvwv", "uvuv")]
    samples = read_samples(frames)
    assert [samples.schema.levels[0][j] for j in samples.rows.whole().argmax(axis=1)] == list("vvwvuvuv")


@pytest.mark.parametrize("values", [BASE.x, np.arange(60) % 2])
def test_a_stray_word_is_named(values):
    frame = BASE.assign(x=np.array(values, object))
    frame.loc[41, "x"] = "broken"
    with pytest.raises(InputError, match="Column 'x', row 41, holds 'broken'"):
        read_samples(frame, "g")


def test_with_no_columns_left_the_reasons_are_given():
    with pytest.raises(InputError, match="'id': a row counter"):
        read_samples(BASE[["g"]].assign(id=range(60)), "g")
