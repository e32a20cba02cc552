"""All that a monitor learns from its reference, once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gmmd.arrays import Floats, as_dense
from gmmd.data.choosing import ALIKE
from gmmd.data.samples import ONE_SAMPLE, Opened, Samples, read_samples
from gmmd.data.schema import Role, Schema
from gmmd.design.blocks import Timeline
from gmmd.design.design import Design
from gmmd.design.draws import Draw
from gmmd.embedding.plan import Plan
from gmmd.embedding.space import ColumnSpace
from gmmd.engine.engines import Exact
from gmmd.engine.passes import Passes
from gmmd.errors import InputError, bad_design, bad_matrix, bad_option, flag, pasted
from gmmd.explain.series import measured
from gmmd.geometry.devices import HOST
from gmmd.io.chunks import HeldRows
from gmmd.limits import check_limit, is_positive
from gmmd.monitoring.averages import Averages
from gmmd.monitoring.calibration import Spacing, Threshold, calibrated
from gmmd.monitoring.features import FeatureMap
from gmmd.monitoring.findings import Tallies
from gmmd.monitoring.values import Reader, values_of
from gmmd.stats.dependence import Dependence
from gmmd.workers import Workers

LEAST_ROWS, RUN_LENGTHS = 100, (20, 10**12)
_MOST_FITTED = 1024


@dataclass(frozen=True, eq=False)
class Learned:
    schema: Schema
    known: Sequence[str]  # all the reference's columns; none if they have no names
    time: str | None  # the column that orders the rows
    reference: Floats  # its values, in the order of time
    dependence: Dependence
    run_length: float
    seed: int
    inverse: Floats  # one over each encoded column's scale, for effects
    bandwidth: float
    features: FeatureMap
    averages: Averages
    threshold: Threshold
    bursts: Floats

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.schema, self.known, self.features.columns.centre[self.schema.starts])

    @cached_property
    def tallies(self) -> Tallies:
        return Tallies(self.schema, self.reference, self.bursts, self.dependence.inflation)


def learned_from(data: Any, run_length: float, seed: int, workers: Workers, **reading: Any) -> Learned:
    if not is_positive(run_length) or not RUN_LENGTHS[0] <= run_length <= RUN_LENGTHS[1]:
        raise bad_option(
            f"{flag('run_length')} is the mean number of rows between false alarms, from {RUN_LENGTHS[0]} to 1e12, "
            f"not {run_length!r}."
        )
    samples, schema, known = _read(data, workers, reading)
    rows, is_ordered = as_dense(samples.rows.whole()), reading["time"] is not False
    if not is_ordered:
        rows = rows[Draw.TIES.rng(seed).permutation(len(rows))]
    elif samples.times is not None:
        rows = rows[np.argsort(samples.times.values, kind="stable")]
    held = HeldRows(rows, workers)
    space = ColumnSpace(held, samples.ranges, schema.role == Role.NUMBER, "euclidean", True, HOST)
    dependence = _dependence(held, space, schema, seed) if is_ordered else Dependence()

    fitted = min(len(rows) // 4, _MOST_FITTED)
    features, held_out = FeatureMap.fit(rows, schema.role == Role.NUMBER, fitted)
    block = min(2 * dependence.shown, len(held_out) / 12) if dependence.shown else 0
    block = max(block, min(2 * dependence.suspected, 8), 1)
    spacing = Spacing(int(block), dependence.inflation)
    averages, threshold = calibrated(
        held_out, features.views(), spacing, run_length, [Draw.CALIBRATION, seed], workers
    )
    values = values_of(schema, rows)
    bursts = Tallies.fit(schema, values, dependence.inflation).bursts
    time = samples.times.name if samples.times else None
    scales = space.factor, space.median
    return Learned(
        schema,
        known,
        time,
        values,
        dependence,
        float(run_length),
        seed,
        *scales,
        features,
        averages,
        threshold,
        bursts,
    )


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
    check_limit("columns in a monitor", width := len(samples.schema.source))
    check_limit("cells in a monitor", samples.rows.count * width)
    left_out = {name: reason.removesuffix(ALIKE) for name, reason in samples.schema.left_out.items()}
    names = dict.fromkeys(name for part in opened.parts.values() if part.is_named for name in part.names)
    return samples, replace(samples.schema, left_out=left_out), list(names)


def _too_few(count: str) -> InputError:
    return bad_design(f"A monitor needs a reference of at least {LEAST_ROWS} rows, and this has {count}.")


def _dependence(rows: HeldRows, space: ColumnSpace, schema: Schema, seed: int) -> Dependence:
    one = np.zeros(rows.count, np.int8)
    timeline, passes = (
        Timeline.of(np.arange(rows.count), one),
        Passes(rows, Design(one, 1), space, Plan([], []), Exact(), seed, 0),
    )
    found, column = measured(passes, timeline, one, np.ones(rows.count))
    if found.shown and timeline.is_too_short(found.shown, found.inflation):
        name = None if column is None or len(schema.names) == 1 else schema.names[schema.source[column]]
        way = f", or leave that column out with {pasted({'exclude': [name]})}" if name else ""
        slow = f"column {name!r} moves" if name else "its rows move"
        raise bad_design(
            f"The reference is too short to show what is steady: {slow} so slowly that {rows.count:,} rows are "
            f"worth at most {rows.count / found.inflation:,.0f}. If they are only sorted, and not in time order, "
            f"give {pasted({'time': False})}. Otherwise use a longer reference{way}.",
            **({"column": name} if name else {}),
        )
    return found._replace(
        inflation=found.inflation if found.shown else 1.0,
        feature=None if column is None else int(schema.source[column]),
    )
