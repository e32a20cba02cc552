"""The files of the field's own tools, and of data pipelines."""

import gzip
import io
import json
import sys
import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import sparse

from gmmd.arrays import as_dense, is_sparse
from gmmd.data.samples import read_samples
from gmmd.errors import InputError
from gmmd.io.file import File
from gmmd.output import check_writable, input_files

IDS, TAXA, SITES = ["1-a", "s2", "007", "s 4"], ["t1", "t2", "t3"], ["gut", "gut", "palm", "palm"]
COUNTS = np.array([[1, 0, 30], [2, 5, 0], [3, 0, 7], [4, 9, 9]])
TALL = pd.DataFrame(COUNTS.T, TAXA, IDS)
METADATA = pd.DataFrame({"sample": [*IDS, "spare"], "site": [*SITES, "tongue"]})[::-1]
LINEAGES = ["k__A; p__B", "k__A; p__C", "k__A; p__C"]


@pytest.fixture
def save(tmp_path):
    def save(content, name="data"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def labels(samples):
    return [samples.groups.labels[code] for code in samples.groups.codes]


def assert_counts(samples, ids=IDS, names=TAXA):
    np.testing.assert_array_equal(as_dense(samples.rows.whole()), COUNTS)
    assert labels(samples) == SITES
    assert samples.ids(np.arange(4)) == ids
    assert list(samples.schema.names) == names


def biom_json(kind="sparse", **dumping):
    entries = [[i, j, int(count)] for (i, j), count in np.ndenumerate(COUNTS.T) if count]
    table = {
        "rows": [{"id": name, "metadata": None} for name in TAXA],
        "columns": [{"id": name, "metadata": {"site": site}} for name, site in zip(IDS, SITES, strict=True)],
        "matrix_type": kind,
        "data": entries if kind == "sparse" else COUNTS.T.tolist(),
    }
    return json.dumps(table, **dumping).encode()


def biom_hdf5(version=(2, 1), indices=None):
    matrix = sparse.csr_array(COUNTS.astype(float))
    with h5py.File(stored := io.BytesIO(), "w") as file:
        file["observation/ids"], file["sample/ids"] = TAXA, IDS
        file["sample/matrix/data"], file["sample/matrix/indptr"] = matrix.data, matrix.indptr
        file["sample/matrix/indices"] = matrix.indices if indices is None else indices
        if version == (2, 0):
            file["sample/metadata"] = [json.dumps([{"site": site} for site in SITES])]
        else:
            file["sample/metadata/site"], file["sample/metadata/collapsed_ids"] = SITES, [["a", "b"]] * 4
    return stored.getvalue()


def biom_text(table=TALL):
    return "# Constructed from biom file\n" + table.to_csv(sep="\t", index_label="#OTU ID")


def artifact(kind, name, content):
    root = "5b929500-e4d6-4d3f-8f5f-93fd95d1117d"
    with zipfile.ZipFile(stored := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{root}/provenance/metadata.yaml", "type: Other\n")
        archive.writestr(f"{root}/metadata.yaml", f"uuid: {root}\ntype: {kind}\nformat: Some\n")
        archive.writestr(f"{root}/data/{name}", content)
    return stored.getvalue()


WITH_SAMPLE_METADATA = {
    "sparse JSON": biom_json(),
    "dense JSON": biom_json("dense", indent=1, sort_keys=True),
    "HDF5": biom_hdf5(),
    "HDF5 2.0": biom_hdf5((2, 0)),
    "compressed HDF5": gzip.compress(biom_hdf5()),
    "artifact": artifact("FeatureTable[Frequency]", "feature-table.biom", biom_hdf5()),
}
BIOM = WITH_SAMPLE_METADATA | {
    "text": biom_text(TALL.astype(float)),
    "text with taxonomy": biom_text(TALL.assign(taxonomy=LINEAGES)),
    "text in UTF-16": biom_text().encode("utf-16"),
}


@pytest.mark.parametrize("form", BIOM)
def test_biom_is_joined_to_metadata(save, form):
    samples = read_samples(save(BIOM[form]), "place", metadata=METADATA.rename(columns={"site": "place"}))
    assert_counts(samples)
    assert is_sparse(samples.rows.whole()) == (form != "dense JSON")


@pytest.mark.parametrize("form", WITH_SAMPLE_METADATA)
def test_biom_may_hold_its_own_labels(save, form):
    assert_counts(read_samples(save(BIOM[form]), "site"))


def test_biom_text_with_numbers_for_all_its_ids(save):
    ids = ["1", "2", "3", "4"]
    path = save(biom_text(pd.DataFrame(COUNTS.T, [1, 2, 3], ids)))
    assert_counts(read_samples(path, dict(zip(ids, SITES, strict=True))), ids, ids[:3])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (biom_json()[:-9], "not BIOM or JSON Lines, or is damaged or cut short"),
        (biom_json().replace(b"[2, 3, 9]", b"[2, 4, 9]"), "damaged"),
        (biom_json("dense").replace(b", [30, 0, 7, 9]", b""), "3 rows of 4 numbers"),
        (biom_hdf5()[:-500], "damaged or cut short"),
        (biom_hdf5(indices=np.arange(9) * 1000), "damaged"),
        (biom_text().replace("\t9\n", "\tERR\n", 1), "Column 's 4', line 4 .* 'ERR'"),
        ('[{"site": "gut"}]', "neither a BIOM table nor JSON Lines"),
        (artifact("Phylogeny[Rooted]", "tree.nwk", "(a,b);"), r"artifact of type Phylogeny\[Rooted\]"),
        (BIOM["artifact"][:-40], "not a QIIME 2 artifact, or is damaged"),
    ],
    ids=range(9),
)
def test_a_broken_table_is_named(save, content, message):
    with pytest.raises(InputError, match=message):
        read_samples(save(content), "site", metadata=METADATA)


def test_hdf5_says_what_to_install(save, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(InputError, match="pip install h5py"):
        read_samples(save(BIOM["HDF5"]), "site")


RANKS = {"Kingdom": "A", "Genus": ["B", "C", None], "Species": None}
PLACES = {"Chr": 1, "Start": [5, 70, 900], "End": [9, 90, 990], "Strand": "+", "Length": [5, 21, 91]}
TALL_FILES = {
    "plain": TALL.to_csv(index_label="taxon"),
    "taxonomy": TALL.assign(taxonomy=LINEAGES).to_csv(sep="\t", index_label="#OTU ID"),
    "totals": pd.concat([TALL, TALL.sum().to_frame("Total").T]).assign(total=99).to_csv(),
    "ranks": TALL.assign(**RANKS).to_csv(na_rep="NA"),
    "names from R": TALL.set_axis(["X1.a", "s2", "X007", "s.4"], axis=1).to_csv(sep="\t", index_label=False),
    "decimal commas": TALL.astype(float).to_csv(sep=";", decimal=","),
    "featureCounts": '# Program:featureCounts; Command:"featureCounts" "-a"\n'
    + pd.DataFrame(PLACES, TAXA)
    .join(TALL.rename(columns="bam/{}.bam".format))
    .to_csv(sep="\t", index_label="Geneid"),
    "MetaPhlAn": "#mpa_v30\n"
    + pd.DataFrame({"NCBI_tax_id": [2, 9, 7]}, TAXA).join(TALL).to_csv(sep="\t", index_label="clade_name"),
    "Parquet": TALL.to_parquet(),
}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("form", TALL_FILES)
def test_taxa_as_rows_are_turned(save, monkeypatch, form, stream):
    monkeypatch.setattr("gmmd.io.chunks.CHUNK_ROWS", 2)
    samples = read_samples(File(save(TALL_FILES[form]), stream=stream), "site", metadata=METADATA)
    assert_counts(samples)
    assert samples.read[1].startswith("Turned ")


@pytest.mark.parametrize("frame", [TALL, TALL.reset_index(), pa.table(TALL.reset_index(names="otu"))])
def test_frames_are_turned(frame):
    assert_counts(read_samples(frame, "site", metadata=METADATA))
    assert_counts(read_samples(frame, "site", metadata=METADATA.set_index("sample")))
    assert_counts(
        read_samples(frame, "site", metadata=METADATA.set_axis(["Run", "site"], axis=1).iloc[:, ::-1])
    )


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_labels_by_id_turn_a_table(kind):
    by = kind(dict(zip(IDS, SITES, strict=True)))
    assert_counts(read_samples(TALL, by))


def test_turning_drops_no_column_in_silence():
    (note, _) = read_samples(TALL.assign(**RANKS, Length=7), "site", metadata=METADATA).read
    assert note.endswith(
        "4 samples of 3 features, without the columns 'Kingdom', 'Genus', 'Species', 'Length'."
    )
    with pytest.raises(InputError, match="missing from the metadata: 'blank1'"):
        read_samples(TALL.assign(blank1=[0, 1, 2]), "site", metadata=METADATA)
    nested = read_samples(TALL.set_axis(["k__A", "k__A|p__B", "k__A|p__C"]), "site", metadata=METADATA)
    assert "totals such as 'k__A' are compared as well" in nested.read[0]


def test_samples_with_numbers_for_ids(save):
    metadata, ids = pd.DataFrame({"id": [4, 3, 2, 1], "site": SITES[::-1]}), ["1", "2", "3", "4"]
    table = TALL.set_axis(ids, axis=1)
    assert_counts(read_samples(save(table.to_csv(index_label="otu")), "site", metadata=metadata), ids)
    path = save(table.set_axis([71, 72, 3]).to_csv(index_label="otu"))
    assert_counts(read_samples(path, "site", metadata=metadata), ids, ["71", "72", "3"])
    with pytest.raises(InputError, match="both the rows and the columns"):
        read_samples(save(table.set_axis([1, 2, 3]).to_csv(index_label="otu")), "site", metadata=metadata)


@pytest.mark.parametrize("names", [["0", "1", "2"], ["1", "2", "3"], ["N", "P", "K"]])
@pytest.mark.parametrize("has_ids", [False, True])
def test_columns_that_match_by_chance_turn_nothing(names, has_ids):
    rows = np.arange(18).reshape(6, 3) ** 2
    metadata = pd.DataFrame({"id": range(1, 7), "plot": list("KLMNOP"), "site": list("aaabbb")})
    frame = pd.DataFrame(rows, columns=names).assign(**{"id": metadata.id} if has_ids else {})
    np.testing.assert_array_equal(read_samples(frame, "site", metadata=metadata).rows.whole(), rows)


GROUPS = ["F3D0", "F3D1", "007", "M1"]
DESIGN = "".join(f"{name}\t{site}\n" for name, site in zip(GROUPS[::-1], SITES[::-1], strict=True))


def shared(label="0.03", width=3):
    table = pd.DataFrame({"label": label, "Group": GROUPS, "numOtus": width})
    return table.join(pd.DataFrame(COUNTS, columns=TAXA).iloc[:, :width])


@pytest.mark.parametrize("design", ["group\ttreatment\n" + DESIGN, DESIGN])
@pytest.mark.parametrize("sep", ["\t", " "])
def test_a_shared_file_is_joined_to_its_design(save, design, sep):
    path = save(shared().to_csv(sep="\t", index=False).replace("\n", "\t\n"))
    assert_counts(read_samples(path, "treatment", metadata=save(design.replace("\t", sep), "design")), GROUPS)


def test_a_shared_table_in_any_form(save):
    metadata = pd.DataFrame({"sample": GROUPS, "group": SITES})[::-1]
    for data in shared(), shared().set_index("Group"), File(save(shared().to_csv()), id_column="Group"):
        assert_counts(read_samples(data, "group", metadata=metadata), GROUPS)


def test_words_beside_the_otus_are_labels_only():
    assert_counts(read_samples(shared().assign(site=SITES, tube=list("uvwx")), "site"), GROUPS)


@pytest.mark.parametrize("repeats_names", [False, True])
def test_the_labels_of_a_shared_file_are_not_pooled(save, repeats_names):
    first, second = shared("unique"), shared("0.10", 2)
    path = save(
        first.to_csv(sep="\t", index=False) + second.to_csv(sep="\t", index=False, header=repeats_names)
    )
    with pytest.raises(InputError, match=r"labels 'unique', '0.10'.*--sheet"):
        read_samples(path, SITES)
    assert_counts(read_samples(File(path, sheet="unique"), SITES), GROUPS)
    np.testing.assert_array_equal(read_samples(File(path, sheet="0.10"), SITES).rows.whole(), COUNTS[:, :2])
    with pytest.raises(InputError, match=r"labels 'unique', '0.10'"):
        read_samples(pd.concat([first, second]), SITES * 2)


DISTANCES = np.array([[0, 0.3, 0.5, 0.7], [0.3, 0, 0.4, 0.8], [0.5, 0.4, 0, 0.9], [0.7, 0.8, 0.9, 0]])
SQUARE = pd.DataFrame(DISTANCES, list("ABCD"), list("ABCD"))
LOWER = "4\nA\nB 0.3\nC 0.5 0.4\nD 0.7 0.8 0.9\n"
SHAPES = {
    "square": lambda i: np.s_[:],
    "lower": lambda i: np.s_[:i],
    "lower and diagonal": lambda i: np.s_[: i + 1],
    "upper": lambda i: np.s_[i + 1 :],
}


def assert_distances(data, ids="ABCD"):
    samples = read_samples(data, SITES if ids is None else dict(zip(ids[::-1], SITES[::-1], strict=True)))
    np.testing.assert_array_equal(samples.matrix.block(np.arange(4), np.arange(4)), DISTANCES)
    assert labels(samples) == SITES


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("between", [" ", "\t", "\n  "])
@pytest.mark.parametrize(
    ("ids", "pattern"),
    [
        ("ABCD", "{}  "),
        ("1234", "{}\t"),
        (["a long sample name", "b 2", "c", "d"], "{}\t"),
        (["Mouse", "Bovine", "Lemur", "Squir Monk"], "{:10}"),
        (["Sample 1", "Sample 2", "tenletters", "Sample 4"], "{:10}"),
    ],
)
def test_phylip(save, shape, between, ids, pattern):
    rows = (between.join(map(str, DISTANCES[i, SHAPES[shape](i)])) for i in range(4))
    text = "   4\n" + "".join(f"{pattern.format(name)}{row}\n" for name, row in zip(ids, rows, strict=True))
    assert_distances(save(text), ids)


@pytest.mark.parametrize("kind", ["table", "distances"])
@pytest.mark.parametrize(
    "content",
    [LOWER, artifact("DistanceMatrix", "distance-matrix.tsv", SQUARE.to_csv(sep="\t"))],
    ids=["PHYLIP", "artifact"],
)
def test_files_that_say_they_hold_distances(save, content, kind):
    assert_distances(File(save(content), kind=kind))
    with pytest.raises(InputError, match="holds distances, not kernel values"):
        read_samples(File(save(content), kind="gram"), SITES)


def test_a_column_of_whole_numbers_is_no_phylip(save):
    assert read_samples(save("3\n4\n5\n6\n"), SITES).rows.whole().ravel().tolist() == [3, 4, 5, 6]


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        ("A\nB,0.3\nC,0.5,0.4\nD,0.7,0.8,0.9\n", "ABCD"),
        ("1\n2\t0.3\n3\t0.5\t0.4\n4\t0.7\t0.8\t0.9\n", "1234"),
        ("Bray-Curtis\n;A;B;C;D\nA;0\nB;0,3;0\nC;0,5;0,4;0\nD;0,7;0,8;0,9;0\n", "ABCD"),
        ("    A   B   C\nB 0.3        \nC 0.5 0.4    \nD 0.7 0.8 0.9\n", "ABCD"),
        ("A,B,C,D\n0\n0.3,0\n0.5,0.4,0\n0.7,0.8,0.9,0\n", "ABCD"),
        ("0.3\n0.5,0.4\n0.7,0.8,0.9\n", None),
        (SQUARE.where(np.tri(4) > 0).to_csv(), "ABCD"),
        (SQUARE.where(np.tri(4, k=-1) > 0).to_csv(na_rep="NA"), "ABCD"),
        (SQUARE.where(np.tri(4) == 0).to_csv(), "ABCD"),
        (SQUARE.where(np.tri(4) > 0).to_parquet(), "ABCD"),
    ],
    ids=range(10),
)
def test_triangles(save, content, ids):
    assert_distances(File(save(content), kind="distances"), ids)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LOWER.replace("4\n", "5\n", 1), "ends after 4 of its 5 rows"),
        (LOWER[:-5], "Line 5 .* 3 numbers for 'D'"),
        (LOWER.replace("0.8", "?"), "Line 5 .* 3 numbers for 'D'"),
        (LOWER * 2, "Line 6 .* only one matrix"),
        (LOWER[2:] + "E 1 2\n", "Line 5 .* 3 fields"),
        (",A,B,C,D,E\n" + LOWER[2:].replace(" ", ","), "not named as its rows are"),
    ],
)
def test_broken_distances_are_named(save, content, message):
    with pytest.raises(InputError, match=message):
        read_samples(File(save(content), kind="distances"), SITES)


ROWS = pd.DataFrame({"x": [0.5, 1.5, 2.5, 3.5, 4.5, 5.5]}, list("uvwxyz"))
REGIONS = "{}\tregion\tnote\n{}u\t NA \tok\nv\tNA\n\n\t\t\n # a\tcomment\t\t\there\n"
REGIONS += "w\tEU\t\t\nx \tEU\ny\tmissing\nz\tmissing\n"


@pytest.mark.parametrize(
    "header", ["id", "Sample-ID", "sampleid", "feature id", "#SampleID", "#OTU ID", "sample_name"]
)
def test_qiime_metadata(save, header):
    samples = read_samples(ROWS, "region", metadata=save("# made\tby me\n" + REGIONS.format(header, "")))
    assert labels(samples) == ["NA", "NA", "EU", "EU", "missing", "missing"]
    assert samples.read[0].endswith("QIIME 2 metadata, 1 comment, 4 short rows, 'NA' as a value of 'region'.")


def test_qiime_missing_values(save):
    path = save(REGIONS.format("id", "#q2:types\tCategorical\n#q2:missing\tINSDC:missing\tblank\n"))
    samples = read_samples(ROWS, "region", metadata=path)
    assert labels(samples) == ["NA", "NA", "EU", "EU"]
    assert samples.rows_left_out == {"with a blank label": 2}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("#q2:missing\tblank\tno-missing", "'note', line 4 .* no-missing"),
        ("#q2:types\tnumeric", "'region', line 8 .* 'EU', but #q2:types says numeric"),
        ("#q2:types\ttext", "Line 2 .* 'text'"),
        ('#q2:types\nt\t"EU', "Line 3 .* never closed"),
        ("#q2:units\tkg", "Line 2 .* '#q2:units'"),
        ("#q2:types\nt\tEU\tok\tmore", "Line 3 .* 4 fields"),
    ],
)
def test_qiime_metadata_that_breaks_its_rules(save, line, message):
    with pytest.raises(InputError, match=message):
        read_samples(ROWS, "region", metadata=save(REGIONS.format("id", line + "\n")))


def test_qiime_metadata_as_data(save):
    text = "id\tg\tplate\tph\n#q2:types\t\tcategorical\tnumeric\nu\tNA\t1\t6.5\nv\tNA\t2\t7\nw\tEU\t1\t8\nx\tEU\t2\t9\n"
    samples = read_samples(save(text), "g")
    assert labels(samples) == ["NA", "NA", "EU", "EU"]
    assert samples.rows.whole().tolist() == [[1, 0, 6.5], [0, 1, 7], [1, 0, 8], [0, 1, 9]]


def test_an_ordinary_table_that_starts_with_id(save):
    text = "id\tg\tx\nu\t1\t0.5\nv\t1\t1\nw\t2\t2\nx\t2\t3\ny\tNA\t4\nz\tNA\t5\n"
    assert labels(read_samples(save(text), "g")) == list("1122")
    assert labels(read_samples(ROWS, "g", metadata=File(save(text), sep="tab"))) == list("1122")
    with pytest.raises(InputError, match=r"Line 7 .* cut short"):
        read_samples(save(text[:-3]), "g")


@pytest.mark.parametrize("rows", [1, 3, 1000])
@pytest.mark.parametrize("sep", [" ", "\t", ","])
@pytest.mark.parametrize(
    ("quote", "cells"),
    [
        ('\\"', ['5" nail', '5"', 'say "hi", then', '"a"\tb', 'one\n"two"\nthree', '"x"\ny', "C:\\dir\\"]),
        ('""', ["C:\\dir\\", "\\", 'a\\"b', 'x\\"', "C:\\a\\\nD:\\"]),
    ],
)
def test_quotes_as_r_writes_them(save, monkeypatch, rows, sep, quote, cells):
    monkeypatch.setattr("gmmd.io.chunks.CHUNK_ROWS", rows)
    records = [["g", "x"], *([cell, i + 0.5] for i, cell in enumerate(cells * 2))]
    text = "".join(f'"{g.replace(chr(34), quote)}"{sep}{x}\n' for g, x in records)
    samples = read_samples(File(save(text), sep=sep, stream=True), "g")
    assert labels(samples) == cells * 2
    assert samples.rows.whole().ravel().tolist() == [x for _, x in records[1:]]


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


RECORDS = [
    {"day": "2024-01-01", "m": {"a": 1, "in": {"b": 10}}, "v": [None, None], "late": np.nan},
    {"day": "2024-01-01", "m": {"a": 2, "in": {"b": 30}}, "v": [1, 2]},
    {"v": [3.5, 4], "day": "NA", "m": {"in": {"b": 70}, "a": 2.5}},
    {"day": "NA", "m": {"a": 9, "in": {"b": 20}}, "v": [5, 6], "late": 0.5},
]


@pytest.mark.parametrize("rows", [1, 1000])
@pytest.mark.parametrize("stream", [False, True])
def test_json_lines_are_read_as_their_frame(save, monkeypatch, rows, stream):
    monkeypatch.setattr("gmmd.io.chunks.CHUNK_ROWS", rows)
    samples = read_samples(File(save(json_lines(RECORDS).replace("\n", "\r\n\n")), stream=stream), "day")
    expected = read_samples(pd.json_normalize(RECORDS)[["day", "m.a", "m.in.b", "v", "late"]], "day")
    assert list(samples.schema.names) == ["m.a", "m.in.b", "v[0]", "v[1]", "late"]
    np.testing.assert_array_equal(samples.rows.whole(), expected.rows.whole())
    assert labels(samples) == ["2024-01-01", "2024-01-01", "NA", "NA"]


def test_nan_is_a_blank_only_outside_of_text(save):
    records = [{"g": g, "x": x} for g in ('a": NaN', "NaN,\\") for x in (0.5, np.nan)]
    samples = read_samples(save(json_lines(records)), "g")
    assert samples.blanks == {'a": NaN': 1, "NaN,\\": 1}


def test_json_lines_from_standard_input(monkeypatch):
    packed = gzip.compress(json_lines(RECORDS).encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    assert read_samples("-", "day", columns="m.a").rows.whole().ravel().tolist() == [1, 2, 2.5, 9]


@pytest.mark.parametrize("rows", [1, 1000])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"m": {"a": "ERR"}}', "Line 6 .* text under 'm.a', but line 1 has a number"),
        ('{"v": ["x"]}', r"Line 6 .* text under 'v\[\]', but line 2 has a number"),
        ('{"day": "NA", "m": {', "Line 6 .* cut short"),
        ("null", "Line 6 .* not a JSON object"),
        ('{"day": "NA", "day": "EU"}', "Line 6 .* a repeated key"),
    ],
)
def test_a_bad_json_line_is_named(save, monkeypatch, rows, line, message):
    monkeypatch.setattr("gmmd.io.chunks.CHUNK_ROWS", rows)
    with pytest.raises(InputError, match=message):
        read_samples(save(json_lines(RECORDS) + "\n" + line), "day")


@pytest.fixture
def folder(tmp_path):
    def folder(parts):
        for name, columns in parts.items():
            (path := tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(columns) if isinstance(columns, str) else parquet.write_table(
                pa.table(columns), path
            )
        return tmp_path / "set"

    return folder


@pytest.mark.parametrize("stream", [False, True])
def test_a_partitioned_folder(folder, monkeypatch, stream):
    monkeypatch.setattr("gmmd.io.chunks.CHUNK_ROWS", 3)
    parts = {
        "week=10/shop=a%2Fb/000000_0": {"x": [5.5, 6.5]},
        "week=2/shop=007/part-10.parquet": {"x": [3, 4]},
        "week=2/shop=007/part-9.parquet": {"x": [1.5, 2.5]},
        "week=__HIVE_DEFAULT_PARTITION__/shop=7/p.parquet": {"x": [7.5, 8.5]},
        "_SUCCESS": "",
        "week=2/.part-9.parquet.crc": "crc",
        "_temporary/p.parquet": {"x": [99]},
        "README.md": "About",
    }
    file = File(folder(parts), stream=stream)
    samples = read_samples(file, "week", columns="x")
    assert labels(samples) == [2, 2, 2, 2, 10, 10]
    assert samples.rows.whole().ravel().tolist() == [1.5, 2.5, 3, 4, 5.5, 6.5]
    assert "4 files, partitioned by 'week', 'shop', without 'README.md'" in samples.read[0]
    assert read_samples(file, "shop", columns="x").groups.labels == ["007", "7", "a/b"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_column_that_only_some_files_have(folder, stream):
    path = folder(
        {"a.parquet": {"g": ["a", "b"], "x": [0.5, 1]}, "b.parquet": {"y": [7.5, 9], "g": ["a", "b"]}}
    )
    samples = read_samples(File(path, stream=stream), "g")
    assert list(samples.schema.names) == ["x", "y"]
    assert samples.blanks == {"a": 2, "b": 2}
    assert "'x', 'y' blank where a file has no such column" in samples.read[0]


@pytest.mark.parametrize("stream", [False, True])
def test_a_folder_from_pandas_keeps_its_ids(tmp_path, stream):
    pd.DataFrame(COUNTS + 0.5, IDS, TAXA).assign(site=SITES).to_parquet(
        tmp_path / "set", partition_cols=["site"]
    )
    samples = read_samples(File(tmp_path / "set", stream=stream), "site")
    assert samples.ids(np.arange(4)) == IDS
    np.testing.assert_array_equal(samples.rows.whole(), COUNTS + 0.5)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"b.parquet": {"x": ["u"]}}, r"b\.parquet do not fit .* x "),
        ({"b.parquet": ""}, r"b\.parquet is not a Parquet file"),
        ({"_delta_log/0.json": "{}"}, "Delta Lake"),
    ],
)
def test_a_folder_that_is_no_one_table(folder, other, message):
    with pytest.raises(InputError, match=message):
        read_samples(folder({"a.parquet": {"x": [0.5, 1.5]}} | other), "x")


@pytest.mark.skipif(sys.platform == "win32", reason="links need privileges")
def test_no_output_replaces_a_file_of_a_folder(folder, save):
    path, elsewhere = folder({"week=1/a.parquet": {"x": [0.5]}}), save("PAR1", "b.parquet")
    (path / "week=1/b.parquet").symlink_to(elsewhere)
    for target in path / "week=1/a.parquet", path / "week=1/b.parquet", elsewhere:
        with pytest.raises(InputError, match="one of the input files"):
            check_writable(target, input_files(File(path)))


def workbook(rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(stored := io.BytesIO())
    return stored.getvalue()


def test_a_merged_cell_holds_for_its_rows(save):
    body = [["gut", 0.5, 1], [None, 1.5, 4], ["palm", 2.5, 9], [], [None, 3.5, 7], [None, 4.5, 2]]
    rows = [["Survey"], [], ["site", "Measured"], [None, "x", "y"], *body]
    samples = read_samples(save(workbook(rows, "A1:C2", "A3:A4", "B3:C3", "A5:A6", "A7:A9")), "site")
    assert labels(samples) == SITES
    assert samples.rows.whole().tolist() == [[0.5, 1], [1.5, 4], [2.5, 9], [3.5, 7]]
    assert samples.rows_left_out == {"with a blank label": 1}


@pytest.mark.parametrize("span", [2, 4])
def test_merged_cells_in_opendocument(save, span):
    def cell(text, rows=1):
        facts = f'office:value-type="string" table:number-rows-spanned="{rows}"'
        return f"<table:table-cell {facts}><text:p>{text}</text:p></table:table-cell>"

    covered, empty = "<table:covered-table-cell/>", '<table:table-cell table:number-columns-repeated="2"/>'
    rows = [cell("site"), cell("gut", span), covered, cell("palm", 2), covered]
    body = "".join(
        f"<table:table-row>{empty}{row}{cell(x)}</table:table-row>"
        for row, x in zip(rows, ["x", 0.5, 1.5, 2.5, 3.5], strict=True)
    )
    spaces = " ".join(
        f'xmlns:{own}="urn:oasis:names:tc:opendocument:xmlns:{own}:1.0"'
        for own in ("office", "table", "text")
    )
    with zipfile.ZipFile(stored := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><table:table table:name="One">'
            f'<table:table-row table:number-rows-repeated="2">{empty}</table:table-row>{body}'
            "</table:table></office:document-content>",
        )
    assert labels(read_samples(save(stored.getvalue()), "site")) == SITES


def test_a_sheet_may_hold_any_table_of_text(save):
    triangle = [[None, *"ABCD"], *([name, *DISTANCES[i, :i]] for i, name in enumerate("ABCD"))]
    assert_distances(File(save(workbook(triangle)), kind="distances"))
    regions = [
        ["id", "g"],
        ["#q2:missing", "INSDC:missing"],
        *zip("uvwxyz", [*SITES, "missing", "missing"], strict=True),
    ]
    assert labels(read_samples(ROWS, "g", metadata=save(workbook(regions)))) == SITES
