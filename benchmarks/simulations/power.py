"""Rows a group that the default test needs for 80% power, against MMD-FUSE and MMDAgg."""

from functools import partial

from benchmarks.common.alternatives import ALTERNATIVES, PUBLISHED_ERROR
from benchmarks.common.bench import Bench
from benchmarks.common.figures import Figure, geometric_mean
from benchmarks.common.search import gmmd_test, rows_needed


def run(bench: Bench) -> None:
    header = "Alternative", "MMD-FUSE", "MMDAgg", "Default", "Ratio to the better peer"
    note = f"The peers' rows come from their authors' code and are good to about {PUBLISHED_ERROR:.0%}."
    with bench.table("Rows for 80% power", *header, note=note) as table:
        cases, ratios = table.select(ALTERNATIVES), []
        search = partial(rows_needed, gmmd_test("auto"), runs=bench.runs or 600)
        found = bench.map(partial(search, case, seed=bench.seed_for(name)) for name, case in cases.items())
        for (name, case), rows in zip(cases.items(), found, strict=True):
            ratios.append(rows.over(Figure(case.better_peer)))
            table.row(name, case.mmd_fuse, case.mmd_agg, rows, ratios[-1].at_most(1.2))
        if cases == ALTERNATIVES:
            table.row("geometric mean", "", "", "", geometric_mean(ratios).at_most(0.5))
