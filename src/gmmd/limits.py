"""Stated limits on the input. Past one, the refusal comes before any large allocation."""

import math
from numbers import Integral, Real

from gmmd.errors import bad_option, past_limit

LIMITS = {
    "rows": 200_000_000,
    "columns": 1_000_000,
    "groups": 2_000,
    "levels": 10_000,
    "permutations": 10_000_000,
    "strata × groups": 100_000_000,
    "cells of a model": 500_000_000,
    "cells in a monitor": 250_000_000,
    "columns in a monitor": 10_000,
    "pairs": 200_000,
    "bins": 12_000,
    "landmarks": 2_048,
    "threads": 4_096,
    "rows in a tile": 1_000_000,
}


def check_limit(what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise past_limit(f"{count:,} {what} are more than the limit of {LIMITS[what]:,}.", limit=what)


def check_count(what: str, count: object) -> None:
    if not isinstance(count, Integral) or isinstance(count, bool) or int(count) < 1:
        raise bad_option(f"The number of {what} must be a whole number of at least 1, not {count!r}.")
    check_limit(what, int(count))


def is_positive(value: object) -> bool:
    """Whether this is a finite number above zero."""
    return isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) < math.inf
