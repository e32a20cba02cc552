"""The bounded features of a row that a monitor averages, and the views made of them. See docs/monitor.md, Method.

They are arrays, and the code that applies them is part of the stored format.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gmmd.arrays import Floats, Ints, Mask, column_ranges, ratio, slices
from gmmd.embedding.axes import Axes
from gmmd.embedding.neighbourhoods import Neighbourhoods
from gmmd.embedding.ranks import RankScores, cells_of
from gmmd.embedding.space import ColumnSpace

_LARGEST = 3.5  # of a score, so that one rare value cannot raise an alarm alone
_FURTHEST = np.array(6, np.float32)  # of any feature from its mean
_AXES, _LEADING, _LANDMARKS, _PATTERNS = 32, 4, 64, (8, 24)
SUM, SCAN, FALL = "sum", "scan", "fall"  # all features count together; the furthest from 0; the lowest
_PAIRS = np.triu_indices(_LEADING)


class View(NamedTuple):
    detail: str
    weight: float
    start: int  # its features
    stop: int
    rule: str = SUM


@dataclass(frozen=True)
class Scores:
    """Each column's rank scores, by one look-up."""

    centre: Floats
    inverse: Floats
    table: Floats  # degrees by the columns' cells

    @classmethod
    def fit(cls, rows: Floats, degrees: int, ranges: Floats | None = None) -> Self:
        ranks = RankScores(ColumnSpace.of(rows, ranges=ranges), degrees)
        table = ranks.table.reshape(-1, degrees).T.clip(-_LARGEST, _LARGEST)
        return cls(ranks.centre, ranks.inverse, np.array(table, float, order="C"))

    def __call__(self, rows: Floats) -> Floats:
        """Degrees by rows by columns."""
        half = self.table.shape[1] // len(self.centre) // 2
        return self.table.take(cells_of(rows, self.centre, self.inverse, half), axis=1)


@dataclass(frozen=True)
class FeatureMap:
    columns: Scores
    across: Floats  # adds up the columns that are numbers
    axes: Floats  # orthonormal, and then the landmarks times −2
    variances: Floats  # along the axes
    lengths: Floats  # the landmarks' squared ones
    radii: Floats  # for each size of ball, minus one over its square
    broad: Floats  # from a ball's values to its leading patterns
    small: Floats
    summaries: Scores | None = None  # of the few numbers that describe a whole row
    mean: Floats | None = None
    scale: Floats | None = None

    @classmethod
    def fit(cls, rows: Floats, is_number: Mask, count: int) -> tuple[Self, Floats]:
        """With the features of all but the first `count` rows, to which alone the geometry is fitted."""
        # Scores suit the rows that they were fitted to a little better than new ones, which adds up over the columns.
        is_ample = len(rows) >= 200 * np.sqrt(rows.shape[1])
        columns = Scores.fit(rows if is_ample else rows[:count], 4, column_ranges(rows))
        space = ColumnSpace.of(columns(rows[:count])[0], scale=False)
        axes, variances = _principal(space)
        balls = Neighbourhoods(space, (1 / 6, 1 / 24), _PATTERNS, _LANDMARKS)
        broad, small = (
            own[:, ::-1][:, : most * 3 // 2] for own, most in zip(balls.bases, _PATTERNS, strict=True)
        )
        across, points = ratio(1.0 * is_number, float(np.sqrt(is_number.sum()))), balls.points
        geometry = np.hstack([axes, -2 * points.T]), variances, np.vecdot(points, points), -1 / balls.radii
        found = cls(columns, across, *geometry, broad.copy(), small.copy())
        spans = slices(count, len(rows), max(256, (1 << 18) // rows.shape[1]))
        summaries = np.concatenate([found._parts(rows[span])[1] for span in spans])
        found = replace(found, summaries=Scores.fit(summaries, 2))
        features = np.concatenate([found(rows[span]).astype(np.float32) for span in spans])
        mean, deviation = features.mean(axis=0, dtype=float), features.std(axis=0, dtype=float)
        # Scores and patterns keep their own scale, in which what is rare counts for less.
        scale, start = np.ones(len(mean)), 2 * rows.shape[1] + 1
        usual = np.r_[np.ones(5), np.full(5, np.inf), np.sqrt(variances), np.zeros(len(_PAIRS[0]))]
        own = np.maximum(deviation[start : start + len(usual)], usual / 4)
        scale[start : start + len(usual)] = np.where(np.isinf(own), 1, ratio(1.0, own * (own > 1e-5)))
        features -= mean.astype(np.float32)
        features *= scale.astype(np.float32)
        return replace(found, mean=mean, scale=scale), features.clip(-_FURTHEST, _FURTHEST, out=features)

    def _parts(self, rows: Floats) -> tuple[list[Floats], Floats]:
        scores, count = self.columns(rows), len(self.variances)
        z = scores[0]
        length, products = np.vecdot(z, z)[:, None], z @ self.axes
        along, squared = products[:, :count], products[:, count:] + length + self.lengths
        balls, together = np.exp(squared * self.radii[:, None]), (scores @ self.across).T
        # Dividing by the length leaves a row's direction, which its spread does not disturb.
        pairs = along.take(self._pairs, axis=1)
        pairs = pairs[:, 0] * pairs[:, 1] / (length + self._softening)
        left = (along * along) @ self._sums_of_squares
        left[:, 1:] += length
        near = (
            np.minimum.reduce(squared, axis=1, keepdims=True),
            np.add.reduce(balls[1], axis=1, keepdims=True),
        )
        summaries = np.log(np.concatenate([left, pairs[:, :1], *near], axis=1) + 1e-3)
        # What is only rounding must not be ranked.
        summaries = np.rint(summaries * 1e4)
        common = np.sqrt(together[:, :1] ** 2 + 1)
        return [
            z,
            scores[1],
            together,
            common,
            along,
            pairs,
            balls[0] @ self.broad,
            balls[1] @ self.small,
        ], summaries

    @cached_property
    def _softening(self) -> float:
        return float(self.variances.sum()) / 10

    @cached_property
    def _pairs(self) -> Ints:
        return np.minimum(_PAIRS, len(self.variances) - 1)

    @cached_property
    def _sums_of_squares(self) -> Floats:
        """For the Mahalanobis distance, and for what the axes leave."""
        return np.column_stack([1 / self.variances, -np.ones(len(self.variances))])

    def __call__(self, rows: Floats) -> Floats:
        assert self.summaries is not None
        parts, summaries = self._parts(rows)
        ranked = self.summaries(summaries)
        features = np.concatenate([*parts[:2], ranked[1, :, :1], *parts[2:4], ranked[0], *parts[4:]], axis=1)
        if self.mean is not None and self.scale is not None:
            features -= self.mean
            features *= self.scale
            np.minimum(np.maximum(features, -_FURTHEST, out=features), _FURTHEST, out=features)
        return features

    def views(self) -> list[View]:
        return list(self._views())

    def _views(self) -> Iterator[View]:
        width, axes = len(self.across), len(self.variances)
        singles = [
            ("the columns move the same way", 1.2),
            ("the columns widen or narrow together", 1.0),
            ("the columns skew the same way", 0.4),
            ("the columns' tails grow or shrink together", 0.5),
            ("the columns rise and fall together", 0.7),
            ("rows depart from how the columns vary together", 0.7),
            ("rows depart from the leading axes", 0.5),
            ("the strength of the leading axis", 0.7),
            ("how far rows lie from the reference's", 0.5),
            ("how closely rows crowd the reference's", 0.5),
        ]
        if width == 1:
            singles = [("its location", 2), ("its spread", 1.5), ("its skew", 0.5), ("its tails", 0.5)]
        for place, (detail, weight) in enumerate(singles, 2 * width + 1):
            yield View(detail, weight, place, place + 1)
        ends = np.cumsum(
            [2 * width + 11, axes, len(_PAIRS[0]), self.broad.shape[1], self.small.shape[1]]
        ).tolist()
        # A square cannot fall far, so a fall needs a threshold of its own.
        yield View(
            "a column, or the rows' distance from the centre, varies less", 0.8, width, 2 * width + 1, FALL
        )
        if width > 1:
            yield View("one column's location", 1.2, 0, width, SCAN)
            yield View("one column's spread", 0.7, width, 2 * width, SCAN)
            yield View("many columns move, each its own way", 3.0, 0, width)
            yield View("many columns widen or narrow, each its own way", 0.3, width, 2 * width)
            yield View("the mean moves, allowing for how the columns vary together", 1.0, *ends[0:2])
            yield View("how the leading axes vary together", 0.4, *ends[1:3])
        yield View("how rows fill broad neighbourhoods", 1.2, *ends[2:4])
        yield View("how rows fill small neighbourhoods", 1.0, *ends[3:5])


def _principal(space: ColumnSpace) -> tuple[Floats, Floats]:
    """The leading axes, and their variances with a ridge. There is at least one."""
    found, width = Axes(space, is_scaled=False), len(space.low)
    if not len(found.variances):
        return np.eye(width, 1), np.ones(1)
    return found.axes[:, :_AXES], found.variances[:_AXES] + found.ridge + 1e-4 * found.variances[0]
