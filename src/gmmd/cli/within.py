"""What `compare --within` refuses, and what it prints."""

import json
from argparse import Namespace
from collections.abc import Callable
from functools import partial

import numpy as np

from gmmd.cli.follow_ups import CSV_OPTIONS
from gmmd.cli.gate import exceeds
from gmmd.cli.settings import flag, given
from gmmd.errors import bad_option
from gmmd.options import Options
from gmmd.stats.multiple import adjusted, adjustment
from gmmd.within import Levels, in_levels

_FOLLOW_UPS = "pairwise control column_tests views typical_rows equivalence level dispersion"


def check(options: Namespace) -> None:
    if options.within is None:
        if options.within_csv is not None:
            raise bad_option("--within-csv applies to --within.")
        return
    for name in *_FOLLOW_UPS.split(), *CSV_OPTIONS:
        if (value := getattr(options, name, None)) is not None and value is not False:
            raise bad_option(
                f"{flag(name)} follows up one comparison, and --within makes several. Run it on one level's rows, "
                "or use `.results` of gmmd.compare_within in Python."
            )


def compare(options: Namespace, how: Options, call: Callable[..., Levels]) -> tuple[str, bool]:
    """The text, and whether --fail-below fires. `call` gives a function the files and the options on reading them."""
    adjust, alpha = adjustment(options.adjust or "holm"), options.fail_below
    levels = call(partial(in_levels, options=how, adjust=adjust), options)
    if alpha is not None:
        _check_reach(levels, adjust, alpha)
    if options.within_csv is not None:
        levels.to_csv(options.within_csv)
    if options.report is not None:
        levels.report(options.report)
    fires = alpha is not None and any(
        row.adjusted_pvalue <= alpha and exceeds(levels.results[row.within], options) for row in levels
    )
    if not options.json:
        return repr(levels) if given(options, "within_csv") else levels.text(), fires
    rows = [
        row | {"result": levels.results[own.within].to_dict() if own.within in levels.results else None}
        for row, own in zip(levels.to_dicts(), levels, strict=True)
    ]
    return json.dumps({"adjust": adjust, "within": rows}, indent=2, allow_nan=False), fires


def _check_reach(levels: Levels, adjust: str, alpha: float) -> None:
    floors = np.array([result.significance.floor or 0 for result in levels.results.values()])
    if (least := adjusted(floors, adjust).min(initial=1)) > alpha:
        raise bad_option(
            f"--fail-below {alpha:g} could never fire: the smallest adjusted p that the {len(floors):,} testable "
            f"levels allow is {least:.3g}. Use more rows or permutations, fewer levels or a larger ALPHA."
        )
