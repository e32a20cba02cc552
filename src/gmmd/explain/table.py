"""A follow-up's rows, as a sequence that prints, converts and saves."""

from __future__ import annotations

import csv
import io
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, TypeVar, overload

from gmmd.output import plain_fields, printable, write_whole

if TYPE_CHECKING:
    import pandas

Row = TypeVar("Row")
_SHOWN = 60


@dataclass(frozen=True)
class Table(Sequence[Row]):
    rows: tuple[Row, ...]
    note: str = ""
    inputs: tuple[str, ...] = ()  # files that saving must not replace

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | Sequence[Row]:
        return self.rows[index]

    @property
    def names(self) -> list[str]:
        return [field.name for field in fields(self.rows[0])] if self.rows else []  # type: ignore[arg-type]

    def to_dicts(self) -> list[dict[str, Any]]:
        """Values that JSON can hold; one that is undefined is None."""
        return [plain_fields(row) or {} for row in self.rows]

    def to_frame(self) -> pandas.DataFrame:
        import pandas

        return pandas.DataFrame([vars(row) for row in self.rows])

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(self.names)
        writer.writerows([_inert(value) for value in row.values()] for row in self.to_dicts())
        write_whole(path, text.getvalue(), self.inputs)

    def text(self, most: int | None = None) -> str:
        cells = [self.names, *([_cell(value) for value in vars(row).values()] for row in self.rows[:most])]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        right = [isinstance(value, float) for value in vars(self.rows[0]).values()] if self.rows else []
        lines = [
            "  ".join(
                cell.rjust(width) if is_number else cell.ljust(width)
                for cell, width, is_number in zip(line, widths, right, strict=True)
            ).rstrip()
            for line in cells
        ]
        if most is not None and len(self) > most:
            lines.append(f"... and {len(self) - most:,} more rows")
        return "\n".join([*lines, self.note]).rstrip()

    def __repr__(self) -> str:
        return self.text(_SHOWN)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "-" if math.isnan(value) else f"{value:.3g}"
    return printable(value)


def _inert(value: object) -> object:
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
