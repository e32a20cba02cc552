"""The values as the columns that the views and the checks see."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gmmd.arrays import Floats, Ints, Mask, without
from gmmd.data.levels import RARE
from gmmd.data.schema import Schema

_MOST_LEVELS, _MOST_CHOOSING = 50, 2048


@dataclass(frozen=True)
class Encoder:
    whole: Schema  # of the values
    schema: Schema  # of the columns that are watched, with their common levels. Its positions are places in the whole
    centres: Floats  # stand in for numbers that cannot be read
    skipped: int  # the reference's first rows, which chose the levels

    @classmethod
    def fit(cls, whole: Schema, values: Floats, unwatched: Collection[int]) -> Self:
        """A level that was kept for being common is less common in new rows, so those that chose it are set aside."""
        places = without(np.arange(len(whole.names)), list(unwatched))
        schema, count = whole.only(places, places), min(len(values) // 6, _MOST_CHOOSING)
        levels = dict(schema.levels)
        for place, own in schema.levels.items():
            if RARE in own or len(own) > _MOST_LEVELS:
                codes = values[:count, places[place]]
                counts = np.bincount(codes[codes >= 0].astype(int), minlength=len(own))
                common = sorted(
                    code for code in np.argsort(-counts)[:_MOST_LEVELS].tolist() if counts[code] > 1
                )
                levels[place] = [
                    *(own[code] for code in common if own[code] != RARE),
                    RARE,
                    *[None] * (None in own),
                ]
        is_pooled = any(levels[place] is not own for place, own in schema.levels.items())
        some = np.sort(values[:: len(values) // 4096 + 1, places], axis=0)  # blanks come last
        middles = some[np.maximum(np.isfinite(some).sum(axis=0) - 1, 0) // 2, np.arange(len(places))]
        return cls(whole, replace(schema, levels=levels), np.nan_to_num(middles), count * is_pooled)

    @cached_property
    def _is_all(self) -> bool:
        return len(self.schema.names) == len(self.whole.names)

    @cached_property
    def _keeps_blanks(self) -> Mask:
        return np.isin(np.arange(len(self.schema.names)), list(self.schema.fills))

    @cached_property
    def _recoding(self) -> tuple[Ints, Ints, Ints]:
        """The categories' places, and where each starts in one table: a blank's code, an odd cell's, the levels'."""
        schema, tables = self.schema, [[-1]]
        for place in schema.levels:
            labels = None, RARE, *self.whole.levels[int(schema.positions[place])]
            tables.append([schema.code(place, own) for own in labels])
        starts = np.cumsum(list(map(len, tables)))[:-1] + 2
        return np.array(list(schema.levels), np.intp), starts, np.concatenate(tables)

    def __call__(self, values: Floats) -> Floats:
        schema, values = self.schema, values if self._is_all else values[:, self.schema.positions]
        is_known = np.isfinite(values)
        if not (schema.levels or schema.fills):
            return values if is_known.all() else np.where(is_known, values, self.centres)
        (at, starts, table), is_blank = self._recoding, np.isnan(values)
        numbers = np.where(is_known | (is_blank & self._keeps_blanks), values, self.centres)
        codes = np.where(is_known, values, -1.0 - is_blank)[:, at].astype(np.intp)
        return schema.spread(numbers[:, schema.numbers], table[codes + starts])
