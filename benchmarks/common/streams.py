"""Streams for a monitor: steady ones, and ten kinds of change."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

Draw = Callable[[int, Generator], Any]


def normal(width: int, rows: int, rng: Generator) -> np.ndarray:
    return rng.standard_normal((rows, width))


@cache
def _loadings(width: int) -> np.ndarray:
    rng = np.random.default_rng(width)
    return (rng.normal(size=(40, width)) / np.arange(1, 41)[:, None] ** 0.5).astype(np.float32)


def embeddings(width: int, rows: int, rng: Generator) -> np.ndarray:
    """Forty heavy-tailed factors under noise, scaled to length 1."""
    found = rng.standard_t(6, (rows, 40)).astype(np.float32) @ _loadings(width)
    found += rng.standard_normal((rows, width), np.float32)
    return found / np.linalg.norm(found, axis=1, keepdims=True)


def mixed(rows: int, rng: Generator) -> pd.DataFrame:
    size, odds = rng.normal(size=rows), 1 / np.arange(1, 31) ** 1.5
    return pd.DataFrame(
        {
            "amount": np.exp(size + rng.normal(size=rows)).round(2),
            "age": rng.integers(18, 80, rows),
            "items": rng.poisson(np.exp(size / 2)),
            "score": np.where(rng.random(rows) < 0.1, np.nan, rng.standard_t(3, rows)),
            "delay": np.where(rng.random(rows) < 0.002, np.nan, rng.exponential(size=rows)),
            "refund": rng.random(rows) < 0.02,
            "plan": pd.Categorical.from_codes((size > 0) * 1 + (size > 1.5), ["free", "team", "firm"]),
            "town": pd.Categorical.from_codes(
                rng.choice(30, rows, p=odds / odds.sum()), [f"t{own}" for own in range(30)]
            ),
        }
    )


def wide_tail(rows: int, rng: Generator) -> pd.DataFrame:
    """Thousands of products, most of them rare."""
    return pd.DataFrame(
        {"product": [f"p{own}x" for own in rng.zipf(1.2, rows) % 5000], "price": rng.lognormal(size=rows)}
    )


def _changed(
    change: Callable[[np.ndarray, Generator], np.ndarray], width: int, rows: int, rng: Generator
) -> np.ndarray:
    return change(normal(width, rows, rng), rng)


def _shift(rows: np.ndarray, rng: Generator) -> np.ndarray:
    return rows + 0.3 * (-1) ** np.arange(rows.shape[1])


def _one_shifted(rows: np.ndarray, rng: Generator) -> np.ndarray:
    return rows + (np.arange(rows.shape[1]) == 3)


def _wider(rows: np.ndarray, rng: Generator) -> np.ndarray:
    return rows * 1.25


def _one_wider(rows: np.ndarray, rng: Generator) -> np.ndarray:
    return rows * (1 + (np.arange(rows.shape[1]) == 3))


def _skewed(rows: np.ndarray, rng: Generator) -> np.ndarray:
    return (rng.gamma(2, size=rows.shape) - 2) / np.sqrt(2)


def _contaminated(rows: np.ndarray, rng: Generator) -> np.ndarray:
    return rows + 2 * (rng.random((len(rows), 1)) < 0.1)


def _correlated(rows: np.ndarray, rng: Generator) -> np.ndarray:
    return np.sqrt(0.6) * rows + np.sqrt(0.4) * rng.normal(size=(len(rows), 1))


def _ring(rows: np.ndarray, rng: Generator) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True) * (1.4 + 0.2 * rng.normal(size=(len(rows), 1)))


def clumps(shares: tuple[float, ...], rows: int, rng: Generator) -> np.ndarray:
    centres = 2 * np.random.default_rng(5).normal(size=(len(shares), 8))
    return centres[rng.choice(len(shares), rows, p=shares)] + rng.normal(size=(rows, 8))


@cache
def _digits() -> np.ndarray:
    from sklearn.datasets import load_digits

    return load_digits().data


def digits(fade: float, rows: int, rng: Generator) -> np.ndarray:
    """With noise, so that no two are the same."""
    return fade * _digits()[rng.integers(len(_digits()), size=rows)] + rng.normal(size=(rows, 64))


CHANGES: dict[str, tuple[Draw, Draw]] = {
    **{
        f"{name}, {width} col.": (partial(normal, width), partial(_changed, change, width))
        for name, change, width in (
            ("all shifted by 0.3", _shift, 20),
            ("one shifted by 1", _one_shifted, 20),
            ("all 1.25 times as wide", _wider, 20),
            ("one twice as wide", _one_wider, 20),
            ("skewed", _skewed, 10),
            ("a tenth far off", _contaminated, 10),
            ("correlated by 0.4", _correlated, 10),
            ("a ring", _ring, 2),
        )
    },
    "a clump twice as common": (partial(clumps, (0.2,) * 5), partial(clumps, (0.4, *(0.15,) * 4))),
    "digits faded by a tenth": (partial(digits, 1), partial(digits, 0.9)),
}
