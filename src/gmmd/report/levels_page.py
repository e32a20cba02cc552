"""The figure and the page of a comparison within levels."""

from collections.abc import Hashable, Mapping, Sequence

from matplotlib.figure import Figure

from gmmd.data.samples import Samples
from gmmd.errors import bad_design
from gmmd.explain.comparison import Comparison
from gmmd.explain.table import Table
from gmmd.report import levels, text
from gmmd.report.effects import Effect
from gmmd.report.figures import forest_figure
from gmmd.report.html import render
from gmmd.report.levels import LevelRow
from gmmd.report.style import short, title
from gmmd.report.svg import inline

_MOST_DRAWN = 60


def _effects(rows: Sequence[LevelRow]) -> list[Effect]:
    drawn = levels.tested(rows)[:_MOST_DRAWN]
    return [
        Effect(short(row.within, 32), row.statistic, row.low, row.high, row.adjusted_pvalue) for row in drawn
    ]


def figure(rows: Sequence[LevelRow], samples: Samples) -> Figure:
    if not (effects := _effects(rows)):
        raise bad_design("No level could be tested, so there is nothing to draw.")
    drawn = forest_figure(effects)
    drawn.set_figheight(drawn.get_figheight() + 0.3)
    name = short((samples.within and samples.within.name) or "level")
    part = f", the top {len(effects)} of {len(rows):,}" if len(effects) < len(levels.tested(rows)) else ""
    title(drawn.axes[0], f"How far apart in each {name}{part} (filled: adjusted p ≤ {text.ALPHA})")
    return drawn


def page(table: Table[LevelRow], samples: Samples, results: Mapping[Hashable, Comparison]) -> str:
    effects, ranked = _effects(table), levels.tested(table)
    found = [row.within for row in ranked[:_MOST_DRAWN] if row.adjusted_pvalue <= text.ALPHA]
    return render(
        "levels.html",
        alpha=text.ALPHA,
        headline=levels.verdict(table, results),
        n_rows=samples.rows.count,
        by=samples.groups.name,
        within=samples.within and samples.within.name,
        unit=levels.unit_name(samples),
        findings=list(levels.findings(table, samples, results)),
        forest=inline("forest", forest_figure, effects) if effects else None,
        n_drawn=len(effects),
        rows=ranked,
        untested=[row for row in table if row.within not in results],
        note=table.note,
        details=[(level, list(text.findings(results[level]))) for level in found],
        methods=list(levels.methods(samples, results)),
    )
