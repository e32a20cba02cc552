"""The follow-ups that the options ask for, each as text and as JSON."""

import json
import math
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from gmmd.cli.gate import Gate
from gmmd.cli.settings import given
from gmmd.errors import bad_option
from gmmd.explain.table import Table
from gmmd.limits import check_count
from gmmd.output import plain_fields, printable
from gmmd.result import Result
from gmmd.stats.interval import check_level
from gmmd.stats.multiple import adjustment

CSV_OPTIONS = ("pairwise_csv", "columns_csv", "views_csv", "typical_rows_csv")


class FollowUp(NamedTuple):
    key: str
    value: Any
    text: str


def _wants_pairs(options: Namespace) -> bool:
    return bool(options.pairwise or given(options, "control", "pairwise_csv"))


def _wants_columns(options: Namespace) -> bool:
    return bool(options.column_tests or given(options, "columns_csv"))


def check(options: Namespace) -> None:
    """Refuse now what would otherwise fail after a long run."""
    if options.adjust is not None:
        adjustment(options.adjust)
        if not (_wants_pairs(options) or _wants_columns(options) or options.report or options.within):
            raise bad_option(
                "--adjust applies to --pairwise, --control, --column-tests, --within and --report."
            )
    if options.level is not None:
        check_level(options.level)
    if options.typical_rows is not None:
        check_count("rows", options.typical_rows)
    if options.equivalence is not None and not options.equivalence > 0:
        raise bad_option("--equivalence takes a positive GMMD², such as 0.01.")
    if options.kind is not None and _wants_columns(options):
        raise bad_option(f"With --{options.kind} there are no columns to test.")


def follow_ups(result: Result, options: Namespace) -> list[FollowUp]:
    return [*_effects(result, options), *_tables(result, options)]


def shown(result: Result, found: list[FollowUp], outcome: Gate, options: Namespace) -> str:
    if options.json:
        values = result.to_dict() | {part.key: part.value for part in found} | outcome.fields
        return json.dumps(values, indent=2, allow_nan=False)
    return "\n\n".join(filter(None, [str(result), *(part.text for part in found), outcome.text]))


def _effects(result: Result, options: Namespace) -> Iterator[FollowUp]:
    if options.level is not None:
        for key, what, interval in (
            ("interval", "GMMD²", result.confidence_interval(options.level)),
            ("effect_size", "the 0-to-1 scale", result.effect_size(options.level)),
        ):
            text = f"{100 * options.level:g}% interval for {what}: {interval.low:.3g} to {interval.high:.3g}"
            yield FollowUp(key, plain_fields(interval), text)
    if options.dispersion:
        spread = result.dispersion()
        value, text = spread.to_dict(), str(spread)
        if _wants_pairs(options) and not math.isnan(spread.pvalue):
            pairs = spread.pairwise(**given(options, "control", "adjust"))
            value, text = value | {"pairwise": pairs.to_dicts()}, f"{text}\n{pairs.text()}"
        yield FollowUp("dispersion", value, text)
    if options.equivalence is not None:
        found = result.equivalence(options.equivalence)
        text = (
            f"Equivalence: p = {found.pvalue:.3g} for GMMD² below {found.margin:g}; a small p shows that the "
            f"groups are alike.\nLeast surely alike: {printable(found.view)}, at {found.statistic:.3g}."
        )
        yield FollowUp("equivalence", plain_fields(found), text)


def _tables(result: Result, options: Namespace) -> Iterator[FollowUp]:
    counts = given(options, "typical_rows").values()
    tables: dict[str, tuple[object, Callable[[], Table[Any]]]] = {
        "views": (options.views, lambda: result.views),
        "pairwise": (
            _wants_pairs(options),
            lambda: result.pairwise(**given(options, "control", "adjust", "level")),
        ),
        "columns": (_wants_columns(options), lambda: result.columns(**given(options, "adjust"))),
        "typical_rows": (counts, lambda: result.typical_rows(*counts)),
    }
    for key, (is_wanted, make) in tables.items():
        path = getattr(options, f"{key}_csv")
        if is_wanted or path is not None:
            table = make()
            if path is not None:
                table.to_csv(path)
            # A saved table need not fill the screen as well.
            text = table.text() if path is None else repr(table)
            yield FollowUp(key, table.to_dicts(), f"{key.replace('_', ' ').capitalize()}\n{text}")
