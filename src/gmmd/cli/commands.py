"""What each command does. It returns its text and its exit status."""

import json
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from gmmd import api, pipeline
from gmmd.cli import follow_ups, names, settings, within
from gmmd.cli.settings import flag, given
from gmmd.errors import bad_design, bad_option
from gmmd.options import Options
from gmmd.output import check_writable, input_files, plain
from gmmd.report.text import of_time
from gmmd.stats.methods import Method, Normal, Permutation

RAN, DIFFERENT = 0, 3


def compare(options: Namespace) -> tuple[str, int]:
    method, alpha = settings.method(options), options.fail_below
    within.check(options)
    follow_ups.check(options)
    _check_outputs(options, "report", "within_csv", *follow_ups.CSV_OPTIONS)
    if alpha is not None:
        _check_alpha(alpha, method)
    with settings.connected(options.scheduler) as client:
        how = Options.of(None, method=method, rng=options.seed or 0, client=client, **_how(options))
        if options.within is not None:
            text, fires = within.compare(options, how, _call)
            return text, DIFFERENT if fires else RAN
        result = _call(partial(pipeline.compare, options=how, control=options.control), options)
        if alpha is not None and result.time and result.time.is_too_short:
            raise bad_design(
                f"--fail-below cannot fire, since the series is too short to tell: {of_time(result)}."
            )
        if alpha is not None and (floor := result.significance.floor) is not None and floor > alpha:
            raise bad_option(
                f"--fail-below {alpha:g} could never fire: the smallest p that these groups and their design "
                f"allow is {floor:.3g}. Use more rows or a larger ALPHA."
            )
        found = follow_ups.follow_ups(result, options)
        if options.report is not None:
            result.report(options.report, **given(options, "control", "adjust"))
        if options.json:
            text = _json(result.to_dict() | {part.key: part.value for part in found})
        else:
            text = "\n\n".join([str(result), *(part.text for part in found)])
    return text, DIFFERENT if alpha is not None and result.pvalue <= alpha else RAN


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


COMMANDS = {"compare": compare, "model": model, "estimate": estimate}


def _how(options: Namespace) -> dict[str, Any]:
    chosen = {"kernel": settings.kernels(options), "engine": settings.engine(options)}
    return chosen | given(options, "metric", "scale", "device", "threads")


def _call(function: Callable[..., Any], options: Namespace) -> Any:
    reading = given(options, "metadata", "layer", "obsm", "missing", "na_values", "depth")
    if options.transform:
        reading["transform"] = [step for value in options.transform for step in value.split(",")]
    if options.time is not None and options.in_order:
        raise bad_option("--time and --in-order contradict each other.")
    if options.time is not None or options.in_order:
        reading["time"] = options.time or True
    for option in "clusters", "transform", "time":
        if getattr(options, f"no_{option}"):
            if getattr(options, option) or option in reading:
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


def _check_alpha(alpha: float, method: Method) -> None:
    if not 0 < alpha < 1:
        raise bad_option(f"--fail-below takes a p-value between 0 and 1, such as 0.01, not {alpha:g}.")
    if isinstance(method, Normal) and not method.corrected:
        raise bad_option("--fail-below needs a test that holds its level, which --no-corrected does not.")
    if isinstance(method, Permutation) and (floor := 1 / (method.n_resamples + 1)) > alpha:
        raise bad_option(
            f"--fail-below {alpha:g} could never fire: the smallest p with {method.n_resamples:,} "
            f"permutations is {floor:.3g}. Raise --n-resamples, or use --method moments."
        )


def _json(values: dict[str, Any]) -> str:
    return json.dumps(values, indent=2, allow_nan=False)
