"""Panels on effects: intervals, the pairs of groups, and the test's null distribution."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from gmmd.explain.pairwise import PairRow
from gmmd.explain.pictures import Null
from gmmd.report.style import COLOURS, FAINT, INK, LITERAL, MUTED, SIZE, name_rows, short, tidy
from gmmd.report.text import ALPHA

_NUMBERED_GROUPS = 10  # up to this, a cell has room for its value


class Effect(NamedTuple):
    name: str
    estimate: float
    low: float
    high: float
    pvalue: float

    @classmethod
    def of(cls, row: PairRow, name: str | None = None) -> Effect:
        name = f"{short(row.a, 18)} vs {short(row.b, 18)}" if name is None else name
        return cls(name, row.statistic, row.low, row.high, row.adjusted_pvalue)


def forest(axes: Axes, effects: Sequence[Effect]) -> None:
    names, estimates, lows, highs, pvalues = zip(*effects, strict=True)
    rows, differs = np.arange(len(effects)), np.array(pvalues) <= ALPHA
    lines, fills = np.where(differs, COLOURS[0], MUTED).tolist(), np.where(differs, COLOURS[0], "w").tolist()
    tidy(axes, "GMMD², with its 95% interval" if np.isfinite(highs).any() else "GMMD²")
    axes.axvline(0, color=MUTED, linewidth=0.8)
    axes.hlines(rows, 0, 1, FAINT, linewidth=0.5, transform=axes.get_yaxis_transform(), zorder=0)
    axes.hlines(rows, lows, highs, lines, linewidth=2)
    axes.scatter(estimates, rows, 30, facecolors=fills, edgecolors=lines, zorder=3)
    name_rows(axes, names, len(names))


def heat_map(axes: Axes, labels: Sequence[Hashable], pairs: Sequence[PairRow]) -> None:
    """The lower triangle, without the first row and the last column, which would be empty."""
    code, side = {label: place for place, label in enumerate(labels)}, len(labels) - 1
    x, y = np.array([(code[row.a], code[row.b] - 1) for row in pairs]).T
    values = np.full((side, side), np.nan)
    values[y, x] = [row.statistic for row in pairs]
    differs = np.array([row.adjusted_pvalue <= ALPHA for row in pairs])
    largest = np.nanmax(values, initial=0.0) or 1.0
    edges = np.arange(side + 1) - 0.5
    mesh = axes.pcolormesh(edges, edges, values, cmap="Blues", vmin=0, vmax=largest, ec="w", linewidth=0.5)
    inks = np.where(values[y, x] > 0.6 * largest, "w", INK)
    if len(labels) <= _NUMBERED_GROUPS:
        for row, across, down, ink, is_found in zip(pairs, x, y, inks, differs, strict=True):
            words = "–" if np.isnan(row.statistic) else f"{row.statistic:.2g}" + " •" * bool(is_found)
            axes.text(across, down, words, ha="center", va="center", color=ink, size=SIZE - 1)
    else:
        axes.scatter(x[differs], y[differs], 9, inks[differs].tolist(), linewidths=0)
    axes.set_axis_off()
    name_rows(axes, [short(label) for label in labels[1:]], side)
    names = [short(label) for label in labels[:-1]]
    is_flat = side * (max(map(len, names)) + 2) < 60
    below = {"transform": axes.get_xaxis_transform(), "ha": "center", "va": "top", **LITERAL}
    for column, name in enumerate(names):
        axes.text(column, -0.02, name, rotation=0 if is_flat else 90, c=INK, size=SIZE, **below)
    bar = axes.figure.colorbar(mesh, ax=axes, fraction=0.04, shrink=min(1.0, 0.4 + 3 / side))
    bar.set_label("GMMD²", color=MUTED, size=SIZE)
    bar.ax.tick_params(color=FAINT, labelcolor=MUTED, labelsize=SIZE - 1)
    bar.ax.spines["outline"].set_visible(False)


def null_panel(axes: Axes, null: Null) -> None:
    tidy(axes, "Test score (larger means more different)" if null.is_permuted else "z")
    axes.stairs(null.shares, null.edges, fill=True, color="#9fb0c0")
    axes.set_yticks([])
    low, high = null.edges[[0, -1]]
    # A score far out would squeeze the distribution into a line.
    place = float(np.clip(null.observed, 2 * low - high, 2 * high - low))
    words = f"Observed: {null.observed:.3g}" + ", off the scale" * (place != null.observed)
    axes.axvline(place, color=COLOURS[5], linewidth=2, linestyle="-" if place == null.observed else ":")
    axes.set_ylim(0, null.shares.max() * 1.25)
    is_right = place > (low + high) / 2
    axes.annotate(
        words,
        (place, 0.97),
        (-6 if is_right else 6, 0),
        xycoords=axes.get_xaxis_transform(),
        textcoords="offset points",
        ha="right" if is_right else "left",
        va="top",
        color=INK,
        size=SIZE,
    )
