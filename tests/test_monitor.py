import json
import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.spatial.distance import cdist

import gmmd
from gmmd.monitoring.averages import Averages
from gmmd.monitoring.features import View

NEVER = 10**8


def orders(rng, rows):
    return pd.DataFrame(
        {
            "order_id": rng.permutation(10**7 + np.arange(rows) * 3),
            "amount": np.exp(rng.normal(size=rows)),
            "items": rng.poisson(3, rows),
            "score": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
            "plan": rng.choice(["free", "team", "firm"], rows),
            "gift": rng.random(rows) < 0.3,
            "version": 2.5,
        }
    )


@pytest.fixture(scope="module")
def fitted():
    return gmmd.Monitor(orders(np.random.default_rng(1), 3000), NEVER)


@pytest.fixture
def monitor(fitted):
    return pickle.loads(pickle.dumps(fitted))


def test_the_means_and_views_are_the_literal_ones(rng):
    features, memories, precisions = rng.normal(size=(3001, 5)), np.array([6.0, 50.0]), rng.random((2, 5))
    averages = Averages(
        memories, precisions, [View("", 1, 0, 3), View("", 1, 1, 5, "scan"), View("", 1, 3, 5, "fall")]
    )
    found = np.concatenate(
        [averages.statistics(own) for own, _ in averages.in_steps(features, np.zeros((2, 5)))]
    )
    means = np.zeros((2, 5))
    for row, statistics in zip(features, found, strict=True):
        means += (row - means) / memories[:, None]
        squares = means**2 * precisions
        falls = (squares * (means < 0))[:, 3:].max(axis=1)
        assert np.allclose(statistics, np.c_[squares[:, :3].sum(axis=1), squares[:, 1:].max(axis=1), falls])


@pytest.mark.parametrize(("width", "rho"), [(1, 0), (6, 0), (3, 0.7)])
def test_false_alarms_come_as_seldom_as_stated(width, rho, rng):
    runs = []
    for _ in range(5):
        rows = lfilter([1], [1, -rho], rng.normal(size=(2000 + 12 * 2400, width)), axis=0)
        monitor = gmmd.Monitor(rows[:2000], run_length=200, rng=rng)
        for stream in np.split(rows[2000:], 12):
            monitor.reset()
            runs.append(monitor.update(stream).alarm_row or 2400)
    assert 150 < np.mean(runs) < (700 if rho else 400)
    assert np.mean(np.array(runs) < 20) < 0.2


def test_an_alarm_says_when_and_what(monitor, rng):
    rows = orders(rng, 900)
    rows.loc[600:, "amount"] *= 15
    state = monitor.update(rows)
    assert 600 <= state.alarm_row < 640
    assert abs(state.onset - 600) <= 10
    assert (state.columns[0], state.changes["amount"]) == ("amount", "higher")
    assert monitor.update(orders(rng, 500)).alarm_row == state.alarm_row
    monitor.reset()
    assert not (state := monitor.update(orders(rng, 500))).alarm
    assert (state.rows, len(monitor.alarms)) == (500, 1)


@pytest.mark.parametrize(
    ("shift", "factor", "how"), [(5, 1, "higher"), (-5, 1, "lower"), (0, 0.05, "narrower")]
)
def test_the_direction_of_a_large_change(shift, factor, how, rng):
    monitor = gmmd.Monitor(rng.normal(size=(1000, 3)), 10**5)
    assert monitor.update(rng.normal(size=(300, 3)) * [factor, 1, 1] + [shift, 0, 0]).changes["0"] == how


def broken(rng):
    rows = orders(rng, 1500).astype({"items": object})
    rows.loc[300::9, "plan"] = "gold"
    rows.loc[500::20, "amount"] = -999
    rows.loc[900, "items"] = "ERR"
    rows.loc[1200:, "score"] = np.nan
    return rows


@pytest.mark.parametrize(
    "make", [broken, lambda rng: orders(rng, 1500).eval("amount = amount * (1 + (index > 800))")]
)
def test_the_outcome_does_not_depend_on_the_cuts(make, monitor, rng, tmp_path):
    rows = make(rng)
    expected = monitor.update(rows)
    assert expected.alarm
    rows.to_csv(tmp_path / "rows.csv", index=False)
    cuts = [0, *np.sort(rng.choice(1500, 60)), 1500]
    for pieces in (
        rows.to_dict("records"),
        [rows.to_dict("records")],
        [row for _, row in rows.iterrows()],
        [rows[start:stop] for start, stop in pairwise(cuts)],
        [tmp_path / "rows.csv"],
        [gmmd.File(tmp_path / "rows.csv", stream=True)],
    ):
        monitor.reset()
        for piece in pieces:
            state = monitor.update(piece)
        assert state == expected
        assert state.level == pytest.approx(expected.level)


def test_arrays_rows_and_numbers(rng):
    rows = np.r_[rng.normal(size=(100, 4)), rng.normal(size=(100, 4)) + 2]
    for reference, pieces in (rng.normal(size=(400, 4)), rows), (rng.normal(size=400), rows[:, 0]):
        monitor, states = gmmd.Monitor(reference, 5000), []
        for cut in [pieces], pieces, pieces.tolist(), [pieces[:0], pieces.tolist()], [pd.DataFrame(pieces)]:
            monitor.reset()
            states.append([monitor.update(own) for own in cut][-1])
        assert 100 <= states[0].alarm_row < 120
        assert all(own == states[0] for own in states)


def test_embeddings_in_a_column_of_lists(rng):
    def table(rows, shift=0):
        return pd.DataFrame({"vector": list(rng.normal(size=(rows, 5)) + shift), "size": rng.random(rows)})

    monitor, rows = gmmd.Monitor(table(400), NEVER), pd.concat([table(50), table(50, 2)], ignore_index=True)
    expected = monitor.update(rows)
    monitor.reset()
    assert [monitor.update(own) for own in rows.to_dict("records")][-1] == expected
    assert expected.alarm
    assert not expected.findings
    assert [(own.column, own.kind) for own in monitor.check(rows[["size"]]).findings] == [("vector", "gone")]


def some(rows, column, value, step):
    return rows.assign(**{column: rows[column].astype(object).mask(rows.index % step == 0, value)})


FAULTS = [
    ("items", "gone", lambda rows: rows.drop(columns="items")),
    ("extra", "new", lambda rows: rows.assign(extra=1)),
    ("amount", "type", lambda rows: rows.assign(amount="high")),
    ("amount", "type", lambda rows: rows.assign(amount=pd.Timestamp("2024-01-01"))),
    ("amount", "type", lambda rows: rows.assign(amount=[{"value": 1}] * len(rows))),
    ("gift", "type", lambda rows: rows.assign(gift=rows.gift.map({True: "yes", False: "no"}))),
    ("plan", "type", lambda rows: rows.assign(plan=rows.index % 3)),
    ("amount", "words", lambda rows: some(rows, "amount", "ERR", 400)),
    ("amount", "words", lambda rows: some(rows, "amount", -np.inf, 400)),
    ("amount", "blanks", lambda rows: some(rows, "amount", None, 10)),
    ("score", "blanks", lambda rows: some(rows, "score", None, 2)),
    ("plan", "blanks", lambda rows: some(rows, "plan", None, 10)),
    ("plan", "unseen", lambda rows: some(rows, "plan", "gold", 20)),
    ("version", "unseen", lambda rows: rows.assign(version=3.0)),
    ("amount", "range", lambda rows: rows.eval("amount = amount * 1000")),
    ("amount", "spike", lambda rows: some(rows, "amount", 1.0, 10)),
    ("amount", "spike", lambda rows: some(rows, "amount", -999, 20)),
    ("amount", "spike", lambda rows: some(rows, "amount", 1e300, 20)),
    ("items", "spike", lambda rows: some(rows, "items", -1, 20)),
]


@pytest.mark.parametrize(("column", "kind", "change"), FAULTS)
def test_each_fault_is_a_finding_and_counts_as_drift(column, kind, change, monitor, rng):
    rows = change(orders(rng, 800))
    result, state = monitor.check(rows, n_resamples=99), monitor.update(rows)
    for findings in result.findings, state.findings:
        assert [(own.column, own.kind) for own in findings] == [(column, kind)]
    assert state.alarm
    assert "No difference" not in str(result)
    json.dumps([result.to_dict(), monitor.to_dict()], allow_nan=False)


def test_one_cell_in_a_hundred_is_found(monitor, rng):
    rows = some(some(orders(rng, 1000), "amount", -999, 100), "plan", "gold", 100)
    assert {own.kind for own in monitor.check(rows, n_resamples=99).findings} == {"spike", "unseen"}


def test_harmless_differences_are_no_findings(monitor, rng):
    rows = orders(rng, 600)
    expected = monitor.update(rows)
    assert not expected.alarm
    for other in (
        rows[rows.columns[::-1]].rename(columns=str.upper),
        rows.drop(columns="order_id").assign(
            plan=rows.plan.str.title(), gift=rows.gift.map({True: "TRUE", False: "FALSE"})
        ),
        rows.astype(str),
        [{name: cell for name, cell in own.items() if cell == cell} for own in rows.to_dict("records")],
    ):
        monitor.reset()
        assert monitor.update(other) == expected


def test_a_shift_of_whole_numbers_is_no_spike(monitor, rng):
    result = monitor.check(orders(rng, 2000).eval("items = items + 12"), n_resamples=99)
    assert result.pvalue == 0.01
    assert not result.findings


def test_a_batch_with_none_of_the_columns_does_not_raise(monitor):
    rows = pd.DataFrame({"other": np.arange(20.0)})
    assert len(monitor.check(rows).findings) == len(monitor.update(rows).findings) == 7


def test_the_effect_is_on_the_reference_scale(rng):
    reference, batch = rng.normal(size=(300, 2)) * [1, 1e-3], rng.normal(size=(200, 2)) * [1, 1e-3]
    monitor = gmmd.Monitor(reference)
    results = [monitor.check(batch + np.array([0, shift]), n_resamples=99) for shift in (1e-3, 2e-3, 1)]
    assert len({own.bandwidth for own in results}) == 1
    assert results[0].effect_size().high < results[1].effect_size().low < results[2].effect_size().low
    inverse = monitor._contents.learned.inverse
    fixed = gmmd.Gaussian(results[0].bandwidth)
    literal = gmmd.estimate(
        [reference * inverse, (batch + np.array([0, 1e-3])) * inverse], kernel=fixed, scale=False
    )
    assert results[0].statistic == results[0].pairwise()[0].statistic == pytest.approx(literal)
    assert monitor.state.rows == 0
    assert [own.rows for own in monitor.batches] == [200] * 3


def test_checks_of_a_steady_dependent_series_hold_their_level(rng):
    rows = lfilter([1], [1, -0.8], rng.normal(size=(3000 + 40 * 300, 3)), axis=0)
    monitor = gmmd.Monitor(rows[:3000])
    results = [monitor.check(own, n_resamples=199) for own in np.split(rows[3000:], 40)]
    assert sum(own.pvalue <= 0.05 for own in results) <= 6
    assert not any(own.findings for own in results)
    assert monitor.check(rows[-300:] + 3).pvalue < 0.01
    short = [monitor.check(rows[-40:] + shift, n_resamples=199).effect_size() for shift in (0, 5)]
    assert short[0].low == 0
    assert short[0].high < short[1].low


def test_a_shuffled_reference_is_put_in_the_order_of_its_dates(rng):
    frame = pd.DataFrame(lfilter([1], [1, -0.8], rng.normal(size=(2000, 2)), axis=0), columns=["x", "y"])
    frame["when"] = pd.date_range("2024-01-01", periods=2000, freq="min")
    found = [
        gmmd.Monitor(own).to_dict()["effective_rows"] for own in (frame, frame.sample(frac=1, random_state=0))
    ]
    assert found[0] == found[1] < 500


def test_a_sorted_reference_is_asked_about(rng):
    frame = orders(rng, 600).sort_values("amount")
    with pytest.raises(gmmd.InputError, match=r"'amount' moves so slowly.*time=False"):
        gmmd.Monitor(frame)
    assert not gmmd.Monitor(frame, NEVER, time=False).update(orders(rng, 500)).alarm


def test_columns_that_wander_are_named_together_and_keep_their_findings(rng):
    def weather(start):
        days = np.arange(start, start + 1000)
        return pd.DataFrame(rng.normal(size=(1000, 3)), columns=["heat", "dew", "wind"]) + np.outer(
            np.sin(days / 600), [9, 7, 0]
        )

    with pytest.raises(gmmd.InputError) as caught:
        gmmd.Monitor(weather(0))
    assert sorted(caught.value.fields["advice"]["faults_only"]) == ["dew", "heat"]
    monitor = gmmd.Monitor(weather(0), NEVER, **caught.value.fields["advice"])
    assert not monitor.update(weather(1000)).alarm
    assert monitor.check(weather(1000)).schema.names == ["wind"]
    assert monitor.update(some(weather(1000), "heat", -999, 10)).changes == {"heat": "spike"}


def test_a_category_with_thousands_of_levels_is_steady(rng):
    rows = pd.DataFrame(
        {"sku": [f"s{own}x" for own in rng.integers(1500, size=20_000)], "size": rng.random(20_000)}
    )
    monitor = gmmd.Monitor(rows[:10_000], 10**6, include="sku")
    assert not monitor.update(rows[10_000:]).alarm
    result = monitor.check(rows[10_000:], n_resamples=199)
    assert result.pvalue > 0.01
    assert not result.findings


def test_a_constant_reference(rng):
    monitor = gmmd.Monitor(np.ones((200, 2)))
    assert not monitor.update(np.ones((300, 2))).alarm
    assert monitor.update(np.ones((30, 2)) + np.array([0, 1])).columns == ["1"]


@pytest.mark.parametrize(
    ("make", "how", "message"),
    [
        (lambda rows: rows[:50], {}, "at least 100 rows"),
        (lambda rows: rows[:2], {}, "at least 100 rows"),
        (lambda rows: rows, {"run_length": 0.05}, "mean number of rows"),
        (lambda rows: rows, {"run_length": "500"}, "mean number of rows"),
        (lambda rows: gmmd.Distances(cdist(rows, rows)), {}, "rows themselves"),
    ],
)
def test_refusals(make, how, message, rng):
    with pytest.raises(gmmd.InputError, match=message):
        gmmd.Monitor(make(rng.normal(size=(200, 3))), **how)


def test_the_report_keeps_text_as_text(rng, tmp_path):
    name = "<script>$x^$\x1b"
    monitor = gmmd.Monitor(pd.DataFrame({name: rng.normal(size=300), "y": rng.normal(size=300)}))
    monitor.report(path := tmp_path / "page.html")
    rows = pd.DataFrame({name: rng.normal(size=80) + 3, "y": ["<b>"] * 80})
    for shown in monitor.check(rows, name=name), monitor.update(rows), monitor:
        assert "\x1b" not in str(shown)
    monitor.report(path)
    assert "<script>" not in (page := path.read_text())
    assert "&lt;script&gt;" in page
    assert page.count("<svg") == len(monitor.plot().axes) == 2
