"""Input read in chunks gives the rows that it gives in memory."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from gmmd.errors import InputError
from gmmd.files import File, load_samples
from gmmd.samples import Stream
from gmmd.tables import chunks, to_samples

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


def gathered(stream):
    counts, pieces = zip(*stream.chunks(), strict=True)
    pieces = dask.compute(*pieces)
    assert list(counts) == [len(piece) for piece in pieces]
    assert len(pieces) > 1
    return np.concatenate(pieces)


def assert_same(streamed, held):
    stream = streamed.rows
    assert stream.shape == held.rows.shape
    for _ in range(2):
        np.testing.assert_array_equal(gathered(stream), held.rows)
    np.testing.assert_array_equal(stream.sample, held.rows[stream.sample_index])
    np.testing.assert_array_equal([stream.low, stream.high], [held.rows.min(axis=0), held.rows.max(axis=0)])
    np.testing.assert_array_equal(streamed.groups.codes, held.groups.codes)
    assert streamed.groups.labels == held.groups.labels
    assert streamed.groups.codes.itemsize == 1
    assert streamed.columns.levels == held.columns.levels
    assert streamed.notes.blanks == held.notes.blanks
    assert streamed.notes.rows_left_out == held.notes.rows_left_out


@pytest.mark.parametrize("options", [{}, {"missing": "drop"}, {"groups": ["b", "a"], "strata": "batch"}])
@pytest.mark.parametrize("form", ["csv", "parquet", "dask"])
def test_tables(tmp_path, form, options):
    if form == "dask":
        data = dd.from_pandas(FRAME, npartitions=4)
    else:
        getattr(FRAME, f"to_{form}")(tmp_path / "data", index=False)
        data = File(tmp_path / "data", stream=True)
    assert_same(load_samples(data, "g", **options), to_samples(FRAME, "g", **options))


def test_one_file_a_group(tmp_path):
    first, second = FRAME[["x", "y", "kind"]][:600], FRAME[["kind", "y", "x"]][600:]
    first.to_csv(tmp_path / "a.csv", index=False)
    second.to_parquet(tmp_path / "b.parquet", index=False)
    streamed = load_samples([File(tmp_path / "a.csv", stream=True), tmp_path / "b.parquet"])
    assert_same(streamed, to_samples({"a": first, "b": second}))


def test_arrays(tmp_path, monkeypatch):
    rows, labels = FRAME[["x", "y"]].to_numpy(), FRAME.g.to_numpy()
    np.save(tmp_path / "rows.npy", rows)
    held = to_samples(rows, labels)
    assert_same(load_samples(File(tmp_path / "rows.npy", stream=True), labels), held)
    assert_same(to_samples(da.from_array(rows, chunks=(300, 1)), labels), held)
    assert_same(to_samples([da.from_array(rows, chunks=300), rows]), to_samples([rows, rows]))
    monkeypatch.setattr(chunks, "STREAM_BYTES", 1000)
    assert_same(to_samples(np.load(tmp_path / "rows.npy", mmap_mode="r"), labels), held)


def test_metadata_is_joined_to_a_stream(tmp_path):
    FRAME[["n", "x"]].to_csv(tmp_path / "data.csv", index=False)
    metadata = FRAME[["n", "g"]].iloc[::-1].reset_index(drop=True)
    streamed = load_samples(File(tmp_path / "data.csv", stream=True), "g", metadata=metadata)
    assert_same(streamed, to_samples(FRAME[["g", "x"]], "g"))


def test_the_sample_is_even_and_ignores_labels_and_chunks():
    rows = np.arange(40_000.0)
    first = to_samples(da.from_array(rows, chunks=7000), rows < 100).rows
    second = to_samples(da.from_array(rows, chunks=30_000), rows % 2).rows
    np.testing.assert_array_equal(first.sample, second.sample)
    counts = np.histogram(first.sample, bins=4, range=(0, 40_000))[0]
    np.testing.assert_allclose(counts, Stream.SAMPLE_ROWS / 4, rtol=0.1)


def test_a_bad_cell_in_a_late_partition_is_named():
    frame = FRAME.assign(x=FRAME.x.mask(FRAME.n == 850, np.inf))
    with pytest.raises(InputError, match="Column 'x', row 850, is infinite"):
        to_samples(dd.from_pandas(frame, npartitions=4), "g")


def test_an_extra_field_at_the_start_of_a_chunk(tmp_path):
    (tmp_path / "data.csv").write_text("g,x\n" + "a,1\nb,2\n" * 250 + "a,1,5\nb,2\n")
    with pytest.raises(InputError, match="Line 502"):
        load_samples(File(tmp_path / "data.csv", stream=True), "g")


def test_a_file_that_changes_is_noticed(tmp_path):
    FRAME.to_csv(tmp_path / "data.csv")
    stream = load_samples(File(tmp_path / "data.csv", stream=True), "g").rows
    FRAME[:500].to_csv(tmp_path / "data.csv")
    with pytest.raises(InputError, match="changed"):
        list(stream.chunks())
