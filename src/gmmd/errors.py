"""The one error that bad input raises, its kinds, and how its messages name things."""

import shlex
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any


class InputError(ValueError):
    """The data or the options cannot be used; the message says why, and what to do.

    `kind` is a stable name for the fault, and `fields` holds what it concerns, such as a `column` or an `option`.
    """

    def __init__(self, message: str, kind: str = "data", **fields: Any) -> None:
        super().__init__(message)
        self.kind, self.fields = kind, fields


bad_option = partial(InputError, kind="option")
bad_file = partial(InputError, kind="file")
bad_column = partial(InputError, kind="column")
bad_cell = partial(InputError, kind="cell")
bad_groups = partial(InputError, kind="groups")
bad_design = partial(InputError, kind="design")
bad_join = partial(InputError, kind="join")
bad_matrix = partial(InputError, kind="matrix")
bad_output = partial(InputError, kind="output")
past_limit = partial(InputError, kind="limit")


def unknown(what: str, name: object, option: str, known: Sequence[Any], where: str = "") -> InputError:
    """For a column, group, sheet or layer that an option names and the data lack."""
    import difflib

    close = difflib.get_close_matches(str(name), list(map(str, known[:2000])), n=1)
    hint = f"Did you mean {close[0]!r}? " if close else ""
    message = f"There is no {what} {name!r}{where and f' in {where}'} for {flag(option)}. {hint}"
    message += f"The {what}s are {listing(known, 20)}." if len(known) else "The data have none."
    return InputError(message, f"unknown_{what}", name=name, option=option)


def not_installed(need: str, package: str) -> InputError:
    return InputError(f"{need}: install it with `pip install {package}`.", "dependency", package=package)


def flag(option: str) -> str:
    """An option as users of the library and of the command write it."""
    return f"`{option}=` (`--{option.replace('_', '-')}`)"


def pasted(advice: Mapping[str, Any]) -> str:
    """Options with their values, ready to paste into a call and into a command."""
    advice = {option: value for option, value in advice.items() if value != []}
    words = [word for option, value in advice.items() for word in command_words(option, value)]
    return f"`{', '.join(f'{option}={value!r}' for option, value in advice.items())}` (`{shlex.join(words)}`)"


def command_words(option: str, value: Any) -> list[str]:
    if value is False:
        return [f"--no-{option}"]
    words, name = list[str](), f"--{option.replace('_', '-')}"
    for text in map(str, value if isinstance(value, list) else [value]):
        text = text if option == "na_values" else text.replace(",", "\\,")
        words += [name, text] if text[:1] not in ("", "-") else [f"{name}={text}"]
    return words


def listing(items: Sequence[Any], most: int = 6) -> str:
    shown = ", ".join(quote(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def quote(value: Any) -> str:
    text = repr(value.item() if type(value).__module__ == "numpy" else value)
    return text if len(text) <= 60 else f"{text[:56]}...{text[-1]}"
