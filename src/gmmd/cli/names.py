"""Lists of names, where a comma may part two names or belong to one."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from gmmd.errors import InputError

Answer = TypeVar("Answer")
OPTIONS = ("by", "columns", "include", "exclude", "groups", "strata", "clusters", "covariates", "within")


def with_names(
    call: Callable[..., Answer], values: Mapping[str, Sequence[str]], paths: Sequence[str]
) -> Answer:
    """Call with each option's names. A value with a part that names nothing is tried again as one name.

    Only the library knows the names, once it has read the files, and it checks them before any long work.
    """
    names = {value: _parts(value) for given in values.values() for value in given}
    faults: dict[str, InputError] = {}
    while True:
        try:
            return call(**{option: _joined(given, names) for option, given in values.items()})
        except InputError as error:
            lacking = error.fields.get("name") if error.kind in ("unknown_column", "unknown_group") else None
            value = next((value for value in names if "," in value and lacking in names[value]), None)
            if value is None or len(names[value]) == 1:
                raise faults.get(value or "", error) from None
            if not all(
                Path(path).is_file() or Path(path).is_dir() for path in paths
            ):  # a pipe cannot be read again
                advice = r"Write \, for a comma within a name."
                raise InputError(f"{error} {advice}", error.kind, **error.fields) from None
            faults[value], names[value] = error, [value]


def _parts(value: str) -> list[str]:
    return [part.replace(r"\,", ",") for part in re.split(r"(?<!\\),\s*", value)]


def _joined(given: Sequence[str], names: Mapping[str, list[str]]) -> str | list[str]:
    joined = [name for value in given for name in names[value]]
    return joined if len(joined) > 1 else joined[0]
