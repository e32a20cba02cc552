"""How far along a series its rows stay alike. See docs/time.md, Method.

Among independent rows, a window's sum has a variance in proportion to its length. Dependence shows as more than that.
"""

import math
from typing import NamedTuple

import numpy as np

from gmmd.arrays import Floats, Mask, ratio

# Normal scores that a rise in variance must reach. A suspicion only lengthens the blocks.
_SUSPECTED, _SHOWN = 1.65, 3.5
_TOLERATED = 0.2  # the share by which the variance may still rise beyond a block
_CAUTION = 1.6  # the last of a rise is too small to be seen
_LEAST_WINDOWS = 6
_OVERLAP = 1.4  # what overlapping windows are worth, against separate ones


class Series(NamedTuple):
    """Features summed over short, consecutive stretches, less what their cells' means give."""

    sums: Floats  # stretches by features
    cells: Floats  # stretches by cells: the rows' weights added up, over the root of the cell's size
    squares: Floats  # of the rows' weights, added up
    rows: int
    alone: Floats | None  # each feature's variance by row, unless each stretch is one row

    def among(self, kept: Mask) -> "Series":
        rows = round(self.rows * kept.mean())
        return Series(self.sums[kept], self.cells[kept], self.squares[kept], rows, self.alone)


class Dependence(NamedTuple):
    shown: float = 0.0  # the rows that a block surely needs; 0 if there is no proof of dependence
    suspected: float = 0.0  # and that it may need
    inflation: float = 1.0  # the rows that tell as much as one independent row, in the slowest feature
    feature: int | None = None  # which that is, if one stands out


def variances(series: Series, length: int) -> Floats:
    """Of each feature's sums over all windows of this many stretches, for each independent row's worth."""

    def windows(values: Floats) -> Floats:
        totals = np.cumsum(values, axis=0)
        totals[length:] -= totals[:-length].copy()
        return totals[length - 1 :]

    sums, cells = windows(series.sums), windows(series.cells)
    return ratio(
        np.einsum("ij,ij->j", sums, sums), float(windows(series.squares).sum() - np.vdot(cells, cells))
    )


def dependence_of(series: Series, named: int) -> Dependence:
    """The first `named` features are single columns', and one of those is named if it is nearly the slowest."""
    count = len(series.sums)
    squares = series.sums**2
    varies = np.flatnonzero(squares.sum(axis=0) > 1e-12 * max(squares.sum(axis=0).max(initial=0), 1e-6))
    lengths = 2 ** np.arange(int(math.log2(max(count / _LEAST_WINDOWS, 1))) + 1)
    if not len(varies) or len(lengths) < 2:
        return Dependence()
    table = np.array([variances(series, own)[varies] for own in lengths.tolist()])
    rows, windows = lengths * series.rows / count, count / lengths
    # A feature that only a few stretches have can rise by one coincidence.
    rarity = (ratio(np.sum(squares**2, axis=0), squares.sum(axis=0) ** 2) ** 2)[varies]
    if series.alone is not None:
        table, rows, windows = (
            np.vstack([series.alone[varies], table]),
            np.r_[1, rows],
            np.r_[np.inf, windows],
        )
    together, shown, suspected = _independent_features(series.sums[:, varies]), False, 0.0
    surely, stands_out = 0.0, False

    for short in range(len(rows) - 1):
        rise, longer = ratio(table[short + 1 :], table[short]), windows[short + 1 :, None]
        # One over the degrees of freedom of each ratio.
        inverse = (1 / longer - 1 / windows[short]) / _OVERLAP + rarity
        if (
            windows[short] == np.inf
        ):  # the variance by row is an estimate too, and single stretches do not overlap
            inverse += 1 / count + count / longer**2 / 3
        for is_pooled, (score, size, error) in enumerate(_rises(rise, inverse, together)):
            if score > _SUSPECTED:
                suspected = max(suspected, rows[short] * max(2, (size - 1) / _TOLERATED))
                # What was picked for being large is likely to be less.
                surely = max(surely, rows[short] * (size / (1 + 1.5 * error) - 1) / _TOLERATED)
            shown |= bool(score > _SHOWN)
            stands_out |= bool(score > _SHOWN and not is_pooled)
    rises = ratio(table[: int(np.searchsorted(rows, suspected)) + 1], table[0])
    inflation = float(rises.mean(axis=1).max())
    slowness = rises.max(axis=0) / (1 + 10 * np.sqrt(rarity))
    slowest = int(slowness.argmax())
    if stands_out:
        # Features that are about as slow tell it better together.
        alike = rises[:, rises.max(axis=0) > rises[:, slowest].max() / 1.6]
        inflation = float(alike.mean(axis=1).max())
    inflation *= 1 + shown * _TOLERATED / 2  # for what lies beyond a block
    feature = int(varies[np.argmax(slowness * (1 + 2 * (varies < named)))]) if stands_out else None
    return Dependence(
        float(max(surely, 1)) * shown, float(suspected) * _CAUTION, max(inflation, 1.0), feature
    )


def _rises(rise: Floats, inverse: Floats, together: float) -> list[tuple[float, float, float]]:
    """The clearest in one feature and in their mean, each with its score, its size and its relative error."""
    each, pooled_inverse = _normal_score(rise, inverse), inverse.mean(axis=1) / together
    pooled = _normal_score(rise.mean(axis=1), pooled_inverse)
    (scale, feature), best = np.unravel_index(each.argmax(), each.shape), pooled.argmax()
    # The largest of many scores is brought back to what one would give.
    selection = 2 * math.log(rise.shape[1])
    single = math.sqrt(max(max(each[scale, feature], 0) ** 2 - selection, 0))
    error = math.sqrt(2 * inverse[scale, feature] * (1 + selection / 2))
    return [
        (single, rise[scale, feature], error),
        (pooled[best], rise[best].mean(), math.sqrt(2 * pooled_inverse[best])),
    ]


def _normal_score(rise: Floats, inverse: Floats) -> Floats:
    """Wilson and Hilferty's (1931) cube root of a chi-square over its degrees of freedom."""
    return np.asarray((np.cbrt(rise) - 1 + 2 / 9 * inverse) / np.sqrt(2 / 9 * inverse))


def _independent_features(sums: Floats) -> float:
    """How many uncorrelated features would give their mean variance the same noise."""
    count, width = sums.shape
    unit = sums / np.linalg.norm(sums, axis=0)
    products = unit.T @ unit if width <= count else unit @ unit.T
    return float(width**2 / max(np.vdot(products, products) - width * (width - 1) / count, width))
