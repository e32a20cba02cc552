import html
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import NormalDist

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist, pdist

import gmmd
from gmmd.cli import main
from gmmd.explain.pictures import distributions, null_distribution, row_map
from gmmd.report import text
from gmmd.report.sections import page
from gmmd.stats.methods import Significance

PENGUINS = Path(__file__).parents[1] / "examples" / "penguins.csv"
QUICK = gmmd.Permutation(199)
NAMES = ["<script>document.title='run'</script>", "[red]", "$x^$", "_x", "=1+1", "Контроль 対照"]
X = np.random.default_rng(1).normal(size=(24, 3))
TWO, THREE = np.arange(24) % 2, np.arange(24) // 8


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


@pytest.fixture(scope="module")
def odd():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"$y^$": rng.normal(size=60), "<b>" * 40: rng.normal(size=60)})
    frame["_kind"] = rng.choice(["_a", "$b^$", None], 60)
    return gmmd.compare(frame, by=np.repeat(NAMES, 10), kernel="gaussian", method=QUICK)


@pytest.fixture(scope="module")
def odd_page(odd):
    return page(odd)


def test_the_command_writes_the_whole_story(tmp_path):
    assert main(["compare", str(PENGUINS), "--by", "species", "--report", str(tmp_path / "out.html")]) == 0
    markup, result = (tmp_path / "out.html").read_text("utf-8"), gmmd.compare(PENGUINS, by="species")
    said = words(markup)
    for _, sentence in *text.findings(result), *text.methods(result):
        assert sentence.strip() in said
    for expected in "The groups differ", "3 of 3 pairs", "5 of 6 columns", "Adelie vs Gentoo", "Every pair.":
        assert expected in said
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:href|src)="([^"]*)', markup))
    ids = re.findall(r' id="([^"]*)', markup)
    assert len(ids) == len(set(ids))


def test_the_bytes_ignore_and_keep_matplotlibs_settings(odd, odd_page):
    with matplotlib.rc_context({"font.size": 30, "axes.facecolor": "black"}):
        before = matplotlib.rcParams.copy()
        assert page(odd) == odd_page
        assert dict.items(matplotlib.rcParams) == dict.items(before)


def test_names_stay_text(odd, odd_page):
    card = odd._repr_html_()
    for markup in odd_page, card:
        assert "<script" not in markup
        assert "<b><b>" not in markup
        assert all(name in words(markup) for name in NAMES)
    assert "<style" not in card
    drawn = {html.unescape(name) for name in re.findall(r"<text[^>]*>([^<]*)</text>", odd_page)}
    assert {*NAMES[1:], "$y^$", "_a", "$b^$"} <= drawn


@pytest.mark.filterwarnings("ignore:Glyph")
def test_the_plot_draws_names_as_they_are(odd, tmp_path):
    figure = odd.plot()
    figure.savefig(tmp_path / "plot.png", dpi=40)
    assert set(NAMES[1:]) <= {label.get_text() for label in figure.axes[0].get_legend().findobj(Text)}
    assert "matplotlib.pyplot" not in sys.modules or not sys.modules["matplotlib.pyplot"].get_fignums()


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        (np.full(24, 1e17), {"by": THREE}, "These rows do not vary"),
        (X[:4, 0], {"by": TWO[:4]}, "cannot show a difference"),
        (X[:, 0], {"method": gmmd.Normal()}, "reference law"),
        (csr_array(X[:, :2]), {"method": gmmd.Moments(), "kernel": "linear"}, "means only"),
        (gmmd.Distances(cdist(X, X, "chebyshev")), {}, "No interval can be given"),
        (gmmd.Gram(X @ X.T), {}, "precomputed"),
        (X[:, 0], {"strata": np.arange(24) // 2}, "not adjusted for strata"),
        (X[:, 0], {"by": np.arange(24) // 6, "strata": np.arange(24) // 12}, "no shared stratum"),
        (X[:, 0], {"clusters": np.arange(24) % 8}, "8 whole clusters"),
        (X[:, 0], {"engine": gmmd.Features(8), "kernel": lambda a, b: a @ b.T}, "rank 8"),
    ],
)
def test_every_kind_of_result(data, options, expected):
    result = gmmd.compare(data, **{"by": TWO, "method": QUICK} | options)
    said = words(page(result))
    assert expected in said
    assert not re.search(r"\b(nan|None)\b", said)
    assert result.plot().get_suptitle().split() == text.verdict(result).split()


def test_many_groups_show_less_and_say_so(rng):
    groups = np.arange(600) // 10
    values = rng.normal(size=600) + 4 * (groups == 57)
    result = gmmd.compare(values, by=groups, kernel="gaussian", method=QUICK)
    assert "1,770 pairs, too many" in words(page(result))
    assert "1 of 59 comparisons with the control, 0," in words(page(result, 0))
    assert row_map(result.samples, result.passes).outlying(1) == [57]


def test_the_size_does_not_grow_with_the_rows(rng):
    values, groups = rng.normal(size=(100_000, 2)), np.arange(100_000) % 2
    result = gmmd.compare(values, by=groups, kernel="gaussian", method=QUICK, engine=gmmd.Features(16))
    assert len(page(result).encode()) < 500_000


def test_the_map_is_pca_under_the_linear_kernel(rng):
    plane = rng.normal(size=(900, 2)) * [3, 1] @ np.linalg.qr(rng.normal(size=(4, 2)))[0].T
    result = gmmd.compare(plane, by=np.arange(900) % 2, kernel="linear", scale=False, method=QUICK)
    found = row_map(result.samples, result.passes)
    np.testing.assert_allclose(pdist(found.points), pdist(plane), atol=1e-8)
    np.testing.assert_allclose(found.shares, [0.9, 0.1], atol=0.03)


@pytest.mark.parametrize("stream", [False, True])
def test_distributions_match_the_table(stream):
    frame = pd.read_csv(PENGUINS)
    result = gmmd.compare(gmmd.File(PENGUINS, stream=stream), by="species", kernel="gaussian", method=QUICK)
    mass, sex = distributions(result.samples, ["body_mass_g", "sex"], result.seed)
    by_species = frame.groupby("species")["body_mass_g"]
    np.testing.assert_allclose(mass.quantiles[:, 2], by_species.median())
    np.testing.assert_allclose(mass.blank, 1 - by_species.count() / by_species.size())
    np.testing.assert_allclose(mass.shares.sum(axis=1), 1)
    assert sex.levels == ["female", "male"]
    expected = pd.crosstab(frame["species"], frame["sex"].fillna("z"), normalize="index")
    np.testing.assert_allclose(sex.shares[:, [0, 1, 3]], expected)


def test_a_wild_value_or_a_blank_group_leaves_the_histogram_readable():
    values = np.where(THREE == 2, np.nan, X[:, 0])
    values[0] = 1e12
    (column,) = distributions(gmmd.compare(values, by=THREE, method=QUICK).samples, ["0"], 0)
    assert column.edges[-1] < 20
    np.testing.assert_allclose(column.shares.sum(axis=1), [7 / 8, 1, 0])
    assert column.blank.tolist() == [0, 0, 1]


def test_the_reference_law_without_skewness_is_normal():
    null = null_distribution(Significance(0.5, [0.5], 0, z=0.0, skewness=0.0))
    np.testing.assert_allclose(null.shares, np.diff([NormalDist().cdf(z) for z in null.edges]), atol=1e-12)


MEASURE = """<script>
const box = element => element.getBoundingClientRect();
const spills = label => box(label).right > innerWidth || box(label).left < 0 || box(label).width == 0;
document.title = JSON.stringify([
  document.title,
  [...document.querySelectorAll("svg")].filter(svg => box(svg).height > 100).length,
  [...document.querySelectorAll("svg text")].filter(spills).length,
  document.documentElement.scrollWidth <= innerWidth,
  performance.getEntriesByType("resource").length,
]);
</script>"""


@pytest.mark.skipif(shutil.which("chromium") is None, reason="needs chromium on PATH")
def test_in_a_browser(odd_page, tmp_path):
    # Without the page's ban on scripts, so that this one runs, and so would a label that got through.
    open_page = re.sub(r"<meta http-equiv[^>]*>", "", odd_page)
    (path := tmp_path / "report.html").write_text(open_page + MEASURE, "utf-8")
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --window-size=900,800 --dump-dom"
    ) + " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", path.as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    assert re.search("<title>(.*)</title>", shown)[1] == '["No difference was found",5,0,true,0]'
