"""Panels put together into figures, sized for what they hold."""

import math
import textwrap
from collections.abc import Hashable, Sequence

from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from gmmd.arrays import Ints
from gmmd.explain import pictures
from gmmd.explain.columns import ColumnRow
from gmmd.explain.comparison import Comparison
from gmmd.explain.pairwise import PairRow
from gmmd.explain.pictures import Categories, Null, Numbers, RowMap
from gmmd.report import text
from gmmd.report.effects import Effect, forest, heat_map, null_panel
from gmmd.report.rows import column_panel, one_map, small_maps
from gmmd.report.style import COLOURS, INK, SIZE, name_rows, short, title

WIDTH = 8.6  # inches; the page's column at 100 pixels to the inch
_OVERVIEW_GROUPS = 12


def _figure(height: float, width: float = WIDTH) -> Figure:
    return Figure((width, height), layout=ConstrainedLayoutEngine(h_pad=0.08, wspace=0.06))


def forest_figure(effects: Sequence[Effect]) -> Figure:
    figure = _figure(0.7 + len(effects) * (0.3 if len(effects) < 12 else 0.2))
    forest(figure.subplots(), effects)
    return figure


def heat_figure(labels: Sequence[Hashable], pairs: Sequence[PairRow]) -> Figure:
    longest = max(len(short(label)) for label in labels)
    height = min(0.5 * len(labels), 2.6 + 0.11 * len(labels)) + 0.06 * longest
    figure = _figure(height, min(WIDTH, 2 + len(labels) + 0.07 * longest))
    heat_map(figure.subplots(), labels, pairs)
    return figure


def map_figure(found: RowMap, labels: Sequence[Hashable], shown: Ints) -> Figure:
    if len(labels) <= len(COLOURS):
        figure = _figure(4.8, 6.6)
        one_map(figure.subplots(), found, labels)
        return figure
    across = min(8, math.ceil(math.sqrt(2.1 * len(shown))))
    figure = _figure(WIDTH / across * math.ceil(len(shown) / across))
    small_maps(figure.subplots(), found, labels, shown, across)
    return figure


def columns_figure(
    columns: Sequence[tuple[ColumnRow, Numbers | Categories]], labels: Sequence[Hashable], shown: Ints
) -> Figure:
    """Up to three columns side by side."""
    legends = [len(column.levels) for _, column in columns if isinstance(column, Categories)]
    height = 0.8 + min(0.5 * len(shown), 1.6 + 0.15 * len(shown)) + 0.1 * (max(legends) + 2 if legends else 0)
    figure = _figure(height, min(WIDTH, 2.6 + 2.6 * len(columns)))
    names = [short(labels[code], 20) for code in shown]
    for axes, (row, column) in zip(figure.subplots(1, len(columns), squeeze=False)[0], columns, strict=True):
        column_panel(axes, column, shown)
        name_rows(axes, names if row is columns[0][0] else [], len(shown))
        title(axes, short(row.name, 20))
    return figure


def null_figure(null: Null) -> Figure:
    figure = _figure(2.1)
    null_panel(figure.subplots(), null)
    return figure


def overview_figure(result: Comparison) -> Figure:
    figure, labels = _figure(3.9, 11), list(result.groups)
    figure.suptitle(textwrap.fill(text.verdict(result), 110), x=0.005, ha="left", color=INK, size=SIZE + 3)
    left, middle, right = figure.subplots(1, 3, width_ratios=[1.4, 1, 1])

    found = pictures.row_map(result.samples, result.passes)
    shown = found.outlying(_OVERVIEW_GROUPS)
    if len(labels) <= len(COLOURS):
        one_map(left, found, labels)
    else:
        small_maps(left, found, labels, shown, 4)
    is_partial = len(labels) > _OVERVIEW_GROUPS
    title(
        left, f"The {len(shown)} most outlying of {len(labels):,} groups" if is_partial else "Map of the rows"
    )

    if 2 < len(labels) <= len(COLOURS):
        forest(middle, [Effect.of(row) for row in result.pairwise()])
    else:
        interval = result.confidence_interval() if result.has_interval else None
        ends = (interval.low, interval.high) if interval else (math.nan, math.nan)
        forest(middle, [Effect("All groups", result.statistic, *ends, result.pvalue)])
    title(middle, "How far apart")

    if result.schema is None:
        null_panel(right, pictures.null_distribution(result.significance))
        title(right, "Against chance")
    else:
        name = result.columns()[0].name
        column_panel(right, pictures.distributions(result.samples, [name], result.seed)[0], shown)
        name_rows(right, [short(labels[code], 16) for code in shown], len(shown))
        title(right, f"Top column: {short(name, 18)}")
    return figure
