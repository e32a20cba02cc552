"""A result in plain words, for the terminal and the report alike."""

import math
import textwrap
from collections.abc import Iterable, Iterator

import numpy as np

from gmmd.data.levels import RARE
from gmmd.data.samples import Samples
from gmmd.data.times import Times
from gmmd.embedding.default import COLUMNS
from gmmd.embedding.space import Space
from gmmd.explain.comparison import Comparison
from gmmd.explain.testing import groups_adjusted
from gmmd.kernels import Given
from gmmd.output import printable
from gmmd.stats.methods import Normal

ALPHA = 0.05
_WIDTH, _MARGIN = 100, 10
_DEFINITIONS = {
    "jaccard": " (binary; vegan's default is quantitative-jaccard)",
    "quantitative-jaccard": " (vegan's jaccard, on abundances)",
    "canberra": " (a sum, where vegan takes the mean over columns that are not both 0)",
}


def listed(items: Iterable[object], most: int = 12) -> str:
    names = [printable(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def metric_name(space: Space) -> str:
    return str(getattr(space.metric, "__name__", space.metric))


def verdict(result: Comparison) -> str:
    floor, pvalue = result.significance.floor, f"p = {result.pvalue:.3g}"
    if (blocks := result.passes.design.blocks) and blocks.is_too_short:
        return "The series is too short to tell (p = 1). Its own wandering could explain any difference."
    if floor is not None and result.pvalue <= floor * (1 + 1e-9):
        reason = "for this design" if _is_design_floor(result) else "with this many permutations"
        pvalue += f", the floor: no smaller p is possible {reason}"
    if isinstance(result.method, Normal) and not result.method.corrected:
        return f"No verdict: the paper's uncorrected test does not hold its level ({pvalue})."
    if result.pvalue <= ALPHA:
        return f"The groups differ ({pvalue})."
    if result.findings:
        return f"The batch has drifted, by its findings (the test alone gives {pvalue})."
    if floor is not None and floor > ALPHA:
        return f"This test cannot show a difference at the 5% level ({pvalue})."
    return f"No difference was found ({pvalue}). That does not show that the groups are alike."


def _is_design_floor(result: Comparison) -> bool:
    outcome = result.significance
    return (
        outcome.relabellings is None or outcome.is_complete or outcome.floor != 1 / (outcome.relabellings + 1)
    )


def findings(result: Comparison) -> Iterator[tuple[str, str]]:
    """Headings and sentences on what was found."""
    yield "Groups", listed(f"{label} ({count:,})" for label, count in result.groups.items())
    yield from (("Finding", str(own)) for own in result.findings)
    yield (
        "Effect",
        _effect(result),
    )
    if (time := of_time(result)) and result.passes.design.blocks:
        yield "Time", time
    passes, is_found = result.passes, result.pvalue <= ALPHA
    if result.pvalue == 1 and result.bandwidth and not 0.1 < result.bandwidth / passes.space.median < 1000:
        median = f"{passes.space.median:.3g}"
        yield "Caution", f"the bandwidth is far from the median distance, {median}, so it may see nothing"
    blanks = result.samples.blanks
    names_column = is_found and (blanks or result.view == COLUMNS)
    column, kind = result.strongest_column if names_column else ("", "")
    if is_found and len(passes.plan.views) > 1:
        view = passes.plan.views[result.named_view]
        detail = f"most of all the {kind} of column {column}" if view.name == COLUMNS else view.detail
        sentence = view.name if detail == view.name else f"{view.name}: {detail}"
        if result.significance.view_pvalues[0] > ALPHA and (result.has_interval or not result.time):
            sentence += ". The effect above is small because its kernel barely sees this kind of difference"
        yield "Found by", sentence
    if blanks:
        sentence = listed(f"{label} ({count:,})" for label, count in blanks.items())
        if kind == "blanks":
            sentence += f". Blanks are what differs most, in {column}; missing='drop' leaves those rows out"
        yield "Blanks", sentence
    if result.totals_differ:
        yield "Totals", f"they differ by group: {totals_by_group(result.samples)}. {_of_totals(result)}"


def in_what(times: Times) -> str:
    return f"in {times.name}" if times.name else "in the order given"


def of_time(result: Comparison) -> str:
    times, blocks, rows = result.samples.times, result.passes.design.blocks, result.samples.rows.count
    if times is None or result.time is None:
        return ""
    lead = f"the rows are a series {in_what(times)}"
    if blocks is None:
        return f"{lead}. Neighbours are no more alike than chance: {rows:,} effective rows, in blocks of one"
    column = ""
    if blocks.column is not None and result.schema is not None:
        column = result.schema.names[result.schema.source[blocks.column]]
    slowest = (
        f" in the slowest column, {column}"
        if column and len(result.schema.names if result.schema else ()) > 1
        else ""
    )
    if blocks.is_too_short:
        return (
            f"{lead}, and stay alike for much of a group's stretch{slowest}: at most {rows / blocks.inflation:,.0f} "
            f"effective rows of {rows:,}. Use longer stretches{', leave that column out' * bool(slowest)} or, to "
            "describe just these rows, give time=False (--no-time)"
        )
    return (
        f"{lead}, and neighbours {'are' if blocks.is_shown else 'may be'} alike. They are tested in "
        f"{len(blocks.sizes):,} blocks of about {np.median(blocks.sizes):,.0f}; the {rows:,} rows are worth about "
        f"{rows / blocks.inflation:,.0f} effective rows{slowest}"
    )


def totals_by_group(samples: Samples) -> str:
    assert samples.counts is not None
    groups = samples.groups
    means = np.bincount(groups.codes, samples.counts.totals) / groups.sizes()
    shown = sorted({*np.argsort(means)[[0, -1]].tolist()}) if len(means) > 6 else range(len(means))
    texts = (
        f"{means[code]:,.{0 if means[code] >= 100 else 3}{'f' if means[code] >= 100 else 'g'}} in {groups.labels[code]}"
        for code in shown
    )
    return f"on average {listed(texts)}" + ", at the extremes" * (len(means) > 6)


def _of_totals(result: Comparison) -> str:
    assert result.samples.counts is not None
    steps = set(result.samples.counts.transform.steps)
    if "rarefy" in steps:
        return "Rarefying has removed that"
    if (rarefied := result.rarefied) is not None and rarefied.samples.counts is not None:
        depth = f"{rarefied.samples.counts.transform.depth:,} reads"
        return (
            f"That can pass for a difference, so the test was rerun at {depth} a row (p = {rarefied.pvalue:.3g}) "
            "and the larger p is given. Pairs and columns are tested at that depth; the effect is not"
        )
    if steps or result.passes.space.metric in ("jensenshannon", "cosine", "correlation"):
        return "A smaller total is noisier and has more zeros, which can pass for a difference"
    return "That is part of what was compared; a transform compares composition alone"


def _effect(result: Comparison) -> str:
    if math.isnan(result.statistic):
        return "GMMD² cannot be estimated: the strata hold too few replicates"
    sentence = f"GMMD² = {result.statistic:.4g}"
    if result.has_interval:
        interval, size = result.confidence_interval(), result.effect_size()
        sentence += f" (95% interval {interval.low:.3g} to {interval.high:.3g}); "
        sentence += f"on a 0-to-1 scale, {size.estimate:.2g} ({size.low:.2g} to {size.high:.2g})"
    elif not result.is_positive_definite:
        sentence += "; no interval, since this kernel is not positive definite here"
        sentence += " (Laplace() may be)" * (result.kernel.power > 1 and not isinstance(result.kernel, Given))
    else:
        sentence += "; the design has too few replicates for an interval"
    if result.statistic < 0:
        sentence += ". An unbiased estimate is often negative when groups are alike; read it as about 0"
    return sentence


def methods(result: Comparison) -> Iterator[tuple[str, str]]:
    """Headings and sentences on what was done."""
    passes, samples, space = result.passes, result.samples, result.passes.space
    if not passes.by_row.design.is_free:
        yield "Design", _design(result)
    if (time := of_time(result)) and not passes.design.blocks:
        yield "Time", time
    if result.independent:
        yield "Subjects", of_independence(result.independent)
    yield "Test", f"{_test(result)}; seed {result.seed}"
    plan = passes.plan
    kernels = (
        [result.kernel]
        if plan.is_adaptive
        else [kernel for shared in plan.kernels for kernel in shared.kernels]
    )
    kernel = f"{listed(kernels)}, {distances(samples, space)}"
    kernel += "; for the effect, both are the reference's own" * (result.fixed is not None)
    if not any(kernel.characteristic for kernel in kernels):
        kernel += "; it compares means only"
    yield "Kernel", kernel
    if str(passes.engine) != "exact":
        yield "Engine", f"{passes.engine}, in linear time; the interval includes their error"
    yield from of_input(samples)


def of_independence(columns: Iterable[str]) -> str:
    return f"rows count as independent, being no more alike than chance within {listed(columns)}"


def distances(samples: Samples, space: Space) -> str:
    scaling = (
        ""
        if samples.schema is None
        else ", columns on a common scale"
        if space.scaled
        else ", columns not scaled"
    )
    return f"{metric_name(space)} distances{_DEFINITIONS.get(metric_name(space), '')}{scaling}"


def of_input(samples: Samples) -> Iterator[tuple[str, str]]:
    if samples.counts is not None and samples.counts.transform.steps:
        yield "Counts", str(samples.counts.transform)
    if (schema := samples.schema) is not None:
        yield "Columns", listed(schema.names)
        if pooled := [schema.names[place] for place, own in schema.levels.items() if RARE in own]:
            yield "Pooled", f"the rare values of {listed(pooled)}"
        if schema.left_out:
            yield "Left out", listed((f"{name} ({reason})" for name, reason in schema.left_out.items()), 30)
    for reason, count in samples.rows_left_out.items():
        yield "Left out", f"{count:,} {'row' if count == 1 else 'rows'}: {reason}"
    yield from (("Read", sentence.removeprefix("Read ")) for sentence in samples.read)


def _design(result: Comparison) -> str:
    samples, binning = result.samples, result.passes.binning
    moved, place = "rows" if result.passes.design.blocks is None else "blocks of time", ""
    if (clusters := samples.clusters) is not None:
        moved = f"{len(clusters.labels):,} whole clusters" + (f" ({clusters.name})" if clusters.name else "")
    if (strata := samples.strata) is not None:
        place = f" within {len(strata.labels):,} strata" + (f" ({strata.name})" if strata.name else "")
        place += ", cut at random into smaller ones" * binning.cut + "; the effect is adjusted for strata"
    design, names = result.passes.design, listed(own.name for own in samples.covariates)
    if design.has_unequal_clusters:
        place += ", each weighted by its precision"
    if design.covariates is not None:
        share = groups_adjusted(result.passes).contrast.kept_share
        means = ", as means by cluster" * (clusters is not None)
        names = listed(
            f"{own.name} ({'categories' if own.is_categorical else 'a number'})" for own in samples.covariates
        )
        return (
            f"{moved} are{f' compared{place}, and' * bool(place)} adjusted for {names}{means}. That leaves {share:.0%} "
            "of the information on the groups, and the test is approximate"
        )
    if samples.covariates:
        crossed = names + " and the strata" * (strata is not None)
        place = (
            f" within the {len(design.counts):,} combinations of {crossed}; the effect is adjusted for them"
        )
    sentence = f"{moved} are permuted{place}; the smallest p allowed is {result.significance.floor:.3g}"
    if idle := np.count_nonzero(binning.of_row < 0):
        sentence += f"; {idle:,} rows have no other group in their stratum and take no part"
    return sentence


def _test(result: Comparison) -> str:
    method, outcome, count = result.method, result.significance, len(result.passes.plan.views)
    fused = f" of {count} {'views' if result.passes.plan.is_adaptive else 'kernels'}" * (count > 1)
    if isinstance(method, Normal):
        sentence = f"the paper's normal test with γ = {method.gamma:g}, z = {outcome.z:.3g}"
        if method.corrected:
            return f"{sentence}, corrected to hold its level"
        return f"{sentence}, uncorrected: its false positives can reach 100%, so use it only to reproduce the paper"
    if outcome.relabellings is None:
        return f"permutation moments{fused}, z = {outcome.z:.3g}, skewness {outcome.skewness:.3g}"
    if outcome.redrawn:
        count_text = "all " * outcome.is_complete + f"{outcome.relabellings:,}"
        blocks = " over blocks of time, neighbours apart" * bool(result.passes.design.blocks)
        return (
            f"{count_text} {outcome.redrawn} of the groups' contrast{blocks}{fused.replace(' of', ', under')}"
        )
    tried = (
        f"all {outcome.relabellings:,} arrangements"
        if outcome.is_complete
        else f"{outcome.relabellings:,} permutations"
    )
    bins = result.passes.binning.bins
    return f"exact permutation test{fused}, {tried}" + f" of {len(bins):,} bins" * bool(bins.size.max() > 1)


def lines(entries: Iterable[tuple[str, str]]) -> str:
    return "\n".join(
        textwrap.fill(
            printable(sentence),
            _WIDTH,
            initial_indent=heading.ljust(_MARGIN),
            subsequent_indent=" " * _MARGIN,
            break_long_words=False,
            break_on_hyphens=False,
        )
        for heading, sentence in entries
    )


def summary(result: Comparison) -> str:
    return f"{verdict(result)}\n\n{lines(findings(result))}\n\n{lines(methods(result))}"
