"""Run benchmarks and print Markdown tables. The exit status is 1 if a figure misses its target."""

import argparse
import os
import sys
import time
from importlib import import_module

from benchmarks.common.bench import Bench
from benchmarks.common.figures import LEGEND

SIMULATIONS = (
    "level moments bins paper power groups designs intervals families features questions dispersion models "
    "series alarms"
)
MODULES = {
    **{name: f"simulations.{name}" for name in SIMULATIONS.split()},
    "unseen": "unseen",
    "sweep": "tables.sweep",
    "splits": "tables.splits",
    "speed": "timings.speed",
    "adonis": "timings.adonis",
    "monitor": "timings.monitor",
    "wide": "timings.wide",
    "capped": "timings.capped",
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("names", nargs="+", choices=MODULES, metavar="NAME", help=", ".join(MODULES))
    add("--only", nargs="+", default=[], metavar="TEXT", help="rows whose name or table title holds a text")
    add("--runs", type=int, help="data sets for each figure, in place of the benchmark's own number")
    add("--seed", type=int, default=0, help="another seed draws other data sets")
    add("--workers", type=int, default=os.cpu_count(), help="processes that simulate, with one thread each")
    add("--full", action="store_true", help="cross all settings in level, moments and wide")
    add(
        "--small", action="store_true", help="shrink timings to check that they run; the figures mean nothing"
    )
    add("--peers-python", help="an interpreter that has the peers; by default uv makes one under .tools/")
    return parser.parse_args()


def main() -> int:
    options = vars(parse())
    misses = 0
    for name in options.pop("names"):
        module, start = import_module(f"benchmarks.{MODULES[name]}"), time.perf_counter()
        print(f"## {name}\n\n{module.__doc__}\n", flush=True)
        with Bench(**options) as bench:
            module.run(bench)
        if not bench.rows:
            sys.exit(f"No row of {name} matches --only.")
        cores = f", {bench.core_seconds:.0f} core-seconds" if bench.core_seconds else ""
        print(f"{name}: {bench.misses} missed, in {time.perf_counter() - start:.0f} s{cores}.\n")
        misses += bench.misses
    print(LEGEND)
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
