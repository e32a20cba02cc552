"""Text as categories, durations and vectors, and several files as one table."""

import datetime
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gmmd
from gmmd import InputError
from gmmd.data.levels import RARE
from gmmd.data.samples import read_samples

FAST = {"method": gmmd.Permutation(199)}


def values_of(*columns):
    return read_samples([pd.DataFrame({"y": column}) for column in columns]).rows.whole()


@pytest.mark.parametrize(("rows", "chunk"), [(3000, 100_000), (40_000, 9000)])
def test_a_category_that_fills_with_error_messages(rng, monkeypatch, tmp_path, rows, chunk):
    monkeypatch.setattr("gmmd.io.chunks.CHUNK_ROWS", chunk)
    for name, share in ("a", 0), ("b", 0.15):
        country = rng.choice(["FR", "DE", "ES"], rows).astype(object)
        hit = np.flatnonzero(rng.random(rows) < share)
        country[hit] = [f"lookup failed {number}" for number in hit]
        pd.DataFrame({"country": country, "x": rng.normal(size=rows)}).to_csv(tmp_path / name, index=False)
    result = gmmd.compare(
        [gmmd.File(tmp_path / name, stream=True) for name in "ab"], engine="features", **FAST
    )
    assert result.schema.levels == {0: ["DE", "ES", "FR", RARE]}
    assert (result.pvalue, result.columns()[0].name) == (0.005, "country")


def test_five_hundred_cities_and_long_answers_are_compared(rng):
    answers = [f"I {word} agree with the statement as it was put" for word in "abcdefg"]
    city = [f"city {code}" for code in np.r_[rng.integers(500, size=3000), rng.integers(400, size=3000)]]
    frame = pd.DataFrame({"city": city, "answer": rng.choice(answers, 6000), "g": np.repeat([0, 1], 3000)})
    result = gmmd.compare(frame, "g", **FAST)
    assert (result.schema.names, result.pvalue) == (["city", "answer"], 0.005)


def test_rare_and_unseen_values_are_one_level():
    frame = pd.DataFrame({"k": [*"uuuvvv", "w", "z"], "g": [0, 1] * 4})
    schema = gmmd.compare(frame, "g").schema
    assert schema.levels == {0: ["u", "v", RARE]}
    assert schema.encode(pd.DataFrame({"k": ["U", "w", "new"]})).argmax(axis=1).tolist() == [0, 2, 2]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["Yes", "No"], ["yes", "no"]),
        (["New York", "St. Louis"], ["new_york", "ST. LOUIS "]),
        (["M", "F"], ["m", "f"]),
        (["yes", "no"], [True, False]),
        (["Y", "N"], [1, 0]),
    ],
)
def test_spellings_are_one_level(first, second):
    rows = values_of(first * 3, second * 3)
    assert rows.shape[1] == 2
    frames = [pd.DataFrame({"y": own * 30, "x": np.sin(np.arange(60))}) for own in (first, second)]
    assert gmmd.compare(frames, **FAST).schema.names == ["y", "x"]
    np.testing.assert_array_equal(rows[:6], rows[6:])


def test_the_case_of_a_genotype_is_kept():
    assert values_of(["AA", "Aa"] * 3, ["aa", "Aa"] * 3).shape[1] == 3


@pytest.mark.parametrize(
    ("first", "second", "seconds"),
    [
        (["3:20", "0:59.5"], ["1:02:03", "45"], [200, 59.5, 3723, 45]),
        (["14:30", "09:05"], [datetime.time(14, 30), datetime.time(9, 5)], [52_200, 32_700] * 2),
        (["2:30 PM", "12:05 am"], ["14:30:00", "00:05:00"], [52_200, 300] * 2),
        (["3:20", "4:00"], pd.to_timedelta([200, 240], "s"), [200, 240] * 2),
        (["5 min", "2 min"], pd.to_timedelta([300, 120], "s"), [300, 120] * 2),
        (["250ms", "1.5s"], ["1h 20m", "PT3M20S"], [0.25, 1.5, 4800, 200]),
        (["1 day, 2:00:00", "-1 days +23:59:35"], ["-0:00:30", "2 days"], [93_600, -25, -30, 172_800]),
    ],
)
def test_durations_and_clock_times_are_seconds(first, second, seconds):
    assert values_of(first, second)[:, 0].tolist() == seconds


def test_ratios_are_not_durations():
    assert values_of(["1:10", "1:100"] * 2, ["1:10", "1:80"] * 2).shape[1] == 3


@pytest.mark.parametrize(
    ("first", "second", "units"),
    [
        (["5.2 kg", "6.1 kg"], ["5200 g", "6100 g"], "'g' and values in 'kg'"),
        (["5 kg", "6 kg"], ["5200 g", "6100 g"], "'g' and values in 'kg'"),
        (["$5", "$6"], ["€5", "€7"], r"'\$' and values in '€'"),
        (["12%", "40%"], [0.12, 0.4], "'%' and values in 'fractions of 1'"),
    ],
)
def test_two_units_are_an_error(first, second, units):
    with pytest.raises(InputError, match=units):
        values_of(first, second)


def test_later_data_keep_the_unit():
    schema = gmmd.compare([pd.DataFrame({"m": ["5.5 kg", "6 KG"]})] * 2).schema
    assert schema.encode(pd.DataFrame({"m": ["7kg"]})).tolist() == [[7]]
    with pytest.raises(InputError, match="holds '7000 g'"):
        schema.encode(pd.DataFrame({"m": ["7000 g"]}))


@pytest.mark.parametrize(
    "spell",
    [
        json.dumps,
        lambda row: str(list(np.array(row))),
        lambda row: f"tensor({row}, dtype=torch.float64)",
        lambda row: json.dumps({"values": row}),
        lambda row: str(np.array(row)),
        lambda row: str(tuple(row)),
        lambda row: ";".join(map(str, row)),
    ],
)
def test_vectors_written_as_text(rng, tmp_path, spell):
    vectors = rng.normal(size=(2, 30, 20)).round(4)
    for name, own in zip("ab", vectors.tolist(), strict=True):
        pd.DataFrame({"embedding": list(map(spell, own)), "id": range(30)}).to_csv(
            tmp_path / name, index=False
        )
    pd.DataFrame({"embedding": vectors[1].tolist(), "id": range(30)}).to_parquet(tmp_path / "c")
    for names, options in ("ab", {}), ("ab", {"columns": "embedding"}), ("ac", {}):
        samples = read_samples([tmp_path / name for name in names], **options)
        np.testing.assert_array_equal(samples.rows.whole(), np.concatenate(vectors))
    np.testing.assert_array_equal(samples.schema.encode(tmp_path / "b"), vectors[1])


@pytest.mark.parametrize("cell", ["timeout", "[0.5, 0.25]", "[0.5 ... 0.25]"])
def test_a_cell_that_is_no_vector_is_named(rng, cell):
    frame = pd.DataFrame({"e": list(map(str, rng.normal(size=(40, 3)).tolist())), "g": [0, 1] * 20})
    frame.loc[7, "e"] = cell
    with pytest.raises(InputError, match=r"Column 'e\[0\]', row 7, holds") as caught:
        gmmd.compare(frame, "g")
    assert gmmd.compare(frame, "g", **FAST, **caught.value.fields["advice"]).samples.blanks == {0: 0, 1: 3}


def test_one_short_list_among_typed_ones_is_named(rng):
    frame = pd.DataFrame(
        {"e": [*rng.normal(size=(39, 3)), np.ones(2) / 3], "x": rng.normal(size=40), "g": [0, 1] * 20}
    )
    with pytest.raises(InputError, match=r"row 39, holds.*--exclude e\b"):
        gmmd.compare(frame, "g")


def test_a_named_column_that_tells_nothing_is_an_error(rng):
    frame = pd.DataFrame({"note": [f"note {j}" for j in range(40)], "g": [0, 1] * 20})
    with pytest.raises(InputError, match="too rare to compare"):
        gmmd.compare(frame, "g", columns="note")


def test_intervals_are_no_vectors():
    assert values_of(["[0,10]", "(10,20]"] * 2, ["[0,10]", "[0,10]"] * 2).max() == 1


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        (["0", "1"], [False, True]),
        (["Control", "Treated"], ["control", "TREATED"]),
        (["0.1", "0.25"], np.float32([0.1, 0.25])),
        (["2024-01-01", "2024-02-01"], pd.to_datetime(["2024-01-01", "2024-02-01"])),
    ],
)
def test_labels_agree_across_formats(rng, tmp_path, text, typed):
    pd.DataFrame({"g": np.tile(text, 4), "x": rng.normal(size=8)}).to_csv(tmp_path / "a", index=False)
    pd.DataFrame({"g": np.tile(typed, 4), "x": rng.normal(size=8)}).to_parquet(tmp_path / "b")
    assert read_samples([tmp_path / "a", tmp_path / "b"], "g").groups.codes.tolist() == [0, 1] * 8


def test_labels_that_one_table_keeps_apart_stay_apart(rng):
    frames = [pd.DataFrame({"g": list(own), "x": rng.normal(size=4)}) for own in ("aAaA", "abab")]
    assert read_samples(frames, "g").groups.labels == ["A", "a", "b"]


@pytest.mark.parametrize("digits", ["%.9g", "%.17g", "%.8e"])
def test_a_float32_copy_saved_with_other_digits(rng, tmp_path, digits):
    frame = pd.DataFrame({"y": rng.integers(1, 6, 2000) / 10})
    frame.astype("float32").to_csv(tmp_path / "copy.csv", index=False, float_format=digits)
    assert gmmd.compare({"a": frame, "b": tmp_path / "copy.csv"}, **FAST).pvalue > 0.5


def test_distances_among_float32_copies(rng):
    values = rng.integers(1, 6, 400) / 10
    values = np.r_[values, values.astype("float32")]
    assert (
        gmmd.compare(gmmd.Distances(abs(values[:, None] - values)), np.repeat([0, 1], 400), **FAST).pvalue
        > 0.5
    )


def test_a_group_called_na(rng, tmp_path):
    def save(labels):
        rows = "".join(
            f"{label},{value}\n" for label, value in zip(labels, rng.normal(size=99), strict=False)
        )
        (tmp_path / "t.csv").write_text(f"g,x\n{rows}")
        return tmp_path / "t.csv"

    with pytest.raises(InputError, match="'NA' could be a name") as caught:
        gmmd.compare(path := save(["EU", "NA", "APAC", ""] * 5), "g")
    assert list(gmmd.compare(path, "g", **FAST, **caught.value.fields["advice"]).groups) == [
        "APAC",
        "EU",
        "NA",
    ]
    assert list(gmmd.compare(path, "g", groups=["EU", "NA"], **FAST).groups) == ["EU", "NA"]
    assert list(gmmd.compare(path, "g", na_values="NA", **FAST).groups) == ["APAC", "EU"]
    assert gmmd.compare(save(["male", "female"] * 9 + ["NA"]), "g", **FAST).samples.rows_left_out == {
        "with a blank label": 1
    }


def test_the_second_stored_schema_still_opens():
    later = pd.DataFrame({"m": ["7 kg", "ERR"], "lap": ["2:00", "0:30"], "k": ["YES", "maybe"]})
    encoded = gmmd.Schema.load(Path(__file__).parent / "stored" / "schema-2.json").encode(later)
    assert encoded.tolist() == [[7, 0, 120, 0, 1, 0], [3, 1, 30, 0, 0, 1]]
