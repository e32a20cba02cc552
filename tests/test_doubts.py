"""A guess never decides the verdict: doubtful columns, words among numbers, and the advice that answers them."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest

import gmmd
from gmmd import InputError, cli

N = 120
FAST = {"method": gmmd.Permutation(199)}
SECOND = np.arange(2 * N) >= N


def table(rng, **columns):
    return pd.DataFrame({"g": np.where(SECOND, "b", "a"), "x": rng.normal(size=2 * N), **columns})


def question(data, *by, **options):
    with pytest.raises(InputError) as caught:
        gmmd.compare(data, *by, **FAST, **options)
    return caught.value


def days(rng):
    return pd.Timestamp("2024-01-01") + pd.to_timedelta(
        np.sort(rng.integers(28, size=2 * N) + 31 * SECOND), "D"
    )


BOOKKEEPING = {
    "small gaps": lambda rng: 73_557 + rng.integers(1, 4, 2 * N).cumsum(),
    "wide gaps": lambda rng: 10**6 + rng.integers(1, 5000, 2 * N).cumsum(),
    "two ranges": lambda rng: rng.integers(1, 900, 2 * N).cumsum() + 10**8 * SECOND,
    "packed dates": lambda rng: days(rng).strftime("%Y%m%d").astype(int),
    "day first": lambda rng: days(rng).strftime("%d%m%y").astype(int),
    "day of the year": lambda rng: days(rng).dayofyear,
    "julian": lambda rng: days(rng).to_julian_date() + rng.random(2 * N),
    "elapsed": lambda rng: np.sort(rng.uniform(0, 900, 2 * N)),
    "foreign dates": lambda rng: days(rng).strftime("%Y年%m月%d日"),
    "one a file": lambda rng: np.where(SECOND, "février", "janvier"),
    "week": lambda rng: 5 + SECOND,
}


@pytest.mark.parametrize("form", BOOKKEEPING)
def test_bookkeeping_under_any_name_is_left_out_or_asked_about(rng, form):
    frame = table(rng, zq=BOOKKEEPING[form](rng))
    try:
        result = gmmd.compare(frame, "g", **FAST)
    except InputError as error:
        result = gmmd.compare(frame, "g", **FAST, **error.fields["advice"])
    time = frame.zq if result.time else None
    assert result.statistic == gmmd.compare(frame[["g", "x"]], "g", time=time, **FAST).statistic
    assert gmmd.compare(frame, "g", include="zq", **FAST).schema.names == ["x", "zq"]


@pytest.mark.parametrize(
    "name", ["id", "patient_id", "year", "month", "date", "created_at", "comments", "index"]
)
@pytest.mark.parametrize("shift", [1, 8])
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(size=2 * N),
        lambda rng: rng.integers(1, 6, 2 * N),
        lambda rng: rng.normal(50, 12, 2 * N).round(),
        lambda rng: rng.normal(50_000, 9000, 2 * N).round(),
        lambda rng: rng.normal(1.2e9, 1e8, 2 * N).round(),
    ],
)
def test_a_misleading_name_hides_no_shift(rng, name, shift, draw):
    values = draw(rng)
    frame = table(rng, **{name: values + SECOND * np.ceil(shift * values.std())})
    try:
        outcome = gmmd.compare(frame, "g", **FAST).pvalue <= 0.01
    except InputError as error:
        outcome = error.fields["column"] == name
    assert outcome


def test_a_doubtful_column_that_does_not_differ_is_named(rng):
    result = gmmd.compare(table(rng, site_id=[3, 4, 9] * 80), "g", **FAST)
    assert result.schema.names == ["x"]
    assert "site_id (named like an ID, and it does not differ)" in str(result)


def test_a_doubtful_column_is_judged_under_the_design(rng):
    block = np.where(rng.random(2 * N) < np.where(SECOND, 0.85, 0.15), "p", "q")
    frame = table(rng, block=block, site_id=1 + (block == "p"))
    assert question(frame, "g", exclude="block").kind == "doubtful"
    assert gmmd.compare(frame, "g", strata="block", **FAST).schema.names == ["x"]


def test_one_message_lists_every_doubt_with_both_ways_out(rng):
    frame = table(rng, SEQN=BOOKKEEPING["wide gaps"](rng), wave=5 + SECOND, site_id=[3, 4] * N)
    error = question(frame, "g")
    assert (error.kind, error.fields["columns"]) == ("doubtful", ["SEQN", "wave"])
    assert "`exclude=['SEQN', 'wave']` (`--exclude SEQN --exclude wave`)" in str(error)
    assert "`include=['SEQN', 'wave']` (`--include SEQN --include wave`)" in str(error)


def test_the_advice_for_several_questions_can_be_pasted(rng, tmp_path, capsys):
    tank = np.repeat(np.arange(24), 10)
    frame = table(
        rng, **{"tank, no": tank, "-run $1": 5 + SECOND, "dose": rng.normal(size=2 * N).astype(object)}
    )
    frame["x"] += rng.normal(size=24)[tank]
    frame.loc[::7, "dose"] = [f"lookup failed {number}" for number in range(35)]
    frame.to_csv(path := tmp_path / "table.csv", index=False)
    arguments = ["compare", str(path), "--by", "g", "--json", "--permutations", "99"]
    assert cli.main(arguments) == 2
    refusal = json.loads(capsys.readouterr().out)
    assert refusal["advice"] == {
        "na_values": ["lookup failed *"],
        "clusters": "tank, no",
        "exclude": ["-run $1"],
    }
    assert cli.main(arguments + shlex.split(re.findall(r"\(`(.*?)`\)", refusal["error"])[-1])) == 0
    assert json.loads(capsys.readouterr().out)["columns_used"] == ["x", "dose"]


def test_groups_far_apart_are_no_question(rng):
    counts = {f"otu{j}": rng.poisson(np.where(SECOND, 40_000, 900)) for j in range(3)}
    frame = table(
        rng, length=rng.permutation(2 * N) * 977 + 10**6 * SECOND, far=rng.normal(size=2 * N) + 50 * SECOND
    )
    assert gmmd.compare(frame.assign(**counts), "g", **FAST).schema.left_out == {}
    alone = pd.DataFrame({"g": list("aaaaaabbbbbb"), "y": [0] * 6 + [5] * 6})
    assert gmmd.compare(alone, "g").pvalue == pytest.approx(2 / 924)


@pytest.mark.parametrize("share", [0.01, 0.15, 0.6, 0.97])
@pytest.mark.parametrize("draw", [lambda rng: rng.normal(size=2 * N), lambda rng: rng.integers(1, 6, 2 * N)])
def test_words_among_measurements_are_an_error_that_na_values_answers(rng, share, draw):
    values, is_bad = draw(rng), rng.permutation(2 * N) < share * 2 * N
    frame = table(rng, y=np.where(is_bad, "ERR", values.astype(object)))
    assert f"Column 'y', row {is_bad.argmax()}, holds 'ERR'" in str(question(frame, "g"))
    clean = frame.assign(y=np.where(is_bad, np.nan, values))
    assert gmmd.estimate(frame, "g", na_values="ERR") == gmmd.estimate(clean, "g")


def test_error_messages_in_a_column_of_ids_are_asked_about(rng):
    numbers = np.where(SECOND & (rng.random(2 * N) < 0.2), "timeout", np.arange(2 * N).astype(object))
    assert "one group alone has cells like 'timeout'" in str(question(table(rng, order_id=numbers), "g"))


def test_na_values_take_numbers_patterns_and_columns(rng):
    clean = table(
        rng, y=rng.normal(size=2 * N).round(1), z=np.full(2 * N, 9.0), k=rng.choice(["u", "v"], 2 * N)
    )
    clean.loc[:19, ["y", "k"]] = None
    marked = clean.assign(y=clean.y.fillna(-999.9).astype("float32"), k=clean.k.fillna("not asked (3)"))
    result = gmmd.compare(marked, "g", na_values=[-999.9, "not asked*"], **FAST)
    assert result.statistic == pytest.approx(gmmd.estimate(clean, "g"), abs=1e-7)
    np.testing.assert_allclose(result.schema.encode(marked), result.samples.rows.whole())
    nines = clean.assign(y=clean.y.fillna(9))
    assert gmmd.estimate(nines, "g", na_values={"y": 9}) == gmmd.estimate(clean, "g")
    assert gmmd.compare(
        clean.replace({"g": {"b": "?"}}).assign(g=["a", "b", "?"] * 80), "g", na_values="?", **FAST
    ).groups == {"a": 80, "b": 80}
    assert question(clean, "g", na_values={"w": 9}).kind == "unknown_column"


def test_na_values_in_arrays(rng):
    from scipy.sparse import csr_array

    rows = rng.poisson(0.5, (40, 3))
    rows[5, 1], groups = 99, [0, 1] * 20
    expected = gmmd.estimate(np.where(rows == 99, np.nan, rows), groups)
    assert gmmd.estimate(rows, groups, na_values=99) == expected
    assert gmmd.estimate(csr_array(rows), groups, na_values=99) == pytest.approx(expected)


def test_an_option_given_twice_is_an_error(tmp_path, capsys):
    assert cli.main(["compare", "a.csv", "--metric", "cosine", "--metric", "cityblock"]) == 2
    assert "--metric takes one value" in capsys.readouterr().err
