"""Whether groups differ in spread: Anderson's (2006) PERMDISP, with a test that allows for small groups.

See docs/dispersion.md.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from gmmd.arrays import Floats
from gmmd.data.factors import Factor
from gmmd.data.samples import Samples
from gmmd.embedding.plan import plan_for
from gmmd.embedding.space import ColumnSpace
from gmmd.engine.engines import Exact, Features
from gmmd.engine.passes import Passes
from gmmd.errors import bad_design
from gmmd.explain.pairwise import pairwise
from gmmd.explain.spread import LANDMARKS, coordinates, f_ratio, spread_scores, unit_means
from gmmd.explain.squares import without_covariates
from gmmd.explain.table import Table
from gmmd.explain.testing import significance_of
from gmmd.io.chunks import HeldRows
from gmmd.kernels import Linear
from gmmd.output import plain, printable
from gmmd.stats.methods import Method, Normal, Permutation
from gmmd.stats.multiple import ADJUSTMENTS, adjustment
from gmmd.workers import one_blas_thread

_EXACT_ROWS = 8192
_TOO_FEW = "a test of spread needs three independent rows, clusters or matched sets in every group"


class Finished(Protocol):
    """What is needed of a `Comparison`."""

    @property
    def samples(self) -> Samples: ...
    @property
    def passes(self) -> Passes: ...
    @property
    def method(self) -> Method: ...
    @property
    def inputs(self) -> tuple[str, ...]: ...
    @property
    def rarefied(self) -> Finished | None: ...


@dataclass(frozen=True)
class SpreadRow:
    a: Hashable
    b: Hashable
    difference: float
    """The mean distance in `b` less that in `a`."""
    pvalue: float
    adjusted_pvalue: float


@dataclass(frozen=True, eq=False, repr=False)
class Dispersion:
    f: float
    pvalue: float
    """NaN if the groups are too small to be tested."""
    distances: dict[Hashable, float]
    """Each group's mean distance from its spatial median."""
    notes: tuple[str, ...]
    _pairs: Callable[[Hashable, str], Table[SpreadRow]] = field(repr=False)

    @one_blas_thread()
    def pairwise(self, control: Hashable = None, *, adjust: str = "holm") -> Table[SpreadRow]:
        """Every pair of groups, or each against the control."""
        if math.isnan(self.pvalue):
            raise bad_design(f"No pair can be tested: {_TOO_FEW}. Choose the larger ones with groups=.")
        return self._pairs(control, adjustment(adjust))

    def to_dict(self) -> dict[str, Any]:
        """Values that JSON can hold; one that is undefined is None."""
        distances = {plain(label): value for label, value in self.distances.items()}
        return {
            "f": plain(self.f),
            "pvalue": plain(self.pvalue),
            "distances": distances,
            "notes": [*self.notes],
        }

    def __repr__(self) -> str:
        numbers = f"(PERMDISP F = {self.f:.4g}, p = {self.pvalue:.3g})"
        verdict = (
            "The groups differ in spread" if self.pvalue <= 0.05 else "No difference in spread was found"
        )
        verdict = f"No verdict: {_TOO_FEW}." if math.isnan(self.pvalue) else f"{verdict} {numbers}."
        width = max(len(printable(label)) for label in self.distances)
        lines = (f"  {printable(label):{width}}  {value:.4g}" for label, value in self.distances.items())
        return "\n".join([verdict, "Mean distance from the group's spatial median:", *lines, *self.notes])


@one_blas_thread()
def dispersion(comparison: Finished) -> Dispersion:
    source = comparison.rarefied or comparison
    adjust = partial(without_covariates, source.samples) if source.samples.covariates else None
    passes, groups, design = source.passes, source.samples.groups, source.passes.design
    points = coordinates(passes.rows, passes.space, adjust)
    squared = points.from_medians(groups.codes, design.row_weight)
    by_unit = unit_means(np.sqrt(squared), design)
    means = np.bincount(design.group, by_unit) / np.bincount(design.group)
    scores, idle = spread_scores(points, design, squared if design.stratum is None else None)
    own = _of_scores(passes, scores)
    method = Permutation() if isinstance(source.method, Normal) else source.method
    pvalue = math.nan if idle == len(scores) else significance_of(own, method).pvalue
    notes = {
        "The distances are adjusted for the covariates.": adjust is not None,
        "The p-value allows for the design, and F does not.": design.stratum is not None
        or adjust is not None,
        "The counts are rarefied, since their totals differ by group.": source is not comparison,
        f"The principal coordinates come from {LANDMARKS:,} landmark rows.": points.rest is not None,
        f"{idle:,} rows are in strata too small to take part in the test.": 0 < idle < len(scores),
    }
    return Dispersion(
        float(f_ratio(by_unit[:, None], design.group)[0]),
        pvalue,
        dict(zip(groups.labels, means.tolist(), strict=True)),
        tuple(note for note, holds in notes.items() if holds),
        partial(_pairs, own, groups, method, means, source.inputs),
    )


def _of_scores(passes: Passes, scores: Floats) -> Passes:
    """The same design, to compare the means of one number a row."""
    column = scores[:, None]
    rows = HeldRows(column, passes.rows.workers)
    space = ColumnSpace.of(column)
    engine = Exact() if rows.count <= _EXACT_ROWS else Features(8)  # which lose nothing of one column
    return replace(passes, rows=rows, space=space, plan=plan_for(space, [Linear()]), engine=engine)


def _pairs(
    passes: Passes,
    groups: Factor,
    method: Method,
    means: Floats,
    inputs: tuple[str, ...],
    control: Hashable,
    adjust: str,
) -> Table[SpreadRow]:
    code = None if control is None else groups.code_of(control, "control")
    mean = dict(zip(groups.labels, means.tolist(), strict=True))
    rows = tuple(
        SpreadRow(row.a, row.b, mean[row.b] - mean[row.a], row.pvalue, row.adjusted_pvalue)
        for row in pairwise(passes, groups.labels, method, code, adjust, None)
    )
    return Table(
        rows, f"The mean distance in b less that in a. P-values adjusted by {ADJUSTMENTS[adjust]}.", inputs
    )
