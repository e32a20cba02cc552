"""Measured figures, each with its simulation error and its target."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import binom

# Hundreds of figures are checked, so chance alone must seldom fail one.
_CHANCE = 0.001
LEGEND = (
    "± is one standard error, and targets are in brackets. `close` is off target by less than two standard "
    "errors: more runs would decide. A target for false positives or bias passes unless the figure is "
    f"further off than chance would put it once in {1 / _CHANCE:,.0f}."
)


@dataclass(frozen=True)
class Figure:
    value: float
    error: float = 0.0
    style: str = ".3f"
    low: float = -math.inf
    high: float = math.inf
    target: str = ""
    allows_for_error: bool = False  # whether `low` and `high` are already widened by it

    def at_most(self, high: float) -> Figure:
        return replace(self, high=high, target=f"≤ {high:g}")

    def at_least(self, low: float) -> Figure:
        return replace(self, low=low, target=f"≥ {low:g}")

    def between(self, low: float, high: float) -> Figure:
        return replace(self, low=low, high=high, target=f"{low:g} to {high:g}")

    def near(self, truth: float) -> Figure:
        slack = 3.3 * self.error
        return replace(
            self, low=truth - slack, high=truth + slack, target=f"{truth:g}", allows_for_error=True
        )

    def over(self, other: Figure) -> Figure:
        """The ratio of two independent figures."""
        ratio = self.value / other.value
        return Figure(ratio, ratio * math.hypot(self.error / self.value, other.error / other.value), ".2f")

    @property
    def mark(self) -> str:
        if not self.target:
            return ""
        if self.low <= self.value <= self.high:
            return "pass"
        slack = 0 if self.allows_for_error else 2 * self.error
        return "close" if self.low - slack <= self.value <= self.high + slack else "**MISS**"

    def __str__(self) -> str:
        error = f" ± {self.error:{self.style.lstrip('+')}}" if self.error else ""
        verdict = f" [{self.target}] {self.mark}" if self.target else ""
        return f"{self.value:{self.style}}{error}{verdict}"


def mean(values: ArrayLike, style: str = ".3f") -> Figure:
    values = np.asarray(values, dtype=float)
    return Figure(float(values.mean()), float(values.std() / math.sqrt(max(values.size - 1, 1))), style)


def rate(happened: ArrayLike, style: str = ".3f") -> Figure:
    """The error counts one more run of each kind, so that a rate of 0 or 1 does not look certain."""
    happened = np.asarray(happened, dtype=float)
    share = (happened.sum() + 1) / (happened.size + 2)
    return Figure(float(happened.mean()), math.sqrt(share * (1 - share) / happened.size), style)


def geometric_mean(figures: list[Figure]) -> Figure:
    value = math.exp(np.mean([math.log(figure.value) for figure in figures]))
    spread = math.hypot(*(figure.error / figure.value for figure in figures)) / len(figures)
    return Figure(value, value * spread, ".2f")


def rejections(pvalues: ArrayLike, level: float = 0.05) -> np.ndarray:
    pvalues = np.asarray(pvalues)
    if np.isnan(pvalues).any():
        raise ValueError("A p-value is not a number, which would pass for a test that holds its level.")
    return pvalues <= level + 1e-12


def power(pvalues: ArrayLike) -> Figure:
    return rate(rejections(pvalues), ".2f")


def never(pvalues: ArrayLike) -> Figure:
    return replace(power(pvalues), error=0.0).at_most(0)


def power_gain(pvalues: ArrayLike, reference: ArrayLike) -> Figure:
    """In points. Both tests saw the same data sets, which makes the error smaller."""
    return mean(100 * (rejections(pvalues).astype(float) - rejections(reference)), "+.1f")


def false_positives(
    pvalues: ArrayLike, level: float = 0.05, *, most: float | None = None, is_exact: bool = False
) -> Figure:
    """The target is at most `most`, by default the level; an exact test must not fall short of it either."""
    rejected, most = rejections(pvalues, level), most or level
    low, high = binom.ppf([_CHANCE, 1 - _CHANCE], len(rejected), most) / len(rejected)
    return replace(
        rate(rejected, ".3f" if level >= 0.01 else ".4f"),
        low=low if is_exact else 0,
        high=high,
        target=f"{most:g}" if is_exact else f"≤ {most:g}",
        allows_for_error=True,
    )


def covers(interval: Any, truth: float) -> bool:
    # A truth of zero may carry rounding.
    return bool(interval.low - 1e-12 <= truth <= interval.high + 1e-12)


def coverage(covered: ArrayLike) -> Figure:
    return rate(covered).between(0.93, 0.98)
