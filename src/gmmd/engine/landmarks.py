"""A summary in linear time from Nyström features, with an exact spot check that removes their bias.

The features are those of Williams and Seeger (2001). See docs/methods.md, Linear time.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, Mask, ratio, run_starts, slices, stack, sum_by
from gmmd.design.bins import Binning, Bins
from gmmd.embedding.plan import Plan
from gmmd.embedding.space import Space
from gmmd.engine.scans import scan
from gmmd.engine.summary import FactoredSummary
from gmmd.engine.triangle import triangle_sums
from gmmd.geometry.binned import Binned, to_points
from gmmd.geometry.distances import Points
from gmmd.geometry.metrics import SCALED
from gmmd.geometry.tiles import KernelSet, Sorted, sums_to_points
from gmmd.io.chunks import Rows
from gmmd.kernels import Kernel
from gmmd.workers import Workers

CHECKED_ROWS = 4096
_CHECKED_A_BIN = 5


def can_approximate(space: Space, kernel: Kernel) -> bool:
    """Under an unbounded kernel, a row far out can outweigh all the rest, and the spot check would miss it."""
    if kernel.bounded or space.count <= CHECKED_ROWS or space.metric not in SCALED:
        return True
    return (space.reach() / space.median) ** 2 < space.count / 10


def landmark_summary(
    rows: Rows, space: Space, plan: Plan, binning: Binning, rank: int, rng: np.random.Generator
) -> FactoredSummary:
    kernels, maps = plan.kernels, plan.maps
    landmarks = space.landmarks(rank)
    everyone = np.arange(landmarks.shape[0])
    singly = [replace(shared, kernels=(kernel,)) for shared in kernels for kernel in shared.kernels]
    bases, signs = zip(*rows.workers.here(partial(_basis, landmarks), singly), strict=True)
    first, marks = singly[0], singly[0].geometry.prepare(landmarks, everyone)

    check = _SpotCheck(binning, rng)
    reducers = [to_points(shared, landmarks) for shared in kernels]
    reducers += [
        partial(_unit_sums, first, marks, check.rows, check.unit),
        partial(_gather, check.exact_rows),
    ]
    found = scan(rows, binning, [*maps, *reducers])
    checked = stack(found.pop())
    inside = check.inside(found.pop(), bases[0], signs[0])
    sums = [layer for layers in found[len(maps) :] for layer in layers]
    local = Workers(rows.workers.threads)
    missed, missed_inside = check.missed(first, checked, marks, bases[0], signs[0], local)
    return FactoredSummary(
        binning.bins,
        inside=inside + missed_inside,
        features=tuple(found[: len(maps)]),
        rounding=plan.rounding(binning.bins.dtype),
        factors=tuple(layer @ basis for layer, basis in zip(sums, bases, strict=True)),
        signs=signs,
        landmarks=landmarks,
        basis=bases[0],
        missed=missed.astype(np.float32, copy=False),
        low_rank_inside=inside,
    )


def through_landmarks(
    summary: FactoredSummary, kernel: KernelSet, points: AnyArray, weights: Floats, workers: Workers
) -> Floats:
    """Each point's approximate kernel sums with the bins, times `weights`, without reading the rows again."""
    by_landmark = summary.basis * summary.signs[0] @ (summary.factors[0].T @ weights)

    def part(span: slice) -> AnyArray:
        return kernel.kernels[0].apply(kernel.geometry.among(points[span], summary.landmarks)) @ by_landmark

    return np.concatenate(list(workers.here(part, slices(0, points.shape[0], 2048))))


def _basis(landmarks: AnyArray, single: KernelSet) -> tuple[Floats, Floats]:
    """Turns kernel values with the landmarks into orthonormal features, each with a sign."""
    values, vectors = np.linalg.eigh(single.kernels[0].apply(single.precise().geometry.among(landmarks)))
    kept = np.abs(values) > 1e-8 * np.abs(values).max()
    return vectors[:, kept] / np.sqrt(np.abs(values[kept])), np.sign(values[kept])


class _SpotCheck:
    """Random blocks from each bin, and a random part of their rows on which every pair is computed."""

    def __init__(self, binning: Binning, rng: np.random.Generator) -> None:
        self.binning, bins, of_row = binning, binning.bins, binning.of_row
        wanted = max(_CHECKED_A_BIN, CHECKED_ROWS / len(bins))
        chance = np.append(wanted / bins.size, 0)  # the last is for rows that take no part
        if binning.block is None:
            spans = slices(0, len(of_row), 1 << 20)
            drawn: Mask = np.concatenate([rng.random(s.stop - s.start) < chance[of_row[s]] for s in spans])
        else:
            drawn = rng.random(int(binning.block.max()) + 1)[binning.block] < chance[of_row]
        for empty in np.flatnonzero(np.bincount(of_row[drawn], minlength=len(bins)) == 0):
            row = np.argmax(of_row == empty)  # every bin needs a block to speak for it
            own = row if binning.block is None else (binning.block == binning.block[row]) & (of_row >= 0)
            drawn[own] = True
        self.rows = np.flatnonzero(drawn)
        block = self.rows if binning.block is None else binning.block[self.rows]
        keys, self.unit = np.unique(
            block.astype(np.int64) * len(bins) + of_row[self.rows], return_inverse=True
        )
        self.unit_block, self.unit_bin = np.divmod(keys, len(bins))
        self.blow_up = ratio(bins.size, np.bincount(self.unit_bin, minlength=len(bins)))

        # Large clusters are thinned, and a row that is kept stands for those that are not.
        rows_in_bin = np.bincount(of_row[self.rows], minlength=len(bins))
        self.kept_share = np.minimum(1, ratio(4 * wanted, rows_in_bin))
        kept = rng.random(len(self.rows)) < self.kept_share[of_row[self.rows]]
        self.exact_rows, self.exact_unit = self.rows[kept], self.unit[kept]

    def inside(self, parts: list[tuple[Ints, Floats]], basis: Floats, signs: Floats) -> Floats:
        """The features' sums within blocks, estimated for all blocks from each chunk's `_unit_sums`."""
        by_unit = np.zeros((len(self.unit_bin), basis.shape[1]))
        while parts:
            units, sums = parts.pop()
            by_unit[units] += sums @ basis
        return self._within_blocks(by_unit, signs) * self.blow_up[self.binning.bins.together[0]]

    def _within_blocks(self, by_unit: Floats, signs: Floats) -> Floats:
        bins = self.binning.bins
        first, second = bins.together
        codes, sums = first * len(bins) + second, np.zeros(len(first))
        for gap in range(np.bincount(bins.block).max()):
            early = slice(0, max(len(by_unit) - gap, 0))
            left = np.flatnonzero(self.unit_block[gap:] == self.unit_block[early])
            products = np.einsum("ij,ij,j->i", by_unit[early], by_unit[gap:], signs)[left]
            a, b = self.unit_bin[left], self.unit_bin[left + gap]
            for code in (a * len(bins) + b, b * len(bins) + a)[: 1 + (gap > 0)]:
                sums += np.bincount(np.searchsorted(codes, code), products, len(sums))
        return sums

    def missed(
        self, kernel: KernelSet, rows: AnyArray, marks: Points, basis: Floats, signs: Floats, workers: Workers
    ) -> tuple[Floats, Floats]:
        """What the features miss of the sums between blocks and within them, estimated for all rows."""
        bins, of_row = self.binning.bins, self.unit_bin[self.exact_unit]
        weight = 1 / self.kept_share[of_row]
        if self.binning.weight is not None:
            weight *= self.binning.weight[self.exact_rows]
        order = Sorted.of(self.exact_unit, weight)
        points = kernel.geometry.prepare(rows, order.index)
        by_unit = sums_to_points(kernel, points, order, marks, len(self.unit_bin))[0] @ basis
        by_bin, inside = sum_by(by_unit, self.unit_bin, len(bins)), self._within_blocks(by_unit, signs)
        del by_unit

        block = np.unique_inverse(self.unit_block[self.exact_unit]).inverse_indices
        checked = Binning(bins, of_row, weight, block)
        (missed,), exact_inside = triangle_sums(kernel, rows, checked, workers)
        for span in slices(0, len(bins), 512):
            missed[span] -= by_bin[span] * signs @ by_bin.T
        together = bins.together
        missed[together] += inside
        _scale_to_all(missed, bins, self.blow_up)
        return missed, (exact_inside - inside) * (self.blow_up * self.kept_share)[together[0]]


def _scale_to_all(sums: Floats, bins: Bins, blow_up: Floats) -> None:
    sums *= blow_up
    sums *= blow_up[:, None]
    # Among few blocks, a smaller share of the pairs lies between different ones.
    first, second = bins.together
    sums[first, second] *= ratio(bins.size - 1, np.maximum(bins.size - blow_up, 0))[first]


def _in_chunk(rows: Ints, chunk: Binned) -> slice:
    first, last = np.searchsorted(rows, [chunk.start, chunk.start + chunk.rows.shape[0]])
    return slice(first, last)


def _unit_sums(
    kernel: KernelSet, marks: Points, rows: Ints, unit: Ints, chunk: Binned
) -> list[tuple[Ints, Floats]]:
    span = _in_chunk(rows, chunk)
    if span.start == span.stop:
        return []
    by_unit = np.argsort(unit[span], kind="stable")
    index, units = rows[span][by_unit] - chunk.start, unit[span][by_unit]
    present = units[run_starts(units)]
    order = Sorted(
        index, np.searchsorted(present, units), None if chunk.weight is None else chunk.weight[index]
    )
    points = kernel.geometry.prepare(chunk.rows, index)
    return [(present, sums_to_points(kernel, points, order, marks, len(present))[0])]


def _gather(rows: Ints, chunk: Binned) -> list[AnyArray]:
    return [chunk.rows[rows[_in_chunk(rows, chunk)] - chunk.start]]
