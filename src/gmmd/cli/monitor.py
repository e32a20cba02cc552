"""What `gmmd monitor` does. Each action returns its text and its exit status."""

import json
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from gmmd.cli import follow_ups, gate, names, settings
from gmmd.cli.gate import DIFFERENT, RAN
from gmmd.cli.settings import given
from gmmd.errors import InputError
from gmmd.monitoring.monitor import Monitor
from gmmd.monitoring.storage import check_target
from gmmd.output import check_writable, input_files
from gmmd.stats.methods import Permutation


def run(options: Namespace) -> tuple[str, int]:
    if getattr(options, "report", None) is not None:
        check_writable(options.report, input_files([options.state, *getattr(options, "files", ())]))
    return {"fit": _fit, "check": _check, "update": _update, "reset": _reset, "show": _show}[options.action](
        options
    )


def _shown(options: Namespace, value: Any, text: object) -> str:
    return json.dumps(value, indent=2, allow_nan=False) if options.json else str(text)


def _fit(options: Namespace) -> tuple[str, int]:
    check_writable(options.state, input_files(options.files))
    check_target(options.state)
    own = given(options, "run_length", "na_values", "threads") | settings.time(options)
    fit = partial(Monitor, settings.files(options), rng=options.seed or 0, **own)
    monitor = names.with_names(
        fit, given(options, "columns", "include", "exclude", "faults_only"), options.files
    )
    monitor.save(options.state)
    return _shown(options, monitor.to_dict(), monitor), RAN


@contextmanager
def _opened(options: Namespace) -> Iterator[Monitor]:
    with Monitor.open(options.state) as monitor:
        yield monitor
        if options.report is not None:
            monitor.report(options.report)


def _check(options: Namespace) -> tuple[str, int]:
    gate.check(options, Permutation(**given(options, "n_resamples")))
    follow_ups.check(options)
    try:
        check_writable(options.state, ())
        is_noted = options.record
    except InputError:  # as in CI, where the monitor may be read-only
        is_noted = False

    def checked(monitor: Monitor) -> tuple[str, int]:
        result = monitor.check(settings.files(options)[0], **given(options, "name", "n_resamples", "threads"))
        found, outcome = follow_ups.follow_ups(result, options), gate.gate(result, options)
        if options.report is not None:
            monitor.report(options.report)
        return follow_ups.shown(result, found, outcome, options), outcome.status

    if not is_noted:
        return checked(Monitor.load(options.state))
    with Monitor.open(options.state) as monitor:
        return checked(monitor)


def _update(options: Namespace) -> tuple[str, int]:
    with _opened(options) as monitor:
        for file in settings.files(options):
            state = monitor.update(file)
        if state.alarm and options.reset_on_alarm:
            monitor.reset()
    text = repr(state).replace("The alarm stands until the next reset", "The monitor has been reset")
    return _shown(
        options, state.to_dict(), text if options.reset_on_alarm else state
    ), DIFFERENT if state.alarm else RAN


def _reset(options: Namespace) -> tuple[str, int]:
    with _opened(options) as monitor:
        monitor.reset()
    return _shown(options, monitor.state.to_dict(), "The monitor has been reset."), RAN


def _show(options: Namespace) -> tuple[str, int]:
    monitor = Monitor.load(options.state)
    if options.report is not None:
        monitor.report(options.report)
    return _shown(options, monitor.to_dict(), monitor), RAN
