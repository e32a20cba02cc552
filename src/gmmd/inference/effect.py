"""GMMD² from a summary, adjusted for strata, and the analysis of variance that goes with it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from gmmd.arrays import Floats, Ints, ratio, sum_by
from gmmd.designs.bins import Bins
from gmmd.engine.summary import Summary


def by_cell(sums: Floats, cell: Ints) -> Floats:
    count = int(cell.max()) + 1
    if count > 256:
        return sum_by(sum_by(sums, cell, count).T, cell, count)
    member = (cell == np.arange(count)[:, None]).astype(np.float64)
    result: Floats = member @ sums @ member.T
    return result


class Estimator:
    """The unbiased GMMD² as a weight on each pair of units.

    Two groups are compared within each stratum that they share, and strata are weighted by what they tell
    of that difference. A stratum is paired with itself only where that needs no unit to be paired with itself.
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
        self.cover = 1 - unpaired / size**2

        # Cells by other groups.
        others = bins.counts[stratum] * (group[:, None] != np.arange(bins.n_groups))
        weight = others * size[:, None] / (others + size[:, None])
        weight = ratio(weight, sum_by(weight, group, bins.n_groups)[group])
        if bins.bundled:
            kept = self.cover[:, None]
        else:
            is_paired = np.zeros(bins.counts.shape, dtype=bool)
            is_paired[stratum, group] = self.cover > 1e-12
            kept = is_paired[stratum] & is_paired[stratum, group, None]
        mass = sum_by(weight - weight**2 * (1 - kept), group, bins.n_groups)
        importance = (eta[:, None] + eta) * (mass > 1e-12)
        self.is_defined = bool(importance.any())
        # Pairs of groups that no stratum compares count as the average of the others.
        importance *= ratio(2 * (bins.n_groups - 1) * eta.sum(), importance.sum())
        weight *= np.sqrt(ratio(importance, np.maximum(mass, 0)))[group] / size[:, None]

        self.weights = _pair_weights(weight, group)
        if not bins.bundled:
            within = _pair_weights(weight * kept, group)
            within[np.diag_indices_from(within)] *= ratio(1.0, self.cover * (self.cover > 1e-12))
            np.copyto(self.weights, within, where=stratum[:, None] == stratum)

    def __call__(self, sums: Floats) -> float:
        if not self.is_defined:
            return float("nan")
        terms = self.weights * by_cell(sums, self.cell)
        total = float(terms.sum())
        return total if abs(total) > 4 * np.finfo(float).eps * np.abs(terms).sum() else 0.0

    def by_bin(self, dtype: Any = np.float64) -> Floats:
        weights: Floats = self.weights.astype(dtype)[self.cell][:, self.cell]
        if self.between_bins:
            weights[self.bins.together()] = 0
        return weights

    def pairs(self, dtype: Any = np.float64) -> Floats:
        """How many pairs of units each entry of the sums adds up."""
        size = self.bins.size.astype(dtype)
        pairs: Floats = size[:, None] * size
        first, second = self.bins.together()
        pairs[first, second] -= size[first] ** (1 + self.between_bins)
        return pairs


def _pair_weights(weight: Floats, group: Ints) -> Floats:
    toward = weight[:, group]
    weights: Floats = -toward * toward.T
    if len(group) == weight.shape[1]:  # one cell a group
        weights[np.diag_indices_from(weights)] = np.einsum("ij,ij->i", weight, weight)
        return weights
    return np.where(group[:, None] == group, weight @ weight.T, weights)


def naive_estimate(summary: Summary, eta: Floats) -> float:
    """The paper's (1): the squared distances between the groups' sample mean embeddings."""
    sizes = summary.bins.group_sizes
    inner = by_cell(summary.whole(), summary.bins.group) / sizes / sizes[:, None]
    return float((np.diag(inner) + np.diag(inner)[:, None] - 2 * inner).sum(axis=0) @ eta)


@dataclass(frozen=True)
class Anova:
    """Sums of squares in the kernel's feature space, after strata. Halved, as energy and vegan report them."""

    between: float
    within: float
    f: float
    r_squared: float


def anova(summary: Summary) -> Anova:
    bins, whole = summary.bins, summary.whole()
    units = bins.counts.sum(axis=1)
    if bins.bundled:
        first, _ = bins.together()
        seats = np.bincount(bins.stratum)
        of_strata = float(np.sum(summary.inside / seats[bins.stratum[first]]))
        n_strata = float(np.sum(units / seats))
    else:
        of_strata, n_strata = float(np.sum(np.diag(by_cell(whole, bins.stratum)) / units)), len(units)
    information = np.diag(bins.group_sizes) - bins.counts.T @ bins.shares
    if len(units) == 1:
        between = float(np.sum(np.diag(by_cell(whole, bins.group)) / bins.group_sizes)) - of_strata
        rank = bins.n_groups - 1
    else:
        contrasts, inverse = bins.contrasts(), np.linalg.pinv(information, rtol=1e-10, hermitian=True)
        between = float(np.vdot(inverse, contrasts.T @ whole @ contrasts))
        rank = round(np.vdot(inverse, information))
    total = float(summary.selves().sum())
    within = total - of_strata - between
    noise = 8 * summary.rounding * (abs(total) + abs(of_strata))
    between, within = (0.0 if abs(squares) <= noise else squares / 2 for squares in (between, within))
    mean_within = within / max(units.sum() - n_strata - rank, 1)
    f = between / rank / mean_within if within else float("inf") if between else float("nan")
    return Anova(between, within, float(f), between / (between + within) if between else 0.0)
