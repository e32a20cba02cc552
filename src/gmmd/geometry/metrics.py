"""Metrics by name: which are Euclidean in disguise, and which rows they cannot take."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, Mask, as_dense, is_sparse, ratio
from gmmd.errors import InputError, bad_option
from gmmd.geometry.distances import Called, Euclidean, Geometry, SparseEuclidean
from gmmd.io.chunks import Rows

Metric: TypeAlias = str | Callable[[Floats, Floats], float]

SCALED = ("euclidean", "cityblock")
EUCLIDEAN = ("euclidean", "seuclidean", "mahalanobis", "aitchison")
# These take no negative values. The first are computed on presence and absence.
PRESENCE = ("jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath", "sokalmichener", "yule")
ABUNDANCE = ("braycurtis", "quantitative-jaccard", "jensenshannon")
_UNDEFINED_AT_ZERO = (*ABUNDANCE, "cosine", "correlation", "dice", "sokalsneath")
_ALIASES = {
    "euclidean": ("e", "eu", "euclid", "l2", "minkowski"),
    "cityblock": ("c", "cb", "cblock", "l1", "manhattan"),
    "seuclidean": ("s", "se"),
    "mahalanobis": ("mah", "mahal"),
    "braycurtis": ("bray", "bray-curtis"),
    "quantitative-jaccard": ("quantitative_jaccard", "quantitative jaccard", "ruzicka"),
    "jaccard": ("j", "ja", "jacc"),
    "dice": ("sorensen",),
    "jensenshannon": ("js",),
    "cosine": ("cos",),
    "correlation": ("co",),
}


def canonical(metric: Metric) -> Metric:
    if callable(metric):
        return metric
    name = str(metric).lower()
    return next((known for known, aliases in _ALIASES.items() if name in aliases), name)


def geometry_for(metric: Metric, sample: AnyArray, centre: Floats, factor: Floats) -> Geometry:
    """Whatever the metric takes from the data, it takes from the pooled sample, never from a tile."""
    product = SparseEuclidean if _stays_sparse(sample) else Euclidean
    if metric in ("euclidean", "sqeuclidean", "aitchison"):  # Aitchison's rows are log-ratios by now
        return product(centre, factor, squares_again=metric == "sqeuclidean")
    if metric in ("cosine", "correlation"):
        transform = partial(_unit_rows, centred=metric == "correlation")
        mean = np.asarray(transform(sample.astype(np.float64)).mean(axis=0))
        product = product if metric == "cosine" else Euclidean
        return product(mean, factor * 0.5**0.5, transform=transform, squares_again=True)
    if metric == "seuclidean":
        return product(centre, ratio(1.0, as_dense(sample).std(axis=0, ddof=1)))
    if metric == "mahalanobis":
        inverse = ratio(1.0, as_dense(sample).std(axis=0))  # so that units cannot look like redundancy
        values, vectors = np.linalg.eigh(np.atleast_2d(np.cov((as_dense(sample) * inverse).T)))
        if values[0] <= 1e-12 * values[-1]:
            raise bad_option("The Mahalanobis metric needs more rows than columns, and no redundant column.")
        whiten = partial(_whitened, centre=centre, basis=inverse[:, None] * vectors / np.sqrt(values))
        return Euclidean(np.zeros_like(centre), factor, transform=whiten)

    from scipy.spatial import distance

    cdist: Any = distance.cdist
    if metric == "quantitative-jaccard":
        return Called(partial(_quantitative_jaccard, cdist), 0 * centre, factor, is_metric=True)
    try:
        cdist(np.eye(2), np.eye(2), metric if isinstance(metric, str) else "euclidean")
    except ValueError:
        raise bad_option(f"There is no metric called {metric!r}.") from None
    return Called(partial(cdist, metric=metric), centre * (metric in SCALED), factor, is_metric=True)


def _quantitative_jaccard(cdist: Any, left: Floats, right: Floats) -> Any:
    """One less the sum of minima over the sum of maxima, as vegan has it."""
    bray_curtis = cdist(left, right, "braycurtis")
    return 2 * bray_curtis / (1 + bray_curtis)


def _stays_sparse(sample: AnyArray) -> bool:
    """A dense product is many times faster, and worth its memory for narrow rows that are not nearly empty."""
    count, width = sample.shape
    return is_sparse(sample) and width > 64 and (width > 8192 or sample.nnz < 0.04 * count * width)


def _unit_rows(block: AnyArray, centred: bool) -> AnyArray:
    if centred:
        block = as_dense(block)
        block = block - block.mean(axis=1, keepdims=True)
    scaled = block * (1 / np.sqrt((block * block).sum(axis=1)))[:, None]
    return scaled.tocsr() if is_sparse(scaled) else scaled


def _whitened(block: AnyArray, centre: Floats, basis: Floats) -> AnyArray:
    return (as_dense(block) - centre) @ basis


def check_rows(metric: Metric, rows: Rows, ids: Callable[[Ints], list[Any]]) -> None:
    """Refuse rows at which the metric is undefined."""
    if metric not in _UNDEFINED_AT_ZERO:
        return
    for span, faults in zip(rows.spans, rows.map(partial(_faults, metric)), strict=True):
        for fault, is_wrong in faults.items():
            if is_wrong.any():
                names = ", ".join(map(str, ids(span.start + np.flatnonzero(is_wrong)[:10])))
                advice = "Remove them or choose another metric."
                raise InputError(
                    f"The {metric} distance is undefined for rows that {fault}: {names}. {advice}"
                )


def _faults(metric: Metric, rows: AnyArray) -> dict[str, Mask]:
    low, high = as_dense(rows.min(axis=1)).ravel(), as_dense(rows.max(axis=1)).ravel()
    if metric == "correlation":
        return {"are constant": low == high}
    faults = {"are all zero": (low == 0) & (high == 0)}
    return faults if metric == "cosine" else {"have negative values": low < 0, **faults}
