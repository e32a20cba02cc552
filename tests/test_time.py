import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.spatial.distance import cdist

import gmmd
from gmmd.cli import main
from gmmd.design.regression import Contrast, Nuisance
from gmmd.stats.neighbours import OfBlocks, effect_in_time

QUICK = {"method": gmmd.Permutation(199), "threads": 1}


def wandering(rng, rows, width=3, rho=0.8):
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=(rows + 200, width)), axis=0)[200:]


def months(rng, rows=600, **how):
    frame = pd.DataFrame(wandering(rng, 2 * rows, **how)).add_prefix("x")
    stamps = pd.date_range("2024-01-01", periods=2 * rows, freq="20min")
    return frame.assign(stamp=stamps, month=np.repeat(["jan", "feb"], rows))


def test_a_steady_series_is_seldom_called_different(rng):
    frames = [months(rng, 200, rho=0.5) for _ in range(80)]
    called = [
        sum(gmmd.compare(frame, "month", time=time, **QUICK).pvalue <= 0.05 for frame in frames)
        for time in (None, False)
    ]
    assert called[0] <= 9
    assert called[1] >= 25


def test_many_stretches_of_a_steady_series(rng):
    groups = np.arange(1500) // 60
    results = [gmmd.compare(wandering(rng, 1500, 10, 0.5), groups, time=True, **QUICK) for _ in range(12)]
    assert sum(own.pvalue <= 0.05 for own in results) <= 2


def test_a_real_change_is_found_with_its_column_and_its_effect(rng):
    frame = months(rng, 1500)
    frame.loc[1500:, "x1"] += 1
    result = gmmd.compare(frame, "month")
    assert result.pvalue < 0.001
    assert result.columns()[0].name == "x1"
    assert result.time.column == "stamp"
    assert 3000 / 18 < result.time.effective_rows < 3000 / 5
    assert f"{result.time.blocks} blocks" in str(result)
    by_row, interval = gmmd.compare(frame, "month", time=False), result.confidence_interval()
    assert result.statistic == pytest.approx(by_row.statistic, rel=0.1)
    assert interval.high - interval.low > 1.5 * (
        by_row.confidence_interval().high - by_row.confidence_interval().low
    )
    assert result.anova == by_row.anova
    assert gmmd.estimate(frame, "month") == pytest.approx(result.statistic)


@pytest.mark.parametrize(
    "write",
    [
        lambda stamps: stamps.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        lambda stamps: stamps.dt.strftime("%d/%m/%Y %H:%M"),
        lambda stamps: stamps.dt.strftime("%m/%d/%Y %I:%M %p"),
        lambda stamps: stamps.dt.strftime("%d %b %Y %H:%M"),
        lambda stamps: stamps.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        lambda stamps: (stamps - pd.Timestamp(0)) // pd.Timedelta("1s"),
    ],
)
def test_times_are_found_however_they_are_written_and_ordered(write, rng, tmp_path):
    frame = months(rng, 300)
    expected = gmmd.compare(frame, "month", **QUICK)
    other = (
        frame.assign(stamp=write(frame.stamp))
        .rename(columns={"stamp": "timestamp"})
        .sample(frac=1, random_state=1)
    )
    other.to_csv(path := tmp_path / "rows.csv", index=False)
    for data in other, path, gmmd.File(path, stream=True):
        result = gmmd.compare(data, "month", **QUICK)
        assert (result.time.blocks, result.pvalue) == (expected.time.blocks, expected.pvalue)


def test_times_that_start_with_blanks_are_found(rng):
    frame = months(rng, 300)
    assert gmmd.compare(
        frame.assign(stamp=frame.stamp.astype(str).mask(frame.index < 50)), "month", **QUICK
    ).time


def test_every_way_to_give_the_times_agrees(rng):
    frame = months(rng, 300)
    values, labels = frame[["x0", "x1", "x2"]], frame.month
    expected = gmmd.compare(frame, "month", **QUICK)
    assert expected.time.blocks < 600
    for result in (
        gmmd.compare(frame, "month", time="stamp", **QUICK),
        gmmd.compare(frame, "month", exclude="stamp", **QUICK),
        gmmd.compare(frame, "month", columns=list(values), **QUICK),
        gmmd.compare(frame.set_index("stamp"), "month", **QUICK),
        gmmd.compare(values, labels, time=True, **QUICK),
        gmmd.compare(values, labels, time=frame.stamp, **QUICK),
        gmmd.compare(values.to_numpy(), labels.to_numpy(), time=frame.stamp.to_numpy(), **QUICK),
        gmmd.compare(values.to_numpy(), "month", metadata=frame[["stamp", "month"]], **QUICK),
        gmmd.compare(
            {"feb": values[300:], "jan": values[:300]},
            time={"jan": np.arange(300), "feb": np.arange(300, 600)},
            **QUICK,
        ),
    ):
        assert result.statistic == pytest.approx(expected.statistic)
        assert result.pvalue == expected.pvalue


def test_interleaved_groups_and_row_order_alone_are_left_as_they_were(rng):
    frame = months(rng, 200)
    assert gmmd.compare(frame.assign(month=rng.permutation(frame.month)), "month", **QUICK).time is None
    assert gmmd.compare(frame.drop(columns="stamp"), "month", **QUICK).time is None
    assert gmmd.compare(frame, "month", clusters=np.arange(400) // 20, **QUICK).time is None


def test_clusters_that_share_a_movement_in_time_are_asked_about(rng):
    users = rng.integers(50, size=800) + np.repeat([0, 50], 400)
    with pytest.raises(gmmd.InputError, match="move together in time") as caught:
        gmmd.compare(frame := months(rng, 400), "month", clusters=users, **QUICK)
    assert gmmd.compare(frame, "month", clusters=users, **caught.value.fields["advice"], **QUICK).time is None
    steady = months(rng, 400, rho=0).assign(x0=lambda own: own.x0 + 2 * rng.normal(size=100)[users])
    assert gmmd.compare(steady, "month", clusters=users, **QUICK).time is None


def test_rows_of_one_date_may_be_sorted_by_a_measurement(rng):
    frame = (
        months(rng, 400, rho=0).assign(stamp=lambda own: own.stamp.dt.floor("D")).sort_values(["stamp", "x0"])
    )
    assert gmmd.compare(frame, "month", **QUICK).time.effective_rows > 600


def test_a_short_series_gives_no_small_p_anywhere(rng, tmp_path, capsys):
    frame = months(rng, 200, rho=0).assign(odometer=np.cumsum(rng.random(400)))
    result = gmmd.compare(frame, "month", include="odometer", **QUICK)
    assert result.time.is_too_short
    assert "too short to tell" in str(result)
    assert "odometer" in str(result).partition("Time")[2].partition("Test")[0]
    assert {
        result.pvalue,
        *(row.pvalue for row in (*result.pairwise(), *result.columns(), *result.views)),
    } == {1}
    assert not result.has_interval
    result.report(tmp_path / "page.html")
    assert np.isnan(gmmd.model(frame, "month", include="odometer", **QUICK).terms[0].pvalue)
    frame.to_csv(path := tmp_path / "rows.csv", index=False)
    assert main(["compare", str(path), "--by", "month", "--include", "odometer", "--fail-below", "0.05"]) == 2
    assert "too short" in capsys.readouterr().err


def test_a_change_midway_through_a_group_is_not_taken_for_wandering(rng):
    frame = months(rng, 600, rho=0.3)
    frame.loc[900:, "x0"] += 4
    assert gmmd.compare(frame, "month", **QUICK).pvalue <= 0.01


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"strata": "site"},
        {"covariates": "age"},
        {"covariates": ["site", "age"]},
        {"engine": gmmd.Features(32)},
        {"metric": "cityblock", "kernel": "laplace"},
    ],
)
def test_follow_ups_under_other_options(how, rng, tmp_path):
    frame = months(rng, 900).assign(
        month=np.repeat([1, 2, 3], 600), site=rng.choice(list("uv"), 1800), age=rng.normal(size=1800)
    )
    frame = frame.rename(columns={"month": "part"})
    frame.loc[1200:, "x2"] += 2
    result = gmmd.compare(frame, "part", columns=["x0", "x1", "x2"], method=gmmd.Permutation(999), **how)
    assert result.pvalue <= 0.01
    assert result.time.blocks < 200
    assert [row.adjusted_pvalue <= 0.02 for row in result.pairwise()] == [False, True, True]
    assert result.columns()[0].name == "x2"
    assert result.dispersion().pvalue > 0.01
    assert result.confidence_interval().low > 0
    assert len(result.typical_rows(2)) == 6
    if "covariates" not in how:
        assert result.equivalence(5).pvalue < 0.05 < result.equivalence(0.05).pvalue
    result.report(tmp_path / "page.html")
    assert "blocks" in (tmp_path / "page.html").read_text()
    assert json.loads(json.dumps(result.to_dict()))["time"]["column"] == "stamp"


def test_distances_models_and_levels(rng):
    frame = months(rng, 400).assign(site=rng.choice(list("uv"), 800), age=rng.normal(size=800))
    frame["x0"] += frame.age
    values = frame[["x0", "x1", "x2"]].to_numpy()
    for matrix in gmmd.Distances(cdist(values, values)), gmmd.Gram(np.exp(-cdist(values, values))):
        assert gmmd.compare(matrix, frame.month.to_numpy(), time=True, **QUICK).time.effective_rows < 400
    terms = gmmd.model(frame, "month + age", exclude="site", **QUICK).terms
    assert "blocks of time" in terms[0].resampling
    assert terms[1].pvalue <= 0.01
    levels = gmmd.compare_within(frame, "month", within="site", **QUICK)
    assert all(result.time.blocks < 200 for result in levels.results.values())


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"time": "month"}, "holds words"),
        ({"time": "when"}, "no column 'when'"),
        ({"time": 3.5}, "takes the name"),
        ({"time": np.arange(7)}, "has 7 rows"),
        ({"time": True, "clusters": np.arange(400) // 10}, "its own clusters"),
        ({"method": "moments"}, "time=False"),
    ],
)
def test_refusals(how, message, rng):
    with pytest.raises(gmmd.InputError, match=message):
        gmmd.compare(months(rng, 200), "month", **how)


def test_the_command(rng, tmp_path, capsys):
    frame = months(rng, 300)
    for name, own in frame.groupby("month"):
        own.drop(columns="month").to_csv(tmp_path / f"{name}.csv", index=False)
    found = {}
    for options in [], ["--time", "stamp"], ["--in-order"], ["--no-time"]:
        assert (
            main(["compare", str(tmp_path / "jan.csv"), str(tmp_path / "feb.csv"), "--json", *options]) == 0
        )
        found[" ".join(options)] = json.loads(capsys.readouterr().out)
    assert found[""]["pvalue"] == found["--time stamp"]["pvalue"] == found["--in-order"]["pvalue"]
    assert found["--no-time"]["time"] is None
    assert main(["compare", str(tmp_path / "jan.csv"), "--time", "stamp", "--no-time"]) == 2


def halves(count):
    tested = (np.arange(count) >= count // 2)[:, None] * 1.0
    return Contrast.of(np.arange(count), tested, Nuisance.of([], count), None, np.ones((1, 1)))


@pytest.mark.parametrize("is_shuffled", [True, False])
def test_scans_leave_out_neighbours_as_matrices_do(is_shuffled, rng):
    redraws = OfBlocks(halves(12), np.arange(12), is_shuffled)
    features, drawn = redraws.features(rng.normal(size=(12, 4))), rng.normal(size=(1, 5, 12))
    far = np.abs(np.arange(12) - np.arange(12)[:, None]) > 1
    for feature, found in zip(features[0].T, redraws.squares(drawn, features).T, strict=True):
        matrix, lengths = np.outer(feature, feature), redraws.lengths
        slope = matrix[~far].sum() / lengths[~far].sum()
        matrix = np.where(far | np.eye(12, dtype=bool), matrix, slope * lengths)
        assert found == pytest.approx(np.einsum("ri,ij,rj->r", drawn[0], matrix, drawn[0]))
        assert redraws.apart(np.outer(feature, feature)) == pytest.approx(matrix)


def test_the_effect_ignores_whatever_neighbours_share(rng):
    means = np.repeat([[1.0, 2.0], [1.5, 0.0]], 8, axis=0)
    noise = rng.normal(size=(16, 16)) * (np.abs(np.arange(16) - np.arange(16)[:, None]) <= 1)
    found = effect_in_time(means @ means.T + noise + noise.T, halves(16), np.arange(16))[0]
    assert found.estimate == pytest.approx(0.5**2 + 2**2)
