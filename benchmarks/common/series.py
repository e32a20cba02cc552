"""Steady series whose rows depend on their neighbours."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

Maker = Callable[[int, int, Generator], np.ndarray]


def autoregressive(rho: float, rows: int, width: int, rng: Generator) -> np.ndarray:
    noise = rng.normal(size=(rows, width))
    noise[1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], noise, axis=0)


def one_slow_column(rho: float, rows: int, width: int, rng: Generator) -> np.ndarray:
    return np.c_[autoregressive(rho, rows, 1, rng), rng.normal(size=(rows, width - 1))]


def daily_cycle(day: int, rows: int, width: int, rng: Generator) -> np.ndarray:
    phase = 2 * np.pi * (np.arange(rows)[:, None] / day + rng.random(width))
    return 1.5 * np.sin(phase) + rng.normal(size=(rows, width))


def day_effects(day: int, spread: float, rows: int, width: int, rng: Generator) -> np.ndarray:
    days = (np.arange(rows) + rng.integers(day)) // day
    return spread * rng.normal(size=(days[-1] + 1, width))[days] + rng.normal(size=(rows, width))


def bursts_of_noise(rows: int, width: int, rng: Generator) -> np.ndarray:
    """Uncorrelated, with a spread that wanders, as in returns on shares."""
    return np.exp(autoregressive(0.9, rows, 1, rng) / 2) * rng.normal(size=(rows, width))


AR = {rho: partial(autoregressive, rho) for rho in (0, 0.2, 0.5, 0.8, 0.9)}
