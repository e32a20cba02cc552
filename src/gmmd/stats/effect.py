"""GMMD² from a summary, adjusted for strata, and the analysis of variance that goes with it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gmmd.arrays import Floats, Ints, ratio, row_spans, sum_by, sum_by_pair
from gmmd.design.bins import Bins
from gmmd.engine.summary import Summary

_HELD_CELLS = 1024  # past this, the weights are worked out a few rows at a time


class Estimator:
    """The unbiased GMMD² as a weight on each pair of units.

    Two groups are compared within each stratum that they share, and strata are weighted by what they tell
    of that difference. A stratum is paired with itself only where that needs no unit to be paired with itself.
    See docs/methods.md, The estimate.
    """

    def __init__(self, bins: Bins, eta: Floats | None = None, *, between_bins: bool = False) -> None:
        """With `between_bins`, no sums are used from pairs of bins that can share a block."""
        self.bins, self.between_bins = bins, between_bins
        present = np.flatnonzero(bins.counts)
        self.cell = np.searchsorted(present, bins.cell)
        stratum, group = np.divmod(present, bins.n_groups)
        size = bins.counts.ravel()[present]
        eta = bins.eta if eta is None else eta
        # The share of the pairs within each cell that the sums hold.
        unpaired = np.bincount(self.cell, bins.size**2.0) if between_bins else size
        cover = 1 - unpaired / size**2

        # Cells by other groups.
        others = bins.counts[stratum] * (group[:, None] != np.arange(bins.n_groups))
        weight = others * size[:, None] / (others + size[:, None])
        weight = ratio(weight, sum_by(weight, group, bins.n_groups)[group])
        kept, within, self._diagonal = bins.own_pairs(cover)
        mass = sum_by(weight - weight**2 * (1 - kept), group, bins.n_groups)
        importance = (eta[:, None] + eta) * (mass > 1e-12)
        self.is_defined = bool(importance.any())
        # Pairs of groups that no stratum compares count as the average of the others.
        importance *= ratio(2 * (bins.n_groups - 1) * eta.sum(), importance.sum())
        weight *= np.sqrt(ratio(importance, np.maximum(mass, 0)))[group] / size[:, None]

        self._stratum, self._group, self._between, self._within = stratum, group, weight, weight * within
        self._whole = self._by_cell(np.arange(len(group))) if len(group) <= _HELD_CELLS else None

    def _by_cell(self, cells: Ints) -> Floats:
        """The weights of pairs between these cells and all."""
        group, is_own = self._group, self._stratum[cells, None] == self._stratum
        across = [-own[cells][:, group] * own[:, group[cells]].T for own in (self._within, self._between)]
        weights: Floats = np.where(is_own, *across)
        row, cell = np.nonzero(group[cells, None] == group)
        weights[row, cell] = np.vecdot(self._between[cells[row]], self._between[cell])
        weights[np.arange(len(cells)), cells] = (self._within[cells] ** 2).sum(axis=1) * self._diagonal[cells]
        return weights

    def by_bin(self, span: slice = np.s_[:]) -> Floats:
        """The weights of pairs between these bins and all."""
        by_cell = self._by_cell(self.cell[span]) if self._whole is None else self._whole[self.cell[span]]
        weights: Floats = by_cell[:, self.cell]
        if self.between_bins:
            weights[self.bins.block[span, None] == self.bins.block] = 0
        return weights

    def pairs(self, span: slice = np.s_[:]) -> Floats:
        """How many pairs of units each entry of the sums adds up."""
        size, block = self.bins.size.astype(np.float64), self.bins.block
        left_out = (block[span, None] == block) * size ** (1 + self.between_bins)
        pairs: Floats = size[span, None] * size - left_out
        return pairs

    def __call__(self, sums: Floats) -> float:
        if self._whole is not None and not self.between_bins:
            parts: Iterable[Floats] = [self._whole * sum_by_pair(sums, self.cell)]
        else:
            parts = (self.by_bin(span) * sums[span] for span in row_spans(len(sums)))
        total, size = np.sum([(terms.sum(), np.abs(terms).sum()) for terms in parts], axis=0).tolist()
        is_rounding = abs(total) <= 4 * np.finfo(float).eps * size
        return math.nan if not self.is_defined else 0.0 if is_rounding else total


def naive_estimate(summary: Summary, eta: Floats) -> float:
    """The paper's (1): the squared distances between the groups' sample mean embeddings."""
    sizes = summary.bins.group_sizes
    inner = sum_by_pair(summary.whole(), summary.bins.group) / sizes / sizes[:, None]
    return float((np.diag(inner) + np.diag(inner)[:, None] - 2 * inner).sum(axis=0) @ eta)


@dataclass(frozen=True)
class Anova:
    """Sums of squares in the kernel's feature space, after strata. Halved, as energy and vegan report them."""

    between: float
    within: float
    f: float
    r_squared: float


def anova(summary: Summary) -> Anova:
    """As in McArdle and Anderson (2001), with the kernel in place of Gower's matrix."""
    bins, whole = summary.bins, summary.whole()
    units = bins.counts.sum(axis=1)
    of_strata, n_strata = bins.strata_squares(whole, summary.inside)
    information = np.diag(bins.group_sizes) - bins.counts.T @ bins.shares
    if len(units) == 1:
        between = float(np.sum(np.diag(sum_by_pair(whole, bins.group)) / bins.group_sizes)) - of_strata
        rank = bins.n_groups - 1
    else:
        contrasts, inverse = bins.contrasts(), np.linalg.pinv(information, rtol=1e-10, hermitian=True)
        projected = sum(contrasts[span].T @ whole[span] for span in row_spans(len(bins)))
        between = float(np.vdot(inverse, projected @ contrasts))
        rank = round(np.vdot(inverse, information))
    total = float(summary.selves().sum())
    within = total - of_strata - between
    noise = 8 * summary.rounding * (abs(total) + abs(of_strata))
    between, within = (0.0 if abs(squares) <= noise else squares / 2 for squares in (between, within))
    mean_within = within / max(units.sum() - n_strata - rank, 1)
    f = between / rank / mean_within if within else float("inf") if between else float("nan")
    return Anova(between, within, float(f), between / (between + within) if between else 0.0)
