"""A file to read, with whatever should not be left to detection."""

import os
import re
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from gmmd.errors import bad_option, flag

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class File:
    """A path, or "-" for standard input. Options left as None are detected.

    Args:
        sep: The character between fields, or "tab" or "space".
        decimal: The decimal mark, "." or ",".
        thousands: The mark between groups of digits.
        encoding: Any that Python knows.
        header: The line that holds the column names, counted from 1; 0 if there is none.
        sheet: The name of a workbook's sheet, or its number counted from 1.
        id_column: The column of IDs to join metadata by.
        kind: Whether the file holds a table, distances, or kernel values.
        stream: Whether to read it in chunks. By default large files are.
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = None
    header: int | None = None
    sheet: str | int | None = None
    id_column: str | None = None
    kind: Literal["table", "distances", "gram"] = "table"
    stream: bool | None = None

    def __post_init__(self) -> None:
        if self.sep in _SEPARATOR_NAMES:
            object.__setattr__(self, "sep", _SEPARATOR_NAMES[self.sep])
        is_separator = self.sep is None or re.fullmatch(r'[^"\n\r\0\x80-\U0010ffff]', self.sep)
        is_grouping = self.thousands in (".", ",", " ", "'") and self.thousands != self.decimal
        for option, holds, expected in (
            ("sep", is_separator, "one character or 'tab'"),
            ("decimal", self.decimal in (None, ".", ","), "'.' or ','"),
            (
                "thousands",
                self.thousands is None or is_grouping,
                "a point, comma, space or ', unlike the decimal mark",
            ),
            ("header", self.header is None or self.header >= 0, "a line number, or 0 for none"),
            ("kind", self.kind in ("table", "distances", "gram"), "'table', 'distances' or 'gram'"),
            ("stream", not self.stream or self.kind == "table", "off for a matrix"),
        ):
            if not holds:
                raise bad_option(f"{flag(option)} must be {expected}, not {getattr(self, option)!r}.")
