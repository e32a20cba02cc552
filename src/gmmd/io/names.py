"""Finding columns by name, whatever its case and spacing."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property

from gmmd.errors import bad_column, unknown
from gmmd.io.source import Numbered


def fold(name: object) -> str:
    """A name without the differences of case and spacing that people do not mean."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split())


def called(name: str) -> set[str]:
    """The folded names that choose this column: "x[3]" also answers to "x", the list it came from."""
    return {fold(name), fold(re.sub(r"\[\d+\]$", "", name))}


class Finder:
    def __init__(self, names: Sequence[str], title: str) -> None:
        self.names, self.title = names, title

    @cached_property
    def _folded(self) -> dict[str, list[int]]:
        folded: dict[str, list[int]] = {}
        for position, own in enumerate(self.names):
            folded.setdefault(fold(own), []).append(position)
        return folded

    def find(self, name: object) -> int | None:
        if isinstance(self.names, Numbered):
            return int(str(name)) if str(name).isdecimal() and int(str(name)) < len(self.names) else None
        alike = self._folded.get(fold(name), [])
        found = [position for position in alike if self.names[position] == str(name)] or alike
        if len(found) > 1:
            raise bad_column(f"There are {len(found)} columns called {name!r} in {self.title}. Rename one.")
        return found[0] if found else None

    def find_all(self, name: object) -> list[int]:
        """The column of this name, or else every entry of the list of this name."""
        if (position := self.find(name)) is not None:
            return [position]
        return [j for j, own in enumerate(self.names) if own.endswith("]") and fold(name) in called(own)]

    def require(self, name: object, option: str) -> int:
        if (position := self.find(name)) is None:
            raise unknown("column", name, option, self.names, self.title)
        return position

    def require_all(self, names: Iterable[object], option: str) -> list[int]:
        return [j for name in names for j in self.find_all(name) or [self.require(name, option)]]
