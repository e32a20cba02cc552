"""Subjects are found by evidence, wherever their names are kept."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import gmmd
from gmmd import InputError

FAST = {"method": gmmd.Permutation(99)}
SUBJECT = np.repeat(np.arange(12), 10)
GROUP = np.where(SUBJECT < 6, "a", "b")
SAMPLES = pd.Index([f"s{row}" for row in range(120)], name="sample")
NAMES = {
    "chick": SUBJECT,
    "ring": SUBJECT + 100 * (1 + SUBJECT // 6),
    "tank": np.array(list("ABCDEFGHIJKL"))[SUBJECT],
    "orig.ident": np.array([f"lib{code}" for code in SUBJECT]),
    "patient_id": np.random.default_rng(1).integers(10**6, size=12)[SUBJECT],
}


def places(rows, name):
    frame = pd.DataFrame(rows, SAMPLES).add_prefix("x")
    about = pd.DataFrame({"g": GROUP, name: NAMES[name]}, SAMPLES)
    return {
        "table": (frame.join(about), {}),
        "unlisted": (frame.join(about), {"columns": list(frame)}),
        "index": (frame.join(about).set_index(name), {}),
        "metadata": (frame, {"metadata": about.iloc[::-1]}),
        "obs": (anndata.AnnData(rows, about), {}),
        "distances": (gmmd.Distances(pdist(rows), SAMPLES), {"metadata": about}),
    }


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("place", ["table", "unlisted", "index", "metadata", "obs", "distances"])
def test_alike_rows_stop_the_test_and_others_do_not(name, place):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(120, 3))
    data, options = places(noise + rng.normal(size=(12, 3))[SUBJECT], name)[place]
    with pytest.raises(InputError, match=r"looks like a subject.*clusters=.*exclude=.*columns=") as caught:
        gmmd.compare(data, "g", **options, **FAST)
    assert caught.value.fields["advice"] == {"clusters": name}
    assert gmmd.compare(data, "g", clusters=name, **options, **FAST).to_dict()["clusters"] == 12
    overruled = gmmd.compare(data, "g", clusters=False, **options, **FAST)
    assert overruled.schema is None or len(overruled.schema.names) == 3
    if place != "index":
        assert gmmd.compare(data, "g", exclude=name, **options, **FAST).pvalue == overruled.pvalue

    data, options = places(noise, name)[place]
    result = gmmd.compare(data, "g", **options, **FAST)
    assert result.statistic == pytest.approx(gmmd.estimate(data, "g", clusters=False, **options))
    assert f"no more alike than chance within {name}" in " ".join(str(result).split())


def test_a_difference_between_the_groups_is_no_evidence(rng):
    frame = pd.DataFrame({"g": GROUP, "donor": SUBJECT, "x": rng.normal(size=120) + 3 * (SUBJECT < 6)})
    assert gmmd.compare(frame, "g", **FAST).pvalue == 0.01


def test_the_subject_is_offered_before_its_traits(rng):
    traits = {"income": rng.integers(10**5, size=12)[SUBJECT], "donor": SUBJECT}
    frame = pd.DataFrame({"g": GROUP, **traits, "x": rng.normal(size=120) + rng.normal(size=12)[SUBJECT]})
    with pytest.raises(InputError) as caught:
        gmmd.compare(frame, "g")
    assert gmmd.compare(frame, "g", **FAST, **caught.value.fields["advice"]).schema.names == ["income", "x"]


def test_a_group_of_one_subject_is_left_out_by_the_advice(rng):
    groups = np.where(SUBJECT == 11, "c", GROUP)
    frame = pd.DataFrame(
        {"g": groups, "donor": SUBJECT, "x": rng.normal(size=120) + rng.normal(size=12)[SUBJECT]}
    )
    with pytest.raises(InputError) as caught:
        gmmd.compare(frame, "g")
    assert caught.value.fields["advice"] == {"clusters": "donor", "groups": ["a", "b"]}


def test_subjects_who_joined_later_have_fewer_rows(rng):
    subject = np.repeat(np.arange(60), np.linspace(20, 2, 60).astype(int))
    frame = pd.DataFrame(
        {
            "g": rng.choice(["a", "b"], 60)[subject],
            "x": rng.normal(size=60)[subject] + rng.normal(size=len(subject)),
        }
    )
    for name in "subject", "zq":
        with pytest.raises(InputError, match=f"'{name}' looks like a subject"):
            gmmd.compare(frame.assign(**{name: subject}), "g")


def test_one_stray_row_does_not_hide_the_subjects(rng):
    frame = pd.DataFrame(
        {"g": ["b", *GROUP[1:]], "donor": SUBJECT, "x": rng.normal(size=120) + rng.normal(size=12)[SUBJECT]}
    )
    with pytest.raises(InputError, match="mostly keep to one group") as caught:
        gmmd.compare(frame, "g")
    assert gmmd.compare(frame, "g", **FAST, **caught.value.fields["advice"]).to_dict()["clusters"] == 13


@pytest.mark.parametrize("clusters", [None, False])
def test_a_respelt_category_is_no_subject(rng, clusters):
    origin = np.array(["JFK", "EWR", "LGA", "KJFK", "KEWR", "KLGA"])[SUBJECT // 2]
    frame = pd.DataFrame({"g": GROUP, "origin": origin, "x": rng.normal(size=120) + SUBJECT // 2 % 3})
    with pytest.raises(InputError, match="may be only bookkeeping: 'origin'"):
        gmmd.compare(frame, "g", clusters=clusters)
