"""A monitor's speed, and its delay, beside alibi-detect's `MMDDriftOnline`.

`--peers-python` is an interpreter that has alibi-detect and PyTorch; without it, those rows are left out.
"""

import json
import subprocess
import tempfile
from collections import deque
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gmmd
from benchmarks.common import streams
from benchmarks.common.bench import Bench
from benchmarks.common.figures import Figure, mean
from benchmarks.timings.adonis import seconds
from benchmarks.timings.processes import GMMD, ROOT


def alibi(python: str, task: str, **arrays: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder) / "arrays.npz", **arrays)
        printed = subprocess.check_output(
            [python, "-m", "benchmarks.timings.alibi", path, task], text=True, cwd=ROOT
        )
    return json.loads(printed.splitlines()[-1])


def _each(monitor: gmmd.Monitor, rows: Any) -> float:
    return seconds(lambda: deque(map(monitor.update, rows), 0), 3) / len(rows)


def _against(bench: Bench, rng: np.random.Generator) -> None:
    with bench.table("10,000 × 20", "Task", "gmmd", "alibi-detect", "Times as fast") as table:
        if not table.wants(""):
            return
        reference, rows = rng.normal(size=(10_000, 20)), rng.normal(size=(500_000, 20))
        monitor = gmmd.Monitor(reference)
        theirs = bench.peers_python and alibi(
            bench.peers_python, "timed", reference=reference, rows=rows[:2000]
        )
        for name, ours, unit, most, place in (
            ("fit, s", seconds(partial(gmmd.Monitor, reference), 3), 1, 5, 0),
            ("one row, µs", _each(monitor, rows[:5000]), 1e6, 200, 1),
            ("a row in a batch, µs", seconds(partial(monitor.update, rows), 3) / len(rows), 1e6, 5, 1),
        ):
            beside = (
                (f"{theirs[place] * unit:.3g}", Figure(theirs[place] / ours, style=".1f").at_least(20))
                if theirs
                else ()
            )
            table.row(name, Figure(ours * unit, style=".3g").at_most(most), *beside)


def _interfaces(bench: Bench, rng: np.random.Generator) -> None:
    header = "Reference", "Fit, s", "One row, µs", "Rows a second", "Check 1,000, s", "File, MB", "Command, s"
    draws = {
        "500 × 1": (500, partial(streams.normal, 1)),
        "10,000 × 20": (10_000, partial(streams.normal, 20)),
        "100,000 × 20": (100_000, partial(streams.normal, 20)),
        "1,000,000 × 20": (1_000_000, partial(streams.normal, 20)),
        "5,000 × 768": (5000, partial(streams.embeddings, 768)),
        "10,000 mixed, as frames and dicts": (10_000, streams.mixed),
    }
    with bench.table(
        "Other sizes", *header, note="The command updates with 1,000 rows, and writes the report."
    ) as table:
        for name, (count, draw) in table.select(draws).items():
            reference, rows = draw(count, rng), draw(50_000, rng)
            fit, monitor = seconds(partial(gmmd.Monitor, reference), 2), gmmd.Monitor(reference)
            is_frame = hasattr(rows, "columns")
            one = _each(monitor, rows[:1000].to_dict("records") if is_frame else rows[:1000])
            many, check = (
                seconds(call, 2)
                for call in (partial(monitor.update, rows), partial(monitor.check, rows[:1000]))
            )
            with tempfile.TemporaryDirectory() as folder:
                state, batch = (
                    Path(folder) / "state",
                    Path(folder) / ("batch.csv" if is_frame else "batch.npy"),
                )
                rows[:1000].to_csv(batch, index=False) if is_frame else np.save(batch, rows[:1000])
                monitor.save(state)
                words = [GMMD, "monitor", "update", state, batch, "--report", Path(folder) / "page.html"]
                command, size = (
                    seconds(partial(subprocess.run, words, capture_output=True), 2),
                    state.stat().st_size,
                )
            figures = f"{fit:.2f}", f"{one * 1e6:.0f}", f"{len(rows) / many:,.0f}", f"{check:.2f}"
            table.row(name, *figures, f"{size / 1e6:.1f}", f"{command:.2f}")


def _delays(bench: Bench, rng: np.random.Generator) -> None:
    header = "Change", "Its window", "Its run", "Its delay", "The monitor's run", "The monitor's delay"
    windows = {
        "all shifted by 0.3, 20 col.": 20,
        "all 1.25 times as wide, 20 col.": 50,
        "a ring, 2 col.": 100,
    }
    with bench.table(
        "Rows to an alarm", *header, note="One reference of 2,000 rows, and a stated run of 500."
    ) as table:
        for name, window in table.select(windows if bench.peers_python else {}).items():
            steady, changed = streams.CHANGES[name]
            found = {
                "steady": [steady(4000, rng) for _ in range(60)],
                "changed": [changed(2000, rng) for _ in range(60)],
            }
            monitor = gmmd.Monitor(reference := steady(2000, rng), 500)
            ours = [[_run(monitor, stream) for stream in own] for own in found.values()]
            theirs = alibi(bench.peers_python, "runs", reference=reference, window=window, **found)
            table.row(name, window, *(mean(own, ".0f") for own in (*theirs, *ours)))


def _run(monitor: gmmd.Monitor, stream: np.ndarray) -> int:
    monitor.reset()
    return state.alarm_row + 1 if (state := monitor.update(stream)).alarm else state.rows


def run(bench: Bench) -> None:
    for part in _against, _interfaces, _delays:
        part(bench, np.random.default_rng(bench.seed))
