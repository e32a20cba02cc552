"""When --fail-below fires: on a small p, on an effect that matters, or on a finding."""

from argparse import Namespace
from typing import Any, NamedTuple

from gmmd.errors import bad_design, bad_option
from gmmd.report.text import of_time
from gmmd.result import Result
from gmmd.stats.methods import Method, Normal, Permutation

RAN, DIFFERENT = 0, 3


class Gate(NamedTuple):
    fires: bool = False
    text: str = ""  # where the verdict alone would not tell
    fields: dict[str, Any] = {}  # noqa: RUF012 (it is never changed)

    @property
    def status(self) -> int:
        return DIFFERENT if self.fires else RAN


def check(options: Namespace, method: Method) -> None:
    """Refuse now what would otherwise fail after a long run."""
    alpha, least = options.fail_below, options.min_effect
    if least is not None and (alpha is None or not 0 < least < 1):
        raise bad_option(
            "--min-effect goes with --fail-below, and takes an effect between 0 and 1, such as 0.01."
        )
    if alpha is None:
        return
    if not 0 < alpha < 1:
        raise bad_option(f"--fail-below takes a p-value between 0 and 1, such as 0.01, not {alpha:g}.")
    if isinstance(method, Normal) and not method.corrected:
        raise bad_option("--fail-below needs a test that holds its level, which --no-corrected does not.")
    if isinstance(method, Permutation) and (floor := 1 / (method.n_resamples + 1)) > alpha:
        raise bad_option(
            f"--fail-below {alpha:g} could never fire: the smallest p with {method.n_resamples:,} "
            f"permutations is {floor:.3g}. Raise --n-resamples, or use --method moments."
        )


def exceeds(result: Result, options: Namespace) -> bool:
    """Whether the whole of the effect's interval is above --min-effect."""
    return bool(
        options.min_effect is None or result.effect_size(options.level or 0.95).low > options.min_effect
    )


def gate(result: Result, options: Namespace) -> Gate:
    if (alpha := options.fail_below) is None:
        return Gate()
    if any(own.pvalue <= alpha for own in result.findings):
        return Gate(True, "--fail-below fires, on a finding.", {"fires": True})
    if result.time and result.time.is_too_short:
        raise bad_design(
            f"--fail-below cannot fire, since the series is too short to tell: {of_time(result)}."
        )
    if (floor := result.significance.floor or 0) > alpha and result.fixed is not None and result.time:
        raise bad_option(
            f"The batch has no findings, and its test cannot reach --fail-below {alpha:g}: the reference moves slowly, "
            f"and among {result.time.blocks:,} blocks of time the smallest p is {floor:.3g}. Use a longer batch or "
            "a larger ALPHA, fit the slow columns as --faults-only, or let `gmmd monitor update` raise the alarms."
        )
    if floor > alpha:
        raise bad_option(
            f"--fail-below {alpha:g} could never fire: the smallest p that these groups and their design "
            f"allow is {floor:.3g}. Use more rows or a larger ALPHA."
        )
    is_large, is_found = exceeds(result, options), result.pvalue <= alpha
    text, fires = "", is_found and is_large
    if options.min_effect is not None and is_found:
        size = result.effect_size(options.level or 0.95)
        text = (
            f"--fail-below {'fires' if fires else 'does not fire'}: on the 0-to-1 scale the effect is "
            f"{size.low:.2g} to {size.high:.2g}, which is {'' if fires else 'not shown to be '}above "
            f"--min-effect {options.min_effect:g}."
        )
    return Gate(fires, text, {"fires": fires})
