"""Transforms and metrics for counts, against their formulas, and the question of sequencing depth."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist

import gmmd
from gmmd import InputError

FAST = {"method": gmmd.Permutation(199)}
GROUPS = np.repeat(["shallow", "deep"], 12)


def reads(rng, depths=(3000, 3000)):
    shares = rng.dirichlet(60 * rng.dirichlet(np.full(40, 0.7)) + 0.01, 24)
    return rng.multinomial((np.repeat(depths, 12) * rng.uniform(0.7, 1.3, 24)).astype(int), shares)


def clr(counts):
    return np.log(counts + 1) - np.log(counts + 1).mean(axis=1, keepdims=True)


def ruzicka(x, y):
    return 1 - np.minimum(x, y).sum() / np.maximum(x, y).sum()


def shares(counts):
    return counts / counts.sum(axis=1, keepdims=True)


@pytest.mark.parametrize(
    "hold", [np.array, csr_array, pd.DataFrame, lambda rows: da.from_array(rows, (7, -1))]
)
@pytest.mark.parametrize(
    ("options", "distances"),
    [
        ({"transform": "proportions"}, lambda x: pdist(shares(x))),
        ({"transform": "hellinger"}, lambda x: pdist(np.sqrt(shares(x)))),
        ({"transform": "clr"}, lambda x: pdist(clr(x))),
        ({"metric": "aitchison"}, lambda x: pdist(clr(x))),
        ({"metric": "aitchison", "transform": "clr"}, lambda x: pdist(clr(x))),
        ({"metric": "bray", "transform": "proportions"}, lambda x: pdist(shares(x), "braycurtis")),
        ({"metric": "quantitative-jaccard"}, lambda x: pdist(x, ruzicka)),
        ({"metric": "jaccard"}, lambda x: pdist(x > 0, "jaccard")),
        ({"metric": "dice"}, lambda x: pdist(x > 0, "dice")),
    ],
)
def test_against_the_formula(rng, hold, options, distances):
    counts, kernel = reads(rng, (300, 300)), gmmd.Energy(exponent=2)
    result = gmmd.compare(hold(counts), GROUPS, kernel=kernel, **options, **FAST)
    expected = gmmd.compare(gmmd.Distances(distances(counts)), GROUPS, kernel=kernel, **FAST)
    assert (result.anova.f, result.statistic) == pytest.approx((expected.anova.f, expected.statistic))
    np.testing.assert_allclose(result.witness(counts[:3]), result.witness(counts)[:3], atol=1e-9)


def test_rarefying_is_the_same_however_the_rows_come(rng):
    counts, order = reads(rng, (2000, 20_000)), rng.permutation(24)
    rows = gmmd.compare(counts, GROUPS, transform="rarefy", **FAST).samples.rows.whole()
    assert (rows.sum(axis=1) == counts.sum(axis=1).min()).all()
    assert (rows <= counts).all()
    assert np.abs(shares(rows) - shares(counts)).max() < 0.04
    for hold in np.array, csr_array, lambda own: da.from_array(own, (7, -1)):
        other = gmmd.compare(
            hold(counts[order]), GROUPS[order], transform="rarefy", **FAST
        ).samples.rows.whole()
        np.testing.assert_array_equal(other @ np.eye(40), rows[order])


@pytest.mark.parametrize("metric", ["euclidean", "braycurtis", "jaccard", "aitchison"])
def test_depth_is_asked_about(rng, metric):
    counts = reads(rng, (2000, 20_000))
    with pytest.raises(InputError, match=r"totals differ by group.*transform='rarefy'.*--no-transform"):
        gmmd.compare(counts, GROUPS, metric=metric)
    assert gmmd.compare(counts, GROUPS, metric=metric, transform="rarefy", **FAST).pvalue > 0.05
    assert "Totals" in str(gmmd.compare(counts, GROUPS, metric=metric, transform=False, **FAST))
    assert "Totals" not in str(gmmd.compare(reads(rng), GROUPS, metric=metric, **FAST))


@pytest.mark.parametrize("transform", ["proportions", "hellinger", "clr"])
def test_no_transform_passes_depth_off_as_composition(rng, transform, tmp_path):
    counts = rng.multinomial(np.repeat([2000, 20_000], 12), rng.dirichlet(np.full(60, 0.3)))
    result = gmmd.compare(counts, GROUPS, transform=transform, **FAST)
    assert result.pvalue > 0.05
    assert result.columns()[0].adjusted_pvalue > 0.05
    assert result.statistic == gmmd.estimate(counts, GROUPS, transform=transform)
    result.report(tmp_path / "page.html")
    assert "the larger p is given" in (tmp_path / "page.html").read_text("utf-8")
    counts[12:, counts[0].argmax()] *= 2
    assert gmmd.compare(counts, GROUPS, transform=transform, **FAST).pvalue <= 0.01


def test_the_totals_of_plants_are_only_reported(rng):
    counts = reads(rng, (40, 120))
    result = gmmd.compare(counts, GROUPS, metric="braycurtis", **FAST)
    assert result.statistic == pytest.approx(
        gmmd.estimate(gmmd.Distances(pdist(counts, "braycurtis")), GROUPS)
    )
    assert result.totals_differ
    assert "they differ by group" in str(result)


def test_pixels_are_no_reads(rng):
    images = (rng.integers(200, size=(24, 64)) + 55 * (GROUPS == "deep")[:, None]).astype(np.uint8)
    assert gmmd.compare(images, GROUPS, **FAST).pvalue == 0.005


def test_a_failed_sample_does_not_set_the_depth(rng):
    counts = reads(rng)
    counts[3] = np.arange(40) < 9
    with pytest.raises(InputError, match="Rows 3 have as few as 9 reads") as caught:
        gmmd.compare(counts, GROUPS, transform="rarefy")
    result = gmmd.compare(
        counts, GROUPS, transform=["rarefy", "hellinger"], **caught.value.fields["advice"], **FAST
    )
    assert result.groups == {"deep": 12, "shallow": 11}
    np.testing.assert_allclose((result.samples.rows.whole() ** 2).sum(axis=1), 1)


def test_a_blank_count_is_named(rng):
    frame = pd.DataFrame(reads(rng, (40, 40))).add_prefix("sp")
    gaps = frame.mask(frame == 0)
    with pytest.raises(
        InputError, match=r"Column 'sp\d+', row 0, is blank, and the braycurtis distance needs"
    ):
        gmmd.compare(gaps, GROUPS, metric="braycurtis")
    found = gmmd.estimate(gaps, GROUPS, metric="braycurtis", missing="zero")
    assert found == pytest.approx(gmmd.estimate(frame, GROUPS, metric="braycurtis"))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"sp1": -1.0}, {"metric": "jaccard"}, "negative values in 'sp1'"),
        ({"sp1": -1.0}, {"transform": "clr"}, "negative values in 'sp1'"),
        ({"sp1": 0.5}, {"transform": "rarefy"}, "fractions in 'sp1'"),
        ({"soil": ["clay", "sand"] * 12}, {"metric": "braycurtis"}, "hold words: 'soil'"),
        ({}, {"transform": "clr", "metric": "braycurtis"}, "cannot follow"),
        ({}, {"transform": ["clr", "rarefy"]}, "takes 'proportions'"),
        ({}, {"transform": True}, "takes 'proportions'"),
        ({}, {"depth": 100}, "goes with the transform 'rarefy'"),
        ({}, {"transform": "rarefy", "depth": 10**6}, "fewer than two rows"),
    ],
)
def test_each_domain_is_checked(rng, change, options, message):
    with pytest.raises(InputError, match=message):
        gmmd.compare(pd.DataFrame(reads(rng)).add_prefix("sp").assign(**change), GROUPS, **options)
