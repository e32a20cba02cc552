"""The forms that data and labels take."""

import subprocess
import sys
import tracemalloc

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from gmmd.data.samples import read_samples
from gmmd.data.schema import Role
from gmmd.errors import InputError

X = np.random.default_rng(0).normal(size=(8, 3))
LABELS = list("bbbbaaaa")
FRAME = pd.DataFrame(X, columns=["x", "y", "z"]).assign(g=LABELS, batch=[1, 2] * 4)


def per_row(factor):
    return [factor.labels[code] for code in factor.codes]


def test_an_array_is_neither_copied_nor_changed():
    rows = X[:, ::2]
    rows.flags.writeable = False
    samples = read_samples(rows, LABELS)
    assert samples.rows.whole() is rows
    assert samples.groups.labels == ["a", "b"]
    assert per_row(samples.groups) == LABELS
    assert list(samples.schema.names) == ["0", "1"]


def test_arrays_import_nothing_heavy():
    code = (
        "import sys, numpy as np; from gmmd.data.samples import read_samples; x = np.arange(8.)\n"
        "read_samples([x, x]); read_samples(x, list('aaaabbbb'), strata=x % 2)\n"
        "print(*{'pandas', 'scipy', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""


def test_groups_as_a_list_or_a_dict():
    assert read_samples([[1, 2, 3], [4, 5]]).rows.whole().tolist() == [[1], [2], [3], [4], [5]]
    samples = read_samples({"z": X[:3], "a": X[3:]})
    assert samples.groups.labels == ["z", "a"]
    np.testing.assert_array_equal(samples.rows.whole(), X)
    assert read_samples([FRAME.x, FRAME.y]).rows.whole().shape == (16, 1)


@pytest.mark.parametrize(
    "form",
    [pd.DataFrame.convert_dtypes, pl.from_pandas, lambda f: pl.from_pandas(f).lazy(), pa.table]
    + [lambda f, how=how: f.to_dict(how) for how in ("list", "records")]
    + [lambda f: f.convert_dtypes(dtype_backend="pyarrow"), lambda f: f.to_records(index=False)],
)
def test_every_kind_of_frame_gives_the_same_rows(form):
    frame = FRAME.assign(kind=["u", "v", None, "u"] * 2, flag=[True, False] * 4, y=[np.nan, *X[1:, 1]])
    before = frame.copy()
    expected, samples = read_samples(frame, "g"), read_samples(form(frame), "g")
    np.testing.assert_array_equal(samples.rows.whole(), expected.rows.whole())
    assert samples.blanks == {"a": 1, "b": 2}
    pd.testing.assert_frame_equal(frame, before)


def test_arrays_of_other_libraries_come_through_dlpack():
    class Foreign:
        def __dlpack__(self, **options):
            return X.__dlpack__(**options)

    np.testing.assert_array_equal(read_samples(Foreign(), LABELS).rows.whole(), X)


@pytest.mark.parametrize("repeats", [2, 400])
@pytest.mark.parametrize("form", [list, np.array, pd.Series, pl.Series, pa.array])
def test_labels_are_plain_sorted_values(form, repeats):
    labels = [10, 2, 33] * repeats + [5, 5]
    groups = read_samples(np.zeros(len(labels)), form(labels)).groups
    assert groups.labels == [2, 5, 10, 33]
    assert {type(label) for label in groups.labels} == {int}
    assert per_row(groups) == labels


def test_the_order_of_labels():
    assert read_samples(X, ["week 10", "week 2"] * 4).groups.labels == ["week 2", "week 10"]
    assert read_samples(X, pd.Categorical(LABELS, ["c", "b", "a"])).groups.labels == ["b", "a"]


@pytest.mark.parametrize("blank", [None, np.nan, pd.NA, "", " ", "nan"])
def test_a_blank_label_drops_its_row(blank):
    samples = read_samples(X, [blank, *LABELS[1:]])
    assert samples.groups.labels == ["a", "b"]
    assert samples.rows_left_out == {"with a blank label": 1}
    assert samples.ids(np.arange(7)) == list(range(1, 8))


def test_several_columns_make_the_groups_and_are_not_features():
    samples = read_samples(FRAME, ["G ", "batch"])
    assert samples.groups.labels == ["a / 1", "a / 2", "b / 1", "b / 2"]
    assert samples.schema.names == ["x", "y", "z"]


def test_the_column_that_groupby_leaves_is_not_a_feature():
    samples = read_samples(dict(list(FRAME.groupby("g"))))
    assert samples.schema.left_out == {"g": "names the groups"}
    assert samples.schema.names == ["x", "y", "z", "batch"]


def test_choosing_groups():
    samples = read_samples(X, [1, 1, 2, 2, 3, 3, 3, 4], groups=["3", 1])
    assert samples.groups.labels == [3, 1]
    np.testing.assert_array_equal(samples.rows.whole(), X[[0, 1, 4, 5, 6]])


@pytest.mark.parametrize(
    "strata", ["batch", [[1, 2] * 2] * 2, {"p": [1, 2] * 2, "q": [1, 2] * 2}, [1, 2] * 4]
)
def test_designs_for_one_table_a_group(strata):
    frame = FRAME.drop(columns="g")
    assert per_row(read_samples({"p": frame[:4], "q": frame[4:]}, strata=strata).strata) == [1, 2] * 4


def test_labels_with_an_index_are_matched_by_it():
    assert per_row(read_samples(FRAME[["x"]], FRAME.g.iloc[::-1]).groups) == LABELS
    assert per_row(read_samples(FRAME[["x"]].iloc[::-1], FRAME.g).groups) == LABELS[::-1]
    named = FRAME.set_axis(list("stuvwxyz"))
    assert per_row(read_samples(named[["x"]], named.g.iloc[::-1].to_dict()).groups) == LABELS
    with pytest.raises(InputError, match=r"missing.*'s'.*to_numpy"):
        read_samples(named[["x"]], FRAME.g)


def test_metadata_is_joined_by_id_and_is_never_a_feature():
    data = FRAME[["x"]].assign(tube=list("stuvwxyz"))
    metadata = pd.DataFrame({"id": range(9), "tube": list("stuvwxyzq"), "g": [*LABELS, "c"], "ph": 7.5})
    samples = read_samples(data, "g", metadata=metadata.iloc[::-1])
    assert per_row(samples.groups) == LABELS
    assert samples.schema.names == ["x"]
    with pytest.raises(InputError, match=r"missing from the metadata: 't'"):
        read_samples(data, "g", metadata=metadata.drop(index=1))
    with pytest.raises(InputError, match=r"repeated in the metadata: 'u'"):
        read_samples(data, "g", metadata=metadata.iloc[[*range(9), 2]])


def test_a_saved_index_is_not_taken_for_the_ids():
    data = pd.DataFrame({"Unnamed: 0": range(8), "sample": list("stuvwxyz"), "x": X[:, 0]})
    metadata = pd.DataFrame({"Unnamed: 0": range(8), "sample": list("zyxwvuts"), "g": LABELS[::-1]})
    assert per_row(read_samples(data, "g", metadata=metadata).groups) == LABELS
    renamed = metadata.rename(columns={"sample": "SampleID"})
    assert per_row(read_samples(data, "g", metadata=renamed).groups) == LABELS


def test_a_shuffled_frame_finds_its_metadata_by_index():
    assert per_row(read_samples(FRAME[["x"]].iloc[::-1], "g", metadata=FRAME[["g"]]).groups) == LABELS[::-1]
    assert per_row(read_samples(FRAME[["x"]], "g", metadata=FRAME[["g"]].iloc[::-1]).groups) == LABELS


def test_metadata_of_subjects_needs_clusters():
    data = FRAME[["x"]].assign(bird=list("ppqqrrss"))
    metadata = pd.DataFrame({"bird": list("srqp"), "g": list("aabb")})
    assert per_row(read_samples(data, "g", metadata=metadata, clusters="bird").groups) == LABELS
    with pytest.raises(InputError, match="clusters="):
        read_samples(data, "g", metadata=metadata)


def test_metadata_without_ids_goes_by_position_and_says_so():
    samples = read_samples(X, "g", metadata=FRAME)
    assert per_row(samples.groups) == LABELS
    assert "by position" in samples.read[0]


def test_a_wide_sparse_matrix_stays_sparse():
    matrix = sparse.random_array((200, 50_000), density=0.001, format="csc", random_state=0)
    tracemalloc.start()
    rows = read_samples([matrix[:90], matrix[90:]]).rows.whole()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows.format == "csr"
    assert (rows != matrix).nnz == 0
    assert peak < 8e6


def test_blanks_in_a_sparse_matrix_are_those_of_the_dense_one():
    rows = X.clip(0)
    rows[2, 1] = np.nan
    samples = read_samples(sparse.csr_matrix(rows), LABELS)
    np.testing.assert_array_equal(samples.rows.whole().toarray(), read_samples(rows, LABELS).rows.whole())
    assert samples.schema.role.tolist() == [Role.NUMBER, Role.NUMBER, Role.BLANK, Role.NUMBER]


def test_anndata():
    obs = FRAME[["g", "batch"]].set_axis(list("stuvwxyz"))
    data = anndata.AnnData(sparse.csr_matrix(X), obs, layers={"twice": 2 * X}, obsm={"pca": X[:, :2]})
    data.var_names = ["id", "g", "CD4"]
    samples = read_samples(data, "g", strata="batch")
    assert samples.schema.names == ["id", "g", "CD4"]
    assert per_row(samples.groups) == LABELS
    np.testing.assert_array_equal(
        read_samples(data, "g", layer="twice", columns="CD4").rows.whole(), 2 * X[:, 2:]
    )
    np.testing.assert_array_equal(read_samples(data, "g", obsm="pca").rows.whole(), X[:, :2])
    assert read_samples([data[:4], data[4:]], strata="batch").rows.whole().shape == (8, 3)
    with pytest.raises(InputError, match="'pca'"):
        read_samples(data, "g", obsm="umap")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (X, {}, "Say which rows"),
        ([], {}, "no data"),
        ([X], {}, "only one group"),
        (X, {"by": ["a"] * 8}, "only one group, 'a'"),
        (X, {"by": list("aaaabbbc")}, "Group 'c' has only one row"),
        (X, {"by": range(8)}, "Every label is unique"),
        (X, {"by": [1, 2] * 3}, "6 labels for 8 rows"),
        (X, {"by": list("aabb")}, "4 labels for 8 rows"),
        (X, {"by": "g"}, "no named columns"),
        (X, {"by": LABELS, "groups": ["a", "q"]}, "no group 'q'"),
        (X, {"by": LABELS, "missing": "fill"}, "'keep', 'drop', 'zero', 'raise'"),
        (X, {"by": LABELS, "layer": "counts"}, "only to AnnData"),
        (X, {"by": LABELS, "metadata": FRAME}, "is not used"),
        (FRAME, {"by": "bacth"}, "Did you mean 'batch'"),
        (FRAME, {"by": "g", "columns": ["x", "g"]}, "cannot also be"),
        (FRAME, {"by": "g", "exclude": "w"}, "no column 'w'"),
        ([X, X[:, :2]], {}, "group 1 has 2"),
        ([X, X[:0]], {}, "Group 1 has no rows"),
        ([X, X * 1j], {}, "complex"),
        ([X, [[1, 2], [3]]], {}, "same length"),
        ([X[None], X[None]], {}, "rows by columns"),
        ([1, 2, 3], {}, "Expected an array"),
        ([X, np.where(X[5, 2] == X, np.inf, X)], {}, "Column '2', row 5 of group 1, is infinite"),
        (FRAME.assign(y=[0, -np.inf] * 4), {"by": "g"}, "Column 'y', row 1, is infinite"),
        (np.broadcast_to(0.0, (10**9, 2)), {"by": "g"}, "more than the limit"),
        (np.zeros(6000), {"by": np.arange(6000) // 2}, "3,000 groups"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(InputError, match=message):
        read_samples(data, **options)


def test_a_chosen_group_must_have_rows():
    labels = pd.Categorical(list("aabb"), list("abc"))
    with pytest.raises(InputError, match=r"no group 'c' .* The groups are 'a', 'b'\."):
        read_samples(np.arange(4.0), labels, groups=["a", "b", "c"])


@pytest.mark.parametrize("counted", [{}, {"rownames": range(1, 9)}])
def test_a_shared_column_of_ids_comes_before_a_count_of_the_rows(counted):
    data = FRAME[["x"]].assign(**counted, plane=list("ppqqrrss"))[::-1]
    metadata = pd.DataFrame({**counted, "plane": list("srqptuvw"), "g": list("aabbaaaa")})
    samples = read_samples(data, "g", metadata=metadata, clusters="plane")
    assert per_row(samples.groups) == LABELS[::-1]
    assert samples.read == ["Rows were joined to the metadata by 'plane'."]


def test_labels_that_read_alike_are_one_group():
    labels = [1, "1", "1.0", " 1", "07", "07", 7.0, "7"]
    for data, by in (X, labels), (FRAME.assign(g=labels), "g"):
        assert sorted(read_samples(data, by).groups.sizes()) == [2, 2, 4]
