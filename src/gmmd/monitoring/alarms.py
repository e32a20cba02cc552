"""Where a change most likely began, and which columns moved."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from gmmd.arrays import Floats
from gmmd.data.schema import Role
from gmmd.monitoring.features import SCAN, SUM, View
from gmmd.monitoring.learning import Learned

_MOST_COLUMNS, _DOUBT = 10, 0.2


@dataclass(frozen=True)
class Alarm:
    row: int
    onset: int
    before: int
    """The rows that came before the last reset, from which the two above count."""
    view: str
    changes: Mapping[str, str]
    """The columns that moved, the clearest first, and how."""


def explained(learned: Learned, values: Floats, memory: int, view: View) -> tuple[int, dict[str, str]]:
    """For an alarm at the last of these rows: how many have come since its onset, and the changes in those."""
    averages = learned.averages
    values = values[-int(max(12 * averages.memories[memory], 256)) :]
    features = learned.features(learned.encoder(values))
    # A long sum of a slow feature varies more than one of independent rows.
    features *= np.sqrt(averages.precisions[memory] / (2 * averages.memories[memory] - 1))
    own = features[::-1, view.start : view.stop]
    usual, sums = own[: int(averages.memories[memory])].sum(axis=0), np.cumsum(own, axis=0)
    if view.rule != SUM:
        sums = sums[:, [np.abs(usual).argmax() if view.rule == SCAN else usual.argmin()]]
    # The likelihood ratio for a change of mean.
    gains = np.sum(sums**2, axis=1) / np.arange(1, len(sums) + 1)
    since = int(gains.argmax()) + 1
    return since, _changes(learned, features[-since:].sum(axis=0) / math.sqrt(since))


def _changes(learned: Learned, scores: Floats) -> dict[str, str]:
    schema = learned.encoder.schema
    width = len(schema.source)
    scores = scores[: 2 * width] * np.repeat([1, 0.8], width)  # squares have longer tails
    # A large shift raises the squares as well.
    scores[width:] *= (scores[width:] < 0) | (scores[width:] > 2 * np.abs(scores[:width]))
    ranked, clear = np.argsort(-np.abs(scores)), NormalDist().inv_cdf(1 - _DOUBT / (4 * width))
    is_clear, changes = np.abs(scores[ranked]) > clear, dict[str, str]()
    for feature in (ranked[is_clear] if is_clear.any() else ranked[:3]).tolist():
        encoded, is_up = feature % width, scores[feature] > 0
        place = int(schema.source[encoded])
        if schema.role[encoded] == Role.NUMBER:
            how = (("lower", "higher"), ("narrower", "wider"))[feature // width][int(is_up)]
        else:
            level = schema.levels[place][encoded - schema.starts[place]] if place in schema.levels else None
            how = f"{'more' if is_up else 'fewer'} {'blanks' if level is None else repr(level)}"
        if len(changes) < _MOST_COLUMNS and scores[feature]:
            changes.setdefault(schema.names[place], how if is_clear.any() else f"perhaps {how}")
    return changes
