"""The tile loop on other array libraries. array-api-strict refuses to mix its devices or NumPy's arrays."""

import sys

import array_api_strict as strict
import numpy as np
import pandas as pd
import pytest
from literal import labelled
from scipy.sparse import csr_array

import gmmd
from gmmd.geometry.devices import Device
from gmmd.kernels import KERNELS

FEW = gmmd.Permutation(199)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=["strict", "torch"])
def on_device(request, monkeypatch):
    """Calls a function of gmmd with its tiles on a device, and checks that they were."""
    if request.param == "torch":
        convert, options = request.getfixturevalue("torch").asarray, {"device": "cpu:0"}
    else:
        convert, options = lambda x: strict.asarray(x, device=strict.Device("device1")), {}
    fetched, get = [], Device.get
    monkeypatch.setattr(Device, "get", lambda self, array: fetched.append(type(array)) or get(self, array))

    def call(function, x, **others):
        fetched.clear()
        result = function(convert(x), **options, **others)
        assert type(convert(x)) in fetched
        return result

    return call


def check(on_device, x, labels, **options):
    options = {"by": labels, "method": FEW, **options}
    found, expected = on_device(gmmd.compare, x, **options), gmmd.compare(x, **options)
    assert found.statistic == pytest.approx(expected.statistic, abs=1e-6 if len(x) > 2048 else 1e-10)
    assert found.pvalue == pytest.approx(expected.pvalue, abs=0.0051 if len(x) > 2048 else 1e-9)
    return found, expected


@pytest.mark.parametrize("kernel", ["auto", *KERNELS, gmmd.Matern(nu=2.5), gmmd.Energy(0.5)], ids=str)
@pytest.mark.parametrize("sizes", [(7, 30, 60), (900, 1200)], ids=["float64", "float32"])
def test_kernels(on_device, rng, kernel, sizes):
    x, labels = labelled(rng, sizes, 6, shift=0.04)
    x[::50] = x[0]
    check(on_device, x, labels, kernel=kernel)


@pytest.mark.parametrize("engine", [gmmd.Exact(), gmmd.Features(40)], ids=["exact", "features"])
@pytest.mark.parametrize("design", ["free", "batches", "pairs", "clusters"])
def test_designs_and_engines(on_device, rng, design, engine):
    place = np.arange(600)
    options = {
        "free": {},
        "batches": {"strata": place // 200},
        "pairs": {"strata": place // 2},
        "clusters": {"clusters": place % 80},
    }[design]
    check(on_device, rng.normal(size=(600, 3)), place % 2, engine=engine, **options)


@pytest.mark.parametrize("metric", ["cosine", "correlation", "sqeuclidean", "seuclidean", "mahalanobis"])
def test_metrics(on_device, rng, metric):
    check(on_device, *labelled(rng, (40, 50), 5, shift=0.2), metric=metric)


def test_far_clusters_under_a_narrow_kernel(on_device, rng):
    x, labels = labelled(rng, (150, 150), shift=0.2)
    check(on_device, x + 1e6 * rng.integers(2, size=(300, 1)), labels, kernel=gmmd.Gaussian(1), scale=False)


def test_follow_ups(on_device, rng):
    x, labels = labelled(rng, (100, 120, 140), shift=0.3)
    found, expected = check(on_device, x, labels)
    for name in ("pairwise", "columns", "typical_rows"):
        pd.testing.assert_frame_equal(getattr(found, name)().to_frame(), getattr(expected, name)().to_frame())
    np.testing.assert_allclose(found.witness(x[:9]), expected.witness(x[:9]), atol=1e-12)
    assert str(found) == str(expected)


def test_the_papers_statistics(on_device, rng):
    x, labels = labelled(rng, (100, 120, 140), shift=0.1)
    found, expected = check(on_device, x, labels, method=gmmd.Normal())
    assert found.z == pytest.approx(expected.z)
    options = {"by": labels, "estimator": "weighted"}
    assert on_device(gmmd.estimate, x, **options) == pytest.approx(gmmd.estimate(x, **options))


@pytest.mark.parametrize(
    "options", [{"metric": "cityblock"}, {"kernel": np.inner}], ids=["metric", "function"]
)
def test_what_a_device_cannot_do_is_refused_with_a_way_out(rng, options):
    x, labels = labelled(rng, (10, 10))
    with pytest.raises(gmmd.InputError, match="device='cpu'"):
        gmmd.compare(strict.asarray(x), labels, **options)
    found = gmmd.compare(strict.asarray(x), labels, device="cpu", **options)
    assert found.statistic == gmmd.compare(x, labels, **options).statistic


def test_a_device_without_float64_leaves_the_work_to_the_host(rng):
    x, labels = labelled(rng, (10, 10))
    x = x.astype(np.float32)
    found = gmmd.compare(strict.asarray(x, device=strict.Device("no_float64")), labels)
    assert found.statistic == gmmd.compare(x, labels).statistic


def test_a_missing_library_says_what_to_install(rng, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(gmmd.InputError, match="pip install torch"):
        gmmd.compare(*labelled(rng, (5, 5)), device="cuda")


@pytest.mark.parametrize("name", ["cuda:99", "gpu", "meta", "xla"])
def test_a_missing_device_says_what_to_install(torch, rng, name):
    with pytest.raises(gmmd.InputError, match=f"cannot use device='{name}'.*Install a build of torch"):
        gmmd.compare(*labelled(rng, (5, 5)), device=name)


def test_sparse_rows_stay_off_a_device(torch, rng):
    x, labels = labelled(rng, (10, 10))
    with pytest.raises(gmmd.InputError, match="dense rows"):
        gmmd.compare(csr_array(x), labels, device="cpu:0")


@pytest.mark.parametrize("dtype", ["float64", "float32", "bfloat16", "int64"])
def test_host_tensors_are_ordinary_input(torch, rng, dtype):
    x, labels = labelled(rng, (30, 40), shift=0.3)
    tensor = torch.asarray(10 * x, requires_grad=True).to(getattr(torch, dtype))
    found = gmmd.compare(tensor, torch.asarray(labels), metric="cityblock")
    expected = gmmd.compare(tensor.detach().double().numpy(), labels, metric="cityblock")
    assert (found.statistic, found.pvalue) == (expected.statistic, expected.pvalue)


@pytest.mark.parametrize("setting", ["tf32", "autocast"])
def test_products_never_run_in_reduced_precision(torch, rng, request, setting):
    x, labels = labelled(rng, (1100, 1100), 20, shift=0.3)
    options = {"by": labels, "kernel": gmmd.Gaussian(), "method": FEW, "threads": 1}
    if setting == "tf32":
        request.addfinalizer(lambda: torch.set_float32_matmul_precision("highest"))
        torch.set_float32_matmul_precision("medium")
    with torch.autocast("cpu", enabled=setting == "autocast"):
        found = gmmd.compare(x, device="cpu:0", **options)
    assert found.statistic == pytest.approx(gmmd.compare(x, **options).statistic, abs=1e-6)
    assert found.passes.space.device.put(np.ones(1, np.float32)).dtype == torch.float64


def test_a_tensor_comes_to_the_host_without_dlpack(torch, monkeypatch):
    """DLPack cannot leave the current GPU, and before PyTorch 2.9 it cannot copy between devices at all."""
    monkeypatch.setattr(torch.Tensor, "__dlpack__", lambda *_, **__: pytest.fail("DLPack was used"))
    x, labels = labelled(np.random.default_rng(0), (20, 20))
    assert gmmd.estimate(torch.tensor(x), labels, device="cpu:0") == pytest.approx(gmmd.estimate(x, labels))
