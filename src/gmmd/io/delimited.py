"""CSV, TSV and their regional forms. Arrow splits the fields, and all of them start as text."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from gmmd.errors import InputError, bad_file
from gmmd.io.chunks import Chunks, chunk_rows
from gmmd.io.content import Content, Request
from gmmd.io.file import File
from gmmd.io.frames import arrow_chunk
from gmmd.io.header import Record, find_header
from gmmd.io.notation import OTHER_MARK, Notation, evident_mark, is_number
from gmmd.io.source import Chunk, Numbered, Source
from gmmd.io.text import SEPARATORS, Text, requoted
from gmmd.limits import check_limit

_LONGEST_FIELD = 1 << 24
_BLOCK_ROWS = 25_000  # text is copied several times on its way, so its chunks are short


def read(request: Request) -> tuple[Source, list[str]]:
    grid = _Grid(request.file, request.content)
    notation, names = _notation(grid, request), grid.header.names or []
    is_streamed = request.streams(request.content.size / 2)  # a number takes about twice the room as text

    def chunks(columns: Any) -> Chunks:
        return Chunks.streamed(grid.blocks).then(partial(grid.parse, columns, notation))

    titles = [name or f"Unnamed: {j}" for j, name in enumerate(names)] or Numbered(range(grid.width))
    source = Source(titles, chunks)
    if not is_streamed:
        source = Source.of(titles, Chunks.held(chunks(np.arange(grid.width)).results(request.workers)))
    # A separator at the end of each line leaves a column with no name and no values.
    if spare := [j for j, name in enumerate(names) if not (name or grid.header.data[0].fields[j].strip())]:
        filled = np.any(list(source.read(np.array(spare)).then(_filled).results(request.workers)), axis=0)
        source = source.select(np.delete(np.arange(grid.width), np.compress(~filled, spare)).tolist())
    is_unsettled = request.file.kind != "table" and request.file.header is None
    if is_unsettled and (line := _matrix_header(grid, source, request)) is not None:
        return read(replace(request, file=replace(request.file, header=line)))

    details = [f"{SEPARATORS.get(grid.sep, repr(grid.sep))}-separated" if grid.width > 1 else "one column"]
    details = [] if request.is_inner else [*details, grid.text.encoding.upper().replace("-SIG", "")]
    details += ["decimal commas"] * (notation.mark == ",")
    if grid.header.line != 1:
        details.append(f"names on line {grid.header.line}" if grid.header.line else "no column names")
    details += ["in chunks"] * is_streamed
    return replace(source, locate=grid.locate, notation=notation, is_text=True), details


def _filled(chunk: Chunk) -> list[bool]:
    return [slot < 0 or not np.isnan(chunk.numbers[:, slot]).all() for slot in chunk.slots]


def _matrix_header(grid: "_Grid", source: Source, request: Request) -> int | None:
    """A matrix's IDs may be numbers, and its first row may have an ID. Its shape settles which row this was."""
    extra = len(source.names) - sum(source.read(np.arange(0)).then(len).results(request.workers))
    if grid.header.names is None:
        return grid.header.data[0].line if extra == -1 else None
    return 0 if extra == 2 or (extra == 1 and is_number(grid.header.names[0])) else None


def _notation(grid: "_Grid", request: Request) -> Notation:
    if forced := request.file.decimal or OTHER_MARK.get(request.file.thousands or ""):
        return Notation(forced, is_forced=True)
    wanted = {str(name).lower() for name in (*request.labels, request.file.id_column)}
    labels = {j for j, name in enumerate(grid.header.names or ()) if name.lower() in wanted or not name}
    cells = (field for record in grid.header.data for j, field in enumerate(record.fields) if j not in labels)
    marked = (field for field in cells if "." in field or "," in field)
    if mark := evident_mark(itertools.islice(marked, 500)):
        return Notation(mark)
    # Semicolons are the custom where the point groups thousands.
    return Notation(doubted={",": "", ";": ".,"}.get(grid.sep, ","))


class _Grid:
    """A file's layout, as its first lines show it, and the reading of its rows."""

    def __init__(self, file: File, content: Content) -> None:
        self.title, self.text = content.title, Text.of(content, file.encoding)
        self.sep, records = self.text.first_records(file.sep, file.header)
        self.header = find_header(records, file.header, self.title)
        if not self.header.data:
            raise InputError(f"{self.title} has column names but no rows.", no_rows=True)
        self.width, self.skip = self.header.width, self.header.data[0].line - 1
        check_limit("columns", self.width)
        self._check_widths(self.header.data[:-1] or self.header.data)

    def blocks(self) -> Iterator[bytes]:
        """Whole rows, about a chunk at a time."""
        line_size = np.mean([len(self.sep.join(record.fields)) + 1 for record in self.header.data])
        size = int(min(chunk_rows(self.width), _BLOCK_ROWS) * line_size)
        with self.text.open(self.skip) as stream:
            while block := stream.read(size):
                block = requoted(self._tidy(block + stream.readline()), self.sep)
                rest, is_open = '"', _ends_in_quotes(block, self.sep)
                while is_open:
                    if not (line := stream.readline()) or len(rest) > _LONGEST_FIELD:
                        raise self._unclosed()
                    rest += self._tidy(line)
                    is_open = '"' not in line or _ends_in_quotes(requoted(rest, self.sep), self.sep)
                yield (block + requoted(rest, self.sep)[1:] or "\n").encode()

    def _tidy(self, block: str) -> str:
        """Without NULs, and without the spaces that would hide a field's opening quote or count as fields."""
        block = block.replace("\0", "")
        if self.sep == " ":
            return re.sub(r"(?m)^ +|(?<= ) +", "", block)
        return re.sub(rf'(?m)(^|{re.escape(self.sep)}) +"', r'\1"', block) if ' "' in block else block

    def parse(self, columns: Any, notation: Notation, data: bytes) -> Chunk:
        names = list(map(str, range(self.width)))
        try:
            table = csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                csv.ParseOptions(
                    delimiter=self.sep, newlines_in_values=True, invalid_row_handler=self._skip_if_empty
                ),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
                ),
            )
        except pa.ArrowInvalid as error:
            self._check_widths(self._records())  # slow, but it names the line
            raise bad_file(f"{self.title} cannot be read as a table: {error}.") from error
        return arrow_chunk(_without_empty_rows(table).select(columns.tolist()), notation)

    def _skip_if_empty(self, row: Any) -> str:
        return "error" if row.text.replace(self.sep, "").replace('"', "").strip() else "skip"

    def _records(self) -> Iterator[Record]:
        with self.text.open(self.skip) as stream:
            yield from self.text.records(stream, self.sep, self.skip)

    def _unclosed(self) -> Exception:
        line = max(record.line for record in self._records())
        fault = "has a quotation mark that is never closed. The file may be cut short."
        return bad_file(f"Line {line} of {self.title} {fault}", line=line)

    def _check_widths(self, records: Iterable[Record]) -> None:
        for record in records:
            if (count := len(record.fields)) != self.width:
                extra = f"A value that contains {self.sep!r} needs quotation marks."
                short = "The file may be cut short, or the line may not belong to the table."
                raise bad_file(
                    f"Line {record.line} of {self.title} has {count} field{'s' * (count != 1)}, but the "
                    f"table has {self.width}. {extra if count > self.width else short}",
                    line=record.line,
                )

    def locate(self, row: int) -> str:
        record = next(itertools.islice(self._records(), row, None), None)
        return f"line {record.line} of {self.title}" if record else f"row {row} of {self.title}"


def _ends_in_quotes(text: str, sep: str) -> bool:
    """From the end: an odd run of quotes at a field's start opens or closes one, and elsewhere leaves none open."""
    is_open, start = False, len(text)
    while (last := text.rfind('"', 0, start)) >= 0:
        start = last
        while start and text[start - 1] == '"':
            start -= 1
        if (last - start) % 2 == 0:
            if start and text[start - 1] not in (sep, "\n"):
                break
            is_open = not is_open
    return is_open


def _without_empty_rows(table: Any) -> Any:
    is_empty = pa.scalar(True)
    for column in table.columns:
        is_empty = pc.and_(is_empty, pc.utf8_is_space(column).fill_null(True))
        if not pc.any(is_empty).as_py():
            return table
    return table.filter(pc.invert(is_empty))
