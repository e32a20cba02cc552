"""Exponentially weighted means of the features, and how far each view of them is from 0."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gmmd.arrays import Floats, largest
from gmmd.monitoring.features import FALL, SCAN, View

_STEP = 16  # rows whose means come from one product of matrices


@dataclass(frozen=True)
class Averages:
    memories: Floats  # in rows; one over each rate
    precisions: Floats  # memories by features: one over a mean's variance
    views: Sequence[View]

    @cached_property
    def _weights(self) -> Floats:
        """Rows by memories, by the earlier means and then the rows."""
        rates, lags = 1 / self.memories, np.arange(_STEP)[:, None] - np.arange(_STEP)
        of_rows = rates[:, None] * (1 - rates[:, None]) ** np.abs(lags)[:, None] * (lags >= 0)[:, None]
        of_means = np.eye(len(rates)) * ((1 - rates) ** np.arange(1, _STEP + 1)[:, None])[:, None]
        return np.concatenate([of_means, of_rows], axis=2).reshape(_STEP * len(rates), -1)

    def in_steps(self, features: Floats, before: Floats) -> Iterator[tuple[Floats, Floats]]:
        """The means of few enough rows at a time to stay in the cache, each with a copy of the last."""
        step = _STEP * max(1, (1 << 15) // before.itemsize // before.size)
        for start in range(0, len(features), step):
            before = (means := self._means(features[start : start + step], before))[-1].copy()
            yield means, before

    def _means(self, features: Floats, before: Floats) -> Floats:
        """Rows by memories by features, going on from the means before."""
        count, weights = len(self.memories), self._weights.astype(features.dtype, copy=False)
        means = np.empty((len(features) * count, features.shape[1]), features.dtype)
        for start in range(0, len(features), _STEP):
            rows = features[start : start + _STEP]
            out = means[start * count : (start + len(rows)) * count]
            np.matmul(weights[: len(out), : count + len(rows)], np.concatenate([before, rows]), out=out)
            before = out[-count:]
        return means.reshape(len(features), count, -1)

    @cached_property
    def _members(self) -> Floats:
        members = np.zeros((self.precisions.shape[1], len(self.views)))
        for place, view in enumerate(self.views):
            members[view.start : view.stop, place] = 1
        return members

    @cached_property
    def _spans(self) -> dict[str, list[tuple[int, slice]]]:
        spans = [(view.rule, (place, slice(view.start, view.stop))) for place, view in enumerate(self.views)]
        return {rule: [span for own, span in spans if own == rule] for rule in (SCAN, FALL)}

    @cached_property
    def _factors(self) -> Floats:
        return np.asarray(-np.sqrt(self.precisions))

    def statistics(self, means: Floats) -> Floats:
        """Rows by memories by views. The means are overwritten."""
        means *= self._factors.astype(means.dtype, copy=False)
        flat = means.reshape(-1, means.shape[2])
        falls = [(place, np.maximum(largest(flat[:, span]), 0) ** 2) for place, span in self._spans[FALL]]
        flat *= flat
        found: Floats = flat @ self._members.astype(means.dtype, copy=False)
        for place, own in (*falls, *((place, largest(flat[:, span])) for place, span in self._spans[SCAN])):
            found[:, place] = own
        return found.reshape(len(means), len(self.memories), -1)
