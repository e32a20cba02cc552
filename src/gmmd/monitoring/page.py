"""The figure and the page of a monitor over time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from gmmd.errors import bad_option
from gmmd.monitoring import words
from gmmd.monitoring.storage import Batch, Contents
from gmmd.report.html import render
from gmmd.report.style import COLOURS, FAINT, INK, LITERAL, MUTED, SIZE, short, tidy, title
from gmmd.report.svg import inline
from gmmd.report.text import ALPHA

_BLUE, _RED = COLOURS[0], COLOURS[5]
_MOST_NAMED, _MOST_LISTED, _HIGHEST = 12, 200, 3


def _has_drifted(batch: Batch) -> bool:
    return batch.pvalue <= ALPHA or bool(batch.findings)


def _draw_batches(axes: Axes, batches: Sequence[Batch]) -> None:
    effect, low, high = np.array([[own.effect, own.low, own.high] for own in batches], float).T
    places, colours = np.arange(len(batches)), [_RED if _has_drifted(own) else _BLUE for own in batches]
    axes.vlines(places, low, high, colours, lw=1.2)
    faces = [_RED if own.pvalue <= ALPHA else "white" for own in batches]
    axes.scatter(
        places, effect, 26 if len(batches) <= 100 else 8, faces, edgecolors=colours, zorder=3, clip_on=False
    )
    flagged = [place for place, own in enumerate(batches) if own.findings]
    axes.scatter(
        flagged,
        np.ones(len(flagged)),
        24,
        _RED,
        marker="v",
        transform=axes.get_xaxis_transform(),
        clip_on=False,
    )
    tidy(axes, ylabel="Effect, from 0 to 1")
    named = places[:: -(-len(places) // _MOST_NAMED)]
    axes.set_xticks(
        named, [short(batches[own].name, 18) for own in named], rotation=30, ha="right", **LITERAL
    )
    axes.set(xlim=(-0.5, len(batches) - 0.5), ylim=(0, 1.15 * max(np.nan_to_num(high).max(), 1e-4)))
    axes.grid(axis="y", color=FAINT, lw=0.5)


def _draw_stream(axes: Axes, contents: Contents) -> None:
    trace = contents.trace
    edges = np.minimum(np.arange(-(-trace.rows // trace.step) + 1) * trace.step, trace.rows)
    levels = np.minimum(trace.heights[: len(edges) - 1] / contents.learned.threshold.height, _HIGHEST)
    axes.stairs(levels, edges, color=_BLUE, lw=1, baseline=None)
    axes.axhline(1, color=MUTED, lw=0.8, ls="--")
    top, alarms = max(1.3, 1.12 * levels.max()), contents.all_alarms
    for number, alarm in enumerate(alarms, 1):
        axes.axvspan(alarm.before + alarm.onset, alarm.before + alarm.row + 1, color=_RED, alpha=0.15, lw=0)
        axes.axvline(alarm.before + alarm.row, color=_RED, lw=0.9)
        if len(alarms) <= 30:
            axes.text(
                alarm.before + alarm.row, top, f"{number} ", color=INK, size=SIZE - 1, ha="right", va="top"
            )
    tidy(axes, "Rows, across resets", "Evidence; 1 is an alarm")
    axes.set(xlim=(0, trace.rows), ylim=(0, top))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def _panel(draw: Any, data: Any) -> Figure:
    drawn = Figure((8, 3), layout="constrained")
    draw(drawn.subplots(), data)
    return drawn


def figure(contents: Contents) -> Figure:
    panels: list[Any] = [("The effect by batch", _draw_batches, contents.batches)] * bool(contents.batches)
    panels += [("The stream", _draw_stream, contents)] * bool(contents.trace.rows)
    if not panels:
        raise bad_option("The monitor has seen no rows and checked no batch, so there is nothing to draw.")
    drawn = Figure((8, 3.2 * len(panels)), layout="constrained")
    for axes, (heading, draw, data) in zip(
        drawn.subplots(len(panels), squeeze=False)[:, 0], panels, strict=True
    ):
        draw(axes, data)
        title(axes, heading)
    return drawn


def _headline(contents: Contents) -> str:
    stream, batches = contents.stream, contents.batches
    if stream.alarm is not None:
        return f"An alarm stands, from row {stream.alarm.before + stream.alarm.row:,}"
    if batches and _has_drifted(batches[-1]):
        return "The latest batch differs from the reference"
    if stream.rows:
        return f"No alarm in the last {stream.rows:,} rows"
    return "No difference was found in the latest batch" if batches else "No alarm stands"


def page(contents: Contents) -> str:
    batches, alarms, trace = contents.batches, contents.all_alarms, contents.trace
    return render(
        "monitor.html",
        alpha=ALPHA,
        headline=_headline(contents),
        n_rows=trace.rows,
        step=trace.step,
        run_length=contents.learned.run_length,
        n_batches=len(batches),
        n_drifted=sum(map(_has_drifted, batches)),
        batches=batches[::-1][:_MOST_LISTED],
        by_batch=inline("batches", _panel, _draw_batches, batches) if batches else None,
        n_alarms=len(alarms),
        alarms=list(enumerate(alarms, 1))[::-1][:_MOST_LISTED],
        stream=inline("stream", _panel, _draw_stream, contents) if trace.rows else None,
        findings=[
            ("Finding", f"{own} (at row {trace.rows - contents.stream.rows + (own.row or 0):,})")
            for own in contents.stream.findings[:_MOST_LISTED]
        ],
        changes=words.of_changes,
        methods=list(words.methods(contents.learned)),
    )
