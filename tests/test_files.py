"""Files as people save them."""

import bz2
import gzip
import io
import sys

import anndata
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from gmmd.data.samples import read_samples
from gmmd.errors import InputError
from gmmd.io.file import File

FRAME = pd.DataFrame(
    {
        "site": ["Zürich", "Köln"] * 3,
        "mass": [1234.5, 980.25, 15000.0, np.nan, 12.0, 2500.75],
        "count": [3, 1, 4, 1, 5, -9],
        "kind": ["a, b", "c", "c", "a, b", None, "None"],
    }
)
CSV = FRAME.to_csv(index=False)
HEAD, *LINES = CSV.splitlines(keepends=True)
BODY = "".join(LINES)


def with_mass(pattern, swap=None, **options):
    text = FRAME.mass.map(lambda value: pattern.format(value).translate(swap or {}), na_action="ignore")
    return FRAME.assign(mass=text).to_csv(index=False, **options)


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def assert_clean(samples):
    expected = read_samples(FRAME, "site")
    np.testing.assert_array_equal(samples.rows.whole(), expected.rows.whole())
    np.testing.assert_array_equal(samples.groups.codes, expected.groups.codes)
    assert samples.groups.labels == ["Köln", "Zürich"]


SAVED_AS = {
    "plain": CSV,
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "bars": FRAME.to_csv(index=False, sep="|"),
    "spaces": FRAME.to_csv(index=False, sep=" ", na_rep="NA"),
    "semicolons and decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "thousands commas": with_mass("{:,}"),
    "thousands points": with_mass("{:,}", str.maketrans(",.", ".,"), sep=";"),
    "thousands spaces": with_mass("{:,}", str.maketrans(",.", "\u202f,"), sep=";"),
    "currency": with_mass("${:,.2f}"),
    "typeset minus": CSV.replace("-9", "−9"),
    "ledger minus": CSV.replace("-9", "(9)"),
    "trailing minus": CSV.replace("-9", "9-"),
    "units": with_mass("{} kg"),
    "bom": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "windows-1252": CSV.encode("cp1252"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "split accent": CSV.replace("ö", "o\u0308", 1),
    "titles": "Survey, 2024\n\nExported by,me\n" + CSV,
    "padded titles": "Survey,,,\n,,,\nWhere,Measured,,\n" + CSV,
    "comments": "# made by one, two, three, four\n" + CSV,
    "empty rows": HEAD + "\n,,,\n  \n" + BODY + ",,,\n\n",
    "separator hint": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "untidy names": " SITE , Mass,COUNT ,kind\n" + BODY.replace("Köln", " Köln ", 1),
    "trailing separators": CSV.replace("\n", ",\n"),
    "trailing separators below the names": HEAD + BODY.replace("\n", ",\n"),
    "saved index": FRAME.to_csv(),
    "row names from R": FRAME.set_axis(list("uvwxyz")).to_csv(index_label=False, na_rep="NA"),
    "gzip": gzip.compress(CSV.encode()),
    "bzip2": bz2.compress(CSV.encode()),
    "quick bzip2": bz2.compress(CSV.encode(), 1),
    "spaces before quotes": CSV.replace(',"', ', "'),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_the_clean_result(save, form):
    assert_clean(read_samples(save(SAVED_AS[form]), "site"))


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CSV.encode()))))
    assert_clean(read_samples("-", "site"))


def test_the_notes_say_how_it_was_read(save):
    path = save(("Title\n" + SAVED_AS["semicolons and decimal commas"]).encode("cp1252"))
    (note,) = read_samples(path, "site").read
    assert note == f"Read {path} as text, semicolon-separated, CP1252, decimal commas, names on line 2."


def test_overrides(save):
    path = save(("a~b~c~d\n" + FRAME.to_csv(index=False, sep="~")).encode("cp850"))
    assert_clean(read_samples(File(path, sep="~", encoding="cp850", header=2), "site"))
    with pytest.raises(InputError, match=r"`sheet=`.*does not apply"):
        read_samples(File(save(CSV), sheet="One"), "site")


@pytest.mark.parametrize(("sep", "mark", "other"), [(";", ".", ","), (";", ",", "."), ("\t", ",", ".")])
def test_an_unclear_mark_needs_a_decision(save, sep, mark, other):
    path = save(
        f"g{sep}x\n"
        + "".join(f"{g}{sep}{x}\n" for g, x in zip("aabb", [f"1{mark}250", 7, 8, 9], strict=True))
    )
    with pytest.raises(InputError, match=rf"'1\{mark}250'.*--decimal"):
        read_samples(path, "g")
    assert read_samples(File(path, decimal=mark), "g").rows.whole()[0, 0] == 1.25
    assert read_samples(File(path, decimal=other), "g").rows.whole()[0, 0] == 1250
    assert read_samples(File(path, thousands=mark), "g").rows.whole()[0, 0] == 1250


def test_labels_stay_text(save):
    labels = ["007", "07", "1.10", "1.1", "T", "True", "None", "<script>", "=1+1"]
    samples = read_samples(save("g,x\n" + "".join(f"{g},0.5\n" for g in [*labels, "NA", ""] * 2)), "g")
    assert sorted(samples.groups.labels) == sorted(labels)
    assert samples.rows_left_out == {"with a blank label": 4}


LONG = "g,x,y\n" + "a,1.5,2\nb,2.5,3\n" * 400


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LONG + "a,1,2,3\n", "Line 802 .* 4 fields"),
        (LONG.replace("2\n", "2,9\n", 1), "Line 2 .* 4 fields"),
        (LONG + "a,1", "Line 802 .* cut short"),
        (LONG + "a,1\n" + "b,1,2\n", "Line 802 .* 2 fields"),
        (LONG + 'a,1,"2\nb,1,2\n', "Line 802 .* never closed"),
        (LONG + "\n,,\nb,oops,2\n", "Column 'x', line 804 of .*data.csv, holds 'oops'"),
        (LONG + "b,1,inf\n", "Column 'y', line 802 .* infinite"),
        (gzip.compress(LONG.encode())[:-12], "data.csv is cut short"),
        ("", "data.csv is empty"),
        ("g,x\n", "no rows"),
        ("g,x,g\na,1,a\n", "2 columns called 'g'"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "data.csv is not a table"),
        (b"PAR1 and no more", "data.csv is not a Parquet file"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_broken_file_is_named(save, content, message, stream):
    with pytest.raises(InputError, match=message):
        read_samples(File(save(content), stream=stream), "g")


def test_a_path_that_is_no_file(tmp_path):
    with pytest.raises(InputError, match=r"no file .*gone\.csv"):
        read_samples(tmp_path / "gone.csv", "g")
    with pytest.raises(InputError, match="is a folder"):
        read_samples(tmp_path, "g")


def test_one_file_a_group(save):
    january = save("id,on,a,b\n1,2024-01-02,1.5,u\n2,2024-01-09,2,u\n", "january.csv")
    february = save(gzip.compress(b"B;a;ID;on\nu;3,5;3;2024-02-02\nv;4;4;2024-02-03\n"), "february.csv.gz")
    samples = read_samples([january, february])
    assert samples.groups.labels == ["january", "february"]
    assert samples.rows.whole().tolist() == [[1.5, 1, 0], [2, 1, 0], [3.5, 1, 0], [4, 0, 1]]
    assert samples.schema.left_out == {"id": "an ID", "on": "a date"}
    assert read_samples({"x": january, "y": january}).groups.labels == ["x", "y"]
    with pytest.raises(InputError, match=r"'b' is in .*january.csv, but not in .*march.csv"):
        read_samples([january, save("id,on,a\n5,2024-03-01,1\n", "march.csv")])


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("1.5,2\n3,4\n", [[1.5, 2], [3, 4]]),
        ("7,2\n3,4\n", [[7, 2], [3, 4]]),
        ("1.5e0  2\n 3.0  4\n", [[1.5, 2], [3, 4]]),
        ("0,1\n1.5,2.5\n3.5,4\n", [[1.5, 2.5], [3.5, 4]]),
        ("1.5\n2\n", [[1.5], [2]]),
        ("x\n1,5\n2,25\n", [[1.5], [2.25]]),
    ],
)
def test_files_of_bare_numbers(save, content, rows):
    assert read_samples([save(content), save(content)]).rows.whole().tolist() == rows * 2


def test_workbooks(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"about": ["a survey"]}).to_excel(book, sheet_name="Notes", index=False)
        FRAME.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    assert_clean(read_samples(path, "Site"))
    assert_clean(read_samples(File(path, sheet=2), "site"))
    with pytest.raises(InputError, match="several sheets: 'Notes', 'Data'"):
        read_samples(path, "place")


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pd.DataFrame.to_feather])
def test_arrow_formats(tmp_path, write):
    write(FRAME, tmp_path / "data")
    assert_clean(read_samples(tmp_path / "data", "site"))


def test_npy_and_h5ad(tmp_path, save, monkeypatch):
    rows = read_samples(FRAME, "site").rows.whole()
    np.save(tmp_path / "rows.npy", rows)
    assert_clean(read_samples(tmp_path / "rows.npy", "site", metadata=save(CSV)))
    data = anndata.AnnData(0 * rows, FRAME[["site"]].rename(index=str), obsm={"pca": rows})
    data.write_h5ad(tmp_path / "cells.h5ad")
    assert_clean(read_samples(tmp_path / "cells.h5ad", "site", obsm="pca"))
    np.save(tmp_path / "objects.npy", np.array([{}, {}]))
    with pytest.raises(InputError, match="not a NumPy array of numbers"):
        read_samples(tmp_path / "objects.npy", ["a", "b"])
    monkeypatch.setitem(sys.modules, "anndata", None)
    with pytest.raises(InputError, match="pip install anndata"):
        read_samples(tmp_path / "cells.h5ad", "site")


IDS = ["007", "07", "1.10", "1.1"]
DISTANCES = pd.DataFrame([[0, 1, 2.5, 3], [1, 0, 4, 5], [2.5, 4, 0, 6], [3, 5, 6, 0]], IDS, IDS)
METADATA = "#SampleID\tsite\n#q2:types\tcategorical\n1.1\tb\n7\tc\n07\ta\n1.10\tb\n007\ta\n"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"index_label": "id"},
        {"index_label": False},
        {"index": False},
        {"header": False},
        {"sep": ";", "decimal": ","},
    ],
)
def test_distances_are_joined_to_metadata_by_id(save, options):
    matrix = File(save(DISTANCES.to_csv(**options)), kind="distances")
    samples = read_samples(matrix, "site", metadata=save(METADATA, "samples.tsv"))
    assert samples.ids(np.arange(4)) == IDS
    assert samples.groups.codes.tolist() == [0, 0, 1, 1]
    np.testing.assert_array_equal(samples.matrix.block(np.arange(4), np.arange(4)), DISTANCES)


@pytest.mark.parametrize("matrix", [DISTANCES.to_numpy(), abs(np.arange(4)[:, None] - np.arange(4))])
@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("header", [True, False])
def test_distances_without_ids(save, matrix, index, header):
    path = save(pd.DataFrame(matrix).to_csv(index=index, header=header))
    rows = read_samples(File(path, kind="distances"), list("aabb")).matrix
    np.testing.assert_array_equal(rows.block(np.arange(4), np.arange(4)), matrix)


@pytest.mark.parametrize(
    ("kind", "metadata", "message"),
    [
        ("distances", METADATA.replace("\n07\ta", ""), "missing from .*samples.tsv: '07'"),
        ("distances", METADATA + "07\tb\n", "repeated in .*samples.tsv: '07'"),
        ("table", METADATA, "--distances"),
        ("gram", METADATA, "--distances"),
    ],
)
def test_a_matrix_that_does_not_fit(save, kind, metadata, message):
    with pytest.raises(InputError, match=message):
        read_samples(
            File(save(DISTANCES.to_csv()), kind=kind), "site", metadata=save(metadata, "samples.tsv")
        )


def test_the_id_column_can_be_named(save):
    data = save("id,x\n1,0.5\n2,1.5\n3,2.5\n4,3.5\n")
    metadata = save("id,old,g\n1,4,a\n2,3,a\n3,2,b\n4,1,b\n", "samples.csv")
    assert read_samples(data, "g", metadata=metadata).groups.codes.tolist() == [0, 0, 1, 1]
    assert read_samples(data, "g", metadata=File(metadata, id_column="old")).groups.codes.tolist() == [
        1,
        1,
        0,
        0,
    ]


def embedded(rows, week):
    stamps = pd.date_range(f"2024-0{week}-01", periods=len(rows), freq="h")
    return pd.DataFrame(
        {"id": [f"{week}-{i}" for i in range(len(rows))], "embedding": list(rows), "at": stamps}
    )


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("options", [{}, {"columns": "Embedding"}])
def test_a_column_of_embeddings_is_one_column_for_each_entry(tmp_path, rng, stream, options):
    rows = rng.normal(size=(40, 3)).astype(np.float16)
    embedded(rows[:20], 1).to_parquet(tmp_path / "a")
    embedded(rows[20:], 2).to_parquet(tmp_path / "b")
    samples = read_samples([File(tmp_path / name, stream=stream) for name in "ab"], **options)
    np.testing.assert_array_equal(samples.rows.whole(), rows)
    assert list(samples.schema.names) == ["embedding[0]", "embedding[1]", "embedding[2]"]


def test_embeddings_may_be_blank_or_excluded_but_not_of_two_lengths(tmp_path, rng):
    short, long = embedded(rng.normal(size=(300, 2)), 1), embedded(rng.normal(size=(300, 3)), 2)
    with pytest.raises(InputError, match=r"'embedding\[2\]' is in group 1, but not in group 0"):
        read_samples([short, long], columns="embedding")
    assert read_samples(
        [short.assign(x=0.5), long.assign(x=1.5)], exclude="embedding"
    ).rows.whole().shape == (600, 1)
    gaps = short.assign(embedding=[None, [], *short.embedding[2:]])
    assert read_samples([gaps, short]).blanks == {0: 4, 1: 0}
    pd.concat([short, long], ignore_index=True).to_parquet(tmp_path / "both")
    for stream in False, True:
        with pytest.raises(InputError, match=r"'embedding\[0\]', row \d+ .* holds '\["):
            read_samples(File(tmp_path / "both", stream=stream), [0, 1] * 300)


def test_an_error_in_a_workbook_is_not_a_blank(tmp_path):
    path = tmp_path / "book.xlsx"
    FRAME.assign(mass=FRAME.mass.astype(object).where(FRAME.mass.notna(), "#N/A")).to_excel(path, index=False)
    assert_clean(read_samples(path, "site"))
    FRAME.assign(mass=[1.5, 2.5, "#DIV/0!", 4.5, 5.5, 6.5]).to_excel(path, index=False)
    with pytest.raises(InputError, match=r"'mass', line 4 of sheet .* holds '#DIV/0!'"):
        read_samples(path, "site")


def test_a_matrix_with_a_row_too_many_is_called_not_square(save):
    path = save(",a,b\na,0,1\nb,1,0\nTotal,1,1\n")
    with pytest.raises(InputError, match="not square: it has 3 rows and 2 columns"):
        read_samples(File(path, kind="distances"), list("aab"))


@pytest.mark.parametrize("rows", [1, 2, 3, 7])
def test_a_chunk_never_ends_within_quotes(save, monkeypatch, rows):
    monkeypatch.setattr("gmmd.io.chunks.CHUNK_ROWS", rows)
    cells = {'"a\n\n,""b""\nc"': 'a\n\n,"b"\nc', '5" nail': '5" nail', '",\n"': ",", '""""': '"', '""': None}
    path = save("g,k\n" + "".join(f"{g},{cell}\n" for g in "abab" for cell in cells))
    samples = read_samples(File(path, stream=True), "g", columns="k")
    assert [samples.schema.levels[0][j] for j in samples.rows.whole().argmax(axis=1)] == [*cells.values()] * 4


def test_two_files_in_different_units(save):
    files = [save(f"m\n5.2 {unit}\n7.5 {unit}\n", f"{unit}.csv") for unit in ("kg", "g")]
    with pytest.raises(InputError, match="in 'g' and values in 'kg'"):
        read_samples(files)


def test_ids_saved_as_floats_are_joined(save):
    data, metadata = (
        save("id,x\n1.0,0.5\n2.0,1.5\n3.0,2\n4.0,3\n"),
        save("id,g\n4,a\n3,a\n2,b\n1,b\n", "m.csv"),
    )
    assert read_samples(data, "g", metadata=metadata).groups.codes.tolist() == [1, 1, 0, 0]


def test_a_range_of_ids_that_no_longer_fits_is_dropped():
    table = pa.table(FRAME.set_axis(pd.RangeIndex(10, 16)))
    assert read_samples(table, "site").ids(np.arange(2)) == [10, 11]
    assert read_samples(table.slice(2), "site").ids(np.arange(2)) == [0, 1]


@pytest.mark.parametrize("wanted", [[1, 2], ["1", "2"], ["1.0", 2.0]])
def test_whole_numbers_saved_as_floats_are_the_same_labels(save, wanted):
    files = [save("g,x\n1,0.5\n2,1.5\n3,2\n", "a.csv"), save("g;x\n1,0;0,5\n2,0;7,5\n;1\n", "b.csv")]
    assert read_samples(files, "g", groups=wanted).groups.codes.tolist() == [0, 1, 0, 1]


def test_a_level_with_a_decimal_comma_is_that_of_another_file(save):
    frame = pd.DataFrame({"dose": [0.5, "high", "low"] * 4})
    files = [save(frame.to_csv(), "a.csv"), save(frame.to_csv(sep=";").replace("0.5", "0,5"), "b.csv")]
    assert read_samples(files).schema.levels == {0: ["0.5", "high", "low"]}


def test_the_wrong_decimal_mark_is_an_error(save):
    with pytest.raises(InputError, match=r"'mass'.* is not the one given"):
        read_samples(File(save(SAVED_AS["semicolons and decimal commas"]), decimal="."), "site")


def test_a_measurement_that_the_metadata_repeats_is_no_key(save):
    data = save("sample,ph\nu,7.1\nv,6.5\nw,5.2\nx,8.3\n")
    metadata = save("SampleID,g,ph\nx,b,8.3\nw,b,5.2\nv,a,6.5\nu,a,7.1\n", "m.csv")
    assert read_samples(data, "g", metadata=metadata).schema.names == ["ph"]
