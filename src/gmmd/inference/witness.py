"""Where groups differ: the witness function, and the rows at which it is highest."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, slices
from gmmd.engine.scans import to_points
from gmmd.inference.analysis import Analysis, Draw
from gmmd.samples import Stream

CANDIDATES = 5000


@dataclass(frozen=True)
class TypicalRow:
    group: Hashable
    row: Hashable
    """Its ID, or its place in the input from 0."""
    witness: float


def witness(analysis: Analysis, points: AnyArray) -> Floats:
    """Points by groups: the mean kernel value with a group, less that with the rest of the same strata."""
    bins, kernel = analysis.binning.bins, analysis.plan.first
    if (literal := kernel.kernels[0].literal()) is not kernel.kernels[0]:
        kernel = analysis.space.fit([literal])[0]
    contrasts = bins.contrasts() / bins.information
    spans = slices(0, points.shape[0], max(512, (1 << 21) // len(bins)))
    parts = [analysis.scan(to_points(kernel.precise(), points[span]))[0].T @ contrasts for span in spans]
    return np.concatenate(parts) if parts else np.empty((0, bins.n_groups))


def some_rows(analysis: Analysis, count: int) -> tuple[Ints, AnyArray]:
    """The places and values of about `count` random rows, or all, shared among the groups as evenly as can be."""
    space, codes = analysis.space, analysis.samples.groups.codes
    is_streamed = isinstance(space.rows, Stream)
    places = space.rows.sample_index if is_streamed else np.arange(space.count)
    chosen = np.arange(len(places))
    if len(places) > count:
        chosen = analysis.rng(Draw.ROWS).permutation(chosen)
        chosen = chosen[np.argsort(codes[places[chosen]], kind="stable")]
        group = codes[places[chosen]]
        turn = np.arange(len(chosen)) - np.searchsorted(group, np.arange(group[-1] + 1))[group]
        chosen = np.sort(chosen[turn <= np.partition(turn, count - 1)[count - 1]])
    return places[chosen], (space.rows.sample if is_streamed else space.rows)[chosen]


def typical_rows(analysis: Analysis, count: int) -> list[TypicalRow]:
    samples = analysis.samples
    places, rows = some_rows(analysis, CANDIDATES if analysis.space.count <= 100_000 else CANDIDATES // 5)
    codes = samples.groups.codes[places]
    values = witness(analysis, rows)[np.arange(len(places)), codes]
    ranked = np.lexsort((-values, codes))
    best = ranked[np.arange(len(ranked)) - np.searchsorted(codes[ranked], codes[ranked]) < count]
    ids = places[best].tolist() if samples.ids is None else [samples.ids[place] for place in places[best]]
    return [
        TypicalRow(samples.groups.labels[code], name.item() if isinstance(name, np.generic) else name, value)
        for code, name, value in zip(codes[best].tolist(), ids, values[best].tolist(), strict=True)
    ]
