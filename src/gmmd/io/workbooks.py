"""Excel and OpenDocument workbooks. A sheet is read as the text it would be saved as."""

import csv
import io
from dataclasses import replace
from typing import Any

from python_calamine import CalamineWorkbook, CellError

from gmmd.errors import bad_file, flag, listing, unknown
from gmmd.io import delimited
from gmmd.io.content import Content, Request, parsing
from gmmd.io.header import MOST_TITLE_ROWS
from gmmd.io.names import fold
from gmmd.io.source import Source

Sheet = list[list[Any]]


def read(request: Request) -> tuple[Source, list[str]]:
    title = request.content.title
    with parsing(title, "a workbook (other ZIP archives must be unpacked first)"):
        book = CalamineWorkbook.from_filelike(io.BytesIO(request.content.head(-1)))
        found = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names}
        sheets = {
            name: own.to_python(skip_empty_area=False, preserve_errors=True) for name, own in found.items()
        }
    name, text = _choose(sheets, request), io.StringIO()
    csv.writer(text, delimiter="\t").writerows([_text(cell) for cell in row] for row in sheets[name])
    file = replace(request.file, sep="\t", encoding="utf-8", stream=False)
    content = Content(f"sheet {name!r} of {title}", text.getvalue().encode())
    source, (_separator, _encoding, *details) = delimited.read(replace(request, file=file, content=content))
    return source, [f"sheet {name!r}", *details]


def _text(cell: Any) -> str:
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else repr(cell)
    return " ".join(str(cell).splitlines())  # so that a line is a row of the sheet


def _choose(sheets: dict[str, Sheet], request: Request) -> str:
    title, wanted = request.content.title, request.file.sheet
    if wanted is not None:
        numbered = {str(number): name for number, name in enumerate(sheets, 1)}
        if name := (numbered | {fold(name): name for name in sheets}).get(fold(wanted)):
            return name
        raise unknown("sheet", wanted, "sheet", list(sheets), title)
    filled = [name for name, rows in sheets.items() if any(cell != "" for row in rows for cell in row)]
    if not filled:
        raise bad_file(f"{title} is empty.")
    labels = {fold(name) for name in request.labels}
    fitting = [name for name in filled if labels and _has_columns(sheets[name], labels)] or filled
    if len(fitting) > 1:
        raise bad_file(
            f"{title} has several sheets: {listing(fitting, 20)}. Choose one with {flag('sheet')}."
        )
    return fitting[0]


def _has_columns(rows: Sheet, names: set[str]) -> bool:
    return any(names <= {fold(_text(cell)) for cell in row} for row in rows[:MOST_TITLE_ROWS])
