"""A delimited file as text and as records: its encoding and its separator."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self, TextIO

from gmmd.errors import bad_file, bad_option, flag
from gmmd.io.content import Content
from gmmd.io.header import Record, usual_width
from gmmd.io.notation import is_number

# The likeliest comes first, in case of a tie.
SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_ENCODING_BYTES = 4 << 20
_HEAD_LINES = 300
_HEAD_CHARACTERS = 200_000
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\W*', re.IGNORECASE)


def requoted(text: str, sep: str) -> str:
    r"""With `""` for R's `\"`, in the records that make sense only that way: `"C:\"` is a whole field."""
    if '\\"' not in text:
        return text
    return _record_pattern(sep).sub(
        lambda own: own[0].replace('\\"', '""') if own.lastgroup else own[0], text
    )


def _record_pattern(sep: str) -> re.Pattern[str]:
    sep, space = re.escape(sep), "" if sep == " " else " *+"
    closed, unclosed = [], []  # the text may end within a field
    for inside in r'(?:[^"]++|"")*+', r'(?:[^"\\]++|\\"?)*+':
        field = rf'(?>{space}"{inside}"{space}|[^"\n{sep}]*+)'
        closed.append(rf"(?:{field}{sep})*+{field}(?:\n|\Z)")
        unclosed.append(rf'(?:{field}{sep})*+{space}"{inside}\Z')
    return re.compile(rf"{closed[0]}|(?P<r>{closed[1]})|{unclosed[0]}|(?P<open>{unclosed[1]})|.*\n?")


def _tidied(lines: Iterator[str], sep: str) -> Iterator[str]:
    while batch := "".join(itertools.islice(lines, _HEAD_LINES)):
        yield from io.StringIO(requoted(batch.replace("\0", ""), sep))


@dataclass(frozen=True)
class Text:
    content: Content
    encoding: str

    @classmethod
    def of(cls, content: Content, encoding: str | None) -> Self:
        if encoding is None:
            import chardet

            head = content.head(_ENCODING_BYTES)
            encoding = chardet.detect(head, max_bytes=len(head), include_encodings=_ENCODINGS)["encoding"]
        if encoding is None:
            raise bad_file(
                f"{content.title} is not a table: it is neither text nor a format that can be read. "
                f"If it is text with many control characters, name its {flag('encoding')}."
            )
        try:
            name = codecs.lookup(encoding).name
            io.TextIOWrapper(io.BytesIO(), name)
        except LookupError as error:
            raise bad_option(f"There is no {flag('encoding')} called {encoding!r}.") from error
        return cls(content, "utf-8" if name == "ascii" else name)

    @contextmanager
    def open(self, skip: int = 0) -> Iterator[TextIO]:
        with self.content.open() as raw:
            stream = io.TextIOWrapper(raw, self.encoding)
            for _ in range(skip):
                stream.readline()
            yield stream

    def head(self, least: int = 0) -> list[str]:
        """The first lines: enough to see the layout by, and at least `least`."""
        lines: list[str] = []
        size = 0
        with self.open() as stream:
            for line in stream:
                if len(lines) >= least + (10 if size > _HEAD_CHARACTERS else _HEAD_LINES):
                    break
                lines.append(line)
                size += len(line) if line.strip() else 0
        return lines

    def records(self, lines: Iterable[str], sep: str, skipped: int = 0) -> Iterator[Record]:
        reader = csv.reader(_tidied(iter(lines), sep), delimiter=sep, skipinitialspace=True)
        end = skipped
        try:
            for fields in reader:
                start, end = end + 1, skipped + reader.line_num
                if "".join(fields).strip():
                    yield Record(start, fields)
        except csv.Error as error:
            raise bad_file(
                f"Line {end + 1} of {self.content.title} has a quotation mark that is never closed, "
                "or a huge field."
            ) from error

    def first_records(self, sep: str | None, header: int | None) -> tuple[str, list[Record]]:
        """The separator, and the first records under it."""
        lines = self.head(header or 0)
        if lines and (hint := _EXCEL_HINT.fullmatch(lines[0])) and hint[1] in SEPARATORS:
            sep, lines[0] = sep or hint[1], "\n"
        sep = sep or self._separator(lines[max((header or 0) - 1, 0) :])
        records = list(self.records(lines, sep))
        if not records:
            raise bad_file(f"{self.content.title} has nothing in its first {len(lines)} lines.")
        return sep, records

    def _separator(self, lines: list[str]) -> str:
        filled = [line.strip() for line in lines if line.strip()]
        # One column with decimal commas, whose name has none.
        if filled and "," not in filled[0] and all(is_number(line) for line in filled[1:]):
            return "\t"
        scores = {
            sep: self._evenness(lines, sep) for sep in SEPARATORS if any(sep in line for line in filled)
        }
        spaces = scores.pop(" ", 0)
        best = max(scores, key=scores.__getitem__, default="\t")
        if scores.get(best, 0) > 0:
            return best
        with_numbers = sum(any(map(is_number, line.split()[:5])) for line in filled)
        if spaces > 0.9 and 2 * with_numbers > len(filled):
            return " "
        # Even if most lines lack it, a separator in the first is one, and the short lines are errors.
        return next((sep for sep in scores if sep in filled[0]), "\t")

    def _evenness(self, lines: list[str], sep: str) -> float:
        """The share of rows that this separator splits into the same number of fields, if that is several."""
        try:
            records = list(itertools.islice(self.records(lines, sep), 100))
        except ValueError:
            return 0
        if not records or (width := usual_width(records)) < 2:
            return 0
        even = sum(len(record.fields) == width for record in records)
        # The names may be one short, as R writes them.
        first = len(records[0].fields)
        return (even + 0.5 * (1 < first == width - 1)) / len(records)
