"""Stated limits on the input. Past one, the refusal comes before any large allocation."""

from gmmd.errors import InputError

LIMITS = {"rows": 200_000_000, "columns": 1_000_000, "groups": 2_000, "permutations": 10_000_000}


def check_limit(what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise InputError(f"{count:,} {what} are more than the limit of {LIMITS[what]:,}.")
