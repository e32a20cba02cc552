"""A model's table: each term's sum of squares, and its test by the most exact resampling that it allows."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gmmd.arrays import Floats, Ints, ratio, sum_by
from gmmd.data.factors import Factor, combine
from gmmd.data.formula import Term, title
from gmmd.data.samples import Samples
from gmmd.data.variables import Variable
from gmmd.design.blocks import Blocks, crossed
from gmmd.design.design import Design, design_of
from gmmd.design.regression import Contrast, Nuisance, side_by_side
from gmmd.design.terms import Terms
from gmmd.embedding.default import LOCATION
from gmmd.embedding.plan import Plan, View, with_distances
from gmmd.engine.passes import Passes
from gmmd.errors import InputError, bad_design
from gmmd.explain.adjusted import MOST_SHUFFLED, SHUFFLES, UnitSums, adjusted
from gmmd.explain.in_time import ByBlock, Units
from gmmd.explain.naming import named_view
from gmmd.explain.series import blocks_for
from gmmd.explain.squares import Squares
from gmmd.explain.testing import LEAST_FREEDOM, LEAST_SHARE, significance_of
from gmmd.limits import LIMITS
from gmmd.stats.methods import Method, Significance


@dataclass(frozen=True)
class TermRow:
    """A number is NaN where it would mean nothing, and `resampling` says why."""

    term: str
    df: int
    sum_of_squares: float
    r_squared: float
    f: float = math.nan
    pvalue: float = math.nan
    view: str = ""
    resampling: str = ""


def table_of(terms: Terms, samples: Samples, passes: Passes, method: Method) -> list[TermRow]:
    """A row for each term, and then the residual and the total. The sums of squares are over rows, as vegan's are."""
    added, whole = [terms.added_by(term) for term in terms.terms], terms.basis(terms.terms)[:, 1:]
    if (freedom := terms.count - 1 - whole.shape[1]) < 1:
        raise bad_design(
            f"The model has {whole.shape[1]:,} degrees of freedom, which leaves none of {terms.count:,} rows."
        )
    found, total = Squares(passes).of(side_by_side([*added, whole], terms.count))
    *squares, explained = (
        float(own.sum()) for own in np.split(found, np.cumsum([own.shape[1] for own in added]))
    )
    residual, tester, rows = total - explained, _Tester(terms, samples, passes, method), []
    residual *= abs(residual) > 1e-12 * total
    for term, columns, own in zip(terms.terms, added, squares, strict=True):
        df, sharing = columns.shape[1], ", ".join(map(title, terms.confounders(term)))
        if not df:
            reason = (
                f"confounded with {sharing}"
                if sharing
                else "it does not vary" + " beyond its parts" * (len(term) > 1)
            )
            rows.append(TermRow(title(term), 0, 0.0, 0.0, resampling=f"not tested: {reason}"))
            continue
        f = own / df / (residual / freedom) if residual else math.inf if own else math.nan
        pvalue, view, how = tester.test(term)
        how += f"; partly confounded with {sharing}" * bool(sharing)
        rows.append(TermRow(title(term), df, own, float(ratio(own, total)), f, pvalue, view, how))
    shares = float(ratio(residual, total))
    return [
        *rows,
        TermRow("Residual", freedom, residual, shares),
        TermRow("Total", terms.count - 1, total, 1.0),
    ]


class _Tester:
    def __init__(self, terms: Terms, samples: Samples, passes: Passes, method: Method) -> None:
        self.terms, self.samples, self.method = terms, samples, method
        self.plan, self._distances = passes.plan, 0
        if any(len(term) > 1 for term in terms.terms):
            self.plan, self._distances = with_distances(passes.plan, passes.space)
        self.passes = replace(passes, plan=self.plan)
        self.by_row = UnitSums(self.passes)

    @cached_property
    def by_cluster(self) -> UnitSums:
        assert self.samples.clusters is not None
        clusters = self.samples.clusters
        design = Design(np.zeros(len(clusters.labels), np.int8), 1, None, clusters.codes)
        return UnitSums(replace(self.passes, design=design))

    def test(self, term: Term) -> tuple[float, str, str]:
        """The p-value, the view that saw most, and how the term was resampled."""
        nuisance, tested, clusters = (
            self.terms.nuisance(term),
            self.terms.columns[term],
            self.samples.clusters,
        )
        if blocks := self._blocks(term):
            return self._in_time(term, blocks)
        strata = self.samples.strata
        stratum, sums, is_within = None if strata is None else strata.codes, self.by_row, False
        first: Any = np.s_[:]
        if clusters is not None and (is_within := not _is_constant(tested, clusters.codes)):
            stratum = clusters.codes
        elif clusters is not None:
            first = np.unique(clusters.codes, return_index=True)[1]
            if stratum is not None and not _is_constant(stratum[:, None].astype(float), clusters.codes):
                raise bad_design(
                    "A cluster lies in more than one stratum. If subjects were measured in several, put that "
                    "column in the formula, in place of strata= (--strata)."
                )
            nuisance, tested, sums = nuisance.by_cluster(clusters.codes), tested[first], self.by_cluster
            stratum = None if stratum is None else stratum[first]
        others = self._other_factors(term, nuisance)
        if others is not None and not is_within:
            if exact := self._by_labels(term, others):
                return exact
            if (
                self.terms.factor(term) is None
                and len(tested) <= MOST_SHUFFLED
                and (cells := self._cells(others))
            ):
                nuisance, stratum = Nuisance.of([], len(tested)), cells.codes[first]
        contrast = Contrast.of(np.arange(len(tested)), tested, nuisance, stratum, whole_strata=is_within)
        if fault := _fault(term, contrast):
            return math.nan, "", fault
        plan = self._plan(term)
        found = adjusted(sums, contrast).significance(self.method, plan)
        how = self._how(found, sums.passes.design, others or [])
        how += " or whole strata" * (contrast.is_blocked and found.redrawn != SHUFFLES and not is_within)
        how += ", on differences within them" * is_within + ", on the distances alone" * (len(term) > 1)
        return _outcome(found, plan.views[found.strongest].name, how)

    def _plan(self, term: Term) -> Plan:
        """Two shifts that add up are an interaction under any kernel but that of the distances."""
        is_main = len(term) == 1
        return self.plan if is_main else Plan(self.plan.kernels, [View(LOCATION, "", 1.0, self._distances)])

    @cached_property
    def _cells_in_time(self) -> tuple[Ints, Nuisance | None]:
        """The combinations of the strata and all the factors, and all the numbers."""
        samples, count = self.samples, self.terms.count
        variables = [own for several in self.terms.variables.values() for own in several]
        factors = [
            *filter(None, [samples.strata]),
            *(own.as_factor() for own in variables if own.is_categorical),
        ]
        numbers = [own for own in variables if not own.is_categorical]
        cell = crossed([np.zeros(count, np.intp), *(own.codes for own in factors)])
        return cell, Nuisance.of(numbers, count) if numbers else None

    def _blocks(self, term: Term) -> Blocks | None:
        if (times := self.samples.times) is None or self.samples.clusters is not None:
            return None
        added, factor = self.terms.added_by(term), self.terms.factor(term)
        tested = added @ np.cos(np.arange(added.shape[1]) * 2.4)
        group = (tested > 0).astype(np.intp) if factor is None else factor.as_factor().codes
        return blocks_for(self.passes, times, group, *self._cells_in_time, tested / tested.std())

    def _in_time(self, term: Term, blocks: Blocks) -> tuple[float, str, str]:
        if blocks.is_too_short:
            return math.nan, "", "not tested: the series is too short to tell"
        units, strata = Units.of(blocks, *self._cells_in_time), self.samples.strata
        tested = (
            sum_by(self.terms.columns[term], units.of_row, len(units.first))
            / np.bincount(units.of_row)[:, None]
        )
        contrast = Contrast.of(
            np.arange(len(tested)),
            tested,
            self.terms.nuisance(term).by_cluster(units.of_row),
            None if strata is None else strata.codes[units.first],
            weight=units.weight,
        )
        if fault := _fault(term, contrast):
            return math.nan, "", fault
        plan, sums = self._plan(term), UnitSums(units.passes(self.passes))
        found = ByBlock(sums, contrast, 0.0, units).significance(self.method, plan)
        how = f"approximate, by {found.redrawn} of {len(blocks.sizes):,} blocks of time"
        how += f" (about {self.terms.count / blocks.inflation:,.0f} effective rows)"
        return _outcome(
            found, plan.views[found.strongest].name, how + ", on the distances alone" * (len(term) > 1)
        )

    def _other_factors(self, term: Term, nuisance: Nuisance) -> list[Variable] | None:
        """Those that a main effect is adjusted for, unless it is also adjusted for numbers."""
        before = self.terms.before(term) if nuisance.columns.size else []
        others = [
            self.terms.factor((own,)) for own in dict.fromkeys(own for other in before for own in other)
        ]
        return list(filter(None, others)) if len(term) == 1 and all(others) else None

    def _cells(self, others: Sequence[Variable]) -> Factor | None:
        """The combinations within which a number can be shuffled, if they are few and hold whole clusters."""
        clusters, factors = (
            self.samples.clusters,
            [*filter(None, [self.samples.strata]), *(own.as_factor() for own in others)],
        )
        if not others or 3 * len((cells := combine(factors)).labels) > len(
            clusters.labels if clusters else cells.codes
        ):
            return None
        return cells if clusters is None or _is_constant(1.0 * cells.codes[:, None], clusters.codes) else None

    def _by_labels(self, term: Term, others: Sequence[Variable]) -> tuple[float, str, str] | None:
        """A factor's labels swap within the combinations of the other factors, where that leaves out few rows."""
        if (variable := self.terms.factor(term)) is None or (
            groups := variable.as_factor()
        ).sizes().min() < 2:
            return None
        with suppress(InputError):
            design = design_of(groups, self.samples.strata, self.samples.clusters, others)
            if design.covariates is None and design.n_groups <= LIMITS["groups"]:
                found = significance_of(passes := replace(self.passes, design=design), self.method)
                return _outcome(
                    found, self.plan.views[named_view(passes, found)].name, self._how(found, design, others)
                )
        return None

    def _how(self, found: Significance, design: Design, others: Sequence[Variable]) -> str:
        samples, unit = self.samples, "rows" if self.samples.clusters is None else "whole clusters"
        if found.redrawn not in (None, SHUFFLES):
            return f"approximate, by {found.redrawn} of {unit}"
        names = [
            *(own.name for own in others),
            *([samples.strata.name or "strata"] if samples.strata else []),
        ]
        within = f" within {' and '.join(dict.fromkeys(names))}" * bool(names)
        if design.has_unequal_clusters:
            return f"approximate, by permuting {unit}{within}, each weighted by its precision"
        return f"exact, by permuting {unit}{within}"


def _fault(term: Term, contrast: Contrast) -> str:
    if not contrast.tested.shape[1] or (len(term) == 1 and contrast.kept_share < LEAST_SHARE):
        return "not tested: the design or the other terms all but determine it"
    return "not tested: too few units are left" * (contrast.freedom < LEAST_FREEDOM)


def _outcome(found: Significance, view: str, how: str) -> tuple[float, str, str]:
    floor = found.floor or 0
    return (
        found.pvalue,
        view * (found.pvalue <= 0.05),
        how + f"; no p below {floor:.2g} is possible" * (floor > 0.02),
    )


def _is_constant(columns: Floats, cluster: Ints) -> bool:
    means = sum_by(columns, cluster, int(cluster.max()) + 1) / np.bincount(cluster)[:, None]
    return bool(np.abs(columns - means[cluster]).max() <= 1e-9)
