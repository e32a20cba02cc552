"""Completing a `Schema` from the rows in use: each category's levels, and what fills the blanks."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add, attrgetter
from typing import Any, NamedTuple

import numpy as np

from gmmd.arrays import Floats, Ints, Mask, column_ranges, widened
from gmmd.data.cells import Cells, Rules
from gmmd.data.census import Censuses
from gmmd.data.factors import Factor
from gmmd.data.levels import RARE, has_many, levels_of
from gmmd.data.medians import known_values, medians
from gmmd.data.schema import Schema
from gmmd.data.selection import Selection
from gmmd.data.table import Table
from gmmd.errors import flag, past_limit
from gmmd.io.chunks import Rows
from gmmd.io.source import Chunk
from gmmd.limits import check_limit

MOST_LEVEL_CELLS = 1 << 28  # 2 GB of 0/1 columns


@dataclass(frozen=True)
class Coded:
    rows: Rows
    schema: Schema | None
    ranges: Floats  # each encoded column's least and greatest value
    blanks: Mapping[Hashable, int]  # group to blank cells; empty if there are none


class _Tally(NamedTuple):
    ranges: Floats  # of the columns of numbers
    has_blank: Mask
    levels: list[Counter[Any]]  # of each category, with None for a blank
    blanks: list[Ints]  # for each chunk, by row

    @classmethod
    def of(cls, known: Sequence[set[str]], cells: Cells) -> "tuple[Any, _Tally]":
        ranges = column_ranges(cells.numbers)
        blank = np.flatnonzero(has_blank := np.isnan(ranges[0]))
        for j, values in zip(blank, known_values(cells.numbers, blank), strict=True):
            ranges[:, j] = values.min(initial=np.inf), values.max(initial=-np.inf)
        levels = list(map(_counted, cells.categories, known))
        by_row = cells.blanks_by_row().astype(np.min_scalar_type(len(has_blank) + len(levels)))
        return cells.fault, cls(ranges, has_blank, levels, [by_row])

    def merged(self, other: "_Tally") -> "_Tally":
        levels = list(map(add, self.levels, other.levels))
        ranges = widened(self.ranges, other.ranges)
        return _Tally(ranges, self.has_blank | other.has_blank, levels, self.blanks + other.blanks)


def _counted(factor: Factor, known: set[str]) -> Counter[Any]:
    """A value that the census lacks is rare."""
    counts, found = np.bincount(factor.codes + np.intp(1), minlength=len(factor.labels) + 1), Counter[Any]()
    for label, count in zip([None, *factor.labels], counts.tolist(), strict=True):
        found[label if label is None or label in known else RARE] += count
    return +found


def encode_columns(
    table: Table, schema: Schema, censuses: Censuses, selection: Selection, rules: Rules
) -> Coded:
    ranges = table.ranges[:, schema.positions]
    if selection.keep is None and np.isfinite(ranges).all():  # the first pass saw all there is to see
        numbers = table.read(schema.positions).then(Chunk.matrix)
        lengths = [piece.length for piece in table.pieces]
        return Coded(Rows.of(numbers, lengths, table.workers), schema, ranges, {})

    cells = schema.cells(table, censuses, selection.keep, rules)
    known = [set(censuses.pooled[schema.positions[place]].values) for place in schema.levels]
    tally = reduce(_Tally.merged, schema.checked(table, cells.then(partial(_Tally.of, known))))
    lengths, by_row = list(map(len, tally.blanks)), np.concatenate(tally.blanks)
    if rules.missing == "drop" and by_row.any():
        selection.drop_incomplete(by_row > 0)
        return encode_columns(table, schema, censuses, selection, rules)

    schema = _with_levels(schema, tally.levels, sum(lengths))
    if tally.has_blank.any():
        fills = medians(cells.then(attrgetter("numbers")), np.flatnonzero(tally.has_blank), table.workers)
        places = schema.numbers[tally.has_blank].tolist()
        schema = replace(schema, fills=dict(zip(places, fills, strict=True)))
    _check_size(schema, cells.rows_at_once(lengths))
    rows, groups = Rows.of(cells.then(schema.encoded), lengths, table.workers), selection.groups
    counts = np.bincount(groups.codes, by_row).astype(int).tolist() if by_row.any() else []
    blanks = dict(zip(groups.labels, counts, strict=False))
    return Coded(rows, schema, _encoded_ranges(schema, tally.ranges), blanks)


def _with_levels(schema: Schema, tallies: Sequence[Counter[Any]], rows: int) -> Schema:
    levels, spellings, wide = dict[int, Any](), {}, sum(map(has_many, tallies))
    for place, counts in zip(schema.levels, tallies, strict=True):
        found, spellings[place] = levels_of(
            {text: own for text, own in counts.items() if text}, rows, wide or 1
        )
        levels[place] = [*found, *[None] * (None in counts)]
    return replace(schema, levels=levels, spellings=spellings)


def _check_size(schema: Schema, rows: int) -> None:
    check_limit("columns", len(schema.source))
    if rows * sum(map(len, schema.levels.values())) > MOST_LEVEL_CELLS:
        count, place = max((len(levels), place) for place, levels in schema.levels.items())
        raise past_limit(
            f"Column {schema.names[place]!r} has {count:,} categories, too many to hold for {rows:,} rows. "
            f"Merge rare ones, or leave it out with {flag('exclude')}."
        )


def _encoded_ranges(schema: Schema, of_numbers: Floats) -> Floats:
    """A 0/1 column has both values, unless it marks the one level there is, or a column of blanks alone."""
    ranges, is_empty = np.outer([0.0, 1.0], np.ones(len(schema.source))), of_numbers[0] > of_numbers[1]
    ranges[:, schema.starts[schema.numbers]] = np.where(is_empty, 0, of_numbers)
    ranges[0, schema.starts[schema.numbers[is_empty]] + 1] = 1
    ranges[0, schema.starts[list(schema.levels)]] = [len(levels) == 1 for levels in schema.levels.values()]
    return ranges
