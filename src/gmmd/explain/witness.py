"""Where groups differ: the witness function, and the rows at which it is highest (Gretton and others, 2012)."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, places_in_runs, ratio, slices
from gmmd.data.samples import Samples
from gmmd.design.draws import Draw
from gmmd.embedding.fitting import fit_kernels
from gmmd.engine.landmarks import through_landmarks
from gmmd.engine.passes import Passes
from gmmd.engine.scans import scan
from gmmd.engine.summary import FactoredSummary
from gmmd.engine.units import binned
from gmmd.errors import past_limit
from gmmd.explain.testing import groups_adjusted
from gmmd.geometry.binned import to_points
from gmmd.geometry.tiles import KernelSet

CANDIDATES = 5000
EXACT_PAIRS = 200_000_000  # of points and rows; past this, the linear-time engine uses its landmarks


@dataclass(frozen=True)
class TypicalRow:
    group: Hashable
    row: Hashable
    """Its ID, or its place in the input from 0."""
    witness: float


def witness(passes: Passes, points: AnyArray, *, are_own: bool) -> Floats:
    """Points by groups: the mean kernel value with a group, less that with the rest of the same strata."""
    kernel = (
        passes.plan.first if are_own else passes.plan.first.precise()
    )  # float32 was judged safe for the rows alone
    if passes.design.covariates is not None:
        return _adjusted_witness(passes, kernel, points)
    summary = passes.summary
    contrasts = summary.bins.contrasts() / summary.bins.information
    if (literal := kernel.kernels[0].literal()) is not kernel.kernels[0]:
        kernel = fit_kernels(passes.space, [literal])[0]
    elif isinstance(summary, FactoredSummary) and points.shape[0] * passes.space.count > EXACT_PAIRS:
        return through_landmarks(summary, kernel, points, contrasts, passes.rows.workers)
    spans = slices(0, points.shape[0], max(512, (1 << 21) // len(contrasts)))
    parts = [passes.scan(to_points(kernel, points[span]))[0].T @ contrasts for span in spans]
    return np.concatenate(parts) if parts else np.empty((0, contrasts.shape[1]))


def _adjusted_witness(passes: Passes, kernel: KernelSet, points: AnyArray) -> Floats:
    """The coefficient of belonging to each group, beside the covariates."""
    passes = passes.by_row
    contrast, design = groups_adjusted(passes).contrast, passes.design
    if points.shape[0] * passes.space.count * design.n_groups > 100 * EXACT_PAIRS:
        raise past_limit(
            "With covariates, the witness takes every row for every point. Give it fewer points."
        )
    members = contrast.residual(1.0 * (design.group[contrast.units, None] == np.arange(design.n_groups)))
    kernel = fit_kernels(passes.space, [kernel.kernels[0].literal()])[0].precise()
    bins = np.zeros(len(contrast.units), np.intp)
    binnings = (binned(passes, contrast.units, bins, ratio(own, own @ own)) for own in members.T)
    return np.column_stack([scan(passes.rows, own, [to_points(kernel, points)])[0][0, 0] for own in binnings])


def some_rows(samples: Samples, count: int, seed: int) -> tuple[Ints, AnyArray]:
    """The places and values of about `count` random rows, or all, shared among the groups as evenly as can be."""
    codes, chosen = samples.groups.codes, np.arange(samples.rows.count, dtype=np.int32)
    if len(chosen) > count:
        Draw.ROWS.rng(seed).shuffle(chosen)
        chosen = chosen[np.argsort(codes[chosen], kind="stable")]
        turn = np.concatenate([np.arange(size, dtype=np.int32) for size in samples.groups.sizes()])
        chosen = np.sort(chosen[turn <= np.partition(turn, count - 1)[count - 1]])
    return chosen, samples.rows.take(chosen)


def typical_rows(samples: Samples, passes: Passes, count: int) -> list[TypicalRow]:
    places, rows = some_rows(samples, CANDIDATES, passes.seed)
    codes = samples.groups.codes[places]
    values = witness(passes, rows, are_own=True)[np.arange(len(places)), codes]
    ranked = np.lexsort((-values, codes))
    best = ranked[places_in_runs(codes[ranked]) < count]
    found = zip(codes[best].tolist(), samples.ids(places[best]), values[best].tolist(), strict=True)
    return [TypicalRow(samples.groups.labels[code], name, value) for code, name, value in found]
