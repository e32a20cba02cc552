"""Panels on the rows themselves: the map, and one column by group."""

import math
from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from gmmd.arrays import Floats, Ints, ratio
from gmmd.explain.pictures import Categories, Numbers, RowMap
from gmmd.report.style import COLOURS, FAINT, INK, LITERAL, MARKERS, MUTED, SIZE, colour, legend, short, tidy

_BACKDROP = 300  # rows behind each small map


def one_map(axes: Axes, found: RowMap, labels: Sequence[Hashable]) -> None:
    """Each group in its own colour and shape."""
    tidy(axes, *(f"Axis {n} ({share:.0%})" for n, share in enumerate(found.shares, 1)))
    axes.spines[:].set(visible=True, color=FAINT)
    axes.set(xticks=[], yticks=[])
    size = float(np.clip(120 / math.sqrt(len(found.points)), 4, 7))
    handles = []
    for code in range(len(labels)):
        look = {"marker": MARKERS[code], "color": COLOURS[code], "ls": "", "mec": "w", "mew": 0.3}
        handles.append(Line2D([], [], markersize=7, **look))  # type: ignore[arg-type]
        # In turns, so that the last group does not bury the others.
        for turn in range(4):
            points = found.points[found.group == code][turn::4]
            axes.plot(*points.T, markersize=size, alpha=0.8, zorder=2 + turn, **look)  # type: ignore[arg-type]
    names = [short(label, 20) for label in labels]
    across = 3 if max(map(len, names)) < 12 else 2
    legend(axes, handles, names, loc="upper center", bbox_to_anchor=(0.5, -0.07), ncols=across)


def small_maps(axes: Axes, found: RowMap, labels: Sequence[Hashable], shown: Ints, across: int) -> None:
    """A small map for each group, over rows of all groups. One set of axes draws far faster than many."""
    low, extent = found.points.min(axis=0), np.ptp(found.points, axis=0)
    within = (ratio(found.points - low - extent / 2, extent) * [0.8, -0.62]) + np.array([0.5, 0.6])
    corners = np.column_stack(np.divmod(np.arange(len(shown)), across)[::-1])
    backdrop = (within[:: len(within) // _BACKDROP + 1] + corners[:, None]).reshape(-1, 2)
    own = np.concatenate([within[found.group == code] + at for code, at in zip(shown, corners, strict=True)])
    axes.plot(*backdrop.T, "o", color=FAINT, markersize=2.5, mew=0, rasterized=True)
    axes.plot(*own.T, "o", color=COLOURS[0], markersize=3, mew=0, alpha=0.85)
    frame = np.array([[0.04, 0.23], [0.96, 0.23], [0.96, 0.97], [0.04, 0.97]])
    axes.add_collection(PolyCollection(list(frame + corners[:, None]), fc="none", ec=FAINT, linewidth=0.6))
    for code, (x, y) in zip(shown, corners, strict=True):
        name = short(labels[code], 13)
        axes.text(x + 0.05, y + 0.19, name, color=INK, size=SIZE - 1, in_layout=False, **LITERAL)
    axes.set(xlim=(0, across), ylim=(corners[-1, 1] + 1, 0))
    axes.set_axis_off()


def column_panel(axes: Axes, column: Numbers | Categories, shown: Ints) -> None:
    """A row for each of the groups shown, from 0 downwards."""
    tidy(axes)
    if isinstance(column, Numbers):
        _numbers(axes, column, shown)
    else:
        _categories(axes, column, shown)


def _spans(starts: Floats, ends: Floats, heights: Floats) -> list[Floats]:
    return list(np.column_stack([starts, heights, ends, heights]).reshape(-1, 2, 2))


def _numbers(axes: Axes, column: Numbers, shown: Ints) -> None:
    shares, quantiles = column.shares[shown], column.quantiles[shown]
    colours = [colour(code, len(column.shares)) for code in shown]
    base = np.arange(len(shown)) + 0.3
    heights = np.pad(
        0.7 * ratio(shares, shares.max(axis=1, keepdims=True)).repeat(2, axis=1), [(0, 0), (1, 1)]
    )
    steps = [np.column_stack([column.edges.repeat(2), y]) for y in base[:, None] - heights]
    axes.add_collection(PolyCollection(steps, facecolors=colours, alpha=0.55, linewidths=0))
    axes.add_collection(LineCollection(_spans(quantiles[:, 0], quantiles[:, 4], base), colors=INK, lw=0.6))
    axes.add_collection(LineCollection(_spans(quantiles[:, 1], quantiles[:, 3], base), colors=INK, lw=2.2))
    axes.plot(quantiles[:, 2], base, "o", color="w", mec=INK, markersize=4)
    margin = 0.03 * np.ptp(column.edges)
    axes.set_xlim(column.edges[0] - margin, column.edges[-1] + margin)
    axes.locator_params(axis="x", nbins=4)
    for row, share in enumerate(column.blank[shown]):
        if share >= 0.01:
            words = f"{share:.0%} blank"
            axes.text(
                1, row, words, transform=axes.get_yaxis_transform(), va="center", c=MUTED, size=SIZE - 2
            )


def _categories(axes: Axes, column: Categories, shown: Ints) -> None:
    # Not the groups' colours, which mean something else in the panels nearby.
    fills = ["#332288", "#88CCEE", "#DDCC77", "#882255", "#44AA99", "#CC6677"][: len(column.levels)]
    shares, rows = column.shares[shown], np.arange(len(shown))
    ends = shares.cumsum(axis=1)
    handles, names = [], []
    for name, fill, width, end in zip(
        [*column.levels, "(others)", "(blank)"], [*fills, MUTED, FAINT], shares.T, ends.T, strict=True
    ):
        if width.any():
            x = np.column_stack([end - width, end, end, end - width])
            bars = np.stack([x, rows[:, None] + np.array([-0.35, -0.35, 0.35, 0.35])], axis=-1)
            handles.append(axes.add_collection(PolyCollection(list(bars), fc=fill, ec="w", linewidth=0.5)))
            names.append(short(name, 13))
    axes.set(xlim=(0, 1), xticks=[0, 0.5, 1])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    across = 3 if len(names) <= 3 and len("".join(names)) < 22 else 2
    legend(axes, handles, names, loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=2, ncols=across)
