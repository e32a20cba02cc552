"""A real Dask cluster of two worker processes gives the single machine's answers."""

import os
import pickle
from collections import Counter

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream
from literal import labelled

import gmmd
from gmmd.workers import Workers

FEW = gmmd.Permutation(199)
X, LABELS = labelled(np.random.default_rng(1), (900, 1000, 1100), 4, shift=0.06)
FRAME = pd.DataFrame(X, columns=list("abcd")).assign(arm=LABELS, site=np.arange(len(X)) % 3)

pytestmark = pytest.mark.filterwarnings("ignore:Port .* is already in use")


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def client(cluster):
    with Client(cluster, set_as_default=False) as client:
        client.run(exec, "import gmmd")
        yield client


def assert_same(found, expected):
    assert found.statistic == pytest.approx(expected.statistic, abs=1e-7)
    assert found.pvalue == expected.pvalue
    assert found.confidence_interval().high == pytest.approx(expected.confidence_interval().high, rel=1e-4)


def tasks_by_worker(stream):
    return Counter(task["worker"] for task in stream.data if str(task["key"]).startswith("_run"))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernel": gmmd.Laplace(), "strata": np.arange(len(X)) % 3},
        {"kernel": gmmd.Gaussian(), "clusters": np.arange(len(X)) % 100 + 100 * LABELS},
        {"kernel": lambda a, b: np.tanh(a) @ np.tanh(b).T},
    ],
    ids=["default", "strata", "clusters", "function"],
)
@pytest.mark.parametrize(("engine", "settings"), [(gmmd.Exact, {}), (gmmd.Features, {"rank": 32})])
def test_engines(client, engine, settings, options):
    options = {"by": LABELS, "method": FEW, **options}
    with get_task_stream(client) as stream:
        found = gmmd.compare(X, engine=engine(client=client, **settings), **options)
    assert_same(found, gmmd.compare(X, engine=engine(**settings), **options))
    assert tasks_by_worker(stream)


def test_the_papers_statistics(client):
    found, expected = (gmmd.compare(X, LABELS, method=gmmd.Normal(), client=own) for own in (client, None))
    assert found.z == pytest.approx(expected.z, rel=1e-9)
    assert gmmd.estimate(X, LABELS, client=client) == pytest.approx(gmmd.estimate(X, LABELS), abs=1e-12)


@pytest.mark.parametrize("on_cluster", [True, False])
@pytest.mark.parametrize("engine", [gmmd.Exact(), gmmd.Features(32)], ids=["exact", "features"])
@pytest.mark.parametrize("form", ["frame", "array"])
def test_dask_input(client, form, engine, on_cluster):
    held, lazy, options = {
        "frame": (FRAME, dd.from_pandas(FRAME, npartitions=3), {"by": "arm", "strata": "site"}),
        "array": (X, da.from_array(X, chunks=(1100, 2)), {"by": LABELS}),
    }[form]
    options |= {"engine": engine, "method": FEW}
    found = gmmd.compare(lazy, client=client if on_cluster else None, **options)
    assert_same(found, gmmd.compare(held, **options))


def test_follow_ups(client):
    options = {"by": LABELS, "kernel": gmmd.Gaussian(), "engine": gmmd.Features(32), "method": FEW}
    found = gmmd.compare(da.from_array(X, chunks=1500), client=client, **options)
    expected = gmmd.compare(X, **options)
    for name in ("pairwise", "columns", "typical_rows"):
        pd.testing.assert_frame_equal(getattr(found, name)().to_frame(), getattr(expected, name)().to_frame())
    np.testing.assert_allclose(found.witness(X[:9]), expected.witness(X[:9]), atol=1e-12)
    assert found.equivalence(0.01).pvalue == pytest.approx(expected.equivalence(0.01).pvalue, rel=1e-3)


def test_partitions_are_computed_on_the_workers(client):
    def partition(seed, caller):
        assert os.getpid() != caller, "a partition was computed in the caller's process"
        return np.random.default_rng(seed).normal(size=(2000, 3)) + (seed > 1)

    parts = [
        da.from_delayed(dask.delayed(partition)(seed, os.getpid()), (2000, 3), float) for seed in range(4)
    ]
    data = {"early": da.concatenate(parts[:2]), "late": da.concatenate(parts[2:])}
    assert gmmd.compare(data, engine=gmmd.Features(16, client=client), method=FEW).pvalue == 0.005


def test_each_row_is_sent_once_a_pass_and_only_summaries_come_back(client, rng, monkeypatch):
    rows = rng.normal(size=(400_000, 5))
    options = {"kernel": gmmd.Gaussian(), "engine": gmmd.Features(8), "method": FEW, "client": client}
    sizes, get, run = Counter(), Client.get, Workers.compute

    def weighed_get(self, work, *arguments, **options):
        sizes["sent"] += len(pickle.dumps(work))
        return get(self, work, *arguments, **options)

    def weighed_map(self, *arguments):
        for outcome in run(self, *arguments):
            sizes["received"] += len(pickle.dumps(outcome))
            yield outcome

    monkeypatch.setattr(Client, "get", weighed_get)
    monkeypatch.setattr(Workers, "compute", weighed_map)
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
        gmmd.compare(da.from_array(rows, chunks=(100_000, 5)), np.arange(len(rows)) % 2, **options)
    passes = 4  # one that checks the input, two for the sample, and one for the sums
    assert rows.nbytes < sizes["sent"] < 1.1 * passes * rows.nbytes
    assert (
        0 < sizes["received"] < 8 * len(rows) + rows.nbytes / 20
    )  # a height for each row, to draw the sample by


def test_both_workers_share_an_exact_pass(client, rng):
    x, labels = labelled(rng, (12_000, 12_000))
    with get_task_stream(client) as stream:
        gmmd.compare(x, labels, kernel=gmmd.Laplace(), method=FEW, client=client)
    _, fewer = sorted(tasks_by_worker(stream).values(), reverse=True)
    assert fewer >= tasks_by_worker(stream).total() / 8


def test_a_closed_client_is_named(cluster):
    with Client(cluster, set_as_default=False) as brief:
        result = gmmd.compare(X[:200], LABELS[:200], kernel=gmmd.Gaussian(), client=brief)
    assert "GMMD²" in str(result)
    with pytest.raises(gmmd.InputError, match="client is closed"):
        result.columns()


def test_an_error_on_a_worker_reaches_the_caller(client):
    def kernel(a, b, caller=os.getpid()):  # noqa: B008 (it must be the caller's)
        return a @ b.T * (1 if os.getpid() == caller else np.nan)

    with pytest.raises(gmmd.InputError, match="not finite"):
        gmmd.compare(X, LABELS, kernel=kernel, client=client)


def test_an_address_is_not_a_client():
    with pytest.raises(gmmd.InputError, match=r"takes a distributed\.Client"):
        gmmd.compare(X, LABELS, client="scheduler")


@pytest.mark.parametrize("engine", [gmmd.Exact(), gmmd.Features(32)], ids=["exact", "features"])
def test_a_worker_that_dies_in_mid_run_changes_nothing(client, tmp_path, engine):
    died, calls = tmp_path / "died", Counter()

    def kernel(a, b, caller=os.getpid()):  # noqa: B008 (it must be the caller's)
        calls["all"] += 1
        if os.getpid() != caller and calls["all"] > 2 and not died.exists():
            died.touch()
            os._exit(1)
        return np.tanh(a) @ np.tanh(b).T

    client.wait_for_workers(2, timeout=120)
    options = {"by": LABELS, "kernel": kernel, "engine": engine, "method": FEW}
    found = gmmd.compare(da.from_array(X, chunks=1500), client=client, **options)
    assert died.exists()
    assert_same(found, gmmd.compare(X, **options))


@pytest.mark.parametrize("form", ["csv", "parquet", "merged", "pooled"])
def test_awkward_streams_on_a_cluster(client, tmp_path, monkeypatch, form):
    monkeypatch.setattr("gmmd.io.chunks.CHUNK_ROWS", 700)
    frame = FRAME.assign(a=FRAME.a.mask(FRAME.b > 1), site=FRAME.site.map("site {}".format))
    sites = dd.from_pandas(frame[["site"]].drop_duplicates(), npartitions=2)
    frame.to_csv(tmp_path / "csv", index=False)
    frame.to_parquet(tmp_path / "parquet")
    data = {
        "merged": dd.from_pandas(frame, npartitions=3).merge(sites, on="site", broadcast=False),
        "pooled": [frame[:1000], dd.from_pandas(frame[1000:], npartitions=2)],
    }.get(form, gmmd.File(tmp_path / form, stream=True))
    client.wait_for_workers(2, timeout=120)
    options = {"by": "arm", "groups": [0, 2], "engine": gmmd.Features(64), "method": FEW}
    found, expected = gmmd.compare(data, client=client, **options), gmmd.compare(frame, **options)
    assert str(found.schema) == str(expected.schema)
    assert found.statistic == pytest.approx(expected.statistic, abs=1e-6)
    assert len(found.typical_rows(1)) == 2
