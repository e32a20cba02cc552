"""A count is judged by how it splits between a window and the reference, which needs no model of the column."""

import math
from typing import Any, NamedTuple

import numpy as np

from gmmd.arrays import Floats, Mask, ratio
from gmmd.data.findings import Fault


class Seen(NamedTuple):
    """Something in one column of one window."""

    window: int
    place: int
    kind: Fault
    evidence: float  # −log p, adjusted
    cells: int
    rows: int
    expected: float = 0.0  # its share in the reference
    value: float = math.nan


def _surprise(count: Any, total: Any, share: Any) -> Floats:
    """The log-likelihood ratio of a binomial count against this share."""
    parts = (count, total * share), (total - count, total * (1 - share))
    return np.asarray(sum(own * np.log(np.maximum(ratio(own, usual), 1e-300)) for own, usual in parts))


def evidence_of(count: Any, rows: Any, others: Any, other_rows: Any) -> Floats:
    """Chernoff's bound on −log p that a window takes this share of the events. It is negative for too few."""
    total, share = count + others, rows / (rows + other_rows)
    return np.asarray(_surprise(count, total, share) * np.where(count > total * share, 1, -1))


def onset_of(marks: Mask, expected: float) -> int:
    """The first of the latest rows that most surely have the marks at another rate."""
    gains = _surprise(
        np.cumsum(marks[::-1]), np.arange(1, len(marks) + 1), min(max(expected, 1e-4), 1 - 1e-4)
    )
    return len(marks) - 1 - int(gains.argmax())
