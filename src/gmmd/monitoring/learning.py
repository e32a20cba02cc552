"""All that a monitor learns from its reference, once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from gmmd.arrays import Floats, column_ranges
from gmmd.data.choosing import ALIKE
from gmmd.data.samples import ONE_SAMPLE, Opened, Samples, as_list, read_samples
from gmmd.data.schema import Role, Schema
from gmmd.design.blocks import Timeline
from gmmd.design.design import Design
from gmmd.design.draws import Draw
from gmmd.embedding.plan import Plan
from gmmd.embedding.space import ColumnSpace
from gmmd.engine.engines import Exact
from gmmd.engine.passes import Passes
from gmmd.errors import InputError, bad_design, bad_matrix, bad_option, flag, listing, pasted
from gmmd.explain.series import measured
from gmmd.geometry.devices import HOST
from gmmd.io.chunks import HeldRows
from gmmd.io.names import Finder
from gmmd.limits import check_limit, is_positive
from gmmd.monitoring.averages import Averages
from gmmd.monitoring.calibration import Spacing, Threshold, calibrated
from gmmd.monitoring.encoding import Encoder
from gmmd.monitoring.features import FeatureMap
from gmmd.monitoring.findings import Tallies
from gmmd.monitoring.values import Reader, values_of
from gmmd.stats.dependence import Dependence
from gmmd.workers import Workers

LEAST_ROWS, RUN_LENGTHS = 100, (20, 10**12)
_MOST_FITTED, _MOST_SLOW = 1024, 12


@dataclass(frozen=True, eq=False)
class Learned:
    known: Sequence[str]  # all the reference's columns; none if they have no names
    time: str | None  # the column that orders the rows
    tallies: Tallies
    encoder: Encoder
    dependence: Dependence  # its feature is a place among the watched columns
    run_length: float
    seed: int
    inverse: Floats  # one over each encoded column's scale, for effects
    bandwidth: float
    features: FeatureMap
    averages: Averages
    threshold: Threshold

    @property
    def schema(self) -> Schema:
        return self.tallies.schema

    @property
    def reference(self) -> Floats:
        """Its values, in the order of time."""
        return self.tallies.reference

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.schema, self.known)


def learned_from(
    data: Any, run_length: float, faults_only: Any, seed: int, workers: Workers, **reading: Any
) -> Learned:
    if not is_positive(run_length) or not RUN_LENGTHS[0] <= run_length <= RUN_LENGTHS[1]:
        raise bad_option(
            f"{flag('run_length')} is the mean number of rows between false alarms, from {RUN_LENGTHS[0]} to 1e12, "
            f"not {run_length!r}."
        )
    samples, schema, known = _read(data, workers, reading)
    values = np.concatenate(list(samples.rows.map(partial(values_of, schema))))
    if not (is_ordered := reading["time"] is not False):
        values = values[Draw.TIES.rng(seed).permutation(len(values))]
    elif samples.times is not None:
        values = values[np.argsort(samples.times.values, kind="stable")]
    unwatched = Finder(schema.names, "the columns in use").require_all(
        as_list(faults_only) or (), "faults_only"
    )
    if len(set(unwatched)) == len(schema.names):
        raise bad_option(f"{flag('faults_only')} must leave a column to watch for drift.")
    encoder, rows, space = _watched(schema, values, unwatched, workers)
    dependence = Dependence()
    if is_ordered:
        dependence, is_too_short = _dependence(encoder, rows, space, seed)
        if is_too_short:
            raise _too_short(schema, values, unwatched, dependence, encoder, seed, workers)

    features, held_out = FeatureMap.fit(rows.whole(), space.is_number, min(rows.count // 4, _MOST_FITTED))
    block = max(min(2 * dependence.shown, len(held_out) / 12), min(2 * dependence.suspected, 8), 1)
    spacing, draws = Spacing(int(block), dependence.inflation), [Draw.CALIBRATION, seed]
    alarming = calibrated(held_out, features.views(), spacing, run_length, draws, workers)
    lingering = np.where(np.isin(np.arange(len(schema.names)), unwatched), np.inf, dependence.inflation)
    read = (
        known,
        samples.times.name if samples.times else None,
        Tallies.fit(schema, values, lingering),
        encoder,
    )
    return Learned(
        *read, dependence, float(run_length), seed, space.factor, space.median, features, *alarming
    )


def _watched(
    schema: Schema, values: Floats, unwatched: Sequence[int], workers: Workers
) -> tuple[Encoder, HeldRows, ColumnSpace]:
    encoder = Encoder.fit(schema, values, unwatched)
    check_limit("columns in a monitor", width := len(encoder.schema.source))
    check_limit("cells in a monitor", len(values) * width)
    rows, is_number = (
        HeldRows(encoder(values[encoder.skipped :]), workers),
        encoder.schema.role == Role.NUMBER,
    )
    return encoder, rows, ColumnSpace(rows, column_ranges(rows.whole()), is_number, "euclidean", True, HOST)


def _read(data: Any, workers: Workers, reading: dict[str, Any]) -> tuple[Samples, Schema, list[str]]:
    opened = Opened.of(data, workers, reading | {"by": ()})
    first = next(iter(opened.parts.values()))
    if first.matrix is not None:
        raise bad_matrix("A monitor needs the rows themselves, since a matrix says nothing of later ones.")
    try:
        samples = read_samples(
            opened._replace(labels={}), ONE_SAMPLE, clusters=False, workers=workers, **reading
        )
    except InputError as error:
        if error.kind != "groups":
            raise
        raise _too_few("fewer than 4") from None
    assert samples.schema is not None
    if samples.rows.count < LEAST_ROWS:
        raise _too_few(str(samples.rows.count))
    check_limit("columns in a monitor", width := len(samples.schema.names))
    check_limit("cells in a monitor", samples.rows.count * width)
    left_out = {name: reason.removesuffix(ALIKE) for name, reason in samples.schema.left_out.items()}
    names = dict.fromkeys(name for part in opened.parts.values() if part.is_named for name in part.names)
    return samples, replace(samples.schema, left_out=left_out), list(names)


def _too_few(count: str) -> InputError:
    return bad_design(f"A monitor needs a reference of at least {LEAST_ROWS} rows, and this has {count}.")


def _dependence(encoder: Encoder, rows: HeldRows, space: ColumnSpace, seed: int) -> tuple[Dependence, bool]:
    """With whether the rows are too short for it."""
    one = np.zeros(rows.count, np.int8)
    timeline, passes = (
        Timeline.of(np.arange(rows.count), one),
        Passes(rows, Design(one, 1), space, Plan([], []), Exact(), seed, 0),
    )
    found, column = measured(passes, timeline, one, np.ones(rows.count))
    place = None if column is None else int(encoder.schema.source[column])
    is_too_short = found.shown > 0 and timeline.is_too_short(found.shown, found.inflation)
    return found._replace(inflation=found.inflation if found.shown else 1.0, feature=place), is_too_short


def _too_short(
    schema: Schema,
    values: Floats,
    unwatched: list[int],
    first: Dependence,
    encoder: Encoder,
    seed: int,
    workers: Workers,
) -> InputError:
    """It names all the columns that are too slow."""
    slow, found, is_too_short = list[int](), first, True
    while (
        is_too_short
        and found.feature is not None
        and len(encoder.schema.names) > 1
        and len(slow) < _MOST_SLOW
    ):
        slow.append(int(encoder.schema.positions[found.feature]))
        encoder, rows, space = _watched(schema, values, unwatched + slow, workers)
        found, is_too_short = _dependence(encoder, rows, space, seed)
    names = [] if is_too_short else [schema.names[place] for place in slow]
    advice = {"faults_only": [schema.names[place] for place in unwatched] + names}
    fields: dict[str, Any] = {"columns": names, "advice": advice} if names else {}
    way = f", or watch {'it' if len(names) == 1 else 'them'} only for faults such as blanks: {pasted(advice)}"
    return bad_design(
        f"The reference is too short to show what is steady: {listing(names, _MOST_SLOW) or 'its rows'} "
        f"move{'s' * (len(names) == 1)} so slowly that {len(values):,} rows are worth at most "
        f"{len(values) / first.inflation:,.0f}. If they are only sorted, and not in time order, give "
        f"{pasted({'time': False})}. Otherwise use a longer reference{way * bool(names)}.",
        **fields,
    )
