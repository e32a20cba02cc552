"""Where groups differ: the witness function, and the rows at which it is highest."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, slices
from gmmd.engine.fitting import fit_kernels
from gmmd.engine.landmarks import through_landmarks
from gmmd.engine.scans import to_points
from gmmd.engine.summary import FactoredSummary
from gmmd.inference.analysis import Analysis, Draw
from gmmd.samples import Stream

CANDIDATES = 5000
EXACT_PAIRS = 200_000_000  # of points and rows; past this, the linear-time engine uses its landmarks


@dataclass(frozen=True)
class TypicalRow:
    group: Hashable
    row: Hashable
    """Its ID, or its place in the input from 0."""
    witness: float


def witness(analysis: Analysis, points: AnyArray, *, are_own: bool) -> Floats:
    """Points by groups: the mean kernel value with a group, less that with the rest of the same strata."""
    summary, kernel = analysis.summary, analysis.plan.first
    contrasts = summary.bins.contrasts() / summary.bins.information
    kernel = kernel if are_own else kernel.precise()  # float32 was judged safe for the rows alone
    if (literal := kernel.kernels[0].literal()) is not kernel.kernels[0]:
        kernel = fit_kernels(analysis.space, [literal])[0]
    elif isinstance(summary, FactoredSummary) and points.shape[0] * analysis.space.count > EXACT_PAIRS:
        return through_landmarks(summary, kernel, points, contrasts, analysis.engine.local)
    spans = slices(0, points.shape[0], max(512, (1 << 21) // len(contrasts)))
    parts = [analysis.scan(to_points(kernel, points[span]))[0].T @ contrasts for span in spans]
    return np.concatenate(parts) if parts else np.empty((0, contrasts.shape[1]))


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
    places, rows = some_rows(analysis, CANDIDATES)
    codes = samples.groups.codes[places]
    values = witness(analysis, rows, are_own=True)[np.arange(len(places)), codes]
    ranked = np.lexsort((-values, codes))
    best = ranked[np.arange(len(ranked)) - np.searchsorted(codes[ranked], codes[ranked]) < count]
    ids = places[best].tolist() if samples.ids is None else [samples.ids[place] for place in places[best]]
    return [
        TypicalRow(samples.groups.labels[code], name.item() if isinstance(name, np.generic) else name, value)
        for code, name, value in zip(codes[best].tolist(), ids, values[best].tolist(), strict=True)
    ]
