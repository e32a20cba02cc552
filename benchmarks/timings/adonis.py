"""Models and covariates against vegan's `adonis2`, and against the plain call. It needs `Rscript` with vegan."""

import subprocess
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import gmmd
from benchmarks.common.bench import Bench
from benchmarks.common.figures import Figure

_SCRIPT = """
suppressMessages(library(vegan)); y <- read.csv("y.csv"); about <- read.csv("about.csv")
run <- function() adonis2(y ~ diet + sex + age, about, method = "euclidean", by = "margin", permutations = 999)
cat(min(replicate(if (nrow(y) > 500) 1 else 3, system.time(run())[["elapsed"]])))
"""


def seconds(call: Callable[[], object], repeats: int = 7) -> float:
    return min(timeit.repeat(call, number=1, repeat=repeats))


def adonis2_seconds(y: np.ndarray, about: pd.DataFrame) -> float:
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(y).to_csv(Path(folder) / "y.csv", index=False)
        about.to_csv(Path(folder) / "about.csv", index=False)
        return float(
            subprocess.run(["Rscript", "-e", _SCRIPT], cwd=folder, capture_output=True, check=True).stdout
        )


def run(bench: Bench) -> None:
    rng, method = np.random.default_rng(bench.seed), gmmd.Permutation(999)
    with bench.table(
        "Three marginal terms, 999 permutations",
        "Rows × 20",
        "adonis2",
        "gmmd",
        "Times as fast",
        "With one kernel",
    ) as table:
        for name, (rows, least) in table.select({"200": (200, 20), "1,000": (1000, 100)}).items():
            y = rng.normal(size=(rows, 20))
            about = pd.DataFrame(
                {
                    "diet": rng.choice(list("abc"), rows),
                    "sex": rng.choice(list("fm"), rows),
                    "age": rng.normal(size=rows),
                }
            )
            ours, one = (
                seconds(
                    partial(gmmd.model, y, "diet + sex + age", metadata=about, method=method, kernel=kernel)
                )
                for kernel in ("auto", gmmd.Energy(exponent=2))
            )
            theirs = adonis2_seconds(y, about)
            table.row(
                name,
                f"{theirs:.3g} s",
                f"{ours:.3g} s",
                Figure(theirs / ours, style=".1f").at_least(least),
                f"{theirs / one:.1f}",
            )
    with bench.table("Against the plain call", "Call", "Plain", "This", "Times as long") as table:
        for name, rows in table.select(
            {"100,000 × 10, three covariates": 10**5, "1,000,000 × 10, three covariates": 10**6}
        ).items():
            y, group, x = rng.normal(size=(rows, 10)), rng.random(rows) < 0.5, rng.normal(size=(rows, 3))
            plain, ours = (seconds(partial(gmmd.compare, y, group, covariates=own), 3) for own in (None, x))
            table.row(name, f"{plain:.3g} s", f"{ours:.3g} s", Figure(ours / plain, style=".2f").at_most(4))
        if table.wants(name := "20 cell types of 5,000 cells × 30, 12 donors"):
            y, donor, kind = (
                rng.normal(size=(10**5, 30)),
                rng.integers(12, size=10**5),
                np.arange(10**5) // 5000,
            )
            plain = seconds(partial(gmmd.compare, y, donor % 2, clusters=donor), 3)
            ours = seconds(partial(gmmd.compare_within, y, donor % 2, clusters=donor, within=kind), 3)
            table.row(name, f"{plain:.3g} s", f"{ours:.3g} s", Figure(ours / plain, style=".2f").at_most(2))
