"""What gmmd is timed against. Each job imports its own package, which only one environment may have."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from benchmarks.timings.data import distance_matrix, group_labels, normal_rows

Call: TypeAlias = Callable[[], float]


def permanova(rows: int, columns: int, groups: int = 2, from_distances: bool = False) -> Call:
    from skbio.stats import distance

    values, labels = normal_rows(rows, columns), group_labels(rows, groups)
    ready = distance_matrix(values) if from_distances else None

    def call() -> float:
        matrix = distance.DistanceMatrix(distance_matrix(values) if ready is None else ready, validate=False)
        return float(distance.permanova(matrix, labels, permutations=999, engine="numba")["p-value"])

    return call


def keops_product(rows: int, columns: int) -> Call:
    from pykeops.numpy import LazyTensor

    values, vector = normal_rows(rows, columns).astype(np.float32), np.ones((rows, 1), np.float32)

    def call() -> float:
        squared = ((LazyTensor(values[:, None]) - LazyTensor(values[None])) ** 2).sum(-1)
        return float(((squared * (-0.25 / columns)).exp() @ vector).sum())

    return call


def matrix_product(side: int) -> Call:
    matrix = normal_rows(side, side).astype(np.float32)
    other, out = matrix.copy(), np.empty_like(matrix)
    return lambda: float(np.matmul(matrix, other, out=out)[0, 0])


def pandas_read(path: str) -> Call:
    import pandas

    return lambda: len(pandas.read_csv(path))


def torch_tiles(rows: int, columns: int) -> Call:
    import torch

    values = normal_rows(rows, columns)

    def call() -> float:
        tiles = torch.as_tensor(values, dtype=torch.float32, device="cuda").split(8192)
        squares = (torch.cdist(first, second).square_() for first in tiles for second in tiles)
        return float(sum(tile.mul_(-0.25 / columns).exp_().sum() for tile in squares))

    return call
