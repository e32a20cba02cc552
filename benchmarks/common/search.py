"""The size or strength at which a test has 80% power, from few runs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from benchmarks.common.alternatives import Alternative
from benchmarks.common.calls import compare
from benchmarks.common.figures import Figure, rejections

Test: TypeAlias = Callable[[Alternative, list[np.ndarray]], float]
_SLOPES = np.geomspace(0.8, 5, 12)[:, None]


def reach_power(
    pvalue_at: Callable[[Generator, float], float], least: float, most: float, runs: int, seed: list[int]
) -> Figure:
    """Fit a probit curve in log x, and place each run near the estimate so far.

    No run is outside `least` to `most`, so an estimate beyond them is only an extrapolation.
    """
    rng = np.random.default_rng(seed)
    candidates = np.linspace(np.log(least / 2), np.log(4 * most), 400)
    belief = np.full((len(_SLOPES), len(candidates)), 1 / len(_SLOPES) / len(candidates))
    for run in range(runs):
        # Runs on both sides tell the slope, and keep a wrong slope from biasing the estimate.
        x = np.clip(np.exp(belief.sum(axis=0) @ candidates + (0.1 if run % 2 else -0.2)), least, most)
        chance = 0.05 + 0.945 * ndtr(ndtri(0.75 / 0.945) + _SLOPES * (np.log(x) - candidates))
        belief *= chance if rejections(pvalue_at(rng, x)) else 1 - chance
        belief /= belief.sum()
    weights = belief.sum(axis=0)
    centre = weights @ candidates
    return Figure(np.exp(centre), np.exp(centre) * np.sqrt(weights @ (candidates - centre) ** 2), ".0f")


def rows_needed(test: Test, alternative: Alternative, runs: int, seed: list[int], most: int = 600) -> Figure:
    def pvalue_at(rng: Generator, rows: float) -> float:
        return test(alternative, alternative.draw(rng, (round(rows),) * 2))

    return reach_power(pvalue_at, 10, most, runs, seed)


def _gmmd_pvalue(kernel: Any, _: Alternative, groups: list[np.ndarray]) -> float:
    return compare(groups, kernel=kernel).pvalue


def gmmd_test(kernel: Any) -> Test:
    return partial(_gmmd_pvalue, kernel)
