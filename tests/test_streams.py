"""Input read in chunks gives the rows that it gives in memory."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from gmmd.data.samples import read_samples
from gmmd.embedding.sampling import SAMPLE_ROWS, sample_of
from gmmd.errors import InputError
from gmmd.io import chunks
from gmmd.io.file import File

RNG = np.random.default_rng(0)
# Sorted by group, with a level and blanks that only the last chunks have.
FRAME = pd.DataFrame(
    {
        "n": np.arange(900),
        "g": np.repeat(["c", "a", None, "b"], [400, 290, 10, 200]),
        "batch": np.tile(["p", "q"], 450),
        "x": RNG.normal(size=900).round(3),
        "y": np.r_[RNG.integers(0, 5, 895), [np.nan] * 5],
        "kind": ["u", "v"] * 440 + ["w", None] * 10,
    }
)


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 250)


def assert_same(streamed, held):
    assert type(streamed.rows) is chunks.Rows
    assert len(streamed.rows.spans) > 1
    assert list(streamed.rows.map(len)) == [span.stop - span.start for span in streamed.rows.spans]
    for _ in range(2):
        np.testing.assert_array_equal(streamed.rows.whole(), held.rows.whole())
    np.testing.assert_array_equal(
        streamed.ranges, [held.rows.whole().min(axis=0), held.rows.whole().max(axis=0)]
    )
    np.testing.assert_array_equal(streamed.groups.codes, held.groups.codes)
    assert streamed.groups.labels == held.groups.labels
    assert streamed.groups.codes.itemsize == 1
    assert streamed.schema.levels == held.schema.levels
    assert streamed.blanks == held.blanks
    assert streamed.rows_left_out == held.rows_left_out


@pytest.mark.parametrize("options", [{}, {"missing": "drop"}, {"groups": ["b", "a"], "strata": "batch"}])
@pytest.mark.parametrize("form", ["csv", "parquet", "dask"])
def test_tables(tmp_path, form, options):
    if form == "dask":
        data = dd.from_pandas(FRAME, npartitions=4)
    else:
        getattr(FRAME, f"to_{form}")(tmp_path / "data", index=False)
        data = File(tmp_path / "data", stream=True)
    assert_same(read_samples(data, "g", **options), read_samples(FRAME, "g", **options))


def test_one_file_a_group(tmp_path):
    first, second = FRAME[["x", "y", "kind"]][:600], FRAME[["kind", "y", "x"]][600:]
    first.to_csv(tmp_path / "a.csv", index=False)
    second.to_parquet(tmp_path / "b.parquet", index=False)
    streamed = read_samples([File(tmp_path / "a.csv", stream=True), tmp_path / "b.parquet"])
    assert_same(streamed, read_samples({"a": first, "b": second}))


def test_arrays(tmp_path, monkeypatch):
    rows, labels = FRAME[["x", "y"]].to_numpy(), FRAME.g.to_numpy()
    np.save(tmp_path / "rows.npy", rows)
    held = read_samples(rows, labels)
    assert_same(read_samples(File(tmp_path / "rows.npy", stream=True), labels), held)
    assert_same(read_samples(da.from_array(rows, chunks=(300, 1)), labels), held)
    assert_same(read_samples([da.from_array(rows, chunks=300), rows]), read_samples([rows, rows]))
    monkeypatch.setattr(chunks, "STREAM_BYTES", 1000)
    assert_same(read_samples(np.load(tmp_path / "rows.npy", mmap_mode="r"), labels), held)


def test_metadata_is_joined_to_a_stream(tmp_path):
    FRAME[["n", "x"]].to_csv(tmp_path / "data.csv", index=False)
    metadata = FRAME[["n", "g"]].iloc[::-1].reset_index(drop=True)
    streamed = read_samples(File(tmp_path / "data.csv", stream=True), "g", metadata=metadata)
    assert_same(streamed, read_samples(FRAME[["g", "x"]], "g"))


def test_the_sample_is_even_and_ignores_labels_and_chunks():
    rows = np.random.default_rng(0).permutation(300_000).astype(float)
    first, second = (
        sample_of(samples.rows, *samples.ranges)
        for samples in (
            read_samples(da.from_array(rows, chunks=70_000), rows < 100),
            read_samples(rows, rows % 2),
        )
    )
    np.testing.assert_array_equal(first, second)
    assert np.histogram(first, bins=4, range=(0, 300_000))[0].tolist() == [SAMPLE_ROWS // 4] * 4


def test_a_bad_cell_in_a_late_partition_is_named():
    frame = FRAME.assign(x=FRAME.x.mask(FRAME.n == 850, np.inf))
    with pytest.raises(InputError, match="Column 'x', row 850, is infinite"):
        read_samples(dd.from_pandas(frame, npartitions=4), "g")


def test_an_extra_field_at_the_start_of_a_chunk(tmp_path):
    (tmp_path / "data.csv").write_text("g,x\n" + "a,1\nb,2\n" * 250 + "a,1,5\nb,2\n")
    with pytest.raises(InputError, match="Line 502"):
        read_samples(File(tmp_path / "data.csv", stream=True), "g")


def test_a_file_that_changes_is_noticed(tmp_path):
    FRAME.to_csv(tmp_path / "data.csv")
    stream = read_samples(File(tmp_path / "data.csv", stream=True), "g").rows
    FRAME[:500].to_csv(tmp_path / "data.csv")
    with pytest.raises(InputError, match="changed"):
        stream.whole()


def test_parquet_chunks_end_at_the_same_rows_whichever_columns_are_read(tmp_path):
    frame = FRAME.astype({"g": "category", "batch": "category"})
    frame.to_parquet(tmp_path / "data", row_group_size=70)
    options = {"columns": ["x", "y"], "strata": "batch"}
    assert_same(
        read_samples(File(tmp_path / "data", stream=True), "g", **options),
        read_samples(frame, "g", **options),
    )
