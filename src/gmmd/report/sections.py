"""What the page shows, and how much of it."""

import math
from collections.abc import Hashable
from typing import Any

from gmmd.arrays import Ints, slices
from gmmd.explain.comparison import Comparison
from gmmd.explain.pairwise import PairRow
from gmmd.explain.pictures import COLUMN_ROWS, distributions, null_distribution, row_map
from gmmd.report import figures, text
from gmmd.report.effects import Effect
from gmmd.report.html import render
from gmmd.report.paragraph import paragraph
from gmmd.report.style import COLOURS, short
from gmmd.report.svg import inline
from gmmd.stats.multiple import adjustment

MOST_GROUPS = 50  # more cannot be read in one picture, and their pairs take too long
_FOREST_PAIRS, _TABLE_ROWS, _TABLE_COLUMNS = 15, 200, 15


def page(result: Comparison, control: Hashable = None, adjust: str = "holm") -> str:
    adjust, labels = adjustment(adjust), list(result.groups)
    pairs = _pairs(result, control, adjust)
    found = row_map(result.samples, result.passes)
    shown = found.outlying(MOST_GROUPS if len(labels) <= MOST_GROUPS else 24)
    columns = _columns(result, adjust, shown)
    null = null_distribution(result.significance)
    headline, _, evidence = text.verdict(result).partition(" (")
    values = {
        "alpha": text.ALPHA,
        "most_groups": MOST_GROUPS,
        "headline": headline,
        "evidence": evidence.replace(").", ".", 1),
        "findings": list(text.findings(result)),
        "n_groups": len(labels),
        "n_rows": sum(result.groups.values()),
        "n_shown": len(shown),
        "by": result.samples.groups.name,
        "covariates": text.listed(own.name for own in result.samples.covariates),
        "has_strata": result.samples.strata is not None,
        "sees_everything": result.kernel.characteristic,
        "size": result.effect_size() if result.has_interval else None,
        "pairs": pairs,
        "map": {
            "figure": inline("map", figures.map_figure, found, labels, shown),
            "n_rows": len(found.points),
            "share": found.shares.sum(),
            "is_split": len(labels) > len(COLOURS),
        },
        "columns": columns,
        "null": {"figure": inline("null", figures.null_figure, null), "is_permuted": null.is_permuted},
        "views": result.views,
        "strongest": result.views[result.named_view] if result.pvalue <= text.ALPHA else None,
        "paragraph": paragraph(result, pairs.get("note"), columns.get("note")),
        "read": result.samples.read,
    }
    return render("page.html", **values)


def _pairs(result: Comparison, control: Hashable, adjust: str) -> dict[str, Any]:
    if control is None and not 2 < len(result.groups) <= MOST_GROUPS:
        return {}
    table = result.pairwise(control, adjust=adjust)
    ranked = sorted(table, key=_rank)
    if control is None:
        effects = [Effect.of(row) for row in ranked[:_FOREST_PAIRS]]
    else:
        effects = [Effect.of(row, short(row.b)) for row in ranked[:MOST_GROUPS]]
    return {
        "control": None if control is None else table[0].a,
        "count": len(table),
        "n_differ": sum(row.adjusted_pvalue <= text.ALPHA for row in table),
        "heat_map": inline("pairs", figures.heat_figure, list(result.groups), table)
        if control is None
        else None,
        "forest": inline("forest", figures.forest_figure, effects),
        "n_drawn": len(effects),
        "rows": ranked[:_TABLE_ROWS],
        "note": table.note,
    }


def _rank(row: PairRow) -> tuple[bool, float]:
    """Differences first: one that another view found can have a small effect, and must not be cut."""
    return row.adjusted_pvalue > text.ALPHA, math.inf if math.isnan(row.statistic) else -row.statistic


def _columns(result: Comparison, adjust: str, shown: Ints) -> dict[str, Any]:
    if result.schema is None:
        return {}
    table, labels = result.columns(adjust=adjust), list(result.groups)
    top = table[: 6 if len(shown) <= 12 else 3]
    drawn = list(zip(top, distributions(result.samples, [row.name for row in top], result.seed), strict=True))
    return {
        "count": len(table),
        "n_differ": sum(row.adjusted_pvalue <= text.ALPHA for row in table),
        "figures": [
            inline(f"columns {span.start}", figures.columns_figure, drawn[span], labels, shown)
            for span in slices(0, len(drawn), 2 if len(drawn) == 4 else 3)
        ],
        "is_sampled": max(result.groups.values()) * len(labels) > COLUMN_ROWS,
        "rows": table[:_TABLE_COLUMNS],
        "note": table.note,
    }
