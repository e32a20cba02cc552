"""A model's formula as terms. formulaic parses it, and nothing in it is ever run."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gmmd.data.variables import Variable
from gmmd.errors import bad_column, bad_option, flag, listing

_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "sqrt")
}
_AS_FACTOR = ("factor", "C")
_NAME = r"(?:`(?P<quoted>[^`]+)`|(?P<plain>[^\W\d][\w.]*))"
_CALL = re.compile(rf"(?P<function>[\w.]+)\({_NAME}(?: ?(?P<sign>\^|\*\*|,) ?(?P<degree>[1-9]))?\)")
_MOST_TERMS, _LONGEST = 200, 10_000


@dataclass(frozen=True)
class Predictor:
    text: str
    column: str
    function: str = ""
    degree: int = 1

    def of(self, variable: Variable) -> list[Variable]:
        """One variable, or one for each power."""
        variable = replace(variable, name=self.text)
        if self.function in _AS_FACTOR:
            return [Variable.of(self.text, variable.as_factor())]
        if not self.function:
            return [variable]
        if variable.levels is not None:
            raise bad_column(
                f"{self.text} needs numbers, but column {self.column!r} holds categories.", column=self.column
            )
        with np.errstate(all="ignore"):
            if self.function == "poly":
                found = [
                    (variable.values - variable.values.mean()) ** power for power in range(1, self.degree + 1)
                ]
            else:
                found = [_FUNCTIONS.get(self.function, np.positive)(variable.values) ** self.degree]
        if not np.isfinite(found).all():
            raise bad_column(
                f"{self.text} is not finite for some rows of column {self.column!r}.", column=self.column
            )
        return [replace(variable, values=own) for own in found]


Term: TypeAlias = tuple[Predictor, ...]


def title(term: Term) -> str:
    return ":".join(own.text for own in term)


class Formula(NamedTuple):
    terms: list[Term]  # main effects first, as in R
    columns: list[str]
    left: str

    @classmethod
    def of(cls, text: Any) -> "Formula":
        """A left side, as in R's `counts ~ diet`, only names the data."""
        from formulaic.errors import FormulaicError
        from formulaic.parser import DefaultFormulaParser

        if not isinstance(text, str) or len(text) > _LONGEST:
            raise bad_option(
                f"{flag('formula')} is text of at most {_LONGEST:,} characters, such as 'diet * sex + age'."
            )
        left, _, right = text.rpartition("~")
        if not re.fullmatch(r"[\w.\s]*", left) or re.search(
            r"(?<![\w.`])\.(?![\w.`])", re.sub("`.*?`", "", right)
        ):
            raise bad_option(
                f"Name each term in the formula, and choose what is compared with {flag('columns')}."
            )
        right = right.replace("as.factor(", "factor(")
        if right.count("*") + right.count("/") > 8 or re.search(r"\)\s*(\^|\*\*)\s*([5-9]|\d\d)", right):
            raise bad_option(
                f"{flag('formula')} crosses too many variables: the limit is {_MOST_TERMS} terms."
            )
        try:
            parser = DefaultFormulaParser(feature_flags=DefaultFormulaParser.FeatureFlags.NONE)
            found = [list(term.factors) for term in parser.get_terms(right)]
        except (FormulaicError, SyntaxError, ValueError, TypeError, RecursionError) as error:
            fault = str(error).partition("\n")[0]
            advice = (
                f"Subjects go in {flag('clusters')}."
                if "|" in right
                else "Put a name with spaces in backticks."
            )
            raise bad_option(f"The formula {text!r} cannot be read. {fault} {advice}") from None
        if ["1"] not in ([own.expr for own in term] for term in found):
            raise bad_option("A model always has its intercept: distances say nothing of the origin.")
        terms = sorted((tuple(map(_predictor, term)) for term in found if term[0].expr != "1"), key=len)
        if not 0 < len(terms) <= _MOST_TERMS:
            raise bad_option(f"{flag('formula')} needs from 1 to {_MOST_TERMS} terms, not {len(terms):,}.")
        return cls(terms, list(dict.fromkeys(own.column for term in terms for own in term)), left.strip())


def _predictor(factor: Any) -> Predictor:
    text = str(factor.expr)
    if factor.eval_method.value == "lookup":
        return Predictor(text, text)
    if found := _CALL.fullmatch(text):
        function, sign = found["function"], found["sign"]
        is_plain = function in (*_FUNCTIONS, *_AS_FACTOR) and not sign
        if is_plain or (function == "poly" and sign == ",") or (function == "I" and sign in ("^", "**")):
            return Predictor(
                text.replace(" ^ ", "^"),
                found["quoted"] or found["plain"],
                function,
                int(found["degree"] or 1),
            )
    known = listing([*(f"{name}(x)" for name in (*_FUNCTIONS, "factor")), "poly(x, 2)", "I(x^2)"], 10)
    raise bad_option(
        f"A formula takes the names of columns, and {known}, but not {text!r}. It cannot run code."
    )
