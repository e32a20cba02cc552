"""Which columns differ, and how. Each column is tested alone, on its pooled ranks."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gmmd.arrays import Floats, Ints, ratio, run_starts, slices
from gmmd.errors import InputError
from gmmd.inference.analysis import Analysis
from gmmd.inference.centring import centre_features
from gmmd.inference.effect import Estimator
from gmmd.inference.group_sums import GroupSums
from gmmd.inference.multiple import SMALL, adjusted, rounds, second_round
from gmmd.inference.permutation import Relabellings, tie_tolerance
from gmmd.inference.weightings import Weighting, size_weights
from gmmd.samples import Role
from gmmd.views.ranks import RankScores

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


class ColumnScores:
    """Centred feature sums by bin, with each feature's column and kind."""

    def __init__(self, analysis: Analysis) -> None:
        columns = analysis.samples.columns
        if columns is None:
            raise InputError("A matrix of distances or kernel values has no columns to test.")
        self.analysis, self.names, self.bins = analysis, columns.names, analysis.binning.bins
        first = next(iter(analysis.plan.maps), None)
        if isinstance(first, RankScores) and first.is_whole and first.table.shape[2] > 1:
            sums = analysis.summary.features[0]
        else:
            sums = analysis.scan(RankScores(analysis.space, 4 if len(columns.source) <= 1000 else 2))
        is_number = columns.role == Role.NUMBER
        encoded, self.degree = np.nonzero(is_number[:, None] | (np.arange(sums.shape[2]) == 0))
        self.sums = centre_features(sums[:, encoded, self.degree], self.bins)
        self.column = columns.source[encoded]
        is_blank = columns.role == Role.BLANK
        is_blank[[place for place, level in columns.levels.items() if level is None]] = True
        self.kind = np.where(is_number[encoded], self.degree, np.where(is_blank[encoded], 5, 4))
        # A category's levels share one column's weight.
        is_level = columns.role[encoded] == Role.LEVEL
        levels = np.bincount(self.column, is_level, len(self.names))[self.column]
        self.weight = TERM_WEIGHTS[self.degree] / np.where(is_level, np.clip(levels, 1, 2), 1)

        bins = self.bins
        freedom = bins.size.sum() - (
            bins.size @ (1 / np.bincount(bins.stratum, bins.size)[bins.stratum] * bins.size)
        )
        variance = np.einsum("ij,ij->j", self.sums, self.sums) / freedom
        self.standard = self.sums * ratio(1.0, np.sqrt(variance))
        self.weights = size_weights(bins).weights if bins.n_groups > 2 else 1 / bins.information[:1]

    def observed(self) -> Floats:
        """Each feature's chi-square between the groups."""
        squares = (self.bins.contrasts().T @ self.standard)[: len(self.weights)] ** 2
        chi_square: Floats = self.weights @ squares - _HANDICAPS[self.degree]
        return chi_square

    def effects(self) -> Floats:
        """Each column's unbiased GMMD² under the kernel of its rank scores."""
        weights = Estimator(self.bins, between_bins=True).by_bin()
        return np.bincount(self.column, np.einsum("ij,ij->j", weights @ self.sums, self.sums) * self.weight)

    def strongest(self) -> tuple[str, str]:
        """The column that differs most, and how."""
        feature = int(self.observed().argmax())
        return self.names[self.column[feature]], _KINDS[self.kind[feature]]

    def pvalues(self, chosen: Ints, tried: Relabellings) -> Floats:
        """For the chosen columns, each by its strongest feature."""
        sums, weigh = GroupSums(self.bins, tried.dtype), Weighting(self.weights)
        blocks = []
        for span in slices(0, len(chosen), 64):
            features = np.flatnonzero(np.isin(self.column, chosen[span], kind="table"))
            bonus = (_HANDICAPS.max() - _HANDICAPS[self.degree[features], None]).astype(tried.dtype)
            blocks.append(
                (self.standard[:, features].astype(tried.dtype), bonus, run_starts(self.column[features]))
            )

        def statistics(labels: Ints) -> Floats:
            relabelled = sums.of(labels)
            return np.concatenate(
                [
                    _largest(weigh(relabelled.squares(block)) + bonus, starts)
                    for block, bonus, starts in blocks
                ]
            )

        observed = statistics(self.bins.group[None])
        reach = observed - tie_tolerance(observed)
        batch = int(np.clip((1 << 11) // len(sums.groups), 8, 512))
        counts = tried.map(
            lambda labels: (statistics(labels) >= reach).sum(axis=1), batch, self.analysis.engine.local
        )
        pvalues: Floats = sum(counts, np.zeros(len(chosen))) / tried.count
        return pvalues


def _largest(values: Floats, starts: Ints) -> Floats:
    """The largest row of each run. NumPy's `reduceat` is several times slower along this axis."""
    widths, largest = np.diff(starts, append=len(values)), values[starts]
    for seat in range(1, widths.max()):
        wide = np.flatnonzero(widths > seat)
        largest[wide] = np.maximum(largest[wide], values[starts[wide] + seat])
    return largest


def column_tests(analysis: Analysis, n_resamples: int, adjust: str) -> list[ColumnRow]:
    scores = ColumnScores(analysis)
    bins, present = scores.bins, scores.column[run_starts(scores.column)]
    first, *later = rounds(bins, second_round(len(present), n_resamples), analysis)
    pvalues = scores.pvalues(present, first)
    if later and (small := pvalues <= SMALL).any():
        pvalues[small] = scores.pvalues(present[small], later[0])

    effects = scores.effects()[present]
    observed = scores.observed()
    strongest = np.lexsort((-observed, scores.column))[run_starts(scores.column)]
    corrected = adjusted(pvalues, adjust)
    return [
        ColumnRow(
            scores.names[present[place]],
            float(effects[place]),
            float(pvalues[place]),
            float(corrected[place]),
            _KINDS[scores.kind[strongest[place]]],
        )
        for place in np.lexsort((-effects, pvalues)).tolist()
    ]
