"""The same data get the same answer by every route."""

import anndata
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import routes
from scipy import sparse

import gmmd
from gmmd.data import census
from gmmd.data.medians import medians
from gmmd.data.samples import read_samples
from gmmd.io import chunks
from gmmd.workers import ALONE

QUICK = {"kernel": "gaussian", "method": gmmd.Permutation(99)}


@pytest.mark.parametrize("first", range(0, 60, 10))
def test_awkward_tables(first):
    assert sum(map(routes.check, range(first, first + 10))) >= 4  # the others were refused alike


def test_awkward_tables_with_more_values_than_a_census_keeps(monkeypatch):
    monkeypatch.setattr(census, "MOST_NUMBERS", 16)
    monkeypatch.setattr(census, "MOST_WORDS", 16)
    assert sum(map(routes.check, range(100, 115))) >= 6


@pytest.mark.parametrize("stream", [False, True])
def test_a_long_counter_that_starts_again(tmp_path, rng, stream):
    for name, rows in {"a": 60_000, "b": 130_000}.items():
        columns = {"n": range(rows), "ticket": rng.choice(10**7, rows), "x": rng.normal(size=rows).round(2)}
        pd.DataFrame(columns).to_csv(tmp_path / name, index=False)
    schema = read_samples([gmmd.File(tmp_path / name, stream=stream) for name in "ab"]).schema
    assert (schema.names, schema.left_out) == (["ticket", "x"], {"n": "a row counter"})


def test_a_digest_is_no_number(rng):
    digests = ["81e3104049863b72", "1e99999999999999999999", *(rng.bytes(8).hex() for _ in range(38))]
    frame = pd.DataFrame({"md5": digests, "x": rng.normal(size=40), "g": ["a", "b"] * 20})
    assert read_samples(frame, "g").schema.left_out == {"md5": "free text or IDs"}


@pytest.mark.parametrize("pieces", [1, 2, 7, 60])
def test_medians_of_chunks_are_exact(rng, pieces):
    for rows in 60, 601, 30_000:
        values = np.c_[rng.normal(size=rows), np.sort(rng.random(rows)), rng.poisson(1, rows), np.ones(rows)]
        values[rng.random(values.shape) < [0.1, 0.5, 0.3, 1]] = np.nan
        found = medians(chunks.Chunks.held(np.array_split(values, pieces)), np.arange(4), ALONE)
        assert list(found) == [*np.nanmedian(values[:, :3], axis=0), 0]


@pytest.fixture
def frame(rng):
    group = rng.integers(2, size=3000)
    return pd.DataFrame(
        {"x": rng.normal(size=3000) + group / 2, "g": group, "key": rng.integers(50, size=3000)}
    )


def merged(frame):
    keys = dd.from_pandas(pd.DataFrame({"key": range(50)}), npartitions=3)
    return dd.from_pandas(frame, npartitions=5).merge(keys, on="key", broadcast=False).drop(columns="key")


@pytest.mark.parametrize("engine", [gmmd.Exact(), gmmd.Features(64)], ids=["exact", "features"])
def test_labels_travel_with_their_rows_after_a_merge(frame, engine):
    expected, lazy = gmmd.estimate(frame[["x", "g"]], "g"), merged(frame)
    for data, by in (lazy, "g"), (lazy[["x"]], lazy.g):
        result = gmmd.compare(data, by, engine=engine, **QUICK)
        assert result.statistic == pytest.approx(expected, abs=1e-6)
        assert result.columns()[0].statistic > 0.03


def test_labels_beside_a_dask_frame_go_by_index_or_are_refused(frame):
    rows, expected = dd.from_pandas(frame[["x"]], npartitions=3), gmmd.estimate(frame[["x"]], frame.g)
    backwards = frame.g.iloc[::-1]
    for labels in backwards, dd.from_pandas(backwards, npartitions=2, sort=False), frame.g.to_numpy():
        assert gmmd.estimate(rows, labels) == pytest.approx(expected, abs=1e-6)
    lazy = merged(frame)
    for data in lazy[["x"]], lazy[["x"]].to_dask_array():
        for labels in lazy.g.compute(), lazy.g.compute().to_numpy():
            with pytest.raises(gmmd.InputError, match="keeps no order"):
                gmmd.estimate(data, labels)
    with pytest.raises(gmmd.InputError, match="starts again in each partition"):
        gmmd.estimate(lazy.persist()[["x"]], frame.g)
    with pytest.raises(gmmd.InputError, match="another order"):
        gmmd.estimate(rows.map_partitions(pd.DataFrame.sample, frac=1), frame.g.to_numpy())
    with pytest.raises(gmmd.InputError, match="other rows"):
        gmmd.estimate(dd.from_pandas(frame, npartitions=3).map_partitions(pd.DataFrame.sample, frac=0.5), "g")


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(7, 3007), np.arange(3000) / 7, [f"r{i}" for i in range(3000)]]
)
def test_a_streamed_file_keeps_its_ids(frame, tmp_path, monkeypatch, index):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 700)
    frame = frame.set_axis(index)
    frame.to_parquet(tmp_path / "rows")
    found, expected = (
        gmmd.compare(own, "g", **QUICK) for own in (gmmd.File(tmp_path / "rows", stream=True), frame)
    )
    assert [own.row for own in found.typical_rows()] == [own.row for own in expected.typical_rows()]
    assert found.pvalue == expected.pvalue


def test_streams_take_unequal_clusters_like_rows_in_memory(rng):
    sizes = [2] * 8 + [14] * 16
    frame = pd.DataFrame({"x": rng.normal(size=240), "who": np.repeat(range(24), sizes)})
    frame["g"] = frame.who >= 8
    found, held = (
        gmmd.compare(own, "g", clusters="who") for own in (dd.from_pandas(frame, npartitions=3), frame)
    )
    assert found.groups == held.groups == {False: 16, True: 224}
    assert (found.statistic, found.pvalue) == pytest.approx((held.statistic, held.pvalue))


@pytest.mark.filterwarnings("ignore")
def test_every_form_of_anndata(rng, tmp_path):
    counts = sparse.csr_matrix(rng.poisson(0.3, (60, 70)).astype(float))
    obs = pd.DataFrame({"g": pd.Categorical(["a", "b"] * 30)}).rename(index=str)
    data = anndata.AnnData(counts, obs)
    expected = gmmd.compare(data, "g")
    lazy = anndata.AnnData(da.from_array(counts, chunks=(25, 30), asarray=False), obs)
    data.raw = data
    cut = data[:, :5].copy()
    data.write_zarr(tmp_path / "cells.zarr")
    for own, options in (lazy, {}), (cut.raw, {}), (cut, {"layer": "raw"}), (tmp_path / "cells.zarr", {}):
        found = gmmd.compare(own, "g", **options)
        assert (found.statistic, found.pvalue) == pytest.approx((expected.statistic, expected.pvalue))
    with pytest.raises(gmmd.InputError, match="one of the input files"):
        found.columns().to_csv(tmp_path / "cells.zarr" / "columns.csv")


def test_embeddings_in_a_dask_frame(rng, tmp_path):
    rows = rng.normal(size=(40, 3))
    pd.DataFrame({"e": list(rows), "g": ["a", "b"] * 20}).to_parquet(
        tmp_path / "e.parquet", row_group_size=15
    )
    lazy = dd.read_parquet(tmp_path / "e.parquet", split_row_groups=True)
    np.testing.assert_array_equal(read_samples(lazy, "g").rows.whole(), rows)
