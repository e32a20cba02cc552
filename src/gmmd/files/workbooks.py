"""Excel and OpenDocument workbooks. A sheet is read as the text it would be saved as."""

from __future__ import annotations

import csv
import io
from dataclasses import replace
from typing import Any

from python_calamine import CalamineWorkbook, CellError

from gmmd.errors import InputError
from gmmd.files import delimited
from gmmd.files.header import MOST_TITLE_ROWS
from gmmd.files.source import Request, Source, parsing
from gmmd.tables.names import flag, fold, listing
from gmmd.tables.table import Table

Sheet = list[list[Any]]


def read(request: Request) -> tuple[Table, list[str]]:
    title = request.source.title
    with parsing(title, "a workbook"):
        book = CalamineWorkbook.from_filelike(io.BytesIO(request.source.head(-1)))
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False, preserve_errors=True
            )
            for name in book.sheet_names
        }
    name = _choose(sheets, request)
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows([_text(cell) for cell in row] for row in sheets[name])
    table, details = delimited.read_grid(
        replace(
            request,
            file=replace(request.file, sep="\t", encoding="utf-8", stream=False),
            source=Source(f"sheet {name!r} of {title}", text.getvalue().encode()),
        )
    )
    return table, [f"sheet {name!r}", *details]


def _text(cell: Any) -> str:
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else repr(cell)
    return " ".join(str(cell).splitlines())  # so that a line is a row of the sheet


def _choose(sheets: dict[str, Sheet], request: Request) -> str:
    title, wanted = request.source.title, request.file.sheet
    if wanted is not None:
        numbered = {str(number): name for number, name in enumerate(sheets, 1)}
        if name := (numbered | {fold(name): name for name in sheets}).get(fold(wanted)):
            return name
        raise InputError(
            f"There is no sheet {wanted!r} in {title}. Its sheets are {listing(list(sheets), 20)}."
        )
    filled = [name for name, rows in sheets.items() if any(cell != "" for row in rows for cell in row)]
    if not filled:
        raise InputError(f"{title} is empty.")
    labels = {fold(name) for name in request.labels}
    fitting = [name for name in filled if labels and _has_columns(sheets[name], labels)] or filled
    if len(fitting) > 1:
        raise InputError(
            f"{title} has several sheets: {listing(fitting, 20)}. Choose one with {flag('sheet')}."
        )
    return fitting[0]


def _has_columns(rows: Sheet, names: set[str]) -> bool:
    return any(names <= {fold(_text(cell)) for cell in row} for row in rows[:MOST_TITLE_ROWS])
