"""Normal groups, and their true effects under a Gaussian kernel in closed form."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

Sizes: TypeAlias = tuple[int, ...]


def sizes_name(sizes: Sizes) -> str:
    return f"{len(sizes)} × {sizes[0]}" if len(set(sizes)) == 1 else str(sizes)


def embedding_products(means: np.ndarray, bandwidth: float, variance: float = 1.0) -> np.ndarray:
    """Inner products of the mean embeddings of spherical normal laws, one for each row of `means`."""
    widened = bandwidth**2 + 2 * variance
    squared = ((means[:, None] - means) ** 2).sum(axis=2)
    return (bandwidth**2 / widened) ** (means.shape[1] / 2) * np.exp(-squared / (2 * widened))


@dataclass(frozen=True)
class NormalGroups:
    """Standard normal groups, of which one is moved a distance `shift` along the diagonal."""

    sizes: Sizes
    columns: int
    shift: float = 0.0
    shifted: int = 0

    def __str__(self) -> str:
        moved = f", group {self.shifted + 1} shifted by {self.shift:g}" if self.shift else ""
        return f"{sizes_name(self.sizes)}, {self.columns} col.{moved}"

    @property
    def means(self) -> np.ndarray:
        means = np.zeros((len(self.sizes), self.columns))
        means[self.shifted] = self.shift / self.columns**0.5
        return means

    @property
    def shares(self) -> np.ndarray:
        return np.array(self.sizes) / sum(self.sizes)

    def draw(self, rng: Generator) -> list[np.ndarray]:
        pairs = zip(self.sizes, self.means, strict=True)
        return [rng.normal(size=(size, self.columns)) + mean for size, mean in pairs]

    def gmmd(self, bandwidth: float) -> float:
        products = embedding_products(self.means, bandwidth)
        norms = np.diag(products)
        return float((norms + norms[:, None] - 2 * products).sum(axis=0) @ self.shares)

    def effect_size(self, bandwidth: float) -> float:
        """GMMD² over the same sum of squared distances between single rows of different groups."""
        products = embedding_products(self.means, bandwidth)
        between_rows = 2 * (1 - products) * (1 - np.eye(len(products)))
        return self.gmmd(bandwidth) / float(between_rows.sum(axis=0) @ self.shares)


def by_name(*cases: NormalGroups) -> dict[str, NormalGroups]:
    return {str(case): case for case in cases}
