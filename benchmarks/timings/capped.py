"""The largest calls that the stated limits allow, each with its follow-ups in 4 GB of address space."""

import resource
from collections.abc import Callable

import numpy as np

import gmmd
from benchmarks.common.bench import Bench, Failure
from benchmarks.timings.processes import Failed, Meter


def _sparse_columns(rng: np.random.Generator) -> None:
    from scipy import sparse

    rows = sparse.random_array((1000, 524_000), density=0.002, format="csr", random_state=rng)
    gmmd.compare(rows, np.arange(1000) % 2).columns()


def _matched_pairs(rng: np.random.Generator) -> None:
    first = rng.integers(200, size=7100)
    labels = np.c_[first, (first + rng.integers(1, 200, 7100)) % 200].ravel()
    result = gmmd.compare(rng.normal(size=(14_200, 3)), labels, strata=np.arange(14_200) // 2)
    result.to_dict(), result.columns()


def _drawn(rng: np.random.Generator) -> None:
    gmmd.compare(rng.normal(size=(40, 3)), np.arange(40) % 2, method=gmmd.Permutation(10_000_000))


def _listed(rng: np.random.Generator) -> None:
    gmmd.compare(rng.normal(size=(40, 3)), np.arange(40) < 6, method=gmmd.Permutation(10_000_000))


CASES = {
    "columns() of a sparse 1,000 × 524,000": _sparse_columns,
    "200 groups in 7,100 matched pairs": _matched_pairs,
    "10,000,000 permutations of 40 rows": _drawn,
    "all 3,838,380 arrangements of 40 rows": _listed,
}


def capped(name: str) -> Callable[[], None]:
    resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, 4 * 10**9))
    return lambda: CASES[name](np.random.default_rng(0))


def run(bench: Bench) -> None:
    with bench.table("Under a cap", "Call", "Seconds", "Peak MB") as table:
        for name in table.select(CASES):
            try:
                measured = Meter(1, 1, 0, 900).job(capped, name=name)
                table.row(name, f"{measured.seconds:.3g}", f"{measured.megabytes:,.0f}")
            except Failed as failure:
                table.row(name, Failure(str(failure)))
