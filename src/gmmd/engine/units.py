"""Passes whose bins are single units, or hold units with weights of either sign."""

from dataclasses import replace

import numpy as np

from gmmd.arrays import Floats, Ints
from gmmd.design.bins import Binning, Bins
from gmmd.design.draws import Draw
from gmmd.engine.engines import Exact
from gmmd.engine.passes import Passes
from gmmd.engine.summary import Summary
from gmmd.io.chunks import HeldRows

_PAIRS = 128


def binned(passes: Passes, units: Ints, of_unit: Ints, weight: Floats | None = None) -> Binning:
    """These units in these bins, each times its weight."""
    design, sizes = passes.design, np.bincount(of_unit)
    bins = Bins(np.zeros_like(sizes), sizes, np.arange(len(sizes)), np.zeros_like(sizes), 1)
    place, factor = np.full(len(design.group), -1, np.int16), np.ones(len(design.group))
    place[units], factor[units] = of_unit, 1 if weight is None else weight
    if (rows := design.unit_of_row) is None:
        return Binning(bins, place, None if weight is None else factor, None)
    return Binning(bins, place[rows], (factor / design.cluster_sizes)[rows], rows)


def summary_in(passes: Passes, binning: Binning) -> Summary:
    return passes.engine.summarise(passes.rows, passes.space, passes.plan, binning, passes.seed)


def twins(passes: Passes) -> tuple[Passes, Binning]:
    """Pairs of rows that share a cluster, each row in its own bin: a pair's are 2i and 2i + 1."""
    cluster = passes.design.unit_of_row
    assert cluster is not None
    rng = Draw.TWINS.rng(passes.seed)
    order = np.argsort(cluster + rng.random(len(cluster)))
    pairs = order[: len(order) // 2 * 2].reshape(-1, 2)
    pairs = pairs[cluster[pairs[:, 0]] == cluster[pairs[:, 1]]]
    pairs = (
        rng.permutation(pairs)[:_PAIRS]
        if len(pairs)
        else order[np.flatnonzero(np.diff(cluster[order]) == 0)[:1, None] + np.arange(2)]
    )
    seats = np.arange(pairs.size)
    binning = Binning(Bins(0 * seats, 0 * seats + 1, seats, 0 * seats, 1), seats.astype(np.int16), None, None)
    return replace(
        passes, rows=HeldRows(passes.rows.take(pairs.ravel()), passes.rows.workers), engine=Exact()
    ), binning
