"""Which groups, which columns, and where."""

import json

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from literal import kernel_matrix, labelled
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist
from scipy.stats import false_discovery_control

import gmmd

SOME = gmmd.Permutation(999)
UNIT = {"kernel": gmmd.Gaussian(2), "scale": False, "method": SOME}


def holm(pvalues):
    ordered = sorted(pvalues)
    return [min(1, max((len(ordered) - i) * q for i, q in enumerate(ordered) if q <= p)) for p in pvalues]


def flagged(pairs):
    return {(row.a, row.b) for row in pairs if row.adjusted_pvalue <= 0.05}


@pytest.mark.parametrize("method", [gmmd.Permutation(), gmmd.Moments()], ids=["permutation", "moments"])
def test_a_pair_is_a_comparison_of_its_own(rng, method):
    x, labels = labelled(rng, (5, 6, 7), shift=1)
    options = {**UNIT, "method": method}
    pairs = gmmd.compare(x, labels, **options).pairwise()
    assert [(row.a, row.b) for row in pairs] == [(0, 1), (0, 2), (1, 2)]
    for row in pairs:
        alone = gmmd.compare(x, labels, groups=[row.a, row.b], **options)
        interval = alone.confidence_interval()
        assert (row.statistic, row.pvalue) == pytest.approx((alone.statistic, alone.pvalue))
        assert (row.low, row.high) == pytest.approx((interval.low, interval.high), rel=0.02)


@pytest.mark.parametrize("design", ["free", "strata", "clusters"])
def test_binned_pairs_have_their_own_effects(rng, design):
    x, labels = labelled(rng, (12, 300, 400, 500), shift=1.5)
    place = np.arange(len(x))
    designs = {
        "free": {},
        "strata": {"strata": place % 2},
        # Of one and two rows in every group.
        "clusters": {"clusters": np.argsort(np.argsort(labels, kind="stable")) * 2 // 3 * 4 + labels},
    }
    pairs = gmmd.compare(x, labels, **designs[design], **UNIT).pairwise()
    for row in pairs:
        alone = gmmd.compare(x, labels, groups=[row.a, row.b], **designs[design], **UNIT)
        assert row.statistic == pytest.approx(alone.statistic, abs=1e-9)
    assert flagged(pairs) == {(0, 1), (0, 2), (0, 3)}


def test_adjustments(rng):
    result = gmmd.compare(*labelled(rng, [20] * 5, shift=0.7), **UNIT)
    for follow_up in (result.pairwise, result.columns):
        strict, lenient = follow_up().to_frame(), follow_up(adjust="fdr").to_frame()
        np.testing.assert_allclose(strict.adjusted_pvalue, holm(strict.pvalue))
        np.testing.assert_allclose(lenient.adjusted_pvalue, false_discovery_control(strict.pvalue))


@pytest.mark.parametrize("kernel", ["auto", "gaussian"])
def test_many_batches_against_a_control(rng, kernel):
    batches = {f"week {week}": rng.normal(size=(20, 3)) + 1.5 * (week in (7, 31)) for week in range(60)}
    result = gmmd.compare({**batches, "reference": rng.normal(size=(500, 3))}, kernel=kernel, method=SOME)
    pairs = result.pairwise("reference")
    assert [row.b for row in pairs] == list(batches)
    assert flagged(pairs) == {("reference", "week 7"), ("reference", "week 31")}


def test_the_floor_hides_no_difference_among_many_pairs(rng):
    x, labels = labelled(rng, [15] * 16, shift=4)
    result = gmmd.compare(x, labels, kernel="gaussian", method=gmmd.Permutation(99))
    assert flagged(result.pairwise()) == {(0, other) for other in range(1, 16)}


def test_family_wise_error_holds_beside_true_differences(rng):
    def has_false_pair(seed):
        result = gmmd.compare(*labelled(rng, [12] * 4, 2, shift=3), rng=seed, **UNIT)
        return any(a != 0 for a, _ in flagged(result.pairwise()))

    assert np.mean([has_false_pair(seed) for seed in range(80)]) <= 0.11


@pytest.mark.parametrize("design", ["strata", "clusters"])
def test_designs_hold_for_pairs_and_columns(rng, design):
    blocks = np.repeat(np.arange(12), 30)
    labels = blocks % 3
    effects = rng.normal(size=(12, 4))
    if design == "strata":
        effects += 3 * (np.arange(12) % 3)[:, None]
        labels = np.where(rng.random(360) < 0.5, labels, rng.integers(3, size=360))
    x = 0.3 * rng.normal(size=(360, 4)) + effects[blocks]
    ignored, honoured = gmmd.compare(x, labels), gmmd.compare(x, labels, **{design: blocks})
    for name in ("pairwise", "columns"):
        assert max(row.pvalue for row in getattr(ignored, name)()) < 0.05
        assert min(row.adjusted_pvalue for row in getattr(honoured, name)()) > 0.05


def test_a_pair_that_shares_no_stratum_is_marked(rng):
    labels, strata = np.repeat([0, 1, 1, 2], 10), np.repeat([0, 1], 20)
    rows = gmmd.compare(rng.normal(size=40), labels, strata=strata).pairwise().to_dicts()
    assert (rows[1]["statistic"], rows[1]["pvalue"], rows[1]["view"]) == (None, 1, "no shared stratum")


@pytest.mark.parametrize("kernel", ["auto", "gaussian"])
def test_columns_are_ranked_and_described(rng, kernel):
    labels = np.arange(300) % 2
    frame = pd.DataFrame(rng.normal(size=(300, 20))).add_prefix("noise")
    frame["moved"] = rng.normal(size=300) + labels
    frame["wider"] = rng.normal(size=300) * (1 + 2 * labels)
    frame["gappy"] = np.where(rng.random(300) < 0.5 * labels, np.nan, rng.normal(size=300))
    frame["colour"] = np.where(rng.random(300) < 0.3 + 0.4 * labels, "red", "blue")
    rows = gmmd.compare(frame, labels, kernel=kernel, method=SOME).columns()
    kinds = {"moved": "location", "wider": "spread", "gappy": "blanks", "colour": "categories"}
    assert {row.name: row.kind for row in rows[:4]} == kinds
    assert [row.adjusted_pvalue <= 0.05 for row in rows] == [True] * 4 + [False] * 20


def test_null_columns_have_uniform_pvalues(rng):
    x, labels = labelled(rng, (20, 150, 200), 400)
    x[:, 0] = 1
    found = {
        row.name: row.pvalue for row in gmmd.compare(x, labels, kernel="gaussian", method=SOME).columns()
    }
    assert found.pop("0") == 1
    assert np.mean(np.array(list(found.values())) <= 0.1) == pytest.approx(0.1, abs=0.05)


@pytest.mark.parametrize("kernel", [gmmd.Gaussian(2), gmmd.Energy(), gmmd.Linear()], ids=str)
@pytest.mark.parametrize("sizes", [(10, 20), (30, 200, 300)], ids=str)
def test_the_witness_is_a_difference_of_mean_kernel_values(rng, kernel, sizes):
    (x, labels), points = labelled(rng, sizes, shift=1), rng.normal(size=(7, 3))
    result = gmmd.compare(x, labels, kernel=kernel, scale=False, method=SOME)
    for rows, found in ((points, result.witness(points)), (x, result.witness())):
        matrix = kernel_matrix(kernel, rows, x)
        expected = [
            matrix[:, labels == j].mean(1) - matrix[:, labels != j].mean(1) for j in range(len(sizes))
        ]
        np.testing.assert_allclose(found, np.transpose(expected), atol=1e-9)


def test_the_witness_takes_points_like_the_input(rng):
    frame = pd.DataFrame(
        {"mass": 1e3 * rng.normal(size=60), "kind": list("uvw") * 20, "arm": list("ab") * 30}
    )
    result = gmmd.compare(frame, "arm")
    np.testing.assert_allclose(result.witness(frame[["kind", "mass"]][:5]), result.witness()[:5], atol=1e-12)


def test_typical_rows_are_the_witness_peaks(rng):
    x, labels = labelled(rng, (30, 40, 50), shift=1)
    labels = np.where(np.arange(120) < 3, None, labels)
    result = gmmd.compare(pd.DataFrame(x, index=[f"s{i}" for i in range(120)]), labels, **UNIT)
    values = result.witness(x)
    for group in range(3):
        best = np.argsort(np.where(labels == group, -values[:, group], np.inf))[:2]
        rows = [row for row in result.typical_rows(2) if row.group == group]
        assert [row.row for row in rows] == [f"s{i}" for i in best]
        assert [row.witness for row in rows] == pytest.approx(values[best, group])


def test_tables_convert_and_save(rng, tmp_path):
    x, labels = labelled(rng, (20, 20, 20), shift=1)
    result = gmmd.compare(x, np.array(["=1+1", 'a,"b"', "é"])[labels], method=SOME)
    for table in (result.pairwise(), result.columns(), result.typical_rows(), result.views):
        table.to_csv(tmp_path / "table.csv")
        frame, saved = table.to_frame(), pd.read_csv(tmp_path / "table.csv", dtype={"name": str})
        pd.testing.assert_frame_equal(saved, frame.replace("=1+1", "'=1+1"))
        assert json.loads(json.dumps(table.to_dicts())) == frame.to_dict("records")
        assert str(table).split()[: len(table.names)] == list(frame.columns)


@pytest.mark.parametrize("design", ["free", "batches", "pairs", "clusters", "both"])
@pytest.mark.parametrize("form", ["dense", "features", "distances", "gram", "sparse", "stream"])
def test_every_follow_up_on_every_input_and_design(rng, form, design):
    place = np.arange(360)
    labels = place % 3
    x = rng.normal(size=(360, 4))
    x[:, 2] += 2 * (labels == 1)
    options = {
        "free": {},
        "batches": {"strata": place // 120},
        "pairs": {"strata": place // 3},
        "clusters": {"clusters": place % 90},
        "both": {"clusters": place % 90, "strata": place % 90 // 30},
    }[design] | {"by": labels, "method": gmmd.Permutation(199), "scale": False}
    reference = gmmd.compare(x, kernel="gaussian", **options)
    data = {
        "distances": gmmd.Distances(pdist(x)),
        "gram": gmmd.Gram(kernel_matrix(reference.kernel, x)),
        "sparse": csr_array(x),
        "stream": da.from_array(x, chunks=200),
    }.get(form, x)
    result = gmmd.compare(data, engine=gmmd.Features(64) if form == "features" else None, **options)
    rel = 0.1 if form == "features" else 1e-6

    assert result.pvalue == 0.005
    assert vars(result.confidence_interval()) == pytest.approx(vars(reference.confidence_interval()), rel=rel)
    assert vars(result.effect_size()) == pytest.approx(vars(reference.effect_size()), rel=rel)
    on_distances = gmmd.compare(x, kernel=gmmd.Energy(exponent=2), **options)
    assert result.anova.f == pytest.approx((reference if form == "gram" else on_distances).anova.f, rel=rel)
    assert result.equivalence(0.01).pvalue > 0.5
    assert flagged(result.pairwise()) >= {(0, 1), (1, 2)}
    assert result.pairwise(2)[0].pvalue > 0.01
    np.testing.assert_allclose(result.witness(), reference.witness(x), atol=1e-9)
    assert [row.row for row in result.typical_rows()] == [row.row for row in reference.typical_rows()]
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["groups"] == dict.fromkeys("012", 120)
    if form in ("distances", "gram"):
        with pytest.raises(gmmd.InputError, match="no columns"):
            result.columns()
        with pytest.raises(gmmd.InputError, match="no coordinates"):
            result.witness(x)
    else:
        assert (result.columns()[0].name, result.columns()[0].kind) == ("2", "location")


def test_the_witness_of_many_rows_comes_from_the_landmarks(rng):
    x, labels = labelled(rng, (8000, 8000), shift=0.5)
    result = gmmd.compare(x, labels, kernel=gmmd.Gaussian(), engine=gmmd.Features(128))
    everywhere, exact = result.witness()[:200], result.witness(x[:200])
    assert not np.array_equal(everywhere, exact)
    assert everywhere == pytest.approx(exact, abs=0.01 * np.abs(exact).max())
