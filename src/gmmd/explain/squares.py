"""Sums of squares as PERMANOVA has them (McArdle and Anderson, 2001), for any columns over the units."""

from dataclasses import replace
from functools import partial

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, ratio, sum_by
from gmmd.data.samples import Samples
from gmmd.data.variables import Variable
from gmmd.design.blocks import MOST_UNITS
from gmmd.design.regression import Nuisance, beyond, indicators, side_by_side
from gmmd.embedding.plan import DISTANCES, Plan, plan_for
from gmmd.engine.passes import Passes
from gmmd.engine.units import binned, summary_in
from gmmd.explain.adjusted import UnitSums
from gmmd.geometry.distances import Euclidean, Geometry
from gmmd.stats.effect import Anova, anova

_BINS = 64


def squared_passes(passes: Passes) -> Passes:
    """Under the one kernel whose sums of squares are reported."""
    plan = plan_for(passes.space, [DISTANCES]) if passes.plan.is_adaptive else Plan([passes.plan.first], [])
    return replace(passes, plan=plan)


class Squares:
    """From coordinates where there are any, which is exact in linear time, and otherwise from the engine."""

    def __init__(self, passes: Passes) -> None:
        self.passes, self.count = squared_passes(passes), len(passes.design.group)
        geometry, kernel = passes.space.geometry, self.passes.plan.first.kernels[0]
        is_plain = (
            type(geometry) is Euclidean and not geometry.squares_again and passes.design.unit_of_row is None
        )
        self.has_coordinates = is_plain and kernel == DISTANCES

    def of(self, columns: Floats) -> tuple[Floats, float]:
        """Those of each orthonormal column, all orthogonal to the intercept, and the total about the mean."""
        passes, everyone = self.passes, np.arange(self.count)
        if self.has_coordinates:
            found = passes.rows.map(
                partial(_products, passes.space.geometry), (columns[span] for span in passes.rows.spans)
            )
            products, sums, squares = (sum(own) for own in zip(*found, strict=True))
            return np.vecdot(products, products), float(squares - np.vdot(sums, sums) / self.count)
        if self.count <= MOST_UNITS:
            whole = UnitSums(passes).summary.whole()
            return np.vecdot(columns.T, (whole @ columns).T) / 2, float(
                np.trace(whole) - whole.sum() / self.count
            ) / 2
        summaries = (
            summary_in(passes, binned(passes, everyone, everyone % _BINS, own)) for own in (None, *columns.T)
        )
        plain = next(summaries)
        total = float(plain.selves().sum() - plain.whole().sum() / self.count)
        return np.array([own.whole().sum() for own in summaries]) / 2, total / 2


def _products(geometry: Geometry, rows: AnyArray, columns: Floats) -> tuple[Floats, Floats, float]:
    points = geometry.prepare(rows, np.arange(rows.shape[0]))
    coordinates = points.ready[:, :-2]
    return columns.T @ coordinates, coordinates.sum(axis=0), float(points.norms.sum())


def anova_of(samples: Samples, passes: Passes) -> Anova:
    """With covariates, the groups come last in a linear model, and R² is a share of the total."""
    passes = passes.by_row
    design = passes.design
    if not samples.covariates and not (
        design.is_free and Squares(passes).has_coordinates and design.n_groups <= 12
    ):
        return anova(squared_passes(passes).summary if passes.plan.is_adaptive else passes.summary)
    count, cluster = len(design.group), design.unit_of_row
    variables = [*samples.covariates, *([Variable.of("", samples.strata)] if samples.strata else [])]
    nuisance = Nuisance.of(variables, samples.rows.count)
    columns = (nuisance if cluster is None else nuisance.by_cluster(cluster)).columns
    before = beyond(ones := np.full((count, 1), count**-0.5), columns)
    tested = beyond(side_by_side([ones, before], count), indicators(design.group))
    found, total = Squares(passes).of(side_by_side([before, tested], count))
    between, within = float(found[before.shape[1] :].sum()), total - float(found.sum())
    between, within = (0.0 if abs(own) <= 1e-12 * total else own for own in (between, within))
    mean_within = within / max(count - 1 - len(found), 1)
    f = between / tested.shape[1] / mean_within if within else float("inf") if between else float("nan")
    return Anova(between, within, f, float(ratio(between, total)))


def without_covariates(samples: Samples, values: Floats, rows: Ints | None = None) -> Floats:
    """Columns over these rows, by default all, less what the covariates add to each group's mean."""
    if not samples.covariates or not len(values):
        return values
    columns = Nuisance.of([own.taken(rows) for own in samples.covariates], len(values)).columns
    group = np.unique_inverse(samples.groups.taken(rows).codes).inverse_indices
    sizes = np.bincount(group)
    within = columns - (sum_by(columns, group, len(sizes)) / sizes[:, None])[group]
    slopes = np.linalg.pinv(within.T @ within, rtol=1e-10, hermitian=True) @ (within.T @ values)
    return np.asarray(values - (columns - columns.mean(axis=0)) @ slopes)
