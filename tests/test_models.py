"""Models with several terms, against vegan and by simulation."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import gmmd
from gmmd import InputError, cli

FAST = {"method": gmmd.Permutation(199)}
PENGUINS = pd.read_csv(Path(__file__).parents[1] / "examples" / "penguins.csv").dropna()
SIZES = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm"]
# Degrees of freedom and F from vegan's adonis2.
VEGAN = [
    (
        "species*sex+body_mass_g",
        "sequential",
        "euclidean",
        [2, 1, 1, 2],
        [878.6249922, 157.3312117, 46.11114808, 6.37712174],
    ),
    ("species+sex+log(body_mass_g)", "marginal", "bray", [2, 1, 1], [178.4633567, 24.03038626, 33.10593678]),
    (
        "species/sex+poly(body_mass_g,2)",
        "sequential",
        "manhattan",
        [2, 2, 3],
        [925.2716469, 113.148344, 12.94751902],
    ),
    ("factor(year)+species:body_mass_g", "sequential", "euclidean", [2, 3], [33.75996738, 676.3756966]),
    (
        "(species+sex+body_mass_g)^2",
        "sequential",
        "euclidean",
        [2, 1, 1, 2, 2, 1],
        [875.7768166, 156.8212024, 45.96167288, 6.356449482, 0.6170046891, 0.7092198167],
    ),
    (
        "island+body_mass_g+I(body_mass_g^2)",
        "marginal",
        "euclidean",
        [2, 1, 1],
        [14.3693285, 2.248667003, 1.457347329],
    ),
]


@pytest.mark.parametrize(("formula", "tests", "metric", "df", "f"), VEGAN)
def test_the_table_is_vegans(formula, tests, metric, df, f):
    fit = gmmd.model(PENGUINS, formula, tests=tests, metric=metric, columns=SIZES, scale=False, **FAST)
    assert [row.df for row in fit.terms] == df
    assert [row.f for row in fit.terms] == pytest.approx(f, rel=1e-7)


def two_factors(rng, rows=120):
    b = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    a = rng.random(rows) < np.array([0.25, 0.5, 0.75])[b]
    about = pd.DataFrame({"a": a, "b": np.array(list("uvw"))[b], "x": rng.normal(size=rows)})
    return rng.normal(size=(rows, 3)) + 3 * b[:, None], about


@pytest.mark.parametrize("rows", [120, 3200])
def test_each_term_is_found_only_when_it_is_there(rng, rows):
    y, about = two_factors(rng, rows)
    for change, expected in (
        (0, "b"),
        (about.a, "a b"),
        (about.x, "b x"),
        (3 * about.a * (about.b == "v"), "a b a:b"),
    ):
        fit = gmmd.model(y + 1.5 * np.reshape(change, (-1, 1)), "a * b + x", metadata=about, **FAST)
        assert [row.term for row in fit.terms if row.pvalue <= 0.01] == expected.split()


def test_two_real_main_effects_are_no_interaction(rng):
    draws = (two_factors(rng, 60) for _ in range(100))
    fits = (gmmd.model(y + 2 * own.a.to_numpy()[:, None], "a * b", metadata=own, **FAST) for y, own in draws)
    assert np.mean([fit.terms[2].pvalue <= 0.05 for fit in fits]) <= 0.11


@pytest.mark.parametrize("rows", [120, 3200])
def test_distances_give_the_table_of_their_rows(rng, rows):
    y, about = two_factors(rng, rows)
    first, second = (
        gmmd.model(own, "a + b + x", metadata=about, scale=False, **FAST)
        for own in (y, gmmd.Distances(pdist(y)))
    )
    assert [row.r_squared for row in first.terms] == pytest.approx(
        [row.r_squared for row in second.terms], rel=1e-3
    )


def test_a_named_kernel_has_its_own_squares(rng):
    y, about = two_factors(rng)
    fit = gmmd.model(y, "b", metadata=about, kernel="laplace", **FAST)
    assert fit.terms[0].f == pytest.approx(gmmd.compare(y, about.b, kernel="laplace", **FAST).anova.f)


def test_it_says_how_each_term_was_resampled(rng):
    y, about = two_factors(rng)
    said = [
        row.resampling
        for row in gmmd.model(y, "a + b + x + a:b", metadata=about, tests="sequential", **FAST).terms
    ]
    assert said == [
        "exact, by permuting rows",
        "exact, by permuting rows within a",
        "exact, by permuting rows within a and b",
        "approximate, by sign flips of rows, on the distances alone",
    ]


def test_a_confounded_term_is_named_and_has_no_p(rng):
    y, about = two_factors(rng)
    fit = gmmd.model(y, "a + b + site", metadata=about.assign(site=about.b == "u"), **FAST)
    assert (fit.terms[2].df, fit.terms[2].resampling) == (0, "not tested: confounded with b")
    assert np.isnan(fit.terms[2].pvalue)
    assert (fit.terms[1].df, fit.terms[1].resampling.endswith("partly confounded with site")) == (1, True)


def test_repeated_measures(rng):
    subject, time = np.repeat(np.arange(24), 5), np.tile(np.arange(5.0), 24)
    frame = pd.DataFrame({"subject": subject, "time": time, "diet": np.where(subject % 2, "a", "b")})
    frame["y"] = 2 * rng.normal(size=24)[subject] + rng.normal(size=120) + time
    with pytest.raises(InputError, match="'subject' looks like a subject"):
        gmmd.model(frame, "time * diet")
    fit = gmmd.model(frame, "time * diet", clusters="subject", **FAST)
    assert [row.pvalue <= 0.01 for row in fit.terms] == [True, False, False]
    assert fit.terms[1].resampling == "exact, by permuting whole clusters"
    frame["y"] += (subject % 2) * (time - 2)
    assert gmmd.model(frame, "time * diet", clusters="subject", **FAST).terms[2].pvalue <= 0.01


@pytest.mark.parametrize(
    "code", ["{open('ran', 'w')}", "open('ran', 'w')", "I(open('ran', 'w'))", "log(open('ran', 'w'))"]
)
def test_a_formula_cannot_run_code(rng, tmp_path, monkeypatch, code):
    monkeypatch.chdir(tmp_path)
    y, about = two_factors(rng)
    with pytest.raises(InputError, match="cannot run code"):
        gmmd.model(y, f"a + {code}", metadata=about)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("a +", {}, "cannot be read"),
        ("y ~ .", {}, "Name each term"),
        ("a + (1 | b)", {}, "Subjects go in"),
        ("a - 1", {}, "intercept"),
        ("1", {}, "from 1 to 200 terms"),
        ("*".join("abcdefghijklmnopqrst"), {}, "too many"),
        ("a + z", {}, "no column 'z'"),
        ("log(x)", {}, "not finite"),
        ("log(b)", {}, "holds categories"),
        ("factor(x)", {}, "leaves none"),
        ("a", {"by": "b"}, "does not apply"),
        ("a", {"tests": "III"}, "'marginal' or 'sequential'"),
        ("a", {"method": "moments"}, "does not take Moments"),
    ],
)
def test_bad_models(rng, formula, options, message):
    y, about = two_factors(rng)
    with pytest.raises(InputError, match=message):
        gmmd.model(y, formula, metadata=about, **options)


def test_the_command_and_its_report(rng, tmp_path, capsys):
    y, about = two_factors(rng)
    about.rename(columns={"b": "<b>$x^$"}).assign(y=y[:, 0]).to_csv(tmp_path / "t.csv", index=False)
    outputs = ["--report", str(tmp_path / "page.html"), "--terms-csv", str(tmp_path / "terms.csv"), "--json"]
    assert cli.main(["model", str(tmp_path / "t.csv"), "--formula", "a + `<b>$x^$` + x", *outputs]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["columns_used"], found["terms"][1]["pvalue"]) == (["y"], 0.0001)
    assert pd.read_csv(tmp_path / "terms.csv").df.tolist() == [1, 2, 1]
    assert "<b>$" not in (tmp_path / "page.html").read_text("utf-8")
