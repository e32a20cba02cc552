"""A comparison in each level: against `compare` on that level's rows, by every route."""

import csv
import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist
from scipy.stats import false_discovery_control

import gmmd
from gmmd.cli import main

COLUMNS, TYPES = ["x0", "x1", "x2"], ["B", "NK", "T"]
DONORS = {"within": "kind", "clusters": "donor"}


@pytest.fixture(scope="module")
def cells():
    """Twelve donors with three kinds of cell, each on its own scale. Only the T cells respond."""
    rng = np.random.default_rng(0)
    donor, kind = np.divmod(rng.permutation(360) % 36, 3)
    rows = (
        rng.normal(size=(360, 3))
        + 0.5 * rng.normal(size=(12, 3))[donor]
        + 3 * (donor % 2 * (kind == 2))[:, None]
    )
    frame = pd.DataFrame(rows * 10.0 ** kind[:, None], columns=COLUMNS)
    arm = np.where(donor % 2, "treated", "control")
    return frame.assign(arm=arm, donor=[f"d{own}" for own in donor], kind=np.array(TYPES)[kind])


def assert_as_alone(levels, alone):
    for row in levels:
        result = alone(row.within)
        assert (row.pvalue, row.view) == (result.pvalue, result.view)
        assert row.statistic == pytest.approx(result.statistic)
        assert row.high == pytest.approx(
            result.confidence_interval().high if result.has_interval else math.nan, nan_ok=True
        )


@pytest.mark.parametrize(
    "route", ["frame", "labels", "sparse", "file", "stream", "dask", "anndata", "metadata"]
)
def test_each_level_is_compared_as_if_alone(cells, route, tmp_path):
    cells.to_csv(path := tmp_path / "cells.csv", index=False)
    named, beside = cells.rename(index="c{}".format), ["arm", "donor", "kind"]
    labels = {"by": list(cells.arm), "within": list(cells.kind), "clusters": list(cells.donor)}
    data, options = {
        "frame": lambda: (cells, {}),
        "labels": lambda: (cells[COLUMNS].to_numpy(), labels),
        "sparse": lambda: (sparse.csr_array(cells[COLUMNS].to_numpy()), labels),
        "file": lambda: (path, {}),
        "stream": lambda: (gmmd.File(path, stream=True), {}),
        "dask": lambda: (pytest.importorskip("dask.dataframe").from_pandas(cells, npartitions=3), {}),
        "anndata": lambda: (
            pytest.importorskip("anndata").AnnData(named[COLUMNS].to_numpy(), named[beside]),
            {},
        ),
        "metadata": lambda: (named[COLUMNS], {"metadata": named[beside][::-1]}),
    }[route]()
    levels = gmmd.compare_within(data, **{"by": "arm"} | DONORS | options)
    assert [(row.within, row.adjusted_pvalue <= 0.05) for row in levels] == [
        ("B", False),
        ("NK", False),
        ("T", True),
    ]
    assert levels[0].units == {"control": 6, "treated": 6}
    assert_as_alone(
        levels, lambda kind: gmmd.compare(cells[cells.kind == kind], "arm", clusters="donor", exclude="kind")
    )
    assert len(levels.results["T"].columns()) == 3


def test_distances_strata_and_several_names(cells):
    rows, half = cells[COLUMNS].to_numpy(), np.arange(360) % 2
    levels = gmmd.compare_within(
        gmmd.Distances(pdist(rows)), list(cells.arm), within=list(cells.kind), strata=half
    )

    def alone(kind):
        own = (cells.kind == kind).to_numpy()
        return gmmd.compare(gmmd.Distances(pdist(rows[own])), list(cells.arm[own]), strata=half[own])

    assert_as_alone(levels, alone)
    both = gmmd.compare_within(
        cells.assign(half=half), "arm", within=["kind", "half"], clusters="donor", adjust="fdr"
    )
    assert [row.within for row in both][:2] == ["B / 0", "B / 1"]
    assert [row.adjusted_pvalue for row in both] == pytest.approx(
        false_discovery_control([row.pvalue for row in both])
    )


def test_small_levels_are_listed_and_not_counted(cells):
    few = cells[cells.donor.isin(["d0", "d1", "d2", "d3", "d4", "d5"])].assign(kind="few")
    extra = [few, cells[cells.arm == "control"].assign(kind="half"), cells[:1].assign(kind="one")]
    levels = gmmd.compare_within(pd.concat([cells, *extra], ignore_index=True), "arm", **DONORS)
    rows = {row.within: row for row in levels}
    assert list(levels.results) == TYPES
    assert rows["T"].adjusted_pvalue == pytest.approx(3 * rows["T"].pvalue)
    assert rows["few"].note == "not testable: the smallest p that its design allows is 0.1"
    assert rows["half"].note == "not testable: fewer than two clusters of 'treated'"
    assert math.isnan(rows["one"].adjusted_pvalue)
    assert str(gmmd.compare_within(cells, "arm", within="donor")).startswith("No level could be tested")


def test_donors_in_every_level_are_asked_about_once(cells):
    with pytest.raises(gmmd.InputError, match="its 12 values") as caught:
        gmmd.compare_within(cells, "arm", within="kind")
    assert caught.value.fields["advice"] == {"clusters": "donor"}
    assert gmmd.compare_within(cells, "arm", within="kind", clusters=False)[0].units["control"] == 60


def test_depth_is_judged_within_levels_and_rarefied_to_one():
    rng = np.random.default_rng(0)
    arm, site = np.repeat([0, 1, 0, 1], [30, 8, 8, 30]), np.repeat([0, 1], 38)
    draw = lambda totals: rng.multinomial(totals + rng.integers(99, size=76), np.full(20, 0.05))  # noqa: E731
    assert len(gmmd.compare_within(draw(2000 * 5**site), arm, within=site).results) == 2
    counts = draw(2000 * 5**arm + 500 * site)
    with pytest.raises(gmmd.InputError, match="totals differ"):
        gmmd.compare_within(counts, arm, within=site)
    for transform in "rarefy", "proportions":
        levels = gmmd.compare_within(counts, arm, within=site, transform=transform)
        depth = {"depth": int(counts.sum(axis=1).min())} if transform == "rarefy" else {}
        options = {"transform": transform, **depth}
        assert_as_alone(
            levels, lambda own, how=options: gmmd.compare(counts[site == own], arm[site == own], **how)
        )


def test_names_stay_text(cells, tmp_path):
    names = {"B": "=1+1", "NK": "\x1b[2J$\\x$", "T": "<script>"}
    levels = gmmd.compare_within(cells.replace({"kind": names, "arm": {"control": "=a"}}), "arm", **DONORS)
    levels.to_csv(tmp_path / "levels.csv")
    levels.report(tmp_path / "levels.html")
    page = (tmp_path / "levels.html").read_text(encoding="utf-8")
    assert ("<script>" in page, "&lt;script&gt;" in page, "\x1b" in page + str(levels)) == (
        False,
        True,
        False,
    )
    saved = list(csv.DictReader((tmp_path / "levels.csv").read_text(encoding="utf-8").splitlines()))
    assert (saved[-1]["within"], saved[-1]["units"]) == ("'=1+1", "6 in =a, 6 in treated")
    assert {text.get_text() for text in levels.plot().axes[0].texts} >= {"=1+1", "<script>"}
    assert list(levels.to_frame().within) == sorted(names.values())


def test_the_command(cells, tmp_path, capsys):
    cells.to_csv(path := tmp_path / "cells.csv", index=False)
    start = ["compare", str(path), "--by", "arm", "--clusters", "donor", "--within", "kind"]
    outputs = ["--within-csv", str(tmp_path / "a.csv"), "--report", str(tmp_path / "a.html")]
    assert main([*start, *outputs, "--adjust", "holm", "--fail-below", "0.05"]) == 3
    assert capsys.readouterr().out.startswith("The groups differ in 1 of 3 levels tested.")
    assert list(pd.read_csv(tmp_path / "a.csv").within) == TYPES
    assert "1 of 3" in (tmp_path / "a.html").read_text(encoding="utf-8")
    assert main([*start, "--json"]) == 0
    last = json.loads(capsys.readouterr().out)["within"][-1]
    assert (last["units"], last["result"]["pvalue"]) == ({"control": 6, "treated": 6}, last["pvalue"])
    for more, words in [
        (["--pairwise"], "follows up one comparison"),
        (["--fail-below", "0.001"], "could never fire"),
        (["--within-csv", str(path)], "one of the input files"),
        (["--within", "knid"], "Did you mean 'kind'"),
    ]:
        assert main([*start, *more]) == 2
        assert words in capsys.readouterr().err
