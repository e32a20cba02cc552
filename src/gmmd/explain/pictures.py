"""The numbers behind the pictures: a map of the rows, columns by group, and the null distribution."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, as_dense, ratio, slices, sum_by
from gmmd.data.samples import Samples
from gmmd.design.draws import Draw
from gmmd.embedding.sampling import evenly
from gmmd.engine.passes import Passes
from gmmd.explain.squares import without_covariates
from gmmd.explain.witness import some_rows
from gmmd.stats.methods import Significance
from gmmd.stats.moments import Standardised
from gmmd.workers import one_blas_thread

_MAP_ROWS, _MAP_ROWS_A_GROUP, _LANDMARKS = 1200, 30, 400
_AXES = 50  # for ranking groups, since the two that are drawn may miss the difference
COLUMN_ROWS = 100_000  # shared evenly among the groups
_BARS, _LEVELS = 24, 6


@dataclass(frozen=True)
class RowMap:
    points: Floats  # rows by two
    group: Ints
    shares: Floats  # of the variation, along each axis
    apart: Floats  # how clearly each group lies away from the centre

    def outlying(self, count: int) -> Ints:
        """The groups whose rows lie most clearly away from the centre, in their own order."""
        return np.sort(np.argsort(-self.apart, kind="stable")[:count])


@one_blas_thread()
def row_map(samples: Samples, passes: Passes) -> RowMap:
    """Kernel principal components (Schölkopf and others, 1998), found on a few rows and applied to the rest."""
    places, rows = some_rows(samples, max(_MAP_ROWS, _MAP_ROWS_A_GROUP * passes.design.n_groups), passes.seed)
    first = passes.plan.first.precise()
    geometry = first.geometry
    landmarks = evenly(np.arange(len(places)), _LANDMARKS)
    strip = geometry.strip(geometry.prepare(rows, landmarks), slice(0, len(landmarks)))

    def to_landmarks(index: Ints) -> Floats:
        squared = strip(geometry.prepare(rows, index), slice(0, len(index)), None)
        return first.kernels[0].apply(geometry.device.get(squared)).T  # type: ignore[no-any-return]

    among = to_landmarks(landmarks)
    mean = among.mean(axis=0)
    variances, axes = np.linalg.eigh(among - mean - mean[:, None] + mean.mean())
    variances[variances <= 1e-11 * np.abs(among).max() * len(among)] = 0  # negative, or only rounding
    top, axes = variances[::-1][:_AXES], axes[:, ::-1][:, :_AXES]
    # An eigenvector's sign is arbitrary, and must not flip the picture between machines.
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(top))]) * ratio(1.0, np.sqrt(top))
    index, spans = np.arange(len(places)), slices(0, len(places), _LANDMARKS)
    scores = np.concatenate([(to_landmarks(index[span]) - mean) @ axes for span in spans])
    scores = without_covariates(samples, scores, places)
    scores -= scores.mean(axis=0)
    group, n_groups = samples.groups.codes[places], passes.design.n_groups
    apart = ratio((sum_by(scores, group, n_groups) ** 2).sum(axis=1), np.bincount(group, minlength=n_groups))
    return RowMap(scores[:, :2], group, ratio(top[:2], variances.sum()), apart)


@dataclass(frozen=True)
class Numbers:
    """A column of numbers. The other arrays have a row for each group."""

    edges: Floats  # of the bars; they leave out wild values
    shares: Floats
    quantiles: Floats  # 5, 25, 50, 75 and 95%; NaN for a group that is all blank
    blank: Floats


@dataclass(frozen=True)
class Categories:
    levels: Sequence[str]  # the commonest
    shares: Floats  # groups by those levels, then all the others, then the blank


def distributions(samples: Samples, names: Sequence[str], seed: int) -> list[Numbers | Categories]:
    """These columns by group, from one pass in which a very large group gives a random share of its rows."""
    schema, codes, sizes = samples.schema, samples.groups.codes, samples.groups.sizes()
    assert schema is not None
    places, chance = [schema.names.index(name) for name in names], COLUMN_ROWS / len(sizes) / sizes
    draws = Draw.ROWS.rng(seed).random(len(codes), np.float32)
    kept = np.flatnonzero(draws < chance.astype(np.float32)[codes])
    encoded = [(np.flatnonzero(schema.source == place), place in schema.levels) for place in places]
    values = np.concatenate(list(samples.rows.subset(kept).map(partial(_decoded, encoded))), axis=1)
    group = codes[kept].astype(np.intp)
    return [
        _categories(column.astype(np.intp), group, len(sizes), schema.levels[place])
        if place in schema.levels
        else _numbers(_at_equal_covariates(samples, column, kept), group, len(sizes))
        for place, column in zip(places, values, strict=True)
    ]


def _at_equal_covariates(samples: Samples, values: Floats, rows: Ints) -> Floats:
    known, values = ~np.isnan(values), values.astype(float)
    values[known] = without_covariates(samples, values[known, None], rows[known])[:, 0]
    return values


def _decoded(columns: Sequence[tuple[Ints, bool]], rows: AnyArray) -> list[Floats]:
    """For each column, the places of its levels, or its numbers with NaN for a blank."""
    blocks = ((as_dense(rows[:, own]), is_category) for own, is_category in columns)
    return [
        own.argmax(axis=1) if is_category else np.where(own[:, 1:].any(axis=1), np.nan, own[:, 0])
        for own, is_category in blocks
    ]


def _shares(codes: Ints, group: Ints, n_codes: int, n_groups: int) -> Floats:
    counts = np.bincount(group * n_codes + codes, minlength=n_groups * n_codes).reshape(n_groups, n_codes)
    return ratio(counts, counts.sum(axis=1, keepdims=True))


def _numbers(values: Floats, group: Ints, n_groups: int) -> Numbers:
    known = ~np.isnan(values)
    blank = _shares(known.astype(np.intp), group, 2, n_groups)[:, 0]
    values, group = values[known], group[known]
    parts = np.split(values[np.argsort(group)], np.bincount(group, minlength=n_groups).cumsum()[:-1])
    wanted = [0.05, 0.25, 0.5, 0.75, 0.95]
    quantiles = np.array([np.quantile(part, wanted) if len(part) else [np.nan] * 5 for part in parts])
    edges = _edges(values, quantiles) if len(values) else np.array([0.0, 1.0])
    bars = np.searchsorted(edges[1:-1], values, side="right")
    bars[(values < edges[0]) | (values > edges[-1])] = len(edges) - 1
    return Numbers(edges, _shares(bars, group, len(edges), n_groups)[:, :-1], quantiles, blank)


def _edges(values: Floats, quantiles: Floats) -> Floats:
    low, high = np.nanmin(quantiles[:, 1]), np.nanmax(quantiles[:, 3])
    reach = 3 * (high - low) or np.inf
    low, high = max(values.min(), low - reach), min(values.max(), high + reach)
    if high - low <= 1e-12 * abs(high):
        return np.asarray(high + np.array([-0.5, 0.5]) * max(1.0, 1e-3 * abs(high)))
    if high - low < 1e6 and (values == values.round()).all():
        # Bars of unequal numbers of whole values would look like peaks.
        step = (high - low) // _BARS + 1
        return np.asarray(np.floor(low) - 0.5 + step * np.arange((high - np.floor(low)) // step + 2))
    return np.linspace(low, high, _BARS + 1)


def _categories(codes: Ints, group: Ints, n_groups: int, levels: Sequence[str | None]) -> Categories:
    shares = _shares(codes, group, len(levels), n_groups)
    is_blank = np.array([level is None for level in levels])
    named = np.flatnonzero(~is_blank)
    ranked = named[np.argsort(-shares[:, named].sum(axis=0), kind="stable")]
    common = np.sort(ranked[:_LEVELS])
    rest = shares[:, ranked[_LEVELS:]].sum(axis=1), shares[:, is_blank].sum(axis=1)
    return Categories([str(levels[place]) for place in common], np.column_stack([shares[:, common], *rest]))


@dataclass(frozen=True)
class Null:
    edges: Floats
    shares: Floats
    observed: float
    is_permuted: bool  # or else a law fitted to the moments


def null_distribution(outcome: Significance) -> Null:
    if outcome.null is not None and outcome.observed is not None:
        values = outcome.null.astype(np.float64).round(6)  # so that ties share a bar
        counts, edges = np.histogram(values, 50)
        return Null(edges, counts / len(values), round(outcome.observed, 6), True)
    edges = np.linspace(-4, 6, 101)
    tails = np.array([Standardised(edge, outcome.skewness or 0.0).pvalue for edge in edges.tolist()])
    return Null(edges, -np.diff(tails), outcome.z or 0.0, False)
