"""Recognising counts among the samples, checking them for a transform, and applying it."""

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from gmmd.arrays import Ints, Mask, column_ranges, widened
from gmmd.data.counts import Counts, Survey, Transform
from gmmd.data.samples import Samples
from gmmd.data.schema import Role, Schema
from gmmd.errors import InputError, bad_column, bad_groups, bad_option, flag, listing, past_limit, pasted
from gmmd.io.chunks import HeldRows, Rows

READS = 1000  # a row, on average
_LEAST_TAXA = 10
_MOST_DENSE_CELLS = 1 << 29
_MOST_READS = 10**9


def counted(samples: Samples, transform: Transform, taker: str) -> Samples:
    """The samples transformed, and with their totals if they are counts. A `taker` says that they are."""
    if (schema := samples.schema) is None:
        if transform.steps:
            raise bad_option(f"{flag('transform')} does not apply to a matrix that is already computed.")
        return samples
    if transform.steps:
        _refuse(
            schema, samples.ranges[0] < 0, f"Counts are needed for {taker}, but there are negative values"
        )
    if not (columns := _count_columns(samples, schema, taker)).any():
        return replace(samples, rows=samples.rows.then(transform)) if transform.steps else samples
    totals, fractions, least = zip(*samples.rows.map(lambda rows: Survey.of(columns, rows)), strict=True)
    found = Survey(np.concatenate(totals), np.any(fractions, axis=0), min(least))
    is_whole = not found.has_fraction.any()
    are_reads = is_whole and found.totals.mean() >= READS and columns.sum() > 2
    is_sparse = np.mean(samples.ranges[0, columns] == 0) > 0.5
    if not (taker or are_reads or (is_whole and is_sparse)):
        return samples
    samples = replace(samples, counts=Counts(found.totals, bool(are_reads), transform))
    return _transformed(samples, schema, transform, found) if transform.steps else samples


def _count_columns(samples: Samples, schema: Schema, taker: str) -> Mask:
    low, high = samples.ranges
    columns: Mask = (schema.role == Role.NUMBER) & (low >= 0)
    if taker:
        return columns
    columns &= (np.floor(low) == low) & (np.floor(high) == high) & (high < _MOST_READS)
    if (count := np.count_nonzero(columns)) < max(_LEAST_TAXA, 0.95 * len(schema.names)) or schema.fills:
        return columns & False
    if count < 100 and np.mean(high[columns] <= 2) > 0.2:  # the yes and no of a survey
        return columns & False
    # Pixels and scores share a ceiling.
    is_capped = np.count_nonzero(high[columns] >= 0.95 * high[columns].max()) > max(2, count / 2)
    return columns & (not (is_capped and high[columns].max() < 256))


def _refuse(schema: Schema, is_wrong: Mask, fault: str) -> None:
    if names := [schema.names[place] for place in schema.source[is_wrong]]:
        advice: dict[str, Any] = (
            {"advice": {"exclude": names}} if len(names) <= min(20, len(schema.names) / 2) else {}
        )
        way = f" Leave out what is not counts: {pasted(advice['advice'])}." if advice else ""
        raise bad_column(f"{fault} in {listing(names)}.{way}", column=names[0], **advice)


def _transformed(samples: Samples, schema: Schema, transform: Transform, found: Survey) -> Samples:
    totals, steps = found.totals, transform.steps
    if "rarefy" in steps:
        _refuse(
            schema, found.has_fraction, "The transform 'rarefy' takes whole numbers, but there are fractions"
        )
        if totals.max() >= _MOST_READS:
            raise past_limit("Rows of a billion reads or more cannot be rarefied.")
        transform = replace(transform, depth=transform.depth or _depth(samples, totals))
        if (is_deep := totals >= transform.depth).sum() < len(totals):
            samples = _deep_enough(samples, np.flatnonzero(is_deep), int(transform.depth or 0))
    elif steps != ("presence",) and not totals.all():
        names = ", ".join(map(str, samples.ids(np.flatnonzero(totals == 0)[:10])))
        raise InputError(f"Rows that are all zero have no composition: {names}. Remove them.")
    if "clr" in steps:
        if samples.rows.count * len(schema.source) > _MOST_DENSE_CELLS:
            raise past_limit(
                f"Log-ratios fill every cell, and {_MOST_DENSE_CELLS:,} is the limit. Try 'hellinger'."
            )
        has_zero = "rarefy" in steps or samples.ranges[0].min() == 0
        transform = replace(
            transform, pseudocount=(found.least if found.has_fraction.any() else 1.0) * has_zero
        )
    rows = samples.rows.then(transform)
    assert samples.counts is not None
    counts = replace(samples.counts, transform=transform)
    return replace(samples, rows=rows, ranges=reduce(widened, rows.map(column_ranges)), counts=counts)


def _depth(samples: Samples, totals: Ints) -> int:
    """The smallest total, unless that is a failed sample's, which would take nearly all reads from the others."""
    if not (failed := np.flatnonzero(totals < max(1, min(READS / 2, np.median(totals) / 50)))).size:
        return int(totals.min())
    advice = {"depth": int(np.delete(totals, failed).min(initial=totals.max()) or 1)}
    other = f", or {pasted({'depth': int(totals.min())})} to keep them" * bool(totals.min())
    raise InputError(
        f"Rows {listing(samples.ids(failed))} have as few as {totals.min():,.0f} reads, against a median of "
        f"{np.median(totals):,.0f}. Give {pasted(advice)} to leave them out{other}.",
        "depth",
        advice=advice,
    )


def _deep_enough(samples: Samples, rows: Ints, depth: int) -> Samples:
    if (sizes := samples.groups.taken(rows).sizes()).min() < 2:
        label = samples.groups.labels[int(sizes.argmin())]
        raise bad_groups(
            f"Group {label!r} has fewer than two rows of {depth:,} reads. Lower {flag('depth')}."
        )
    return samples.subset(rows, f"with fewer than {depth:,} reads")


def transformed_points(samples: Samples, points: np.ndarray) -> Rows:
    """Further rows, transformed like the samples."""
    if samples.counts is not None and (transform := samples.counts.transform).steps:
        least = transform.depth or (transform.steps != ("presence",)) * np.finfo(float).tiny
        if (
            points.min() < 0
            or (points.sum(axis=1) < least).any()
            or ("clr" in transform.steps and not (points + transform.pseudocount).all())
        ):
            raise InputError(f"These rows are too empty or negative to be {transform}.")
        points = transform(points)
    return HeldRows(points, samples.rows.workers)
