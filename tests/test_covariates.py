"""Covariates and unequal clusters, against slow formulas and by simulation."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from literal import kernel_matrix
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist

import gmmd
from gmmd import InputError
from gmmd.explain.testing import groups_adjusted

FAST = {"method": gmmd.Permutation(199)}
LINEAR = {"kernel": "linear", "scale": False, **FAST}


def study(rng, rows=90, shift=0.0, groups=2):
    """Age drives both the group and the columns; only the first column has the shift."""
    age = rng.normal(size=rows)
    group = (age + rng.normal(size=rows) > 0) * rng.integers(1, groups, rows)
    y = rng.normal(size=(rows, 3)) + np.c_[age, 2 * age, age**2]
    y[:, 0] += shift * (group == 1)
    return y, group, age


def test_the_test_and_the_effect_are_the_slow_formulas(rng):
    y, group, age = study(rng, 12, shift=1)
    kernel = gmmd.Gaussian(2.0)
    result = gmmd.compare(y, group, covariates=age, kernel=kernel, scale=False)
    basis, matrix = groups_adjusted(result.passes).contrast.basis, kernel_matrix(kernel, y)
    off, apart = np.eye(12) - basis @ basis.T, matrix - np.diag(matrix.diagonal())
    centred = off @ (apart + np.diag(np.linalg.solve(off**2, -(off @ apart @ off).diagonal()))) @ off
    left = off @ group
    assert result.statistic == pytest.approx(left @ centred @ left / (left @ left) ** 2)
    redrawn = (1 - 2 * (np.arange(4096)[:, None] >> np.arange(12) & 1)) * left @ off
    values = np.vecdot(redrawn @ centred, redrawn) / np.vecdot(redrawn, redrawn)
    assert result.pvalue == pytest.approx(np.mean(values >= values[0] - 1e-12))


@pytest.mark.parametrize("rows", [90, 3200])
def test_a_confounder_is_no_difference_and_hides_none(rng, rows):
    y, group, age = study(rng, rows, groups=3)
    assert gmmd.compare(y, group, **FAST).pvalue == 0.005
    assert gmmd.compare(y, group, covariates=age, **FAST).pvalue > 0.02
    y[:, 0] += 2 * (group == 1)
    result = gmmd.compare(y, group, covariates=age, **FAST)
    assert result.pvalue == 0.005
    assert [row.name for row in result.columns() if row.adjusted_pvalue < 0.02] == ["0"]
    assert [(row.a, row.b) for row in result.pairwise() if row.adjusted_pvalue < 0.02] == [(0, 1), (1, 2)]
    pair = gmmd.compare(y, group, covariates=age, **LINEAR).pairwise()[0]
    assert pair.low < 4 < pair.high
    assert result.witness(y[:50])[group[:50] == 1, 1].mean() > 0
    assert 0 < result.effect_size().low < result.effect_size().high < 1


def test_the_level_holds_when_the_rows_bend(rng):
    draws = (study(rng, 60) for _ in range(150))
    assert np.mean([gmmd.compare(y, g, covariates=age, **FAST).pvalue <= 0.05 for y, g, age in draws]) <= 0.1


@pytest.mark.parametrize("rows", [120, 3300])
@pytest.mark.parametrize("design", ["batches", "pairs", "clusters"])
def test_with_each_design(rng, rows, design):
    place = np.arange(rows)
    unit = {
        "batches": place % 3,
        "pairs": place // 2,
        "clusters": np.sort(rng.integers(rows // 4, size=rows)),
    }[design]
    group = unit % 2 if design == "clusters" else place % 2
    age = rng.normal(size=rows) + group
    y = rng.normal(size=(rows, 2)) + rng.normal(size=(rows, 2))[unit] + age[:, None]
    options = {"clusters" if design == "clusters" else "strata": unit, "covariates": age, **LINEAR}
    assert gmmd.compare(y, group, **options).pvalue > 0.02
    result = gmmd.compare(y + 1.5 * group[:, None], group, **options)
    assert result.pvalue <= 0.01
    assert result.confidence_interval(0.99).low < 4.5 < result.confidence_interval(0.99).high


@pytest.mark.parametrize("rows", [90, 3200])
def test_every_input_gives_one_answer(rng, tmp_path, rows):
    y, group, age = study(rng, rows, shift=0.3)
    about = pd.DataFrame({"g": group, "age": age}, [f"s{j}" for j in range(rows)])
    frame = pd.DataFrame(y, about.index).add_prefix("y")
    frame.join(about).to_csv(tmp_path / "all.csv", index=False)
    options = {"kernel": "gaussian", "scale": False, **FAST}
    expected = gmmd.compare(y, group, covariates=age, **options)
    for data, more in (
        (frame.join(about), {}),
        (frame, {"metadata": about.iloc[::-1]}),
        (frame, {"by": about.g, "covariates": about[["age"]].iloc[::-1]}),
        (gmmd.File(tmp_path / "all.csv", stream=True), {}),
        (csr_array(y), {"metadata": about}),
        (da.from_array(y, 50 * rows // 90), {"metadata": about}),
        (gmmd.Distances(pdist(y), about.index), {"metadata": about}),
    ):
        result = gmmd.compare(data, **{"by": "g", "covariates": "age"} | more, **options)
        found = result.statistic, result.anova.f
        assert found == pytest.approx(
            (expected.statistic, expected.anova.f), rel=0.05 if rows > 2048 else 1e-9
        )
    assert gmmd.estimate(y, group, covariates=age, scale=False) == pytest.approx(expected.statistic, rel=1e-4)


def test_numbered_batches_are_not_taken_for_a_trend(rng):
    batch = np.repeat(np.arange(20), 10)
    pvalues = []
    for _ in range(60):
        group, y = (
            rng.random(200) < rng.beta(1, 1, 20)[batch],
            rng.normal(size=(200, 3)) + rng.normal(size=(20, 3))[batch],
        )
        pvalues.append(gmmd.compare(y, group, covariates=batch, **FAST).pvalue)
    assert np.mean(np.array(pvalues) <= 0.05) <= 0.12


def test_categories_become_strata(rng):
    y, group, _ = study(rng, shift=0.5)
    site = rng.choice(list("uvw"), 90)
    result, expected = (
        gmmd.compare(y, group, covariates=site, **FAST),
        gmmd.compare(y, group, strata=site, **FAST),
    )
    assert (result.pvalue, result.statistic) == (expected.pvalue, expected.statistic)


def test_anova_is_permanovas_after_the_covariates(rng):
    y, group, age = study(rng, shift=1, groups=3)

    def left(*columns):
        return np.linalg.lstsq(np.column_stack([np.ones(90), *columns]), y)[1].sum()

    full, found = (
        left(age, group == 1, group == 2),
        gmmd.compare(y, group, covariates=age, scale=False, **FAST).anova,
    )
    assert (found.f, found.r_squared) == pytest.approx(
        ((left(age) - full) / 2 / (full / 86), (left(age) - full) / left())
    )
    assert gmmd.compare(y, group, scale=False, **FAST).anova.r_squared == pytest.approx(
        1 - left(group == 1, group == 2) / left()
    )


def test_blank_and_hopeless_covariates(rng, tmp_path):
    y, group, age = study(rng)
    result = gmmd.compare(y, group, covariates=np.r_[np.nan, age[1:]], **FAST)
    assert result.samples.rows_left_out == {"with a blank covariate": 1}
    result.report(tmp_path / "page.html")
    assert "adjusted along straight lines for covariate 1" in (tmp_path / "page.html").read_text("utf-8")
    for options, message in (
        ({"covariates": 2.0 * group}, "all but determine"),
        ({"covariates": age[1:]}, "has 89 rows"),
        ({"covariates": "age"}, "no column 'age'"),
        ({"covariates": age, "method": "moments"}, "covariates rule out"),
    ):
        with pytest.raises(InputError, match=message):
            gmmd.compare(y, group, **options)


def test_donors_with_unequal_cells(rng):
    donor = np.repeat(np.arange(12), [8] * 4 + [60] * 8)
    draws = rng.normal(size=(150, len(donor), 4))
    results = [gmmd.compare(y, donor < 4, clusters=donor, **FAST) for y in draws]
    assert np.mean([own.pvalue <= 0.05 for own in results]) <= 0.1
    assert np.mean([row.pvalue <= 0.05 for own in results[:60] for row in own.columns()]) <= 0.1
    assert (
        gmmd.compare(draws[0] + 0.6 * (donor < 4)[:, None], donor < 4, clusters=donor, **FAST).pvalue <= 0.02
    )


def test_three_donors_against_three_cannot_go_below_a_tenth(rng):
    donor = np.repeat(np.arange(6), [5, 9, 14, 30, 41, 60])
    result = gmmd.compare(
        rng.normal(size=(len(donor), 2)) + 9 * (donor < 3)[:, None], donor < 3, clusters=donor
    )
    assert (result.pvalue, result.pairwise()[0].pvalue, result.columns()[0].pvalue) == pytest.approx(
        (0.1,) * 3
    )
