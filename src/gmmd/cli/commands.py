"""What each command does. It returns its text and its exit status."""

import json
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from gmmd import api, pipeline
from gmmd.cli import follow_ups, gate, names, settings, within
from gmmd.cli.gate import DIFFERENT, RAN
from gmmd.cli.settings import flag, given
from gmmd.errors import bad_option
from gmmd.options import Options
from gmmd.output import check_writable, input_files, plain
from gmmd.stats.methods import Permutation


def compare(options: Namespace) -> tuple[str, int]:
    method = settings.method(options)
    within.check(options)
    follow_ups.check(options)
    _check_outputs(options, "report", "within_csv", *follow_ups.CSV_OPTIONS)
    gate.check(options, method)
    with settings.connected(options.scheduler) as client:
        how = Options.of(None, method=method, rng=options.seed or 0, client=client, **_how(options))
        if options.within is not None:
            text, fires = within.compare(options, how, _call)
            return text, DIFFERENT if fires else RAN
        result = _call(partial(pipeline.compare, options=how, control=options.control), options)
        outcome, found = gate.gate(result, options), follow_ups.follow_ups(result, options)
        if options.report is not None:
            result.report(options.report, **given(options, "control", "adjust"))
        return follow_ups.shown(result, found, outcome, options), outcome.status


def estimate(options: Namespace) -> tuple[str, int]:
    if options.gamma is not None and options.estimator != "weighted":
        raise bad_option("--gamma applies to --estimator weighted.")
    with settings.connected(options.scheduler) as client:
        own = given(options, "estimator", "eta", "gamma") | _how(options)
        value = _call(partial(api.estimate, client=client, **own), options)
    return _json({"statistic": plain(value)}) if options.json else str(value), RAN


def model(options: Namespace) -> tuple[str, int]:
    from gmmd.models import fitted

    _check_outputs(options, "report", "terms_csv")
    method = Permutation(**given(options, "n_resamples"))
    with settings.connected(options.scheduler) as client:
        how = Options.of(None, method=method, rng=options.seed or 0, client=client, **_how(options))
        fit = _call(partial(fitted, formula=options.formula, options=how, **given(options, "tests")), options)
        if options.terms_csv is not None:
            fit.terms.to_csv(options.terms_csv)
        if options.report is not None:
            fit.report(options.report)
        return _json(fit.to_dict()) if options.json else str(fit), RAN


def monitor(options: Namespace) -> tuple[str, int]:
    from gmmd.cli.monitor import run

    return run(options)


COMMANDS = {"compare": compare, "model": model, "estimate": estimate, "monitor": monitor}


def _how(options: Namespace) -> dict[str, Any]:
    chosen = {"kernel": settings.kernels(options), "engine": settings.engine(options)}
    return chosen | given(options, "metric", "scale", "device", "threads")


def _call(function: Callable[..., Any], options: Namespace) -> Any:
    reading = given(options, "metadata", "layer", "obsm", "missing", "na_values", "depth")
    if options.transform:
        reading["transform"] = [step for value in options.transform for step in value.split(",")]
    reading |= settings.time(options)
    for option in "clusters", "transform":
        if getattr(options, f"no_{option}"):
            if getattr(options, option):
                raise bad_option(f"{flag(option)} and --no-{option} contradict each other.")
            reading[option] = False
    call = partial(function, settings.files(options), **reading)
    named = given(options, *(name for name in names.OPTIONS if name in options))
    return names.with_names(call, named, _paths(options))


def _paths(options: Namespace) -> list[str]:
    return [*options.files, *given(options, "metadata").values()]


def _check_outputs(options: Namespace, *outputs: str) -> None:
    # Standard input may be a file too, by redirection.
    inputs = input_files(["/dev/stdin" if path == "-" else path for path in _paths(options)])
    taken: dict[Path, str] = {}
    for option, path in given(options, *outputs).items():
        if path == "-":
            raise bad_option(f"{flag(option)} writes a file, not standard output. Give it a name.")
        other = taken.setdefault(check_writable(path, inputs), option)
        if other != option:
            raise bad_option(f"{flag(other)} and {flag(option)} would both write {path!r}.")


def _json(values: dict[str, Any]) -> str:
    return json.dumps(values, indent=2, allow_nan=False)
