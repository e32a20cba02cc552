"""Learning a `Schema` from all the rows: which columns are compared, their levels, and what fills their blanks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gmmd.arrays import Floats, Ints, as_dense, column_ranges, is_sparse, widened
from gmmd.data.cells import Cells
from gmmd.data.factors import in_order
from gmmd.data.schema import Schema
from gmmd.data.selection import Selection
from gmmd.data.table import Table
from gmmd.errors import bad_column, flag, past_limit
from gmmd.io.chunks import Chunks, Rows
from gmmd.io.source import Chunk, Numbered
from gmmd.limits import check_limit

MOST_LEVEL_CELLS = 1 << 28  # 2 GB of 0/1 columns
_STEP = 256  # between the sorted values that bracket a median


def choose_columns(
    table: Table, positions: Ints, groups: Ints, is_chosen: bool, has_clusters: bool
) -> tuple[Schema, Any]:
    """A schema of those of these columns that are worth comparing, yet without levels or fills, and their judge."""
    judge, left_out, levels, days = None, {}, dict[int, Any](), {}
    if not (is_chosen and table.is_plain[positions].all()):
        from gmmd.data.dates import is_day_first
        from gmmd.data.judging import Judge, Kind

        judge, used = Judge(table, positions.tolist(), groups, is_chosen), list[int]()
        for position in positions.tolist():
            name, kind = table.names[position], judge.kind(position)
            if kind is Kind.SUBJECT and not has_clusters:
                raise judge.subjects_error(position)
            if kind is Kind.NESTED and is_chosen:
                raise bad_column(
                    f"Column {name!r} has several values in a cell. Give each its own column.", column=name
                )
            if kind is Kind.CATEGORY:
                levels[len(used)] = []
            elif kind is Kind.DATE and is_chosen:
                days[len(used)] = is_day_first(name, judge.texts(position).values)
            elif kind is not Kind.NUMBER:
                left_out[name or f"unnamed column {position + 1}"] = kind.value
                continue
            used.append(position)
        positions = np.array(used, np.intp)
    if not len(positions):
        reasons = "; ".join(f"{name!r}: {reason}" for name, reason in list(left_out.items())[:10])
        advice = f" Left out were {reasons}. To use one, name it in {flag('columns')}." if reasons else ""
        raise bad_column(f"There are no columns to compare in {table.title}.{advice}")
    names = [table.names[j] for j in positions.tolist()] if table.first.is_named else Numbered(positions)
    return Schema(names, positions, len(table.names), levels, {}, days, left_out), judge


def learn_coding(
    table: Table, schema: Schema, judge: Any, selection: Selection, missing: str
) -> tuple[Schema, Rows, Floats, Ints | None]:
    """The whole schema, the rows in use under it, their columns' ranges, and each one's count of blanks if any has."""
    ranges, lengths, blanks = table.ranges[:, schema.positions], table.chunk_lengths, None
    if selection.keep is None and np.isfinite(ranges).all():  # the first pass saw all there is to see
        return (
            schema,
            Rows.of(table.read(schema.positions).then(Chunk.matrix), lengths, table.workers),
            ranges,
            None,
        )

    cells = schema.cells(table, schema.positions, judge, selection.keep, missing == "raise")
    ranges, levels = (
        np.outer([np.inf, -np.inf], np.ones(len(schema.numbers))),
        [set[Any]() for _ in schema.levels],
    )
    has_blank, counts = np.zeros(len(schema.numbers), bool), []
    for found, own_ranges, own_blank, own_levels, own_counts in cells.then(_tally).results(table.workers):
        if found.fault:
            raise schema.fault(table, sum(lengths[: len(counts)]), found)
        ranges, has_blank = widened(ranges, own_ranges), has_blank | own_blank
        levels = [seen | own for seen, own in zip(levels, own_levels, strict=True)]
        counts.append(own_counts)
    lengths, blanks = list(map(len, counts)), np.concatenate(counts)
    if missing == "drop" and blanks.any():
        is_incomplete = np.zeros(table.length, bool)
        is_incomplete[slice(None) if selection.keep is None else selection.keep] = blanks > 0
        selection.drop(is_incomplete, "with a blank cell")
        return learn_coding(
            table, schema, judge, selection, missing
        )  # levels and ranges are those of whole rows

    fills = _medians(cells, np.flatnonzero(has_blank), len(lengths), table) if has_blank.any() else []
    arranged = [in_order(list(own - {None})) + [None] * (None in own) for own in levels]
    schema = replace(
        schema,
        levels=dict(zip(schema.levels, arranged, strict=True)),
        fills=dict(zip(schema.numbers[has_blank].tolist(), fills, strict=True)),
    )
    check_limit("columns", len(schema.source))
    if (most := cells.rows_at_once(lengths)) * sum(map(len, arranged)) > MOST_LEVEL_CELLS:
        count, place = max(zip(map(len, arranged), schema.levels, strict=True))
        raise past_limit(
            f"Column {schema.names[place]!r} has {count:,} categories, too many to hold for {most:,} rows. "
            f"Merge rare ones, or leave it out with {flag('exclude')}."
        )
    # A 0/1 column has both values, unless it is all that its source has. A column of blanks alone is 0.
    encoded, starts = (
        np.outer([0.0, 1.0], np.ones(len(schema.source))),
        np.searchsorted(schema.source, range(len(schema.names))),
    )
    encoded[:, starts[schema.numbers]] = np.where(ranges[0] <= ranges[1], ranges, 0)
    encoded[0, starts[schema.numbers[has_blank & (ranges[0] > ranges[1])]] + 1] = 1
    encoded[0, starts[list(schema.levels)]] = [len(own) == 1 for own in arranged]
    return (
        schema,
        Rows.of(cells.then(schema.encoded), lengths, table.workers),
        encoded,
        blanks if blanks.any() else None,
    )


def _tally(cells: Cells) -> tuple[Any, ...]:
    ranges = column_ranges(cells.numbers)
    has_blank = np.isnan(ranges[0])
    for j, known in zip(np.flatnonzero(has_blank), _known(cells, np.flatnonzero(has_blank)), strict=True):
        ranges[:, j] = known.min(initial=np.inf), known.max(initial=-np.inf)
    levels = [
        {[*own.labels, None][code] for code in np.unique_counts(own.codes).values.tolist()}
        for own in cells.categories
    ]
    counts = cells.blanks_by_row().astype(np.min_scalar_type(len(has_blank) + len(levels)))
    return Cells(None, (), cells.fault), ranges, has_blank, levels, counts


def _known(cells: Cells, columns: Ints) -> Iterator[Floats]:
    numbers = cells.numbers.tocsc() if is_sparse(cells.numbers) and len(columns) else cells.numbers
    for j in columns.tolist():
        values = as_dense(numbers[:, j : j + 1])[:, 0]
        yield values[~np.isnan(values)]


def _medians(cells: Chunks, columns: Ints, n_chunks: int, table: Table) -> list[float]:
    """Exact in two passes: every few sorted values of each chunk bracket the median, and the bracket is then read."""
    brackets = []
    for steps in zip(*cells.then(partial(_steps, columns)).results(table.workers), strict=True):
        # Each chunk can misplace the median among them by one.
        padded = np.r_[[-np.inf] * (n_chunks + 1), np.sort(np.concatenate(steps)), [np.inf] * (n_chunks + 2)]
        brackets.append(padded[(len(padded) - 1) // 2 + np.array([-1, 1]) * (n_chunks + 1)])
    medians = []
    for found in zip(*cells.then(partial(_bracketed, columns, brackets)).results(table.workers), strict=True):
        total, below, values, counts = (np.hstack(own) for own in zip(*found, strict=True))
        order, middle = np.argsort(values), np.array([total.sum() - 1, total.sum()]) // 2 - below.sum()
        at = np.searchsorted(np.cumsum(counts[order]), middle, side="right")
        medians.append(float((values[order][at] / 2).sum()) if total.any() else 0.0)
    return medians


def _steps(columns: Ints, cells: Cells) -> list[Floats]:
    return [np.sort(known)[::_STEP].copy() for known in _known(cells, columns)]


def _bracketed(columns: Ints, brackets: Sequence[Floats], cells: Cells) -> list[tuple[Any, ...]]:
    return [
        (
            len(known),
            np.count_nonzero(known < low),
            *np.unique_counts(known[(low <= known) & (known <= high)]),
        )
        for known, (low, high) in zip(_known(cells, columns), brackets, strict=True)
    ]
