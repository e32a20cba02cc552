"""A model's terms as columns, and which of them each is adjusted for."""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from gmmd.arrays import Floats, ratio
from gmmd.data.formula import Term
from gmmd.data.variables import Variable
from gmmd.design.regression import Nuisance, beyond, columns_of, side_by_side
from gmmd.limits import check_limit


class Terms:
    def __init__(self, terms: Sequence[Term], by_column: Mapping[str, Variable], is_sequential: bool) -> None:
        self.terms, self.is_sequential = terms, is_sequential
        self.variables = {own: own.of(by_column[own.column]) for term in terms for own in term}
        self.count = len(next(iter(by_column.values())).values)
        self.columns = {term: self._columns(term) for term in terms}

    def _columns(self, term: Term) -> Floats:
        if len(term) == 1:
            return side_by_side(list(map(columns_of, self.variables[term[0]])), self.count)
        present, blocks = set(map(frozenset, self.terms)), []
        for predictor in term:
            variables = self.variables[predictor]
            if frozenset(term) - {predictor} in present:
                blocks.append(side_by_side(list(map(columns_of, variables)), self.count))
            elif variables[0].levels is not None:  # as in R, the missing lower term becomes part of this one
                blocks.append(side_by_side([np.ones((self.count, 1)), columns_of(variables[0])], self.count))
            else:
                blocks.append(
                    np.column_stack([ratio(own.values, float(own.values.std())) for own in variables])
                )
        check_limit(
            "cells of a model", self.count * int(np.prod([own.shape[1] for own in blocks], dtype=float))
        )
        return reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(self.count, -1), blocks)

    def before(self, term: Term) -> list[Term]:
        """Those earlier in the formula or, for a marginal test, all that do not contain it."""
        if self.is_sequential:
            return list(self.terms[: self.terms.index(term)])
        return [other for other in self.terms if not set(term) <= set(other)]

    def basis(self, terms: Sequence[Term]) -> Floats:
        """Orthonormal, with the intercept first."""
        ones = np.full((self.count, 1), self.count**-0.5)
        return side_by_side(
            [ones, beyond(ones, side_by_side([self.columns[own] for own in terms], self.count))], self.count
        )

    def added_by(self, term: Term, before: Sequence[Term] | None = None) -> Floats:
        return beyond(self.basis(self.before(term) if before is None else before), self.columns[term])

    def confounders(self, term: Term) -> list[Term]:
        """The terms that take some of this one's degrees of freedom."""
        before, freedom = self.before(term), self.added_by(term).shape[1]
        others = [own for own in before if not set(own) < set(term)]
        alone = self.added_by(term, [own for own in before if own not in others]).shape[1]
        if freedom == alone:
            return []
        found = [
            own
            for own in others
            if self.added_by(term, [kept for kept in before if kept != own]).shape[1] > freedom
        ]
        return found or others

    def nuisance(self, term: Term) -> Nuisance:
        """Another function of the tested column is adjusted for as it stands, since a curve in it would take all."""
        before, own_columns = self.before(term), {term[0].column} if len(term) == 1 else set()
        curved = [other[0] for other in before if len(other) == 1 and other[0].column not in own_columns]
        curves = Nuisance.of([self.variables[own][0] for own in curved], self.count).curves
        is_additive = len(term) > 1 or any(own.column in own_columns for other in before for own in other)
        return Nuisance(side_by_side([self.columns[own] for own in before], self.count), curves, is_additive)

    def factor(self, term: Term) -> Variable | None:
        """The term's one variable, if it is a main effect of categories."""
        first, *others = self.variables[term[0]]
        return first if len(term) == 1 and not others and first.is_categorical else None
