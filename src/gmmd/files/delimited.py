"""CSV, TSV and their regional forms."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TextIO

import numpy as np
import pandas as pd

from gmmd.errors import InputError
from gmmd.files import notation
from gmmd.files.columns import BLANKS, UnclearNumberError, tidy
from gmmd.files.header import Record, find_header
from gmmd.files.source import Request
from gmmd.files.text import SEPARATORS, Text
from gmmd.limits import check_limit
from gmmd.tables.chunks import Chunks, chunk_rows
from gmmd.tables.keys import key_columns
from gmmd.tables.names import flag, fold, names_ids
from gmmd.tables.table import Numbered, Table


def read(request: Request) -> tuple[Table, list[str]]:
    grid, table = _read(request)
    separated = (
        f"{SEPARATORS.get(grid.sep, repr(grid.sep))}-separated" if grid.header.width > 1 else "one column"
    )
    return table, [separated, grid.text.encoding.upper().replace("-SIG", ""), *grid.details()]


def read_grid(request: Request) -> tuple[Table, list[str]]:
    """For text that the program made itself, whose separator and encoding are no news."""
    grid, table = _read(request)
    return table, grid.details()


def _read(request: Request) -> tuple[_Grid, Table]:
    grid = _Grid(request)
    table = grid.table()
    if request.file.kind == "table" or request.file.header is not None:
        return grid, table
    # A matrix's IDs may be numbers, and its first row may have an ID. Its shape settles which row this was.
    spare_columns, top = len(table.names) - table.length, grid.header
    if top.names is None and spare_columns == -1:
        line = top.data[0].line
    elif top.names and (spare_columns == 2 or (spare_columns == 1 and notation.is_number(top.names[0]))):
        line = 0
    else:
        return grid, table
    return _read(replace(request, file=replace(request.file, header=line)))


class _Grid:
    """A file's layout, as its first lines show it, and the reading of its rows."""

    def __init__(self, request: Request) -> None:
        file = request.file
        self.request, self.title = request, request.source.title
        self.text = Text.of(request.source, file.encoding)
        self.sep, records = self.text.first_records(file.sep, file.header)
        self.header = find_header(records, file.header, self.title)
        if not self.header.data:
            raise InputError(f"{self.title} has column names but no rows.")
        check_limit("columns", self.header.width)
        self.skip = self.header.data[0].line - 1
        self.names = [name or f"Unnamed: {j}" for j, name in enumerate(self.header.names or ())]
        self.names = self.names or [str(j) for j in range(self.header.width)]
        self.labels, self.keys = self._text_columns()
        self.forced = file.decimal or notation.OTHER_MARK.get(file.thousands or "")
        self.decimal = self.forced or self._decimal_mark()
        self.verified = False
        self._check_widths(self.header.data[:-1] or self.header.data)

    def _text_columns(self) -> tuple[set[int], set[int]]:
        """The columns that stay text, so that 007 is not 7, and those that do if they are plain numbers."""
        request = self.request
        if request.is_metadata:
            return set(range(len(self.names))), set()
        if request.file.kind != "table":
            first = self.header.data[0].fields[0]
            return set() if notation.marks(first) == [","] else {0}, set()
        wanted = {fold(name) for name in (*request.labels, request.file.id_column) if name is not None}
        labels = {j for j, name in enumerate(self.names) if fold(name) in wanted}
        keys = set() if request.join_names is None else set(key_columns(self.names, request.join_names))
        return labels | {j for j in keys if names_ids(self.names[j])}, keys

    def _decimal_mark(self) -> str | None:
        cells = (
            (record, j, field)
            for record in self.header.data
            for j, field in enumerate(record.fields)
            if j not in self.labels and ("." in field or "," in field)
        )
        marked = list(itertools.islice(cells, 500))
        if mark := notation.evident_mark(field for _, _, field in marked):
            return mark
        # Semicolons are the custom where the point groups thousands.
        for _, j, field in marked if self.sep == ";" else ():
            if notation.is_unclear(field) and j < len(self.names):
                raise self._unclear(field, j)
        return "." if self.sep == "," else None

    def _unclear(self, text: str, column: int) -> InputError:
        return InputError(
            f"In column {self.names[column]!r} of {self.title}, the mark in {text.strip()!r} could be for "
            f"decimals or for thousands. Set {flag('decimal')} to '.' or ','."
        )

    def details(self) -> list[str]:
        details = ["decimal commas"] if self.decimal == "," else []
        if self.header.line != 1:
            details.append(f"names on line {self.header.line}" if self.header.line else "no column names")
        return details

    def table(self) -> Table:
        width, size = len(self.names), self.request.source.size
        if self.request.streams(size / 2):  # a number takes about twice the room as text
            step = chunk_rows(width)
            line_size = np.mean([len(self.sep.join(record.fields)) + 1 for record in self.header.data])
            chunks = Chunks(partial(self._frames, step), int(size / line_size / step) + 1)
            return Table(chunks, 0, self.names, locate=self.locate)
        (frame,) = self._frames(None)
        names = self.header.names
        if names is None:
            return Table(frame, len(frame), Numbered(range(width)), locate=self.locate)
        # A separator at the end of each line leaves a column with no name and no values.
        used = [j for j in range(width) if names[j] or frame[j].notna().any()]
        frame = frame if len(used) == width else frame.iloc[:, used]
        return Table(frame, len(frame), [self.names[j] for j in used], locate=self.locate)

    def _frames(self, step: int | None) -> Iterator[pd.DataFrame]:
        expected = 0  # separators, if every row is whole
        with self.text.open(self.skip) as stream:
            counted = _Counted(stream, self.sep)
            for frame in self._parse(counted, step):
                expected += len(frame) * (len(self.names) - 1)
                for j in np.flatnonzero([dtype.kind == "O" for dtype in frame.dtypes]).tolist():
                    if counted.quotes:
                        expected += "".join([v for v in frame[j].tolist() if type(v) is str]).count(self.sep)
                    frame[j] = self._tidy(frame[j], j)
                yield _without_empty_rows(frame)
        # pandas pads short rows in silence. Counting is quick, and the slow search names the line.
        if counted.separators != expected:
            self._verify()

    def _parse(self, stream: Any, step: int | None) -> Iterator[pd.DataFrame]:
        options: dict[str, Any] = {
            "sep": self.sep,
            "header": None,
            "names": range(len(self.names)),
            "index_col": False,
            "dtype": dict.fromkeys(self.labels | self.keys, object),
            "decimal": self.decimal or ".",
            "na_values": BLANKS,
            "keep_default_na": False,
            "skipinitialspace": True,
        }
        try:
            with pd.read_csv(stream, iterator=True, **options) as reader:
                while True:
                    with warnings.catch_warnings():
                        # Columns of mixed types and rows of the wrong length are both dealt with here.
                        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
                        warnings.simplefilter("ignore", pd.errors.ParserWarning)
                        frame = reader.read(step)
                    yield frame
                    if step is None:
                        return
        except StopIteration:
            return
        except (pd.errors.ParserError, pd.errors.EmptyDataError, OverflowError) as error:
            self._verify()
            if "EOF inside string" in str(error):
                *_, last = self._records()
                raise InputError(
                    f"Line {last.line} of {self.title} has a quotation mark that is never closed. "
                    "The file may be cut short."
                ) from error
            raise InputError(f"{self.title} cannot be read as a table: {str(error).strip()}.") from error

    def _tidy(self, column: pd.Series[Any], j: int) -> Any:
        try:
            return tidy(column, as_text=j in self.labels, decimal=self.decimal, forced=bool(self.forced))
        except UnclearNumberError as error:
            raise self._unclear(str(error), j) from None

    def _records(self) -> Iterator[Record]:
        with self.text.open(self.skip) as stream:
            yield from self.text.records(stream, self.sep, self.skip)

    def _verify(self) -> None:
        if not self.verified:
            self._check_widths(self._records())
            self.verified = True

    def _check_widths(self, records: Any) -> None:
        width = len(self.names)
        for record in records:
            count = len(record.fields)
            if count != width:
                extra = f"A value that contains {self.sep!r} needs quotation marks."
                short = "The file may be cut short, or the line may not belong to the table."
                raise InputError(
                    f"Line {record.line} of {self.title} has {count} field{'s' * (count != 1)}, but the "
                    f"table has {width}. {extra if count > width else short}"
                )

    def locate(self, row: int) -> str:
        filled = (r for r in self._records() if any(field.strip() not in BLANKS for field in r.fields))
        record = next(itertools.islice(filled, row, None), None)
        return f"line {record.line} of {self.title}" if record else f"row {row} of {self.title}"


class _Counted:
    """A text stream that counts the separators that pass through it."""

    def __init__(self, stream: TextIO, sep: str) -> None:
        self._stream, self._sep = stream, ord(sep)
        self.separators, self.quotes = 0, False

    def read(self, size: int = -1) -> bytes:
        # pandas would end a field at a NUL.
        block = self._stream.read(size).encode().replace(b"\0", b"")
        self.separators += int(np.count_nonzero(np.frombuffer(block, np.uint8) == self._sep))
        self.quotes = self.quotes or b'"' in block
        return block

    def __iter__(self) -> Iterator[str]:  # pandas asks for this, but calls only `read`
        return iter(self._stream)


def _without_empty_rows(frame: pd.DataFrame) -> pd.DataFrame:
    suspects = np.flatnonzero(frame.iloc[:, -1].isna())
    empty = suspects[frame.iloc[suspects].isna().all(axis=1)] if len(suspects) else suspects
    return frame.drop(index=frame.index[empty]) if len(empty) else frame
