"""How far rows lie from their own group's centre, in coordinates that any metric or matrix can have.

See docs/dispersion.md, Method.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, as_dense, is_sparse, ratio, slices, sum_by
from gmmd.design.design import Design
from gmmd.embedding.space import Space
from gmmd.errors import past_limit
from gmmd.geometry.distances import Euclidean, Geometry, Stored
from gmmd.io.chunks import HeldRows, Rows

Adjust = Callable[[Floats], Floats]
_EXACT_ROWS, LANDMARKS, _LANDMARK_AXES = 2048, 1024, 128
_MOST_CELLS = 1 << 29
_MOST_STEPS = 1000
_LEAST_REPLICATES = 3  # two are equally far from their centre, whatever the spread


def f_ratio(values: Floats, group: Ints) -> Floats:
    """The one-way F of each column."""
    counts = np.bincount(group := np.unique_inverse(group)[1])
    means = sum_by(values, group, len(counts)) / counts[:, None]
    between = counts @ (means - values.mean(axis=0)) ** 2 / (len(counts) - 1)
    within = ((values - means[group]) ** 2).sum(axis=0)
    rounding = 1e-20 * (values**2).sum(axis=0)
    undefined = np.where(between > rounding, np.inf, np.nan)
    return np.where(within > rounding, ratio(between * (len(group) - len(counts)), within), undefined)


def unit_means(values: Floats, design: Design) -> Floats:
    if (unit := design.unit_of_row) is None:
        return values
    means: Floats = (sum_by(values, unit, len(design.group)).T / np.bincount(unit)).T
    return means


class Points(NamedTuple):
    """Rows as coordinates. Squares along the second set of axes, if there is one, subtract."""

    axes: Sequence[Rows]
    rest: Floats | None = None  # each row's squared length outside the axes

    def from_medians(self, cell: Ints, weight: Floats | None) -> Floats:
        """Each row's squared distance from its cell's spatial median. As in vegan, each set of axes has its own."""
        squared = self._signed([_from_medians(rows, cell, weight) for rows in self.axes])
        return np.maximum(squared if self.rest is None else squared + self.rest, 0)

    def from_means(self, part: Ints, cell_of_part: Ints, weight: Floats | None) -> Floats:
        """The squared distance of each part's mean from the mean of its cell's parts."""
        found = []
        for rows in self.axes:
            means = HeldRows(_means(rows, part, weight), rows.workers)
            found.append(_step(means, cell_of_part, None, _means(means, cell_of_part, None))[0])
        squared = self._signed(found)
        if self.rest is not None:
            squared += np.bincount(part, self.rest) / np.bincount(part) ** 2
        return np.maximum(squared, 0)

    @staticmethod
    def _signed(squares: Sequence[Floats]) -> Floats:
        return squares[0] - sum(squares[1:])


def coordinates(rows: Rows, space: Space, adjust: Adjust | None = None) -> Points:
    geometry = space.geometry
    if isinstance(geometry, Euclidean) and not geometry.squares_again:
        scaled = rows.then(partial(_scaled, geometry))
        if adjust is None:
            return Points([scaled])
        _check_size(rows.count, len(geometry.factor))
        return Points([HeldRows(adjust(as_dense(scaled.whole())), rows.workers)])
    values, signs, rest = _principal_coordinates(rows, space)
    values = values if adjust is None else adjust(values)
    parts = [values[:, signs > 0] if (signs > 0).any() else np.zeros((rows.count, 1)), values[:, signs < 0]]
    return Points([HeldRows(part, rows.workers) for part in parts if part.size], rest)


def _check_size(rows: int, axes: int) -> None:
    if rows * axes > _MOST_CELLS:
        raise past_limit(
            f"Dispersion would hold {axes:,} coordinates for each of {rows:,} rows or centres, and "
            f"{_MOST_CELLS:,} in all is the limit. Use fewer rows or columns."
        )


def _scaled(geometry: Euclidean, block: AnyArray) -> AnyArray:
    values = geometry.values(block, np.arange(block.shape[0]))
    if is_sparse(values):
        return values.multiply(geometry.factor).tocsr()
    return (values - geometry.centre) * geometry.factor


def _principal_coordinates(rows: Rows, space: Space) -> tuple[Floats, Floats, Floats | None]:
    """The coordinates, their axes' signs, and what they miss of each row, by Gower's (1968) adding of a point."""
    is_exact = rows.count <= _EXACT_ROWS
    _check_size(rows.count, _LANDMARK_AXES)
    landmarks = rows.whole() if is_exact else space.landmarks(LANDMARKS)
    squared = _squared(space.geometry, landmarks, landmarks)
    means = squared.mean(axis=0)
    roots, vectors = np.linalg.eigh((means + means[:, None] - means.mean() - squared) / 2)
    kept = np.argsort(-np.abs(roots))[: None if is_exact else _LANDMARK_AXES]
    kept = kept[np.abs(roots[kept]) > 1e-10 * np.abs(roots).max()]
    signs, lengths = np.sign(roots[kept]), np.sqrt(np.abs(roots[kept]))
    if is_exact:
        return vectors[:, kept] * lengths, signs, None

    def placed(block: AnyArray) -> Floats:
        squared = _squared(space.geometry, block, landmarks)
        values = (means - squared) @ vectors[:, kept] * (signs / lengths / 2)
        return np.column_stack([values, squared.mean(axis=1) - means.mean() / 2 - values**2 @ signs])

    found = np.concatenate(list(rows.map(partial(_in_pieces, placed))))
    return found[:, :-1], signs, found[:, -1] * (np.abs(found[:, -1]) > 1e-10 * means.mean())


def _in_pieces(work: Callable[[AnyArray], Floats], block: AnyArray) -> Floats:
    pieces = [work(block[span]) for span in slices(0, block.shape[0], LANDMARKS)]
    return np.concatenate(pieces or [work(block)])


def _squared(geometry: Geometry, left: AnyArray, right: AnyArray) -> Floats:
    values = geometry.among(left, right)
    if isinstance(geometry, Stored) and not geometry.is_metric:
        own = geometry.matrix.matrix.diagonal()
        return np.asarray(own[left, None].astype(float) + own[right] - 2 * values)
    return values


def _sums(count: int, block: AnyArray, cell: Ints, weight: Floats) -> Floats:
    from scipy.sparse import csc_array

    _check_size(count, block.shape[1])
    return as_dense(csc_array((weight, cell, np.arange(len(cell) + 1)), (count, len(cell))) @ block)


def _by_span(rows: Rows, cell: Ints, weight: Floats | None) -> list[list[Any]]:
    weight = np.broadcast_to(1.0, len(cell)) if weight is None else weight
    return [[own[span] for span in rows.spans] for own in (cell, weight)]


def _means(rows: Rows, cell: Ints, weight: Floats | None) -> Floats:
    totals = np.bincount(cell, weight)
    means: Floats = (
        sum(rows.map(partial(_sums, len(totals)), *_by_span(rows, cell, weight))) / totals[:, None]
    )
    return means


def _step(rows: Rows, cell: Ints, weight: Floats | None, centres: Floats) -> tuple[Floats, Floats]:
    """The rows' squared distances from their centres, and the next centres of Weiszfeld's iteration."""
    lengths = np.einsum("ij,ij->i", centres, centres)

    def work(block: AnyArray, cell: Ints, weight: Floats) -> tuple[Floats, Floats, Floats]:
        if is_sparse(block):
            row = np.arange(len(cell)).repeat(np.diff(block.indptr))
            terms = block.data * (block.data - 2 * centres[cell[row], block.indices])
            squared, rounding = np.bincount(row, terms, len(cell)) + lengths[cell], 1e-14 * lengths[cell]
        else:
            gaps = block - centres[cell]
            squared, rounding = np.einsum("ij,ij->i", gaps, gaps), 1e-22 * lengths.max()
        squared = np.where(squared > rounding, squared, 0)
        pull = ratio(weight, np.sqrt(squared))
        tallies = [np.bincount(cell, own, len(centres)) for own in (pull, weight * (squared == 0))]
        return squared, _sums(len(centres), block, cell, pull), np.array(tallies)

    squares, sums, tallies = [], np.zeros_like(centres), np.zeros((2, len(centres)))
    for squared, own, tally in rows.map(work, *_by_span(rows, cell, weight)):
        squares.append(squared)
        sums += own
        tallies += tally
    # Rows at the centre hold it back by their weight (Vardi and Zhang, 2000).
    pulls, held = tallies
    force = sums - pulls[:, None] * centres
    free = np.maximum(1 - ratio(held, np.linalg.norm(force, axis=1)), 0)
    return np.concatenate(squares), centres + ratio(free, pulls)[:, None] * force


def _from_medians(rows: Rows, cell: Ints, weight: Floats | None) -> Floats:
    centres = _means(rows, cell, weight)
    if centres.shape[1] == 1 and weight is None:  # of all the points between the middle two, the usual one
        centres = medians_by(as_dense(rows.whole()), cell)
    # Each step is a pass. Many rows stop when it gains a hundredth of what fitting the centre does by chance.
    tolerance = 1e-14 if rows.count <= 4 * _EXACT_ROWS else 0.005 / np.bincount(cell)
    before = np.full(len(centres), np.inf)
    for _ in range(_MOST_STEPS):
        squared, centres = _step(rows, cell, weight, centres)
        totals = np.bincount(cell, np.sqrt(squared) * (1 if weight is None else weight))
        if (before - totals <= tolerance * totals).all():
            break
        before = totals
    return squared


def medians_by(values: Floats, cell: Ints) -> Floats:
    parts = np.split(values[np.argsort(cell)], np.cumsum(np.bincount(cell))[:-1])
    return np.array([np.median(part, axis=0) for part in parts])


def pools_of(design: Design) -> tuple[Ints, Ints]:
    """For each unit, the pool of strata whose groups share centres, and its cell: its group in that pool.

    A large stratum is a pool. Small ones pool with those of the same counts, so that no group has more of any.
    """
    counts = design.counts
    is_large = ((counts == 0) | (counts >= _LEAST_REPLICATES)).all(axis=1)
    keys = np.column_stack([counts, is_large * np.arange(1, len(counts) + 1)])
    pool = np.unique(keys, axis=0, return_inverse=True)[1].ravel()[design.cell // np.intp(design.n_groups)]
    return pool, np.unique_inverse(pool * design.n_groups + design.group)[1]


def spread_scores(points: Points, design: Design, squared: Floats | None = None) -> tuple[Floats, int]:
    """Distances from the centres, made comparable between groups of any size, and how many rows have none."""
    pool, cell = pools_of(design)
    units, weight = np.arange(len(cell)), design.row_weight
    unit: Any = np.s_[:] if design.unit_of_row is None else design.unit_of_row
    squared = points.from_medians(cell[unit], weight) if squared is None else squared
    # A replicate is an independent part of a cell: a unit or, in a pool of strata, one stratum's units.
    is_pooled = np.bincount(cell)[cell] > design.counts.ravel()[design.cell]
    part = np.unique_inverse(np.where(is_pooled, design.cell.astype(np.intp) + len(cell), units))[1]
    cell_of_part = np.empty(part.max() + 1, np.intp)
    cell_of_part[part] = cell
    count = np.bincount(cell_of_part)[cell][unit]
    are_rows = len(cell_of_part) == len(squared)
    gaps = squared if are_rows else points.from_means(part[unit], cell_of_part, weight)[part[unit]]
    # A centre fitted to k replicates takes a k-th of their variance with it, which Bessel's correction gives back.
    scores = np.sqrt(squared + ratio(gaps, count - 1))
    # It also makes their distances alike. For normal rows, this restores the variance that their mean has.
    means = (np.bincount(cell, unit_means(scores, design)) / np.bincount(cell))[cell][unit]
    scores = means + (scores - means) * np.sqrt(1 + ratio(1.0, count - 2))
    is_idle = np.isin(pool[unit], pool[unit][count < _LEAST_REPLICATES])
    is_rounding = np.ptp(scores) <= 1e-6 * scores.max()
    return np.where(is_idle | is_rounding, scores.mean(), scores), int(is_idle.sum())
