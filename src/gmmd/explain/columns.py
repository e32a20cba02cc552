"""Which columns differ, and how. Each column is tested alone, on its pooled ranks.

See docs/methods.md, Pairs and columns.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gmmd.arrays import Floats, Ints, Mask, ratio, row_spans, run_starts, slices
from gmmd.data.schema import Role, Schema
from gmmd.design.bins import Bins
from gmmd.design.blocks import MOST_UNITS
from gmmd.embedding.ranks import RankScores
from gmmd.embedding.space import ColumnSpace
from gmmd.engine.passes import Passes
from gmmd.explain.adjusted import Adjusted
from gmmd.explain.testing import groups_adjusted
from gmmd.stats.centring import centre_features
from gmmd.stats.effect import Estimator
from gmmd.stats.group_sums import GroupSums
from gmmd.stats.multiple import adjusted
from gmmd.stats.resampling import Family, resample, tie_tolerance
from gmmd.stats.weightings import Weighting, size_weights

_BLOCK_CELLS = 1 << 22  # bins by columns that are held at once
_KINDS = ("location", "spread", "shape", "shape", "categories", "blanks")
# The weights of the energy kernel's first terms. For a small shift they give about the median Gaussian's GMMD².
TERM_WEIGHTS = 2 / (np.pi * np.arange(1, 5)) ** 2
# In chi-square units: rarer kinds of difference need more evidence.
_HANDICAPS = np.array([0.0, 1.0, 3.0, 3.0])


@dataclass(frozen=True)
class ColumnRow:
    name: str
    statistic: float
    pvalue: float
    adjusted_pvalue: float
    kind: str


def column_scores(passes: Passes, schema: Schema) -> Iterator[ColumnScores]:
    """For a block of columns at a time."""
    first = next(iter(passes.plan.maps), None)
    if isinstance(first, RankScores) and first.is_whole and first.table.shape[2] > 1:
        yield ColumnScores(
            passes.binning.bins, schema, slice(0, len(schema.source)), passes.summary.features[0]
        )
        return
    for span, ranks in _blocks(passes, schema, len(passes.binning.bins)):
        yield ColumnScores(passes.binning.bins, schema, span, passes.scan(ranks))


def _blocks(passes: Passes, schema: Schema, bins: int) -> Iterator[tuple[slice, RankScores]]:
    assert isinstance(passes.space, ColumnSpace)
    for names in slices(0, len(schema.names), _BLOCK_CELLS // bins):
        span = slice(*np.searchsorted(schema.source, [names.start, names.stop]).tolist())
        yield span, RankScores(passes.space, 4 if len(schema.source) <= 1000 else 2, among=span)


def _tested_scores(passes: Passes, schema: Schema) -> Iterator[ColumnScores | AdjustedScores]:
    if not passes.design.is_adjusted:
        return column_scores(passes, schema)
    adjusted = groups_adjusted(passes)
    blocks = _blocks(passes, schema, min(adjusted.sums.count, MOST_UNITS) * passes.design.n_groups)
    return (AdjustedScores(adjusted, schema, *block) for block in blocks)


def strongest_column(passes: Passes, schema: Schema) -> tuple[str, str]:
    """The column that differs most, and how."""
    return max(scores.strongest() for scores in _tested_scores(passes, schema))[1:]


class _Features(ABC):
    """Those of a span of the encoded columns, with each one's column and kind."""

    def __init__(self, schema: Schema, span: slice, degrees: int) -> None:
        role, source = schema.role[span], schema.source[span]
        self.names = schema.names[source[0] : source[-1] + 1]
        self._encoded, self.degree = np.nonzero((role == Role.NUMBER)[:, None] | (np.arange(degrees) == 0))
        self.column, role = (source - source[0])[self._encoded], role[self._encoded]
        # A category's blank is its last level.
        with_blank = [place for place, levels in schema.levels.items() if None in levels]
        has_blank = np.isin(source[self._encoded], with_blank)
        is_blank = (role == Role.BLANK) | (has_blank & (np.diff(self.column, append=-1) != 0))
        self.kind = np.where(role == Role.NUMBER, self.degree, np.where(is_blank, 5, 4))
        # A category's levels share one column's weight.
        levels = np.bincount(self.column, role == Role.LEVEL)[self.column]
        self.weight = TERM_WEIGHTS[self.degree] / np.clip(levels, 1, 2)

    def picked(self, sums: Floats) -> Floats:
        return sums[:, self._encoded, self.degree]

    @abstractmethod
    def observed(self) -> Floats:
        """Each feature's chi-square between the groups."""

    def strongest(self) -> tuple[float, str, str]:
        """The largest chi-square, with its column and its kind of difference."""
        feature = int((observed := self.observed()).argmax())
        return float(observed[feature]), self.names[self.column[feature]], _KINDS[self.kind[feature]]


class AdjustedScores(_Features):
    """Standardised sums by the parts of a contrast's redraws."""

    def __init__(self, adjusted: Adjusted, schema: Schema, span: slice, ranks: RankScores) -> None:
        super().__init__(schema, span, ranks.table.shape[2])
        self.found, self.floor = list(adjusted.scanned(ranks, self.picked)), adjusted.floor
        self.bins, self._freedom = self.found[0].redraws.bins, adjusted.contrast.tested.shape[1]
        for _, redraws, sums, _ in self.found:
            sums *= np.sqrt(ratio(np.trace(redraws.lengths), np.einsum("lij,lij->j", sums, sums)))

    def chi_squares(self, labels: Ints, features: Mask, dtype: Any) -> Floats:
        """These features by redraws."""
        values = np.zeros((np.count_nonzero(features), len(labels)), dtype)
        for places, redraws, sums, _ in self.found:
            drawn, own = redraws.combinations(labels, dtype), features[places]
            scale = ratio(float(self._freedom), redraws.squared_lengths(drawn))
            values[np.cumsum(features)[places[own]] - 1] = (
                redraws.squares(drawn, sums[:, :, own].astype(dtype)).T * scale
            )
        return values

    def observed(self) -> Floats:
        values = self.chi_squares(self.bins.group[None], self.column >= 0, np.float64)
        return np.asarray(values[:, 0] - _HANDICAPS[self.degree])

    def effects(self) -> Floats:
        return np.asarray(
            sum(
                np.bincount(self.column[own.places], own.effects * self.weight[own.places], len(self.names))
                for own in self.found
            )
        )

    def tests(self, chosen: Ints, dtype: Any) -> Family:
        return _AdjustedTests(self, chosen, dtype)


class ColumnScores(_Features):
    """Centred sums by bin."""

    floor = 0.0

    def __init__(self, bins: Bins, schema: Schema, span: slice, sums: Floats) -> None:
        super().__init__(schema, span, sums.shape[2])
        self.bins, self.sums = bins, centre_features(self.picked(sums), bins)
        freedom = bins.size @ (1 - bins.size / np.bincount(bins.stratum, bins.size)[bins.stratum])
        variance = np.einsum("ij,ij->j", self.sums, self.sums) / freedom
        self.standard = self.sums * ratio(1.0, np.sqrt(variance))
        self.weights = size_weights(bins).weights if bins.n_groups > 2 else 1 / bins.information[:1]

    def observed(self) -> Floats:
        squares = (self.bins.contrasts().T @ self.standard)[: len(self.weights)] ** 2
        chi_square: Floats = self.weights @ squares - _HANDICAPS[self.degree]
        return chi_square

    def effects(self) -> Floats:
        """Each column's unbiased GMMD² under the kernel of its rank scores."""
        estimator = Estimator(self.bins, between_bins=True)
        sums, spans = self.sums, row_spans(len(self.bins))
        terms = (np.einsum("ij,ij->j", estimator.by_bin(span) @ sums, sums[span]) for span in spans)
        return np.bincount(self.column, sum(terms) * self.weight)

    def tests(self, chosen: Ints, dtype: Any) -> Family:
        return _ColumnTests(self, chosen, dtype)


class _Counted:
    pilot = 1

    def tally(self, observed: Floats, seen: Floats) -> Callable[[Floats], Ints]:
        reach = observed - tie_tolerance(observed, observed)
        return lambda values: (values >= reach).sum(axis=1, keepdims=True)


class _AdjustedTests(_Counted):
    def __init__(self, scores: AdjustedScores, chosen: Ints, dtype: Any) -> None:
        self.scores, self.chosen, self.dtype, self.size = scores, chosen, dtype, len(chosen)
        self.features, self.batch = (
            np.isin(scores.column, chosen),
            int(np.clip((1 << 19) // len(chosen), 32, 512)),
        )

    def values(self, labels: Ints) -> Floats:
        scores, features = self.scores, self.features
        bonus = (_HANDICAPS.max() - _HANDICAPS[scores.degree[features], None]).astype(self.dtype)
        return _largest(
            scores.chi_squares(labels, features, self.dtype) + bonus, run_starts(scores.column[features])
        )

    def only(self, tests: Mask) -> _AdjustedTests:
        return _AdjustedTests(self.scores, self.chosen[tests], self.dtype)


class _ColumnTests(_Counted):
    """The family of tests of the chosen columns, each by its strongest feature."""

    def __init__(self, scores: ColumnScores, chosen: Ints, dtype: Any) -> None:
        self.scores, self.chosen, self.sums = scores, chosen, GroupSums(scores.bins, dtype)
        self.size, self.blocks = len(chosen), []
        self.batch = int(np.clip(min((1 << 11) // len(self.sums.groups), _BLOCK_CELLS // self.size), 8, 512))
        features = np.flatnonzero(np.isin(scores.column, chosen))
        for own in np.split(features, run_starts(scores.column[features])[64::64]):
            bonus = (_HANDICAPS.max() - _HANDICAPS[scores.degree[own], None]).astype(dtype)
            self.blocks.append((scores.standard[:, own].astype(dtype), bonus, run_starts(scores.column[own])))

    def values(self, labels: Ints) -> Floats:
        relabelled, weigh = self.sums.of(labels), Weighting(self.scores.weights)
        found = [_largest(weigh(relabelled.squares(own)) + bonus, at) for own, bonus, at in self.blocks]
        return np.concatenate(found)

    def only(self, tests: Mask) -> _ColumnTests:
        return _ColumnTests(self.scores, self.chosen[tests], self.sums.dtype)


def _largest(values: Floats, starts: Ints) -> Floats:
    """The largest row of each run. NumPy's `reduceat` is several times slower along this axis."""
    widths, largest = np.diff(starts, append=len(values)), values[starts]
    for seat in range(1, widths.max()):
        wide = np.flatnonzero(widths > seat)
        largest[wide] = np.maximum(largest[wide], values[starts[wide] + seat])
    return largest


def column_tests(passes: Passes, schema: Schema, rounds: Sequence[int], adjust: str) -> list[ColumnRow]:
    found = []
    for scores in _tested_scores(passes, schema):
        make = partial(scores.tests, np.arange(len(scores.names)))
        pvalues = resample(scores.bins, make, rounds, passes.seed, passes.rows.workers).pvalues[:, 0]
        strongest = np.lexsort((-scores.observed(), scores.column))[run_starts(scores.column)]
        found.append((scores.effects(), pvalues.clip(scores.floor), scores.kind[strongest]))
    effects, pvalues, kinds = map(np.concatenate, zip(*found, strict=True))
    numbers = np.column_stack([effects, pvalues, adjusted(pvalues, adjust)]).tolist()
    order = np.lexsort((-effects, pvalues)).tolist()
    return [ColumnRow(schema.names[j], *numbers[j], _KINDS[kinds[j]]) for j in order]  # type: ignore[call-arg]
