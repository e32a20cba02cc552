"""Finding columns by name, and what a name says about its column."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gmmd.errors import InputError
from gmmd.tables.table import Numbered

_SUBJECT = (
    "subject|subj|patient|participant|person|individual|donor|animal|mouse|rat|user|customer|respondent|"
    "student|household|cage|litter|plot|cluster"
)
_ITEM = (
    f"{_SUBJECT}|sample|specimen|row|record|case|serial|obs|observation|order|line|item|entry|run|trial|"
    "invoice|ticket|account|phone|employee|transaction|sequence|seq|reference|ref|tag|batch|lot|sl|sr|s"
)
_ALWAYS_ID = re.compile(
    rf"|unnamed( \d+)*( level \d+)?|ids?|row ?names?|(index )?level \d|({_ITEM}|feature|otu) ?(id|name)"
)
_ID = re.compile(
    r"(.* )?(id|uid|uuid|guid|identifier|barcode|accession)( \d+)?|id .*|(.* )?(zip|post|postal) ?code|"
    rf"index|idx|row|no|nr|key|serial|counter|(.* )?({_ITEM}) ?(number|num|no|nr|index|idx|code|key)"
)
_SUBJECT_NAME = re.compile(rf"({_SUBJECT}|sample|specimen)( ?(id|name|number|no|code))?")
_ENTRY = re.compile(r"\[\d+\]$")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")


def fold(name: object) -> str:
    """A name without the differences of case and spacing that people do not mean."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split())


def called(name: str) -> set[str]:
    """The folded names that choose this column: "x[3]" also answers to "x", the list it came from."""
    return {fold(name), fold(_ENTRY.sub("", name))}


@functools.lru_cache(maxsize=8)  # each rule asks about the same name in turn
def words(name: str) -> str:
    """The words of a name in lower case: "SampleID" and "sample_id" both give "sample id"."""
    return _WORD_BREAK.sub(" ", re.sub(r"#\s*$", " no", name)).strip().lower()


def always_names_ids(name: str) -> bool:
    """Whether a column of this name holds IDs, whatever its values."""
    return bool(_ALWAYS_ID.fullmatch(words(name))) and name.strip() != "%"


def is_unnamed(name: str) -> bool:
    return words(name).partition(" ")[0] in ("", "unnamed")


def names_ids(name: str) -> bool:
    """Whether text or whole numbers under this name are IDs."""
    if name.strip() == "NO":  # nitric oxide
        return False
    return always_names_ids(name) or bool(_ID.fullmatch(words(name))) or names_subjects(name)


def names_subjects(name: str) -> bool:
    return bool(_SUBJECT_NAME.fullmatch(words(name)))


def is_name(value: object) -> bool:
    return isinstance(value, str | int | np.integer) and not isinstance(value, bool)


def as_list(names: Any) -> list[Any]:
    """One name, several, or None, as a list."""
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


class Finder:
    """Finds a column by its exact name, or else whatever its case and spacing."""

    def __init__(self, names: Sequence[str], title: str) -> None:
        self.names, self.title = names, title
        self._folded: dict[str, list[int]] | None = None

    def find(self, name: object) -> int | None:
        if isinstance(self.names, Numbered):
            text = str(name)
            return int(text) if text.isdecimal() and int(text) < len(self.names) else None
        if self._folded is None:
            self._folded = {}
            for position, own in enumerate(self.names):
                self._folded.setdefault(fold(own), []).append(position)
        alike = self._folded.get(fold(name), [])
        found = [position for position in alike if self.names[position] == str(name)] or alike
        if len(found) > 1:
            raise InputError(f"There are {len(found)} columns called {name!r} in {self.title}. Rename one.")
        return found[0] if found else None

    def find_all(self, name: object) -> list[int]:
        """The column of this name, or else every entry of the list of this name."""
        if (position := self.find(name)) is not None:
            return [position]
        return [j for j, own in enumerate(self.names) if own.endswith("]") and fold(name) in called(own)]

    def require_all(self, names: Iterable[object], option: str) -> list[int]:
        return [j for name in names for j in self.find_all(name) or [self.require(name, option)]]

    def require(self, name: object, option: str) -> int:
        position = self.find(name)
        if position is None:
            raise no_such_column(name, option, self.names, self.title)
        return position


def no_such_column(name: object, option: str, names: Sequence[str], title: str) -> InputError:
    import difflib

    close = difflib.get_close_matches(str(name), names[:2000], n=1)
    hint = f"Did you mean {close[0]!r}? " if close else ""
    return InputError(
        f"There is no column {name!r} in {title} for {flag(option)}. {hint}"
        f"The columns are {listing(names, 20)}."
    )


def flag(option: str) -> str:
    """An option as users of the library and of the command write it."""
    return f"`{option}=` (`--{option.replace('_', '-')}`)"


def listing(items: Sequence[Any], most: int = 6) -> str:
    shown = ", ".join(quote(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def quote(value: object) -> str:
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 60 else f"{text[:56]}...{text[-1]}"
