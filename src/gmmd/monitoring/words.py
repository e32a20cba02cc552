"""A monitor in plain words, for the terminal and the report alike."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gmmd.arrays import without
from gmmd.data.findings import Finding
from gmmd.monitoring.learning import Learned
from gmmd.report.text import lines, listed

_MOST_FINDINGS = 20


def of_changes(changes: Mapping[str, str]) -> str:
    return listed(f"{name} ({how})" for name, how in changes.items())


def of_state(
    rows: int,
    level: float,
    row: int | None,
    onset: int | None,
    view: str | None,
    changes: Mapping[str, str],
    findings: Sequence[Finding],
) -> str:
    if row is None:
        return (
            f"No alarm in {rows:,} rows. The evidence stands at {level:.0%} of an alarm's."
            if rows
            else "No rows yet."
        )
    entries = [("Columns", of_changes(changes) or "none alone"), ("Found by", str(view))]
    entries += [("Finding", f"{own} (at row {own.row:,})") for own in findings[:_MOST_FINDINGS]]
    entries += [("", f"and {len(findings) - _MOST_FINDINGS:,} more")] * (len(findings) > _MOST_FINDINGS)
    entries += [
        ("Rows", f"{rows:,} since the last reset, counted from 0. The alarm stands until the next reset")
    ]
    return f"Alarm at row {row:,}. The change most likely began at row {onset:,}.\n\n{lines(entries)}"


def methods(learned: Learned) -> Iterator[tuple[str, str]]:
    rows, found, schema = len(learned.reference), learned.dependence, learned.encoder.schema
    sentence = f"{rows:,} rows" + f", in the order of {learned.time}" * bool(learned.time)
    if found.shown:
        slowest = (
            ""
            if found.feature is None or len(schema.names) == 1
            else f" in the slowest column, {schema.names[found.feature]}"
        )
        sentence += f". Neighbours are alike, so they are worth about {rows / found.inflation:,.0f}{slowest}"
    yield "Reference", sentence
    memories = listed(f"{own:,.0f}" for own in learned.averages.memories)
    yield (
        "Alarms",
        f"a false one about every {learned.run_length:,.0f} rows or less often; {len(learned.averages.views)} views, "
        f"averaged over about the last {memories} rows; seed {learned.seed}",
    )
    yield "Columns", listed(schema.names)
    if others := [
        learned.schema.names[place]
        for place in without(np.arange(len(learned.schema.names)), schema.positions.tolist())
    ]:
        yield "Faults", f"{listed(others)}: watched only for findings"
    if schema.left_out:
        left_out = listed((f"{name} ({reason})" for name, reason in schema.left_out.items()), 30)
        yield "Left out", f"{left_out}. To watch one, name it in include= (--include)"


def summary(learned: Learned) -> str:
    return lines(methods(learned))
