"""What is tested and what is adjusted for, as columns over the units. See docs/methods.md, Covariates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from gmmd.arrays import Floats, Ints, ratio, sum_by
from gmmd.data.variables import Variable
from gmmd.limits import check_limit

_MOST_FREEDOM = 10  # of one spline
_PROPENSITY_UNITS = 100  # with fewer, its spline costs more power than it removes bias
_MOST_VALUES, _CELLS = 200, 1 << 26
_MOST_STRATA = 32  # more are taken out by their means, and flipped whole


class Nuisance(NamedTuple):
    """What a test is adjusted for."""

    columns: Floats  # as they enter a linear model, without the intercept
    curves: Floats  # the continuous variables among them, along which the rows may also bend
    is_additive: bool = False  # products of the columns are what is tested, so cannot be adjusted for

    @classmethod
    def of(cls, variables: Sequence[Variable], count: int) -> Self:
        curves = [columns_of(own) for own in variables if not own.is_categorical]
        return cls(side_by_side(list(map(columns_of, variables)), count), side_by_side(curves, count))

    def taken(self, units: Ints) -> "Nuisance":
        return Nuisance(self.columns[units], self.curves[units], self.is_additive)

    def by_cluster(self, cluster: Ints) -> "Nuisance":
        """Their means, less those that are the same for every cluster."""
        sizes = np.bincount(cluster)
        means = (sum_by(own, cluster, len(sizes)) / sizes[:, None] for own in (self.columns, self.curves))
        columns, curves = (own[:, np.ptp(own, axis=0) > 1e-9] for own in means)
        return Nuisance(columns, curves, self.is_additive)


def columns_of(variable: Variable) -> Floats:
    """A number, standardised, or a 0/1 column for each level but the first."""
    if variable.levels is None:
        centred = variable.values - variable.values.mean()
        return ratio(centred, float(centred.std()))[:, None]
    return indicators(variable.as_factor().codes)


def indicators(codes: Ints) -> Floats:
    check_limit("cells of a model", len(codes) * int(codes.max()))
    return np.asarray(codes[:, None] == np.arange(1, codes.max() + 1), float)


def side_by_side(blocks: Sequence[Floats], count: int) -> Floats:
    return np.vstack([np.empty((0, count)), *(own.T for own in blocks)]).T  # whole columns, for speed


def orthonormal(columns: Floats, lengths: Floats | None = None) -> Floats:
    """A basis of their span. A direction is dropped if it is only rounding, beside columns of these lengths."""
    products = columns.T @ columns
    scale = ratio(1.0, np.sqrt(products.diagonal()) if lengths is None else lengths)
    values, vectors = np.linalg.eigh(products * scale * scale[:, None])
    kept = values > 1e-11 * max(values.max(initial=0), 1)
    basis: Floats = ((vectors[:, kept] * scale[:, None] / np.sqrt(values[kept])).T @ columns.T).T
    return basis if values[kept].min(initial=1) > 1e-7 else orthonormal(basis)


def beyond(basis: Floats, columns: Floats) -> Floats:
    """A basis of what the columns add to an orthonormal one."""
    return orthonormal(columns - basis @ (basis.T @ columns), np.linalg.norm(columns, axis=0))


def _spline(values: Floats, freedom: int) -> Floats:
    """The curved part of a natural cubic spline (Hastie, Tibshirani and Friedman, 2009, equation 5.4)."""
    some = np.sort(values[:: len(values) // 4096 + 1]) if len(values) > 1 << 16 else np.sort(values)
    shares = np.linspace(0.02, 0.98, freedom + 1)
    knots = np.unique(some[(shares * len(some)).astype(int)])
    if len(knots) < 3:
        return np.empty((len(values), 0))
    cubes = np.maximum(values - knots[:, None], 0)
    cubes *= cubes * cubes
    steps = (cubes[:-1] - cubes[-1]) / (knots[-1] - knots[:-1, None])
    return np.asarray(steps[:-1] - steps[-1]).T


def _bends(nuisance: Nuisance, tested: Floats) -> list[Floats]:
    """Splines, products, and a spline of the propensity: more of them the more units there are."""
    (count, width), curves = nuisance.columns.shape, list(nuisance.curves.T)
    if not curves:
        return []
    freedom = int(np.clip(min(count**0.3, count / (6 * len(curves))), 1, _MOST_FREEDOM))
    found, spare = [], count / 3
    for own in curves:
        # A number with few values may only number the batches, so each value gets a column.
        most = min(count / 5, spare, _MOST_VALUES, _CELLS / count)
        is_few = all(len(np.unique(some)) <= most for some in (own[:4096], own))
        found.append(indicators(np.unique_inverse(own).inverse_indices) if is_few else _spline(own, freedom))
        spare -= found[-1].shape[1]
    if nuisance.is_additive:
        return found
    room = count / 4 - width - sum(own.shape[1] for own in found)
    products = list(combinations(range(width), 2))
    if len(products) <= min(room, 45):
        found += [(nuisance.columns[:, a] * nuisance.columns[:, b])[:, None] for a, b in products]
    if width > 1 and count >= _PROPENSITY_UNITS and room > freedom:
        centred = nuisance.columns - nuisance.columns.mean(axis=0)
        fitted = (basis := orthonormal(centred)) @ np.linalg.svd(basis.T @ tested, full_matrices=False)[0][
            :, :1
        ]
        found.append(_spline(fitted[:, 0] * np.sqrt(count), min(freedom, 5)))
    return found


@dataclass(frozen=True)
class Contrast:
    """The tested columns, with everything else projected off. Both sets of columns are orthonormal."""

    units: Ints  # those that take part, in the order of their strata
    tested: Floats
    emphasis: Floats  # of each tested column in the effect
    basis: Floats
    plain: Floats  # a few columns that explain most of what the basis does
    stratum: Ints
    is_blocked: bool  # the strata are not in the basis, but are taken out by their means
    flips_strata: bool  # a stratum's units are not exchangeable, so cannot be shuffled
    has_covariates: bool
    weight: Floats
    kept_share: float  # of the tested columns' variation

    @classmethod
    def of(
        cls,
        units: Ints,
        tested: Floats,
        nuisance: Nuisance,
        stratum: Ints | None,
        form: Floats | None = None,
        *,
        whole_strata: bool = False,
        weight: Floats | None = None,
    ) -> Self:
        """The columns are over these units. The effect is the quadratic `form` in the tested ones' coefficients."""
        weight = np.ones(len(units)) if weight is None else weight
        if stratum is None:
            stratum = np.zeros(len(units), np.intp)
        else:
            order = np.argsort(stratum, kind="stable")
            units, tested, nuisance, weight = (
                units[order],
                tested[order],
                nuisance.taken(order),
                weight[order],
            )
            stratum = np.unique_inverse(stratum[order]).inverse_indices
        count, n_strata, ones = len(units), int(stratum[-1]) + 1, np.ones(len(units))
        is_blocked = whole_strata or n_strata > _MOST_STRATA or (n_strata > 8 and count < 4 * n_strata)
        constants = [] if is_blocked else [ones[:, None], indicators(stratum)]
        columns = side_by_side([*constants, nuisance.columns, *_bends(nuisance, tested)], count)
        if np.ptp(weight):
            columns, tested = columns * weight[:, None], tested * weight[:, None]
        lengths = np.sqrt(np.einsum("ij,ij->j", columns, columns)) if is_blocked else None
        columns = _demeaned(columns, stratum, weight) if is_blocked else columns
        plain = columns[:, : min(12, nuisance.columns.shape[1] + n_strata * (not is_blocked))].copy()
        empty = np.empty((count, 0))
        found = cls(
            units,
            empty,
            ones[:0],
            orthonormal(columns, lengths),
            plain,
            stratum,
            is_blocked,
            whole_strata,
            bool(nuisance.columns.size),
            weight,
            0.0,
        )
        left = found.residual(found.residual(tested))
        axes = orthonormal(left, np.linalg.norm(tested, axis=0))
        inverse = np.linalg.pinv(axes.T @ left)
        emphasis, turn = np.linalg.eigh(
            inverse.T @ (np.eye(tested.shape[1]) if form is None else form) @ inverse
        )
        share = ratio(float(np.vdot(left, left)), float(np.sum(_demeaned(tested, stratum, weight) ** 2)))
        return replace(found, tested=axes @ turn, emphasis=emphasis, kept_share=float(share))

    @property
    def freedom(self) -> int:
        """What is left to judge the noise by."""
        strata = (int(self.stratum[-1]) + 1) * self.is_blocked
        return int(len(self.units) - strata - self.basis.shape[1] - self.tested.shape[1])

    def residual(self, columns: Floats) -> Floats:
        columns = _demeaned(columns, self.stratum, self.weight) if self.is_blocked else columns
        return np.asarray(columns - self.basis @ (self.basis.T @ columns))

    def projected(self, kernel: Floats) -> Floats:
        """The residual of a symmetric matrix along both of its sides."""
        return self.residual(self.residual(kernel).T)

    def weighted(self, weight: Floats) -> Self:
        """The same for units that are each multiplied by a weight."""
        basis = self.basis * weight[:, None]
        basis = orthonormal(_demeaned(basis, self.stratum, weight) if self.is_blocked else basis)
        found = replace(self, basis=basis, weight=weight)
        return replace(found, tested=orthonormal(found.residual(self.tested * weight[:, None])))

    def with_tested_adjusted_for(self) -> Self:
        return replace(self, basis=np.hstack([self.basis, self.tested]))


def _demeaned(columns: Floats, stratum: Ints, weight: Floats) -> Floats:
    if not columns.size:
        return columns
    sums = (
        sum_by(columns * weight[:, None], stratum, int(stratum[-1]) + 1)
        if stratum[-1]
        else weight[None] @ columns
    )
    return np.asarray(columns - weight[:, None] * (sums / np.bincount(stratum, weight**2)[:, None])[stratum])
