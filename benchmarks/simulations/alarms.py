"""A monitor's run to a false alarm, its delay after a change, its onset, and its false findings.

Each run has a fresh reference. The rival is a Gaussian MMD between the reference and the latest rows.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import pdist

import gmmd
from benchmarks.common import series, streams
from benchmarks.common.bench import Bench
from benchmarks.common.figures import Figure, covers, geometric_mean, mean, rate
from benchmarks.common.series import AR
from benchmarks.common.streams import CHANGES, Draw

STEADY: dict[str, Draw] = {
    "1 col.": partial(streams.normal, 1),
    "20 col.": partial(streams.normal, 20),
    "768 col.": partial(streams.embeddings, 768),
    "mixed": streams.mixed,
    "many categories": streams.wide_tail,
}
DEPENDENT = {
    "AR 0.5, 1 col.": (AR[0.5], 1),
    "AR 0.5, 20 col.": (AR[0.5], 20),
    "AR 0.9, 5 col.": (AR[0.9], 5),
    "AR 0.9 in one of 20 col.": (partial(series.one_slow_column, 0.9), 20),
    "daily cycle, 3 col.": (partial(series.daily_cycle, 24), 3),
    "day effects, 3 col.": (partial(series.day_effects, 24, 0.5), 3),
    "bursts of noise, 3 col.": (series.bursts_of_noise, 3),
}
LONGEST = 12  # times the stated run; a longer one is cut there, which understates the mean
WINDOWS, REFERENCE, RUN, LEAD = (5, 10, 20, 50, 100, 200), 2000, 500, 100


def _run(monitor: gmmd.Monitor, pieces: Iterator[Any]) -> float:
    monitor.reset()
    for piece in pieces:
        if (state := monitor.update(piece)).alarm:
            return state.alarm_row + 1
    return state.rows


def steady_trial(draw: Draw, rows: int, run: int, count: int, rng: Generator) -> list[float]:
    monitor, step = gmmd.Monitor(draw(rows, rng), run, rng=rng, threads=1), min(run, 4000)
    return [
        _run(monitor, (draw(step, rng) for _ in range(LONGEST * run // step))) / run for _ in range(count)
    ]


def dependent_trial(make: series.Maker, width: int, rows: int, run: int, rng: Generator) -> list[float]:
    values = make(rows + LONGEST * run, width, rng)
    try:
        monitor = gmmd.Monitor(values[:rows], run, rng=rng, threads=1)
    except gmmd.InputError:
        return [np.nan]
    return [_run(monitor, iter(np.split(values[rows:], LONGEST))) / run]


class Windowed:
    """The unbiased MMD² of each window against the reference, less its constant term, on scaled columns."""

    def __init__(self, reference: np.ndarray) -> None:
        self.scale = reference.std(axis=0)
        self.reference = reference / self.scale
        self.factor = -0.5 / np.median(pdist(self.reference[:500], "sqeuclidean"))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """Windows by rows. A window that is not yet full has the least value."""
        rows, found = rows / self.scale, np.full((len(WINDOWS), len(rows)), -np.inf)
        lengths, others = np.vecdot(rows, rows), np.vecdot(self.reference, self.reference)
        squared = (lengths[:, None] + others - 2 * rows @ self.reference.T).astype(np.float32)
        cross = np.r_[0, np.cumsum(np.exp(np.float32(self.factor) * squared).mean(axis=1, dtype=float))]
        pairs = np.zeros((len(WINDOWS), len(rows)))
        for lag in range(1, min(max(WINDOWS), len(rows))):
            values = np.exp(
                self.factor * (lengths[lag:] + lengths[:-lag] - 2 * np.vecdot(rows[lag:], rows[:-lag]))
            )
            totals = np.r_[0, np.cumsum(values)]
            for own, width in zip(pairs, WINDOWS, strict=True):
                if lag < width <= len(rows):
                    own[width - 1 :] += totals[width - lag :] - totals[: len(totals) - width + lag]
        for out, own, width in zip(found, pairs, WINDOWS, strict=True):
            if width <= len(rows):
                out[width - 1 :] = (
                    2 * own[width - 1 :] / width / (width - 1) - 2 * (cross[width:] - cross[:-width]) / width
                )
        return found


def _first(values: np.ndarray, height: float) -> np.ndarray:
    """For each stream, the rows until it passes the height, or all."""
    return np.where((values > height).any(axis=-1), (values > height).argmax(axis=-1) + 1, values.shape[-1])


def delay_trial(name: str, rng: Generator) -> list[float]:
    """The rival's thresholds come from the true law, and give the run that the monitor was measured to have."""
    (steady, changed), full = CHANGES[name], max(WINDOWS)
    monitor = gmmd.Monitor(reference := steady(REFERENCE, rng), RUN, rng=rng, threads=1)
    rival, quiet = Windowed(reference), [steady(full + 8 * RUN, rng) for _ in range(24)]
    run = np.mean([_run(monitor, iter(np.split(own[full:], 8))) for own in quiet])
    heights = []
    for values in np.stack([rival(own)[:, full:] for own in quiet], axis=1):
        tried = np.quantile(values, 1 - np.geomspace(0.3, 1e-4, 120))
        heights.append(np.interp(run, [_first(values, own).mean() for own in tried], tried))
    ours, theirs = [], [[] for _ in WINDOWS]
    for _ in range(30):  # a stream that alarms in the rows just before the change is passed over
        rows = np.r_[steady(full + LEAD, rng), changed(2 * RUN, rng)]
        ours.append(_run(monitor, iter(np.array_split(rows[full:], 6))) - LEAD)
        for found, values, height in zip(theirs, rival(rows)[:, full:], heights, strict=True):
            found.append(_first(values, height) - LEAD)
    return [run, *(np.mean([delay for delay in own if delay > 0]) for own in (ours, *theirs))]


def onset_trial(change: Callable[[np.ndarray], np.ndarray], rng: Generator) -> list[float]:
    monitor = gmmd.Monitor(rng.normal(size=(REFERENCE, 20)), 100_000, rng=rng, threads=1)
    errors = []
    for start in rng.integers(50, 600, 20).tolist():
        monitor.reset()
        state = monitor.update(np.r_[rng.normal(size=(start, 20)), change(rng.normal(size=(200, 20)))])
        errors.append(abs(state.onset - start) if state.alarm and state.alarm_row >= start else np.nan)
    return errors


def check_trial(draw: Callable[[int, Generator], Any], rows: int, rng: Generator) -> list[float]:
    values = draw(2000 + 10 * rows, rng)
    monitor = gmmd.Monitor(values[:2000], 100, rng=rng, threads=1)
    results = [
        monitor.check(values[start : start + rows], n_resamples=199, threads=1)
        for start in range(2000, len(values), rows)
    ]
    return [
        np.mean([own.pvalue <= 0.05 for own in results]),
        np.mean([bool(own.findings) for own in results]),
    ]


def covered_trial(rho: float, width: int, rows: int, shift: float, rng: Generator) -> list[float]:
    """The truth is that of two normal laws, under the reference's scales and bandwidth."""
    values = AR[rho](4000 + 10 * rows, width, rng)
    monitor, found = gmmd.Monitor(values[:4000], 100, rng=rng, threads=1), []
    for start in range(4000, len(values), rows):
        result = monitor.check(values[start : start + rows] + shift, n_resamples=19, threads=1)
        spread = result.bandwidth**2 * values[:4000].var(axis=0) + 2
        truth = 2 * np.prod((1 - 2 / spread) ** 0.5) * (1 - np.exp(-np.sum(shift**2 / spread) / 2))
        found.append(covers(result.confidence_interval(), truth))
    return [np.mean(found)]


def _of_series(make: series.Maker, width: int, rounding: int, rows: int, rng: Generator) -> np.ndarray:
    return make(rows, width, rng).round(rounding)


def _runs(bench: Bench) -> None:
    header = "Reference and stated run", "Mean run over stated", "In its first tenth"
    with bench.table("False alarms", *header, note="A steady hazard puts 0.095 in the first tenth.") as table:
        cases = {
            f"{name}, {rows} rows, {run}": (draw, rows, run, 8 if run == 500 else 1)
            for run in (500, 20_000)
            for name, draw in STEADY.items()
            for rows in (500, 5000)
        }
        for name, case in table.select(cases).items():
            runs = bench.simulate(
                name, partial(steady_trial, *case), 40 if case[2] == 500 else 60 if "768" in name else 100
            )
            early = mean((runs <= 0.1).mean(axis=0)).at_most(0.15)
            table.row(name, mean(runs.mean(axis=0), ".2f").between(0.8, 2 if case[2] == 500 else 3), early)
    with bench.table("Dependent rows", *header, "Refused") as table:
        cases = {
            f"{name}, {rows} rows, {run}": (*case, rows, run)
            for rows, run in ((1000, 500), (5000, 500), (5000, 20_000))
            for name, case in DEPENDENT.items()
        }
        for name, case in table.select(cases).items():
            runs = bench.simulate(name, partial(dependent_trial, *case), 60)[0]
            kept = runs[~np.isnan(runs)]
            table.row(
                name, mean(kept, ".2f").at_least(0.8), rate(kept <= 0.1), f"{np.isnan(runs).mean():.2f}"
            )


def _delays(bench: Bench) -> None:
    header = "Change", "Measured run", "Monitor", "Windowed MMD", "Its best window", "Ratio"
    with bench.table("Rows to an alarm", *header) as table:
        ratios: list[Figure] = []
        for name in table.select(CHANGES):
            run, ours, *theirs = bench.simulate(name, partial(delay_trial, name), 8)
            best = int(np.argmin(np.mean(theirs, axis=1)))
            ratios.append((delay := mean(ours, ".1f")).over(rival := mean(theirs[best], ".1f")))
            table.row(name, f"{run.mean():.0f}", delay, rival, WINDOWS[best], ratios[-1].at_most(1))
        if len(ratios) == len(CHANGES):
            table.row("geometric mean", "", "", "", "", geometric_mean(ratios).at_most(0.3))
    with bench.table("Onset", "Change", "Within 10 rows", "Median error") as table:
        changes = {
            "all shifted by 1": partial(np.add, 1),
            "one shifted by 3": partial(np.add, 3 * np.eye(20)[0]),
            "all twice as wide": partial(np.multiply, 2),
        }
        for name, change in table.select(changes).items():
            errors = bench.simulate(name, partial(onset_trial, change), 12).ravel()
            errors = errors[~np.isnan(errors)]
            table.row(name, rate(errors <= 10).at_least(0.9), f"{np.median(errors):.0f}")


def run(bench: Bench) -> None:
    _runs(bench)
    _delays(bench)
    with bench.table("A check's interval", "Rows", "Covered") as table:
        settings = {
            f"AR {rho}, {width} col., batches of {rows}, shift {shift}": (rho, width, rows, shift)
            for rho, width, rows in ((0, 5, 200), (0.9, 1, 100), (0.9, 5, 100))
            for shift in (0, 1.5)
        }
        for name, case in table.select(settings).items():
            table.row(name, mean(bench.simulate(name, partial(covered_trial, *case), 40)[0]).at_least(0.93))
    with bench.table("Steady batches", "Rows", "p at most 0.05", "Any finding") as table:
        draws = {
            "mixed": streams.mixed,
            "many categories": streams.wide_tail,
            "100 col.": partial(streams.embeddings, 100),
            "AR 0.8, rounded": partial(_of_series, AR[0.8], 5, 1),
            "day effects, whole numbers": partial(_of_series, partial(series.day_effects, 24, 1), 3, 0),
        }
        cases = {
            f"{name}, batches of {rows}": (draw, rows) for name, draw in draws.items() for rows in (50, 500)
        }
        for name, case in table.select(cases).items():
            called, found = bench.simulate(name, partial(check_trial, *case), 40)
            table.row(name, mean(called).at_most(0.07), mean(found).at_most(0.01))
