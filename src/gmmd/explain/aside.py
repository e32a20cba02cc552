"""Tests of columns that are not compared, such as doubtful ones and the rows' totals, under the study's design."""

from dataclasses import replace

import numpy as np

from gmmd.arrays import column_ranges
from gmmd.data.coding import Coded
from gmmd.data.counts import Counts
from gmmd.data.schema import Role, Schema
from gmmd.design.relabelling import smallest_pvalue
from gmmd.embedding.plan import Plan
from gmmd.embedding.space import ColumnSpace
from gmmd.engine.passes import Passes
from gmmd.explain.columns import column_tests
from gmmd.geometry.devices import HOST
from gmmd.io.chunks import HeldRows
from gmmd.stats.resampling import rounds_for


def differing(passes: Passes, aside: Coded, level: float) -> list[str]:
    """The columns whose p is at most the level or, in a tiny study, as small as it can be."""
    assert aside.schema is not None
    space = ColumnSpace(aside.rows, aside.ranges, aside.schema.role == Role.NUMBER, "euclidean", True, HOST)
    own = replace(passes, rows=aside.rows, space=space, plan=Plan([], []))
    tests = column_tests(own, aside.schema, rounds_for(len(aside.schema.names), 999), "holm")
    level = max(level, min(0.05, 1.001 * smallest_pvalue(own.binning.bins)))
    return [test.name for test in tests if test.pvalue <= level]


def totals_differ(passes: Passes, counts: Counts) -> bool:
    totals = counts.totals[:, None]
    if np.ptp(totals) <= 1e-3 * totals.max():  # proportions, but for rounding
        return False
    schema = Schema(["total"], np.arange(1), 1)
    return bool(
        differing(
            passes, Coded(HeldRows(totals, passes.rows.workers), schema, column_ranges(totals), {}), 0.05
        )
    )
