"""A batch against the reference. The test is fitted to both, as its level needs, and the effect to the reference."""

from dataclasses import replace
from typing import Any

import numpy as np

from gmmd.arrays import Floats, column_ranges
from gmmd.data.factors import Factor
from gmmd.data.findings import Fault, Finding
from gmmd.data.samples import Samples
from gmmd.data.times import Times, times_in
from gmmd.design.blocks import BLOCKS, Blocks, Timeline
from gmmd.design.design import Design
from gmmd.embedding.plan import plan_for
from gmmd.embedding.space import ColumnSpace
from gmmd.engine.engines import Features
from gmmd.errors import bad_groups
from gmmd.explain.effects import effect_of
from gmmd.explain.testing import significance_of
from gmmd.io.chunks import HeldRows
from gmmd.io.opening import Opener
from gmmd.kernels import Gaussian
from gmmd.limits import check_limit
from gmmd.monitoring.learning import Learned
from gmmd.monitoring.values import ABSENT, Piece
from gmmd.options import Options
from gmmd.output import input_files
from gmmd.preparing import passes_for
from gmmd.result import Result

LEVEL = 0.01  # the chance of any finding in a steady batch
_EXACT_ROWS = 8192  # checks are many, so they turn to linear time sooner
_TIMES_THE_BATCH, _REFERENCE_ROWS = 20, 50_000  # more of the reference would add next to nothing


def checked(learned: Learned, batch: Any, options: Options) -> Result:
    schema, opener = learned.schema, Opener(options.workers)
    table = schema.table_of(batch, opener)
    if table.length < 2:
        raise bad_groups("A check needs at least two rows. A monitor's `update` takes them one at a time.")
    check_limit(
        "cells in a monitor", table.length * max(len(schema.names), len(learned.encoder.schema.source))
    )
    pieces = list(learned.reader.of_table(table))
    values = np.concatenate([own.values for own in pieces])
    if learned.time and (times := times_in(table, learned.time)) is not None:
        values = values[np.argsort(times, kind="stable")]
    findings = _findings(learned, values, pieces)

    reference, blocks = _in_blocks(learned, len(values))
    pooled = np.concatenate([reference, values])
    # A column that cannot be read is a finding, and takes no part in the comparison.
    retyped = {own.column for own in findings if own.kind == Fault.TYPE}
    pooled[:, (values[0] == ABSENT) | [name in retyped for name in schema.names]] = ABSENT
    rows, group = (
        learned.encoder(pooled).clip(-1e100, 1e100),
        (np.arange(len(pooled)) >= len(reference)).astype(np.int8),
    )
    samples = Samples(
        HeldRows(rows, options.workers),
        learned.encoder.schema,
        column_ranges(rows),
        blanks={},
        matrix=None,
        kept=np.r_[np.arange(len(learned.reference))[-len(reference) :], np.arange(len(values))],
        rows_left_out={"the reference's earliest": left}
        if (left := len(learned.reference) - len(reference))
        else {},
        read_ids=type(None),
        read=opener.notes,
        groups=Factor(None, group, ["reference", "batch"]),
        strata=None,
        clusters=None,
        times=Times(learned.time, np.arange(len(rows), dtype=float)) if blocks else None,
    )
    engine = Features() if len(rows) > _EXACT_ROWS else None
    passes = passes_for(samples, Design(group, 2, blocks=blocks), replace(options, engine=engine))
    scaled = (rows - learned.features.columns.centre) * learned.inverse
    space = ColumnSpace.of(scaled := scaled.clip(-1e6, 1e6), scale=False)
    plan = plan_for(space, [Gaussian(learned.bandwidth)])
    fixed = replace(passes, rows=HeldRows(scaled, options.workers), space=space, plan=plan)
    if blocks is not None and len(np.unique(blocks.of_row[len(reference) :])) < 4:
        # Too few for an interval, so the batch as a whole is set against stretches of its own length.
        whole = Timeline(np.arange(len(rows)), np.array([len(reference), len(values)])).cut(len(values))
        fixed = replace(fixed, design=replace(fixed.design, blocks=replace(blocks, of_row=whole)))
    assert options.method is not None
    significance, inputs = significance_of(passes, options.method), input_files(batch)
    return Result(
        effect_of(fixed).statistic,
        options.method,
        significance,
        samples,
        passes,
        inputs,
        findings=findings,
        fixed=fixed,
    )


def _findings(learned: Learned, values: Floats, pieces: list[Piece]) -> list[Finding]:
    tallies, examples = (
        learned.tallies,
        {place: text for own in pieces for place, text in own.examples.items()},
    )
    seen = sorted(tallies.seen(values.T[None], LEVEL), key=lambda own: -own.evidence)
    retyped = {own.place for own in seen if own.kind is Fault.TYPE}
    found = dict[tuple[int, str], Finding]()
    for own in [*(own for own in tallies.words(values) if own.place not in retyped), *seen]:
        found.setdefault((own.place, own.kind), tallies.finding(own, examples))
    return [*pieces[0].findings, *found.values()]


def _in_blocks(learned: Learned, count: int) -> tuple[Floats, Blocks | None]:
    """The reference's rows to use, and blocks as long as its own dependence asks."""
    found, reference = learned.dependence, learned.reference[learned.encoder.skipped :]
    # A batch that is shorter than a block is set against stretches of its own length.
    needed = min(found.suspected, max(2 * found.shown, count / 8), count)
    if needed < 2 and not found.shown:
        return reference[-max(_TIMES_THE_BATCH * count, _REFERENCE_ROWS) :], None
    # Blocks as short as the batch's must not be too many.
    reference = reference[-int(max(2 * BLOCKS * max(needed, count / 16) - count, count)) :]
    timeline = Timeline(np.arange(len(reference) + count), np.array([len(reference), count]))
    column = None if found.feature is None else int(learned.encoder.schema.starts[found.feature])
    return reference, Blocks(
        timeline.cut(timeline.length(needed)), found.inflation, found.shown > 0, False, column
    )
