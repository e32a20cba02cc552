"""Whatever a file holds, the readers give sound samples or an InputError."""

import gzip
import io
import os
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from test_formats import BIOM, LOWER, METADATA, RECORDS, REGIONS, TALL_FILES, json_lines, shared

from gmmd.arrays import as_dense
from gmmd.data.samples import read_samples
from gmmd.errors import InputError
from gmmd.io.file import File

quick = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 100)),
    derandomize=True,
    deadline=5000,
    database=None,
    suppress_health_check=list(HealthCheck),
)

TABLE = "id,g,x,k\n" + "".join(f"s{i},{'ab'[i % 2]},{i}.5,{'uuv'[i % 3]}\n" for i in range(6))
MATRIX = "id,s0,s1,s2,s3\n" + "".join(f"s{i},{i},{abs(i - 1)},{abs(i - 2)},{3 - i}\n" for i in range(4))
PIECES = [
    *',;\t\n\r" #.-\0é1',
    "",
    "NA",
    "inf",
    "1e999",
    "1e308",
    "9" * 30,
    "1,5",
    "1.234",
    "True",
    "2024-01-31",
    "g",
    "81e3104049863b72",
    "5 kg",
    "٣",
]


def binary_files():
    frame = pd.read_csv(io.StringIO(TABLE))
    workbook, array = io.BytesIO(), io.BytesIO()
    frame.to_excel(workbook)
    frame.to_feather(feather := io.BytesIO(), compression="uncompressed")
    np.save(array, np.ones((6, 2)))
    return [
        frame.to_parquet(),
        feather.getvalue(),
        workbook.getvalue(),
        array.getvalue(),
        gzip.compress(TABLE.encode(), mtime=0),
    ]


@st.composite
def damaged(draw, original, pieces):
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(original)))
        original = original[:start] + draw(pieces) + original[start + draw(st.sampled_from([0, 1, 3, 999])) :]
    return original


@st.composite
def grids(draw):
    cells = st.sampled_from(PIECES[13:]) | st.floats().map(str)
    column = st.lists(cells, min_size=1, max_size=3).map(lambda values: (values * 6)[:6])
    columns = draw(st.dictionaries(st.sampled_from(["x", "id", "date", "", "1"]), column, min_size=1))
    return pd.DataFrame(columns | {"g": list("ababab")}).to_csv(
        index=False, sep=draw(st.sampled_from(",;\t"))
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    (folder / "table.csv").write_text(TABLE)
    (folder / "matrix.csv").write_text(MATRIX)
    return folder


def saved(folder, content):
    (folder / "fuzzed").write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / "fuzzed"


def assert_sound_or_refused(data, by="g", **options):
    try:
        samples = read_samples(data, by, **options)
    except InputError:
        return
    rows = as_dense(samples.rows.whole())
    rows = rows if samples.matrix is None else samples.matrix.block(rows, rows)
    assert np.isfinite(rows).all()
    assert len(rows) == len(samples.groups.codes)
    assert np.bincount(samples.groups.codes).min() >= 2


@quick
@given(damaged(TABLE, st.sampled_from(PIECES)) | grids(), st.booleans(), st.sampled_from(["keep", "drop"]))
def test_tables(folder, content, stream, missing):
    assert_sound_or_refused(File(saved(folder, content), stream=stream), missing=missing)


@quick
@given(grids())
def test_named_columns(folder, content):
    assert_sound_or_refused(saved(folder, content), columns="x")


@quick
@given(damaged(MATRIX, st.sampled_from(PIECES)), st.sampled_from(["distances", "gram", "table"]))
def test_matrices(folder, content, kind):
    assert_sound_or_refused(File(saved(folder, content), kind=kind), metadata=folder / "table.csv")


@quick
@given(damaged(TABLE, st.sampled_from(PIECES)))
def test_metadata(folder, content):
    assert_sound_or_refused(File(folder / "matrix.csv", kind="distances"), metadata=saved(folder, content))


@quick
@given(st.sampled_from(binary_files()).flatmap(lambda own: damaged(own, st.binary(max_size=3))) | st.binary())
def test_bytes(folder, content):
    assert_sound_or_refused(saved(folder, content))


TEXTS = [
    BIOM["sparse JSON"].decode(),
    BIOM["dense JSON"].decode(),
    BIOM["text with taxonomy"],
    TALL_FILES["ranks"],
    shared().to_csv(sep="\t", index=False),
    LOWER,
    LOWER[2:],
    json_lines(RECORDS),
    REGIONS.format("id", "#q2:types\tcategorical\n"),
    TABLE.replace("u", '"u\\"v"'),
]


@quick
@given(
    st.sampled_from(TEXTS).flatmap(lambda own: damaged(own, st.sampled_from([*PIECES, *"\\{}[]", "null"]))),
    st.sampled_from(["table", "distances"]),
    st.sampled_from([None, METADATA.rename(columns={"site": "g"})]),
)
def test_the_fields_text_files(folder, content, kind, metadata):
    by = list("aabb") if metadata is None else "g"
    assert_sound_or_refused(File(saved(folder, content), kind=kind), by, metadata=metadata)
    assert_sound_or_refused(saved(folder, content), metadata=folder / "fuzzed")


@pytest.mark.filterwarnings("ignore:Element .* without encoding metadata")
@quick
@given(st.sampled_from(["HDF5", "artifact"]).flatmap(lambda form: damaged(BIOM[form], st.binary(max_size=3))))
def test_the_fields_binary_files(folder, content):
    assert_sound_or_refused(saved(folder, content), "site")


def outcome(data):
    try:
        return read_samples(data, "g").rows.whole().tolist()
    except InputError as error:
        return str(error)


@quick
@given(damaged(TABLE, st.sampled_from(PIECES)) | grids())
def test_small_chunks_change_nothing(folder, content):
    whole = outcome(saved(folder, content))
    with patch("gmmd.io.chunks.CHUNK_ROWS", 1):
        found = outcome(File(folder / "fuzzed", stream=True))
    assert found == whole or (isinstance(found, str) and isinstance(whole, str))
