"""The two entry points."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from gmmd import pipeline
from gmmd.arrays import Floats
from gmmd.data.factors import Factor
from gmmd.data.samples import Opened
from gmmd.engine.engines import Engine
from gmmd.errors import bad_option
from gmmd.explain.effects import effect_of
from gmmd.geometry.metrics import Metric
from gmmd.options import Options
from gmmd.result import Result
from gmmd.stats.effect import Estimator, naive_estimate
from gmmd.stats.methods import Method, Permutation
from gmmd.stats.paper import WeightedTest, Weights, alternating
from gmmd.workers import one_blas_thread


def compare(
    data: Any,
    by: Any = None,
    *,
    columns: Any = None,
    include: Any = None,
    exclude: Any = None,
    groups: Any = None,
    metadata: Any = None,
    layer: str | None = None,
    obsm: str | None = None,
    strata: Any = None,
    clusters: Any = None,
    covariates: Any = None,
    time: Any = None,
    kernel: Any = "auto",
    metric: Metric = "euclidean",
    scale: bool | None = None,
    transform: str | Sequence[str] | Literal[False] | None = None,
    depth: int | None = None,
    missing: Literal["keep", "drop", "zero", "raise"] = "keep",
    na_values: Any = None,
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
        columns: The columns to compare. By default all but counters, IDs and dates.
        include: Columns to compare beside the usual ones.
        exclude: Columns to leave out.
        groups: The groups to compare; by default all.
        metadata: A table or file, joined to the rows by ID, that holds `by`, `strata` and `clusters`.
        layer: The AnnData layer to use in place of `.X`, or "raw".
        obsm: The AnnData `.obsm` entry to use in place of `.X`.
        strata: Batches, blocks or pairs, like `by`. Labels swap only within one.
        clusters: Subjects with several rows, like `by`. Each is one observation. False says that the
            rows are independent.
        covariates: Names of columns, or an array or frame: the groups are compared at equal values of these.
        time: A column's name, one time a row, or True if the rows are in time order: neighbours may be alike. By
            default, a date in the data if the groups keep to stretches of it. False says that rows are independent.
        kernel: "auto" fuses several views. Otherwise one kernel, or a list to fuse.
        metric: Any distance that SciPy knows, "aitchison" or "quantitative-jaccard".
        scale: False keeps the columns' own units. By default the Euclidean and city-block metrics put them
            on a common scale.
        transform: For counts: "proportions", "hellinger", "clr" or "rarefy", or "rarefy" and then another. False
            says that the rows' totals are part of the question.
        depth: The reads a row to rarefy to; by default the smallest total. Rows with fewer are left out.
        missing: "keep" treats a blank as a value of its own; "drop" leaves its row out; "zero" makes a blank
            number 0; "raise" refuses it.
        na_values: More words or numbers that mean a blank, or a dict of them by column. A * is any text.
        method: `Permutation()`, `Moments()` or `Normal()`.
        engine: `Exact()` or `Features()`; by default the first up to 60,000 rows, and then the second.
        device: A PyTorch device such as "cuda"; by default, where the data is.
        threads: How many to use; by default one a core. The answer does not depend on it.
        client: A `distributed.Client`, to work on a Dask cluster.
        rng: A seed or a Generator; None for fresh entropy.

    Raises:
        InputError: The data or the options cannot be used. It is a ValueError.
    """
    options = Options.of(data, kernel, metric, scale, method or "", engine, device, threads, client, rng)
    labels = {
        "by": by,
        "strata": strata,
        "clusters": clusters,
        "metadata": metadata,
        "groups": groups,
        "covariates": covariates,
        "time": time,
    }
    table = {"columns": columns, "include": include, "exclude": exclude, "layer": layer, "obsm": obsm}
    cells = {"missing": missing, "na_values": na_values, "transform": transform, "depth": depth}
    return pipeline.compare(data, options, **labels, **table, **cells)


@one_blas_thread()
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
    options = Options.of(data, kernel, metric, scale, None, engine, device, threads, client, rng)
    kernels = options.kernels
    if estimator not in ("unbiased", "naive", "weighted"):
        raise bad_option(f"estimator= takes 'unbiased', 'naive' or 'weighted', not {estimator!r}.")
    if kernels and len(kernels) > 1:
        raise bad_option("An estimate takes one kernel.")
    has_design = any(
        own is not None and own is not False
        for own in map(table.get, ("strata", "clusters", "covariates", "time"))
    )
    if estimator != "unbiased" and has_design:
        raise bad_option(
            "Only the unbiased estimator takes a design, such as strata; the paper's assume independent rows."
        )
    if estimator != "weighted" and (gamma, weights) != (0.5, alternating):
        raise bad_option("gamma= and weights= belong to estimator='weighted'.")
    if kernels and estimator == "weighted":
        options = replace(options, kernels=[kernels[0].literal()])
    reading = {"by": by, **table}
    samples, passes, _ = pipeline.settled(Opened.of(data, options.workers, reading), options, reading)
    shares = None if eta is None else _checked_eta(eta, samples.groups)
    if estimator == "weighted":
        return WeightedTest(passes.summary_with_row_means(shares), weights, gamma).as_printed()
    if estimator == "naive":
        return naive_estimate(passes.summary, passes.summary.bins.eta if shares is None else shares)
    if shares is not None and passes.design.covariates is not None:
        raise bad_option("eta= does not go with covariates that are numbers.")
    if shares is None and passes.design.has_contrast:
        return effect_of(passes).statistic
    return Estimator(passes.summary.bins, shares)(passes.summary.apart())


def _checked_eta(eta: Any, groups: Factor) -> Floats:
    fault = bad_option(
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
