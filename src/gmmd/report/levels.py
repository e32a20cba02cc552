"""A comparison within levels in plain words, for the terminal and the report alike."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from gmmd.data.samples import Samples
from gmmd.explain.comparison import Comparison
from gmmd.explain.table import Table
from gmmd.report import text
from gmmd.report.text import ALPHA, listed
from gmmd.stats.methods import Normal


class Units(dict[Hashable, int]):
    """Each group's number of rows or clusters."""

    def __str__(self) -> str:
        # The number comes first, so that a spreadsheet cannot take a label for a formula.
        return ", ".join(f"{count} in {label}" for label, count in self.items())


@dataclass(frozen=True)
class LevelRow:
    """The numbers are NaN if the level could not be tested, and the note says why."""

    within: Hashable
    statistic: float = math.nan
    low: float = math.nan
    high: float = math.nan
    pvalue: float = math.nan
    adjusted_pvalue: float = math.nan
    units: Units = field(default_factory=Units)
    view: str = ""
    note: str = ""


def unit_name(samples: Samples) -> str:
    return "rows" if samples.clusters is None else "clusters"


def tested(rows: Sequence[LevelRow]) -> list[LevelRow]:
    """Differences first, and then by size."""
    found = [row for row in rows if not math.isnan(row.pvalue)]
    return sorted(
        found, key=lambda row: (row.adjusted_pvalue > ALPHA, math.isnan(row.statistic), -row.statistic)
    )


def verdict(rows: Sequence[LevelRow], results: Mapping[Hashable, Comparison]) -> str:
    if not results:
        return "No level could be tested"
    if isinstance(method := next(iter(results.values())).method, Normal) and not method.corrected:
        return "No verdict: the paper's uncorrected test does not hold its level"
    count = sum(row.adjusted_pvalue <= ALPHA for row in rows)
    levels = f"{len(results):,} {'level' if len(results) == 1 else 'levels'} tested"
    return f"The groups differ in {count:,} of {levels}" if count else f"No difference was found in {levels}"


def findings(
    rows: Sequence[LevelRow], samples: Samples, results: Mapping[Hashable, Comparison]
) -> Iterator[tuple[str, str]]:
    if found := [row.within for row in tested(rows) if row.adjusted_pvalue <= ALPHA]:
        yield "Differ in", listed(found)
    if untested := [row.within for row in rows if row.within not in results]:
        yield (
            "Untested",
            f"{listed(untested)}: too few {unit_name(samples)}, so not counted in the adjustment",
        )
    floors = [result.significance.floor or 0 for result in results.values()]
    if not found and floors and (floor := min(floors)) * len(floors) > ALPHA:
        yield (
            "Caution",
            f"no p here can be below {floor:.2g}, so a difference in just one of {len(floors):,} levels could not "
            f"pass the adjustment. That takes more {unit_name(samples)} or permutations, or fewer levels",
        )
    groups = zip(samples.groups.labels, samples.groups.sizes().tolist(), strict=True)
    yield "Groups", listed(f"{label} ({count:,} rows)" for label, count in groups)
    if samples.blanks:
        yield "Blanks", listed(f"{label} ({count:,})" for label, count in samples.blanks.items())


def methods(samples: Samples, results: Mapping[Hashable, Comparison]) -> Iterator[tuple[str, str]]:
    """What all the levels share."""
    assert samples.within is not None
    name = f" of {samples.within.name}" if samples.within.name else ""
    design = f"each level{name} is compared alone, with its own scaling and bandwidth. Units are {unit_name(samples)}"
    design += f" ({samples.clusters.name})" if samples.clusters and samples.clusters.name else ""
    yield "Design", design + ", permuted within strata" * (samples.strata is not None)
    if results:
        first = next(iter(results.values()))
        kernel = (
            "the default test" if first.passes.plan.is_adaptive else f"{type(first.kernel).__name__} kernel"
        )
        how = f"{text.metric_name(first.passes.space)} distances, {type(first.method).__name__}()"
        yield "Test", f"{kernel}, {how}; seed {first.seed}"
        shared = ("Subjects", "Counts", "Columns", "Pooled")
        yield from (entry for entry in text.methods(first) if entry[0] in shared)
    if samples.schema is not None and samples.schema.left_out:
        yield (
            "Left out",
            listed((f"{name} ({reason})" for name, reason in samples.schema.left_out.items()), 30),
        )
    for reason, count in samples.rows_left_out.items():
        yield "Left out", f"{count:,} {'row' if count == 1 else 'rows'}: {reason}"
    yield from (("Read", sentence.removeprefix("Read ")) for sentence in samples.read)


def summary(
    table: Table[LevelRow], samples: Samples, results: Mapping[Hashable, Comparison], most: int | None
) -> str:
    parts = text.lines(findings(table, samples, results)), Table.text(table, most)
    return "\n\n".join([f"{verdict(table, results)}.", *parts, text.lines(methods(samples, results))])
