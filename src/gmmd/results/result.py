"""The result of `compare`, with the follow-ups as its methods."""

from __future__ import annotations

import math
import os
from collections.abc import Hashable
from dataclasses import asdict, dataclass
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gmmd.arrays import Floats
from gmmd.engine.fitting import is_positive_definite
from gmmd.engine.workers import one_blas_thread
from gmmd.errors import InputError
from gmmd.inference.analysis import Analysis
from gmmd.inference.columns import ColumnRow, column_tests
from gmmd.inference.effect import Anova, Estimator, anova
from gmmd.inference.equivalence import Equivalence, equivalence
from gmmd.inference.interval import Interval, Replicates, Uncertainty, check_level, relative_interval
from gmmd.inference.methods import Method, Moments, Outcome, resamples_of
from gmmd.inference.multiple import ADJUSTMENTS, adjustment
from gmmd.inference.pairwise import PairRow, pairwise
from gmmd.inference.paper import Asymptotics
from gmmd.inference.witness import TypicalRow, typical_rows, witness
from gmmd.kernels import Kernel
from gmmd.limits import check_count
from gmmd.output import plain, write_whole
from gmmd.results import text
from gmmd.results.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class ViewRow:
    name: str
    detail: str
    pvalue: float
    """For this view alone, not adjusted for the others."""


@dataclass(frozen=True, eq=False)
class Result:
    """Follow-ups may read the rows again, so leave the data unchanged while you use them."""

    statistic: float
    """The unbiased GMMD² under the first kernel."""
    method: Method
    outcome: Outcome
    analysis: Analysis
    inputs: tuple[str, ...] = ()
    """The files that were read."""

    @property
    def pvalue(self) -> float:
        return self.outcome.pvalue

    @property
    def z(self) -> float | None:
        """The standardised statistic of `Normal` or `Moments`."""
        return self.outcome.z

    @property
    def asymptotics(self) -> Asymptotics | None:
        """With `Normal`: the weighted estimate, and the variances of Theorem 1 and Proposition 2."""
        return self.outcome.asymptotics

    @cached_property
    def groups(self) -> dict[Hashable, int]:
        """Each group's number of rows."""
        groups = self.analysis.samples.groups
        return dict(zip(groups.labels, np.bincount(groups.codes).tolist(), strict=True))

    @property
    def kernel(self) -> Kernel:
        """The first kernel, with its bandwidth."""
        return self.analysis.plan.first.kernels[0]

    @property
    def bandwidth(self) -> float | None:
        return getattr(self.kernel, "bandwidth", None)

    @property
    def seed(self) -> int:
        """Pass this as `rng` to get the same answer again."""
        return self.analysis.seed

    @property
    def view(self) -> str:
        """The view with the most evidence of a difference."""
        return self.analysis.plan.views[self.outcome.strongest].name

    @property
    def views(self) -> Table[ViewRow]:
        found = zip(self.analysis.plan.views, self.outcome.view_pvalues, strict=True)
        rows = tuple(ViewRow(view.name, view.detail, pvalue) for view, pvalue in found)
        return Table(
            rows, "Each p-value is for that view alone; the overall one allows for all.", self.inputs
        )

    @cached_property
    def anova(self) -> Anova:
        return anova(self.analysis.summary)

    @cached_property
    def is_positive_definite(self) -> bool:
        """Whether the first kernel is, on these rows, so that GMMD² is a squared distance."""
        return is_positive_definite(self.analysis.space, self.analysis.plan.first)

    @cached_property
    def _replicates(self) -> Replicates:
        return Replicates(Estimator(self.analysis.summary.bins))

    @cached_property
    def _uncertainty(self) -> Uncertainty:
        return self._replicates.uncertainty(self.analysis.summary.apart())

    @property
    def has_interval(self) -> bool:
        return self.is_positive_definite and self._replicates.is_enough

    def _checked_replicates(self) -> Replicates:
        if not self.is_positive_definite:
            raise InputError(
                f"{self.kernel} is not positive definite on these distances, so its GMMD² can be truly negative "
                "and an interval would mean nothing; the p-value still holds. Laplace() and Energy() suit most "
                "distances that are not Euclidean, such as Bray–Curtis and city-block."
            )
        if not self._replicates.is_enough:
            raise InputError("The design has too few replicates for an interval.")
        return self._replicates

    @one_blas_thread()
    def confidence_interval(
        self, level: float = 0.95, *, estimator: Literal["unbiased", "weighted"] = "unbiased"
    ) -> Interval:
        """An interval for GMMD². After `Normal`, `estimator="weighted"` gives Theorem 1's."""
        check_level(level)
        self._checked_replicates()
        if estimator == "unbiased":
            return self._uncertainty.interval(level, (len(self.groups) - 1) * self.kernel.ceiling)
        if estimator != "weighted" or self.asymptotics is None:
            raise InputError("estimator= takes 'unbiased' or, after method=gmmd.Normal(), 'weighted'.")
        centre = self.asymptotics.weighted
        half = NormalDist().inv_cdf((1 + level) / 2) * self.asymptotics.standard_error
        return Interval(centre, centre - half, centre + half, level)

    @one_blas_thread()
    def effect_size(self, level: float = 0.95) -> Interval:
        """From 0 to 1: the share of the squared distance between rows of different groups that the groups cause."""
        return relative_interval(self.analysis.summary, self._checked_replicates(), level)

    @one_blas_thread()
    def equivalence(self, margin: float) -> Equivalence:
        """Test that GMMD² is below the margin: under your kernel or, by default, in every view and column."""
        return equivalence(self.analysis, self._checked_replicates(), margin)

    @one_blas_thread()
    def pairwise(
        self, control: Hashable = None, *, adjust: str = "holm", level: float = 0.95
    ) -> Table[PairRow]:
        """Every pair of groups, or each against the control. `adjust="fdr"` controls false discoveries."""
        check_level(level)
        adjust = adjustment(adjust)
        code = None if control is None else self._code_of(control)
        if (key := ("pairs", code, adjust, level)) not in self._tables:
            wanted = level if self.is_positive_definite else None
            rows = tuple(pairwise(self.analysis, self.method, code, adjust, wanted))
            by = "moments" if isinstance(self.method, Moments) else "permutation"
            note = f"P-values by {by}, adjusted by {ADJUSTMENTS[adjust]}."
            if not all(math.isnan(row.low) for row in rows):
                note += f" Each {100 * level:g}% interval stands alone."
            self._tables[key] = Table(rows, note, self.inputs)
        return self._tables[key]

    @cached_property
    def _tables(self) -> dict[Hashable, Table[Any]]:
        """Follow-ups already computed, since the report asks for them again."""
        return {}

    def _code_of(self, label: Hashable) -> int:
        labels, names = list(self.groups), [str(known) for known in self.groups]
        if label in labels:
            return labels.index(label)
        if str(label) in names:  # a file's labels are text
            return names.index(str(label))
        raise InputError(f"There is no group {label!r}. The groups are {text.listed(map(repr, labels))}.")

    @one_blas_thread()
    def columns(self, *, adjust: str = "holm") -> Table[ColumnRow]:
        """Each column on its own, the most different first."""
        adjust = adjustment(adjust)
        if adjust not in self._tables:
            rows = tuple(column_tests(self.analysis, resamples_of(self.method), adjust))
            note = f"Each column alone, on its ranks. P-values by permutation, adjusted by {ADJUSTMENTS[adjust]}."
            self._tables[adjust] = Table(rows, note, self.inputs)
        return self._tables[adjust]

    @one_blas_thread()
    def witness(self, points: Any = None) -> Floats:
        """Points by groups: positive where a group is denser than the rest. By default, at the rows in use."""
        space = self.analysis.space
        if points is None:
            return witness(self.analysis, space.in_memory(), are_own=True)
        if space.matrix is not None:
            raise InputError("A precomputed matrix has no coordinates. Call witness() for its own rows.")
        space.check_rows(encoded := space.samples.encode(points))
        return witness(self.analysis, encoded, are_own=False)

    @one_blas_thread()
    def typical_rows(self, count: int = 5) -> Table[TypicalRow]:
        """For each group, the rows that most set it apart from the rest."""
        check_count("rows", count)
        return Table(tuple(typical_rows(self.analysis, count)), "", self.inputs)

    def plot(self) -> Figure:
        from gmmd.report import overview

        return overview(self)

    def report(self, path: str | os.PathLike[str], *, control: Hashable = None, adjust: str = "holm") -> None:
        """Write one self-contained HTML page."""
        from gmmd.report import page

        write_whole(path, page(self, control, adjust), self.inputs)

    def _repr_html_(self) -> str:
        from gmmd.report import card

        return card(self)

    def to_dict(self) -> dict[str, Any]:
        """Values that JSON can hold; one that is undefined is None."""
        analysis, outcome, samples = self.analysis, self.outcome, self.analysis.samples

        def numbers(record: Any) -> dict[str, Any] | None:
            return None if record is None else {name: plain(value) for name, value in asdict(record).items()}

        return {
            "statistic": plain(self.statistic),
            "pvalue": self.pvalue,
            "groups": {plain(label): count for label, count in self.groups.items()},
            "interval": numbers(self.confidence_interval() if self.has_interval else None),
            "effect_size": numbers(self.effect_size() if self.has_interval else None),
            "anova": numbers(self.anova),
            "view": self.view,
            "views": self.views.to_dicts(),
            "method": type(self.method).__name__.lower(),
            "permutations": outcome.relabellings,
            "enumerated": outcome.is_complete,
            "smallest_pvalue": outcome.floor,
            "z": outcome.z,
            "skewness": outcome.skewness,
            "asymptotics": numbers(self.asymptotics),
            "kernel": str(self.kernel),
            "bandwidth": self.bandwidth,
            "metric": text.metric_name(analysis.space),
            "scaled": analysis.space.scaled,
            "engine": str(analysis.engine),
            "seed": self.seed,
            "strata": None if samples.strata is None else len(samples.strata.labels),
            "clusters": None if samples.clusters is None else len(samples.clusters.labels),
            "columns_used": None if samples.columns is None else list(samples.columns.names),
            "columns_left_out": dict(samples.notes.columns_left_out),
            "rows_left_out": dict(samples.notes.rows_left_out),
            "blanks": {plain(label): count for label, count in samples.notes.blanks.items()},
            "read": list(samples.notes.read),
        }

    def __repr__(self) -> str:
        return text.summary(self)
