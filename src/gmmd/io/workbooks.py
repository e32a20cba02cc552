"""Excel and OpenDocument workbooks. A sheet is read as the text it would be saved as."""

import csv
import io
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineWorkbook, CellError

from gmmd.errors import bad_file, flag, listing, unknown
from gmmd.io.content import Content, Request, parsing
from gmmd.io.header import MOST_TITLE_ROWS
from gmmd.io.names import fold

Sheet = list[list[Any]]
Merge = tuple[tuple[int, int], tuple[int, int]]  # the row and column of its first cell, and of its last
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read(request: Request) -> tuple[Request, list[str]]:
    title = request.content.title
    with parsing(title, "a workbook (other ZIP archives must be unpacked first)"):
        stored = io.BytesIO(request.content.head(-1))
        book, ods = CalamineWorkbook.from_filelike(stored), _ods_content(stored)
        found = {name: book.get_sheet_by_name(name, load_merged_cells=not ods) for name in book.sheet_names}
        sheets = {
            name: own.to_python(skip_empty_area=False, preserve_errors=True) for name, own in found.items()
        }
        name, text = _choose(sheets, request), io.StringIO()
        _fill_down(sheets[name], list(_ods_merges(ods, name)) if ods else found[name].merged_cell_ranges)
    csv.writer(text, delimiter="\t").writerows([_text(cell) for cell in row] for row in sheets[name])
    file = replace(request.file, sep="\t", encoding="utf-8", stream=False, sheet=None)
    content = Content(f"sheet {name!r} of {title}", text.getvalue().encode())
    return replace(request, file=file, content=content), [f"sheet {name!r}"]


def _fill_down(rows: Sheet, merges: list[Merge]) -> None:
    """Never across, nor into an empty row, so that a merged title or name does not become data."""
    is_filled = [any(cell != "" for cell in row) for row in rows] if merges else []
    for (top, left), (bottom, _) in merges:
        for row in range(top + 1, min(bottom + 1, len(rows))):
            if left >= len(rows[row]) or rows[row][left] not in ("", rows[top][left]):
                break  # pandas writes merges that run on over the next group
            rows[row][left] = rows[top][left] if is_filled[row] else ""


def _ods_content(stored: io.BytesIO) -> bytes:
    """Empty for any other workbook."""
    if not stored.getvalue().startswith(b"PK"):
        return b""
    with zipfile.ZipFile(stored) as archive:
        return archive.read("content.xml") if "content.xml" in archive.namelist() else b""


def _ods_merges(content: bytes, sheet: str) -> Iterator[Merge]:
    """Calamine reports only those of Excel."""
    tables = ElementTree.fromstring(content).iter(f"{_ODS}table") if b"rows-spanned" in content else ()
    top = 0
    for row in (
        row for own in tables if own.get(f"{_ODS}name") == sheet for row in own.iter(f"{_ODS}table-row")
    ):
        left = 0
        for cell in row:
            if (height := int(cell.get(f"{_ODS}number-rows-spanned", 1))) > 1:
                yield (top, left), (top + height - 1, left)
            left += int(cell.get(f"{_ODS}number-columns-repeated", 1))
        top += int(row.get(f"{_ODS}number-rows-repeated", 1))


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
