"""A finished test, with its follow-ups as methods. Each only asks the room that does the work."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from gmmd.arrays import Floats
from gmmd.data.counting import transformed_points
from gmmd.data.findings import Finding
from gmmd.data.samples import Samples
from gmmd.data.schema import Schema
from gmmd.embedding.fitting import is_positive_definite
from gmmd.engine.passes import Passes
from gmmd.errors import bad_design, bad_matrix, bad_option
from gmmd.explain.aside import totals_differ
from gmmd.explain.columns import ColumnRow, column_tests, strongest_column
from gmmd.explain.dispersion import Dispersion, dispersion
from gmmd.explain.effects import Effect, effect_of
from gmmd.explain.equivalence import Equivalence, equivalence
from gmmd.explain.naming import named_view
from gmmd.explain.pairwise import PairRow, pairwise
from gmmd.explain.squares import anova_of
from gmmd.explain.table import Table
from gmmd.explain.witness import TypicalRow, typical_rows, witness
from gmmd.geometry.metrics import check_rows
from gmmd.kernels import Kernel
from gmmd.limits import check_count
from gmmd.stats.effect import Anova
from gmmd.stats.interval import Interval, check_level
from gmmd.stats.methods import Method, Moments, Significance
from gmmd.stats.multiple import ADJUSTMENTS, adjustment
from gmmd.stats.paper import Asymptotics
from gmmd.workers import one_blas_thread


@dataclass(frozen=True)
class ViewRow:
    name: str
    detail: str
    pvalue: float
    """For this view alone, not adjusted for the others."""


@dataclass(frozen=True)
class InTime:
    column: str | None
    blocks: int
    """As many as there are rows, if those showed no dependence."""
    effective_rows: float
    is_too_short: bool


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    statistic: float
    """The unbiased GMMD² under the first kernel."""
    method: Method
    significance: Significance
    samples: Samples
    passes: Passes
    inputs: tuple[str, ...] = ()
    """The files that were read."""
    independent: Sequence[str] = ()
    """The columns that nest in the groups, but whose rows are no more alike than chance."""
    rarefied: "Comparison | None" = None
    """The same comparison at one depth, if that differs by group and the transform does not remove it."""
    findings: Sequence[Finding] = ()
    """From a monitor's check: what is wrong with single columns of the batch."""
    fixed: Passes | None = None
    """From a monitor's check: the same rows under the reference's own scaling and bandwidth, for the effect."""

    @property
    def _measured(self) -> Passes:
        return self.fixed or self.passes

    @property
    def pvalue(self) -> float:
        return self.significance.pvalue

    @property
    def z(self) -> float | None:
        """The standardised statistic of `Normal` or `Moments`."""
        return self.significance.z

    @property
    def asymptotics(self) -> Asymptotics | None:
        """With `Normal`: the weighted estimate, and the variances of Theorem 1 and Proposition 2."""
        return self.significance.asymptotics

    @cached_property
    def groups(self) -> dict[Hashable, int]:
        """Each group's number of rows."""
        return dict(zip(self.samples.groups.labels, self.samples.groups.sizes().tolist(), strict=True))

    @property
    def schema(self) -> Schema | None:
        """How the columns became numbers; None for a matrix."""
        return self.samples.schema

    @property
    def time(self) -> InTime | None:
        """How the rows' order in time was allowed for, if it was."""
        times, blocks, rows = self.samples.times, self.passes.design.blocks, self.samples.rows.count
        if times is None or self.samples.clusters is not None:
            return None
        if blocks is None:
            return InTime(times.name, rows, float(rows), False)
        return InTime(times.name, len(blocks.sizes), rows / blocks.inflation, blocks.is_too_short)

    def _columns(self) -> Schema:
        if self.schema is None:
            raise bad_matrix("A precomputed matrix has no columns to test, and no coordinates for points.")
        return self.schema

    @property
    def kernel(self) -> Kernel:
        """The first kernel, with its bandwidth."""
        return self._measured.plan.first.kernels[0]

    @property
    def bandwidth(self) -> float | None:
        return getattr(self.kernel, "bandwidth", None)

    @property
    def seed(self) -> int:
        """Pass this as `rng` to get the same answer again."""
        return self.passes.seed

    @cached_property
    def named_view(self) -> int:
        """The place of `view` among the views."""
        return named_view(self.passes, self.significance)

    @property
    def view(self) -> str:
        """The view with the most evidence of a difference."""
        return self.passes.plan.views[self.named_view].name

    @property
    def views(self) -> Table[ViewRow]:
        if self.rarefied is not None:
            return self.rarefied.views
        found = zip(self.passes.plan.views, self.significance.view_pvalues, strict=True)
        rows = tuple(ViewRow(view.name, view.detail, pvalue) for view, pvalue in found)
        note = "Each p-value is for that view alone; the overall one allows for all."
        return Table(rows, note, self.inputs)

    @cached_property
    @one_blas_thread()
    def totals_differ(self) -> bool:
        """Whether the rows are counts whose totals differ by group."""
        return self.samples.counts is not None and totals_differ(self.passes, self.samples.counts)

    @cached_property
    @one_blas_thread()
    def anova(self) -> Anova:
        """Under the default test it is PERMANOVA's, on the distances themselves; otherwise the first kernel's."""
        return anova_of(self.samples, self.passes)

    @cached_property
    def is_positive_definite(self) -> bool:
        """Whether the first kernel is, on these rows, so that GMMD² is a squared distance."""
        return is_positive_definite(self.passes.space, self.passes.plan.first)

    @cached_property
    def _effect(self) -> Effect:
        return effect_of(self._measured)

    @property
    @one_blas_thread()
    def has_interval(self) -> bool:
        return self.is_positive_definite and self._effect.has_replicates

    def _checked_effect(self) -> Effect:
        if not self.is_positive_definite:
            raise bad_option(
                f"{self.kernel} is not positive definite on these distances, so its GMMD² can be truly negative "
                "and an interval would mean nothing; the p-value still holds. Laplace() and Energy() suit most "
                "distances that are not Euclidean, such as Bray–Curtis and city-block."
            )
        if not self._effect.has_replicates:
            raise bad_design("The design has too few replicates for an interval.")
        return self._effect

    @one_blas_thread()
    def confidence_interval(
        self, level: float = 0.95, *, estimator: Literal["unbiased", "weighted"] = "unbiased"
    ) -> Interval:
        """An interval for GMMD². After `Normal`, `estimator="weighted"` gives Theorem 1's."""
        check_level(level)
        effect = self._checked_effect()
        if estimator == "unbiased":
            return effect.uncertainty.interval(level, (len(self.groups) - 1) * self.kernel.ceiling)
        if estimator != "weighted" or self.asymptotics is None:
            raise bad_option("estimator= takes 'unbiased' or, after method=gmmd.Normal(), 'weighted'.")
        return Interval.around(self.asymptotics.weighted, self.asymptotics.standard_error, level)

    @one_blas_thread()
    def effect_size(self, level: float = 0.95) -> Interval:
        """From 0 to 1: the share of the squared distance between rows of different groups that the groups cause."""
        return self._checked_effect().share(level)

    @one_blas_thread()
    def equivalence(self, margin: float) -> Equivalence:
        """Test that GMMD² is below the margin: under your kernel or, by default, in every view and column."""
        return equivalence(self.passes, self.schema, self._checked_effect(), margin)

    @one_blas_thread()
    def pairwise(
        self, control: Hashable = None, *, adjust: str = "holm", level: float = 0.95
    ) -> Table[PairRow]:
        """Every pair of groups, or each against the control. `adjust="fdr"` controls false discoveries."""
        if self.rarefied is not None:
            return self.rarefied.pairwise(control, adjust=adjust, level=level)
        check_level(level)
        adjust = adjustment(adjust)
        code = None if control is None else self.samples.groups.code_of(control, "control")
        if (key := ("pairs", code, adjust, level)) not in self._tables:
            wanted = level if self.is_positive_definite else None
            rows = tuple(pairwise(self.passes, list(self.groups), self.method, code, adjust, wanted))
            if self.fixed is not None:
                ends = self.confidence_interval(level) if self.has_interval else rows[0]
                rows = (replace(rows[0], statistic=self.statistic, low=ends.low, high=ends.high),)
            by = "moments" if isinstance(self.method, Moments) else "permutation"
            note = f"P-values by {by}, adjusted by {ADJUSTMENTS[adjust]}."
            if not all(math.isnan(row.low) for row in rows):
                note += f" Each {100 * level:g}% interval stands alone."
            self._tables[key] = Table(rows, self._noted(note), self.inputs)
        return self._tables[key]

    def _noted(self, note: str) -> str:
        return (
            "The series is too short to tell, so every p is 1."
            if self.time and self.time.is_too_short
            else note
        )

    def dispersion(self) -> Dispersion:
        """Whether the groups differ in spread about their own centres (PERMDISP)."""
        return dispersion(self)

    @cached_property
    def _tables(self) -> dict[Hashable, Table[Any]]:
        """Follow-ups already computed, since the report asks for them again."""
        return {}

    @cached_property
    def strongest_column(self) -> tuple[str, str]:
        """The column that differs most, and how."""
        return strongest_column(self.passes, self._columns())

    @one_blas_thread()
    def columns(self, *, adjust: str = "holm") -> Table[ColumnRow]:
        """Each column on its own, the most different first."""
        if self.rarefied is not None:
            return self.rarefied.columns(adjust=adjust)
        adjust = adjustment(adjust)
        if adjust not in self._tables:
            rounds = self.method.rounds(len(self._columns().names))
            rows = tuple(column_tests(self.passes, self._columns(), rounds, adjust))
            note = f"Each column alone, on its ranks. P-values by permutation, adjusted by {ADJUSTMENTS[adjust]}."
            self._tables[adjust] = Table(rows, self._noted(note), self.inputs)
        return self._tables[adjust]

    @one_blas_thread()
    def witness(self, points: Any = None) -> Floats:
        """Points by groups: positive where a group is denser than the rest. By default, at the rows in use."""
        if points is None:
            return witness(self.passes, self.samples.rows.whole(), are_own=True)
        rows = transformed_points(self.samples, self._columns().encode(points))
        check_rows(self.passes.space.metric, rows, list)
        return witness(self.passes, rows.whole(), are_own=False)

    @one_blas_thread()
    def typical_rows(self, count: int = 5) -> Table[TypicalRow]:
        """For each group, the rows that most set it apart from the rest."""
        check_count("rows", count)
        return Table(tuple(typical_rows(self.samples, self.passes, count)), "", self.inputs)
