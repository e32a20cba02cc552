"""A model in plain words, for the terminal and the report alike."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gmmd.data.samples import Samples
from gmmd.engine.passes import Passes
from gmmd.explain.table import Table
from gmmd.explain.terms import TermRow
from gmmd.output import printable
from gmmd.report import text
from gmmd.report.text import ALPHA, listed


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    formula: str
    tests: str
    terms: Table[TermRow]
    residual: TermRow
    total: TermRow
    samples: Samples
    passes: Passes
    permutations: int
    notes: Sequence[tuple[str, str]] = ()


def verdict(fit: Model) -> str:
    if found := [row.term for row in fit.terms if row.pvalue <= ALPHA]:
        return f"The rows differ with {listed(found)}"
    return (
        "No term could be tested"
        if all(math.isnan(row.pvalue) for row in fit.terms)
        else "No term was found to matter"
    )


def resampling(fit: Model) -> Iterator[tuple[str, str]]:
    for place, row in enumerate(fit.terms):
        yield "Resampled" * (not place), f"{row.term}: {row.resampling}"


def methods(fit: Model) -> Iterator[tuple[str, str]]:
    samples, passes = fit.samples, fit.passes
    order = (
        "those before it, so the order matters" if fit.tests == "sequential" else "all that do not contain it"
    )
    yield (
        "Model",
        f"{fit.formula}; {fit.tests} tests, each term after {order}; p-values are not adjusted for one another",
    )
    counts = (
        f"{len(own.labels):,} {what}" + f" ({own.name})" * bool(own.name)
        for what, own in (("strata", samples.strata), ("clusters", samples.clusters))
        if own
    )
    if design := " and ".join(counts):
        yield "Design", f"{design}; they shape the resampling, and not the sums of squares"
    if samples.times is not None and samples.clusters is None:
        yield (
            "Time",
            f"the rows are a series {text.in_what(samples.times)}; a term that needs blocks of it has them",
        )
    first = passes.plan.first.kernels[0]
    squares = "PERMANOVA's" if passes.plan.is_adaptive else f"those of the kernel {first}"
    yield "Squares", f"{squares}, on {text.distances(samples, passes.space)}"
    views = (
        f"{len(passes.plan.views)} views, which also see spread, shape and correlation"
        if passes.plan.is_adaptive
        else listed(view.name for view in passes.plan.views)
    )
    yield "Test", f"{fit.permutations:,} resamples of {views}; seed {passes.seed}"
    yield from fit.notes
    yield from text.of_input(samples)


def table(fit: Model) -> list[list[str]]:
    def cell(value: float, style: str) -> str:
        return "" if math.isnan(value) else format(value, style)

    rows = (
        [
            row.term,
            f"{row.df:,}",
            cell(row.sum_of_squares, ".6g"),
            cell(row.r_squared, ".4f"),
            cell(row.f, ".5g"),
            cell(row.pvalue, ".3g"),
            row.view,
        ]
        for row in (*fit.terms, fit.residual, fit.total)
    )
    return [["Term", "df", "Sum of squares", "R²", "F", "p", "Found by"], *rows]


def summary(fit: Model) -> str:
    cells = [list(map(printable, row)) for row in table(fit)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(f"{own:{'>' if 0 < j < 6 else '<'}{widths[j]}}" for j, own in enumerate(row)).rstrip()
        for row in cells
    )
    return "\n\n".join([f"{verdict(fit)}.", "\n".join(lines), text.lines([*resampling(fit), *methods(fit)])])
