"""The two entry points."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from gmmd.arrays import Floats
from gmmd.engine.devices import device_for
from gmmd.engine.engines import Engine, as_engine
from gmmd.engine.metrics import Metric
from gmmd.errors import InputError
from gmmd.files import load_samples
from gmmd.inference.effect import Estimator, naive_estimate
from gmmd.inference.methods import Method, Permutation, as_method, weighted_test
from gmmd.inference.paper import Weights, alternating
from gmmd.options import Placement, analysis_for, kernels_from, seed_from
from gmmd.output import input_files
from gmmd.results import Result
from gmmd.samples import Factor


def compare(
    data: Any,
    by: Any = None,
    *,
    columns: Any = None,
    exclude: Any = None,
    groups: Any = None,
    metadata: Any = None,
    layer: str | None = None,
    obsm: str | None = None,
    strata: Any = None,
    clusters: Any = None,
    kernel: Any = "auto",
    metric: Metric = "euclidean",
    scale: bool | None = None,
    missing: Literal["keep", "drop", "raise"] = "keep",
    method: Method | str = Permutation(),  # noqa: B008 (it is frozen)
    engine: Engine | str | None = None,
    device: str | None = None,
    threads: int | None = None,
    client: Any = None,
    rng: Any = 0,
) -> Result:
    """Test whether groups of rows come from the same distribution.

    Args:
        data: A list or dict with an array, frame or file for each group; or one array, frame, file,
            AnnData, `Distances` or `Gram`, with `by`.
        by: The name of the column that holds the groups, several names, or one label a row.
        columns: The columns to compare. By default all but counters, IDs, dates and free text.
        exclude: Columns to leave out.
        groups: The groups to compare; by default all.
        metadata: A table or file, joined to the rows by ID, that holds `by`, `strata` and `clusters`.
        layer: The AnnData layer to use in place of `.X`.
        obsm: The AnnData `.obsm` entry to use in place of `.X`.
        strata: Batches, blocks or pairs, like `by`. Labels swap only within one.
        clusters: Subjects with several rows, like `by`. Each is one observation.
        kernel: "auto" fuses several views. Otherwise one kernel, or a list to fuse.
        metric: Any distance that SciPy knows.
        scale: False keeps the columns' own units. By default the Euclidean and city-block metrics put them
            on a common scale.
        missing: "keep" treats a blank as a value of its own; "drop" leaves its row out; "raise" refuses it.
        method: `Permutation()`, `Moments()` or `Normal()`.
        engine: `Exact()` or `Features()`; by default the first up to 60,000 rows, and then the second.
        device: A PyTorch device such as "cuda"; by default, where the data is.
        threads: How many to use; by default one a core. The answer does not depend on it.
        client: A `distributed.Client`, to work on a Dask cluster.
        rng: A seed or a Generator; None for fresh entropy.

    Raises:
        InputError: The data or the options cannot be used. It is a ValueError.
    """
    kernels, method, seed = kernels_from(kernel), as_method(method), seed_from(rng)
    placement = Placement(as_engine(engine), device_for(device, data), threads, client)
    with placement.in_force():
        samples = load_samples(
            data,
            by,
            columns=columns,
            exclude=exclude,
            groups=groups,
            metadata=metadata,
            layer=layer,
            obsm=obsm,
            strata=strata,
            clusters=clusters,
            missing=missing,
        )
        analysis = analysis_for(samples, kernels, metric, scale, method, placement, seed)
        statistic = Estimator(analysis.summary.bins)(analysis.summary.apart())
        return Result(statistic, method, method.run(analysis), analysis, input_files(data, metadata))


def estimate(
    data: Any,
    by: Any = None,
    *,
    estimator: Literal["unbiased", "naive", "weighted"] = "unbiased",
    eta: Any = None,
    gamma: float = 0.5,
    weights: Weights = alternating,
    kernel: Any = "auto",
    metric: Metric = "euclidean",
    scale: bool | None = None,
    engine: Engine | str | None = None,
    device: str | None = None,
    threads: int | None = None,
    client: Any = None,
    rng: Any = 0,
    **table: Any,
) -> float:
    """Estimate GMMD² without a test, from every pair of rows unless `engine` says otherwise.

    Args:
        estimator: "unbiased"; "naive", the paper's (1); or "weighted", its T̂(n,γ) on the rows in the order given.
        eta: Definition 1's weights, in the groups' order or by label. By default the groups' shares.
        gamma: The weighted estimator's γ.
        weights: `weights(count, gamma)` gives a group's sequence, which must meet the paper's A3 to A5.
        kernel: One kernel; "auto" is the Gaussian at the median bandwidth.
        table: `compare`'s options on columns, groups, blanks and designs. The others mean the same too.
    """
    kernels = kernels_from(kernel)
    placement = Placement(as_engine(engine), device_for(device, data), threads, client)
    if estimator not in ("unbiased", "naive", "weighted"):
        raise InputError(f"estimator= takes 'unbiased', 'naive' or 'weighted', not {estimator!r}.")
    if kernels and len(kernels) > 1:
        raise InputError("An estimate takes one kernel.")
    if estimator != "unbiased" and any(table.get(name) is not None for name in ("strata", "clusters")):
        raise InputError(
            "Only the unbiased estimator takes strata or clusters; the paper's assume independent rows."
        )
    if estimator != "weighted" and (gamma, weights) != (0.5, alternating):
        raise InputError("gamma= and weights= belong to estimator='weighted'.")
    if kernels and estimator == "weighted":
        kernels = [kernels[0].literal()]
    with placement.in_force():
        samples = load_samples(data, by, **table)
        shares = None if eta is None else _checked_eta(eta, samples.groups)
        analysis = analysis_for(samples, kernels, metric, scale, None, placement, seed_from(rng))
        if estimator == "weighted":
            return weighted_test(analysis, shares, weights, gamma).as_printed()
        summary = analysis.summary
        if estimator == "naive":
            return naive_estimate(summary, summary.bins.eta if shares is None else shares)
        return Estimator(summary.bins, shares)(summary.apart())


def _checked_eta(eta: Any, groups: Factor) -> Floats:
    fault = InputError(
        f"eta must hold a positive weight for each of the {len(groups.labels)} groups, adding up to 1."
    )
    try:
        by_label = hasattr(eta, "keys")
        values = np.array([eta[label] for label in groups.labels] if by_label else eta, dtype=np.float64)
    except (KeyError, TypeError, ValueError):
        raise fault from None
    if values.shape != (len(groups.labels),) or not (values > 0).all() or not abs(values.sum() - 1) < 1e-6:
        raise fault
    return values
