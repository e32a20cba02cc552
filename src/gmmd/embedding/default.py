"""The default test's views and their weights. A new view is one more entry here.

Views that see the same differences cost little together, so a weight is a share of its own kind's. See
docs/methods.md, The default test.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import itemgetter

import numpy as np

from gmmd.arrays import Floats, Mask
from gmmd.embedding.axes import MOST_COLUMNS, Axes
from gmmd.embedding.fitting import fit_kernels
from gmmd.embedding.neighbourhoods import Neighbourhoods, neighbour_radii
from gmmd.embedding.plan import Plan, View, with_distances
from gmmd.embedding.ranks import RankScores
from gmmd.embedding.space import ColumnSpace, Space
from gmmd.geometry.binned import Reducer
from gmmd.geometry.metrics import SCALED
from gmmd.io.chunks import Rows
from gmmd.kernels import Gaussian

LOCATION, SPREAD, SHAPE, LOCAL = "overall location", "spread", "shape", "local structure"
COLUMNS, CORRELATIONS = "single columns", "correlations"


def default_plan(space: Space, *, with_scans: bool = True, evened: Rows | None = None) -> Plan:
    """`evened` has about as many rows from each cluster, if their sizes differ.

    What is fitted mostly to large clusters suits them better than the others, which would pass for a difference.
    """
    with_landmarks = evened is None
    # A metric that ignores some differences, as the cosine ignores length, must not have them brought back.
    columns = space if isinstance(space, ColumnSpace) and space.metric in SCALED else None
    kernels = fit_kernels(space, [Gaussian(), Gaussian(_narrow_bandwidth(space))])
    kernel_views = [
        View(LOCATION, "the Gaussian kernel at the median distance", 0.7 if columns else 2.5),
        View(LOCAL, "a Gaussian kernel as narrow as the gaps between near neighbours", 1.0, 1),
    ]
    views = [
        View(SPREAD, "how far rows lie from all the others", 0.3 if columns else 1.0),
        View(LOCAL, "how closely rows crowd together", 1.0, 1),
    ]
    maps: list[Reducer] = []
    has_units = columns is not None and columns.scaled and _scales_differ(columns)
    if columns:
        columns = columns if evened is None else columns.refitted(evened)
        views += _rank_views(columns, maps)
        if 1 < len(columns.low) <= MOST_COLUMNS:
            views += _axis_views(columns, maps, has_units)
    if with_landmarks:
        views += _neighbourhood_views(space, maps, 0.5 if has_units else 1.0, "")
    if with_landmarks and columns and has_units:
        views += _neighbourhood_views(columns.unscaled(), maps, 0.8, ", in the columns' own units")
    return Plan(kernels, kernel_views, maps, [view for view in views if with_scans or not view.is_scan], True)


def for_covariates(plan: Plan, space: Space) -> Plan:
    """Covariates are removed best from the distances themselves, so those get two thirds of the weight."""
    plan, source = with_distances(plan, space)
    weight = sum(view.weight for view in plan.views)
    mean = View(LOCATION, "the mean moves, as PERMANOVA measures it", 2 * weight, source)
    spread = View(
        SPREAD, "how far rows lie from what the covariates predict", weight / 5, source, is_residual=True
    )
    return replace(plan, kernel_views=[*plan.kernel_views, mean], feature_views=[*plan.feature_views, spread])


def _narrow_bandwidth(space: Space) -> float:
    """Wide enough to hold a fiftieth of the rows, and a smaller share when there are thousands."""
    sampled = len(space.squared)
    rank = max(2, min(sampled // 50, 20 * sampled // space.count))
    radii = np.sort(neighbour_radii(space, [rank])[0])
    return float(np.sqrt(radii[len(radii) // 2] / 2))


def _scales_differ(space: ColumnSpace) -> bool:
    """Whether scaling may have buried a difference, as it does in principal-component scores."""
    inverses = np.sort(space.factor[space.factor > 0])
    return len(inverses) > 1 and bool(inverses[len(inverses) * 4 // 5] > 2.5 * inverses[0])


def _rank_views(space: ColumnSpace, maps: list[Reducer]) -> Iterator[View]:
    width = len(space.low)
    # Among thousands of columns, only a strong change in one can stand out.
    degrees = 4 if width <= 1000 else 2 if width <= 5000 else 1
    ranks = RankScores(space, degrees, least_varied=0 if width <= 5000 else min(10, len(space.squared) // 4))
    if not len(ranks.columns):
        return
    view = partial(View, source=len(maps))
    maps.append(ranks)
    is_number = space.is_number[ranks.columns]
    together = (
        (LOCATION, "the columns move the same way", 1.0),
        (SPREAD, "the columns widen or narrow together", 1.0),
        (SHAPE, "the columns skew the same way", 0.3),
        (SHAPE, "the columns' tails grow or shrink together", 0.8),
    )
    for degree, (name, detail, weight) in enumerate(together[: degrees if is_number.any() else 0]):
        yield view(name, detail if width > 1 else name, weight, pick=partial(_across, is_number, degree))
    if width == 1 and is_number.all():
        return
    first, higher = itemgetter(np.s_[:, :, 0]), itemgetter(np.s_[:, :, 1:])
    yield view(COLUMNS, "one column's location", 1.0, pick=first, is_scan=True)
    if width <= 5000:
        yield view(LOCATION, "many columns move, each its own way", 0.7, pick=first)
        yield view(COLUMNS, "one column's spread or shape", 0.5, pick=higher, is_scan=True)
        yield view(
            SPREAD, "many columns widen or narrow, each its own way", 0.4, pick=itemgetter(np.s_[:, :, 1])
        )
    if degrees > 2:
        yield view(
            SHAPE, "many columns change shape, each its own way", 0.2, pick=itemgetter(np.s_[:, :, 2:])
        )


def _across(columns: Mask, degree: int, sums: Floats) -> Floats:
    total: Floats = sums[:, :, degree] @ columns.astype(sums.dtype)
    return total


def _axis_views(space: ColumnSpace, maps: list[Reducer], has_units: bool) -> Iterator[View]:
    axes = Axes(space)
    if not len(axes.variances):
        return
    view = partial(View, source=len(maps))
    maps.append(axes)
    whitened, residuals = partial(axes.solved, power=0.5), partial(axes.solved, power=1.0)
    detail = "the mean moves, allowing for how the columns vary together"
    yield view(LOCATION, detail, 1.3, pick=whitened, keeps_scale=True, is_standard=True)
    if has_units:
        yield view(
            LOCATION, "the mean moves, in the columns' own units", 0.3, pick=axes.in_units, keeps_scale=True
        )
    yield view(COLUMNS, "one column departs from what the others predict", 0.5, pick=residuals, is_scan=True)
    yield view(CORRELATIONS, "the strength of the leading axis", 1.2, pick=itemgetter(np.s_[:, axes.width]))
    yield view(CORRELATIONS, "how the leading axes vary together", 0.7, pick=axes.products, is_standard=True)


def _neighbourhood_views(space: Space, maps: list[Reducer], weight: float, units: str) -> Iterator[View]:
    balls = Neighbourhoods(space, shares=(1 / 6, 1 / 24), patterns=(8, 48))
    view = partial(View, LOCAL, source=len(maps))
    maps.append(balls)
    for place, (size, share) in enumerate([("broad", 1.6), ("small", 1.0)]):
        if (basis := balls.bases[place]).size:
            detail = f"how rows fill {size} neighbourhoods{units}"
            yield view(detail, weight * share, pick=partial(_patterns, basis, place), keeps_scale=True)
    every_other = itemgetter(np.s_[:, 0, ::2])
    yield view(f"how rows fill one neighbourhood{units}", weight * 0.7, pick=every_other, is_scan=True)


def _patterns(basis: Floats, place: int, sums: Floats) -> Floats:
    return sums[:, place] @ basis
