"""The figure and the page of a model."""

from matplotlib.figure import Figure

from gmmd.report import model, text
from gmmd.report.html import render
from gmmd.report.model import Model
from gmmd.report.style import COLOURS, short
from gmmd.report.svg import inline

_MOST_DRAWN = 40


def figure(fit: Model) -> Figure:
    rows = fit.terms[:_MOST_DRAWN][::-1]
    drawn = Figure(figsize=(7, 0.9 + 0.32 * len(rows)), layout="constrained")
    axes, places = drawn.subplots(), range(len(rows))
    fills = [COLOURS[0] if row.pvalue <= text.ALPHA else "none" for row in rows]
    axes.barh(places, [row.r_squared for row in rows], 0.6, color=fills, edgecolor=COLOURS[0])
    by_chance = [row.df * fit.residual.r_squared / fit.residual.df for row in rows]
    axes.plot(by_chance, places, "|", color="black", markersize=18)
    axes.set_yticks(places, [short(row.term, 32) for row in rows], parse_math=False)
    axes.set_xlabel("R²")
    axes.spines[["top", "right"]].set_visible(False)
    return drawn


def page(fit: Model) -> str:
    return render(
        "model.html",
        alpha=text.ALPHA,
        headline=model.verdict(fit),
        n_rows=fit.samples.rows.count,
        formula=fit.formula,
        table=model.table(fit),
        shares=inline("shares", figure, fit),
        resampling=[(row.term, row.resampling) for row in fit.terms],
        methods=list(model.methods(fit)),
    )
