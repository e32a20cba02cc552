"""What must not change an answer, and what an answer must not change."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from literal import labelled
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist
from threadpoolctl import threadpool_info

import gmmd

FEW = gmmd.Permutation(99)
examples = settings(max_examples=25, deadline=None, derandomize=True, database=None)
kernels = st.sampled_from(["auto", "gaussian", "laplace", "energy"])
seeds = st.integers(0, 2**32)


@st.composite
def studies(draw):
    sizes = draw(st.lists(st.integers(2, 12) | st.integers(100, 250), min_size=2, max_size=4))
    x, labels = labelled(np.random.default_rng(draw(seeds)), sizes, draw(st.integers(1, 5)), shift=0.2)
    # Halves, so that tied rows stay tied when they are shifted.
    return np.round(2 * x) / 2 if draw(st.booleans()) else x, labels


def run(x, labels, kernel, **options):
    return gmmd.compare(x, labels, kernel=kernel, method=FEW, **options)


def close(value):
    return pytest.approx(value, rel=1e-6, abs=1e-9)


@examples
@given(studies(), kernels, seeds)
def test_row_order(study, kernel, seed):
    (x, labels), order = study, np.random.default_rng(seed).permutation(len(study[0]))
    assert run(x[order], labels[order], kernel).statistic == close(run(x, labels, kernel).statistic)


@examples
@given(studies(), kernels, st.permutations(["b", "10", "9", "A"]))
def test_group_names(study, kernel, names):
    x, labels = study
    plain, renamed = run(x, labels, kernel), run(x, np.array(names)[labels], kernel)
    assert renamed.statistic == close(plain.statistic)
    assert renamed.groups == {names[label]: count for label, count in plain.groups.items()}


@examples
@given(studies(), kernels, st.integers(-(10**6), 10**6))
def test_shifts(study, kernel, shift):
    x, labels = study
    plain, moved = run(x, labels, kernel), run(x + shift, labels, kernel)
    assert (moved.statistic, moved.pvalue) == close((plain.statistic, plain.pvalue))


@examples
@given(studies(), kernels, st.lists(st.integers(-12, 12), min_size=5, max_size=5))
def test_units(study, kernel, exponents):
    x, labels = study
    plain, scaled = run(x, labels, kernel), run(x * 10.0 ** np.array(exponents[: x.shape[1]]), labels, kernel)
    assert scaled.statistic == close(plain.statistic)
    # The default test also looks at the columns in their own units.
    assert kernel == "auto" or scaled.pvalue == plain.pvalue


@examples
@given(studies(), kernels, st.integers(20, 700), st.integers(1, 5))
def test_tiles_and_threads(study, kernel, tile, threads):
    plain, other = run(*study, kernel), run(*study, kernel, engine=gmmd.Exact(tile=tile, threads=threads))
    assert other.statistic == close(plain.statistic)
    assert other.pvalue == plain.pvalue


@examples
@given(studies())
def test_the_printed_bandwidth_and_seed_give_the_same_answer(study):
    first = run(*study, "gaussian", rng=None)
    again = run(*study, gmmd.Gaussian(first.bandwidth), rng=first.seed)
    assert (again.statistic, again.pvalue) == (first.statistic, first.pvalue)
    assert f"bandwidth={first.bandwidth!r}" in str(first)


def test_threads_change_nothing_in_linear_time_or_in_follow_ups(rng):
    x, labels = labelled(rng, (12_000, 12_000, 12_000))
    one, many = (run(x, labels, "auto", engine=gmmd.Features(16), threads=count) for count in (1, 4))
    assert one.to_dict() == many.to_dict()
    assert (one.pairwise(), one.columns()) == (many.pairwise(), many.columns())


def test_seeds(rng):
    x, labels = labelled(rng, (30, 30))
    found = [gmmd.compare(x, labels, rng=seed).pvalue for seed in (0, 0, 1, 2**70)]
    assert found[0] == found[1] != found[2]
    assert found == pytest.approx([found[0]] * 4, abs=0.04)
    assert run(x, labels, "auto", rng=None).seed != run(x, labels, "auto", rng=None).seed
    assert len({run(x, labels, "auto", rng=np.random.default_rng(5)).seed for _ in range(2)}) == 1


def test_follow_ups_do_not_depend_on_each_other(rng):
    x, labels = labelled(rng, (100, 150, 200), shift=0.2)
    calls = [
        str,
        gmmd.Result.pairwise,
        gmmd.Result.columns,
        gmmd.Result.effect_size,
        gmmd.Result.typical_rows,
    ]
    calls.append(lambda result: result.equivalence(0.1))
    first, second = run(x, labels, "auto"), run(x, labels, "auto")
    assert [call(first) for call in calls] == [call(second) for call in calls[::-1]][::-1]


def test_global_state_is_left_alone(rng):
    def state():
        blas = {library["filepath"]: library["num_threads"] for library in threadpool_info()}
        return pickle.dumps(np.random.get_state()), np.geterr(), blas  # noqa: NPY002

    x, labels = labelled(rng, (200, 200, 200))
    before = state()
    for options in ({"rng": None}, {"engine": gmmd.Features(16)}, {"method": gmmd.Normal()}):
        result = gmmd.compare(x, labels, **options)
        result.pairwise(), result.columns(), result.typical_rows()
    assert state() == before


def test_calls_from_several_threads(rng):
    studies = [labelled(rng, (150, 150)) for _ in range(6)]
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda study: run(*study, "auto").to_dict(), studies))
    assert found == [run(*study, "auto").to_dict() for study in studies]


@pytest.mark.parametrize("form", ["array", "frame", "sparse", "distances", "file", "stream"])
@pytest.mark.parametrize(
    "options",
    [{}, {"engine": gmmd.Features(16)}, {"method": gmmd.Normal()}],
    ids=["default", "features", "normal"],
)
def test_results_pickle(rng, tmp_path, form, options):
    x, labels = labelled(rng, (20, 25, 30), shift=1)
    frame = pd.DataFrame(x, columns=list("abc")).assign(kind=list("uvw") * 25)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    data = {
        "array": x,
        "frame": frame,
        "sparse": csr_array(x),
        "distances": gmmd.Distances(pdist(x)),
        "file": tmp_path / "rows.csv",
        "stream": gmmd.File(tmp_path / "rows.csv", stream=True),
    }[form]
    result = gmmd.compare(data, labels, **{"method": FEW, **options})
    for twin in (pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
        assert str(twin) == str(result)
        assert twin.typical_rows() == result.typical_rows()
