"""A schema can be printed, saved and applied to later data."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gmmd

FRAME = pd.DataFrame(
    {
        "id": list("uvwxyz"),
        "g": list("aaabbb"),
        "mass": [1.5, None, 4, 8, 2, 3],
        "kind": ["p", "q", None, "p", "q", "q"],
        "on": ["13/01/1970", "01/02/1970", "03/01/1970"] * 2,
    }
)
LATER = pd.DataFrame({"on": ["02/01/1970", "1970-01-05"], "KIND": ["q", "new"], "mass": [None, 7]})
ENCODED = [[3, 1, 0, 1, 0, 1], [7, 0, 0, 0, 0, 4]]


@pytest.fixture
def schema():
    return gmmd.compare(FRAME, "g", columns=["mass", "kind", "on"]).schema


def test_it_prints_each_columns_role():
    assert str(gmmd.compare(FRAME, "g").schema).splitlines() == [
        "mass  numbers; a blank is marked, and filled with 3",
        "kind  categories: 'p', 'q', and blank",
        "id    left out: an ID",
        "on    left out: a date",
    ]


def test_a_saved_one_encodes_later_data_in_any_dialect(schema, tmp_path):
    schema.save(tmp_path / "schema.json")
    LATER.assign(mass=[None, 7.0]).to_csv(tmp_path / "later.csv", sep=";", decimal=",", index=False)
    for data in LATER, tmp_path / "later.csv", LATER.to_dict("records"):
        assert gmmd.Schema.load(tmp_path / "schema.json").encode(data).tolist() == ENCODED


def test_the_first_stored_version_still_opens():
    assert (
        gmmd.Schema.load(Path(__file__).parent / "stored" / "schema-1.json").encode(LATER).tolist() == ENCODED
    )


def test_that_of_an_array(tmp_path):
    gmmd.compare(np.eye(4, 3), list("aabb"), exclude=1).schema.save(tmp_path / "schema.json")
    assert gmmd.Schema.load(tmp_path / "schema.json").encode(np.array([[1, 2, 3]])).tolist() == [[1, 3]]


def test_later_data_that_do_not_fit(schema):
    with pytest.raises(gmmd.InputError, match="Column 'mass', row 1, holds 'heavy'"):
        schema.encode(LATER.assign(mass=[1, "heavy"]))
    with pytest.raises(gmmd.InputError, match="blank in column 'on'"):
        schema.encode(LATER.assign(on=[None, "1970-01-05"]))


def test_a_cut_or_newer_file_is_refused(schema, tmp_path):
    schema.save(path := tmp_path / "schema.json")
    for text in path.read_text()[:-9], json.dumps(json.loads(path.read_text()) | {"version": 3}), "[]":
        path.write_text(text)
        with pytest.raises(gmmd.InputError, match="not a schema that can be read"):
            gmmd.Schema.load(path)
