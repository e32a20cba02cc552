"""The one way from passes over the rows to a p-value, whatever the design."""

from collections.abc import Sequence

import numpy as np

from gmmd.design.regression import Contrast, Nuisance, indicators
from gmmd.design.relabelling import smallest_pvalue
from gmmd.engine.passes import Passes
from gmmd.errors import bad_design
from gmmd.explain.adjusted import Adjusted, UnitSums, adjusted
from gmmd.explain.in_time import ByBlock, Units
from gmmd.stats.methods import Method, Significance

LEAST_FREEDOM = 2
LEAST_SHARE = 0.01  # of the groups' contrasts that the covariates must leave


def significance_of(passes: Passes, method: Method) -> Significance:
    if passes.design.is_adjusted:
        return groups_adjusted(passes).significance(method)
    summary = passes.summary_with_row_means() if method.needs_row_means else passes.summary
    return method.test(summary, passes.plan, passes.seed, passes.rows.workers)


def groups_adjusted(passes: Passes, pair: Sequence[int] | None = None) -> Adjusted:
    """The contrast of all the groups, which is kept, or that of two on their own rows."""
    design = passes.design
    if Adjusted not in passes.kept:
        units = Units.of(design.blocks, design.cell, design.covariates) if design.blocks else None
        sums = UnitSums(units.passes(passes)) if units else UnitSums(passes, design.covariates is None)
        passes.kept[Adjusted] = _adjusted(sums, sums.passes, units), units
    found: Adjusted
    found, units = passes.kept[Adjusted]
    return found if pair is None else _adjusted(found.sums, found.passes.among(pair), units)


def _adjusted(sums: UnitSums, passes: Passes, in_time: Units | None) -> Adjusted:
    design = passes.design
    units = np.flatnonzero(design.comparable(passes.chosen).ravel()[design.cell])
    codes = np.unique_inverse(design.group[units]).inverse_indices
    weight = np.ones(len(units)) if in_time is None else in_time.weight[units]
    eta = np.bincount(codes, weight**2) / (weight @ weight)
    weights = eta[:, None] + eta
    form = (np.diag(weights.sum(axis=1)) - weights)[1:, 1:]  # GMMD², in the differences from the first group
    nuisance = design.covariates or Nuisance.of([], len(design.group))
    nuisance = nuisance if len(units) == len(design.group) else nuisance.taken(units)
    stratum = None if design.stratum is None else design.stratum[units]
    contrast = Contrast.of(units, indicators(codes), nuisance, stratum, form, weight=weight)
    if design.covariates and contrast.kept_share < LEAST_SHARE:
        raise bad_design(
            "The covariates all but determine the groups, so there are no rows to compare at equal values of "
            "them. Leave out the covariate that does."
        )
    if design.covariates and contrast.freedom < LEAST_FREEDOM:
        raise bad_design(
            f"{len(units):,} units are too few for these groups and covariates. Use fewer covariates."
        )
    floor = smallest_pvalue(passes.binning.bins) if len(units) <= 64 or np.bincount(codes).min() < 3 else 0.0
    return adjusted(sums, contrast, floor) if in_time is None else ByBlock(sums, contrast, floor, in_time)
