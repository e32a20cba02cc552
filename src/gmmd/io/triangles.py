"""Distances in a delimited file that has only the lower triangle, with or without IDs, names and diagonal."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from gmmd.arrays import Floats
from gmmd.errors import bad_matrix
from gmmd.io.content import Request
from gmmd.io.header import Record
from gmmd.io.notation import NO_NUMBER, OTHER_MARK, Notation, clean, evident_mark, is_number
from gmmd.io.text import SEPARATORS, Text
from gmmd.precomputed import Distances, as_r_name

_LEAST_ROWS = 3


def mirrored(rows: Sequence[Floats]) -> Floats:
    """The matrix of which row i has these first i entries."""
    matrix = np.zeros((len(rows), len(rows)))
    for i, row in enumerate(rows):
        matrix[i, :i] = matrix[:i, i] = row[:i]
    return matrix


def _trimmed(text: Text, lines: Iterable[str], sep: str) -> Iterable[Record]:
    for record in text.records(lines, sep):
        while len(record.fields) > 1 and record.fields[-1].strip().lower() in NO_NUMBER:
            record.fields.pop()
        yield record


def _layout(request: Request, lines: list[str]) -> tuple[str, list[Record], int] | None:
    """The separator, the first records, and the place among them from which each is longer by one."""
    last = next((line for line in reversed(lines) if not line.isspace()), "")
    sep = request.file.sep or next((sep for sep in SEPARATORS if sep in last), "\t")
    records = list(_trimmed(Text.of(request.content, request.file.encoding), lines, sep))
    widths = [len(record.fields) for record in records]
    for start, width in enumerate(widths):
        if width <= 2 and widths[start : start + _LEAST_ROWS] == list(range(width, width + _LEAST_ROWS)):
            # Titles may grow like that too, but not on into a row of numbers.
            is_last = start + _LEAST_ROWS == len(widths) or widths[start + _LEAST_ROWS] == width + _LEAST_ROWS
            if is_last and all(is_number(own.fields[-1]) for own in records[start + 1 : start + _LEAST_ROWS]):
                return sep, records, start
    return None


def fits(request: Request, lines: list[str]) -> bool:
    return request.file.kind == "distances" and _layout(request, lines) is not None


def read(request: Request) -> tuple[Distances, list[str]]:
    file, title, text = request.file, request.content.title, Text.of(request.content, request.file.encoding)
    sep, head, start = _layout(request, text.head()) or ("", [], 0)
    top, forced = head[start:], file.decimal or OTHER_MARK.get(file.thousands or "")
    mark = forced or evident_mark(field for record in top[:30] for field in record.fields[1:])
    notation = Notation(mark, is_forced=True) if mark else Notation(doubted="" if sep == "," else ",")
    has_diagonal = all(notation.number(record.fields[-1].strip()) == 0 for record in top)
    firsts = [record.fields[0].strip() for record in top]
    are_numbered = all(map(str.isdecimal, firsts)) and len(set(firsts)) == len(firsts) and not has_diagonal
    has_ids = len(top[0].fields) == 2 or are_numbered or not all(map(is_number, firsts))

    ids, rows = list[Any](), list[Floats]()
    with text.open() as stream:
        for record in (own for own in _trimmed(text, stream, sep) if own.line >= top[0].line):
            if (count := len(record.fields)) != (expected := len(top[0].fields) + len(rows)):
                fault = f"has {count:,} fields, but that row of the triangle has {expected:,}"
                raise bad_matrix(f"Line {record.line} of {title} {fault}.", line=record.line)
            ids.append(clean(record.fields[0]))
            rows.append(_numbers(record, int(has_ids), notation, title))
    if len(rows[0]) and not has_diagonal:  # the first row would have no distances, so it was not written
        ids, rows = [None, *ids], [np.empty(0), *rows]
    above = [clean(name) for name in head[start - 1].fields if name.strip()] if start else []
    names = above if len(above) >= len(rows) - 1 else []
    return Distances(mirrored(rows), _ids(ids if has_ids else None, names, len(rows), title)), []


def _numbers(record: Record, first: int, notation: Notation, title: str) -> Floats:
    fields = record.fields[first:]
    if notation.mark == ".":
        with suppress(ValueError):
            return np.array(fields, float)
    texts = list(map(clean, fields))
    numbers = list(map(notation.of_column(texts, f"line {record.line}", title).number, texts))
    if None in numbers:
        fault = f"holds {texts[numbers.index(None)]!r}, not a number"
        raise bad_matrix(f"Line {record.line} of {title} {fault}.", line=record.line)
    return np.array(numbers, float)


def _ids(ids: list[Any] | None, names: list[str], size: int, title: str) -> list[Any] | None:
    """From the rows' own, and from the names of the columns, which may lack the last."""
    if ids is None:
        if names and len(names) != size:
            raise bad_matrix(f"{title} has {len(names):,} names for a triangle of {size:,} rows.")
        return names or None
    if not names:
        if ids[0] is None:
            raise bad_matrix(f"{title} has no ID for its first column, or its diagonal is not 0.")
        return ids
    for count in size, size - 1:
        heads = names[-count:]
        pairs = zip(ids, heads, strict=False)
        if len(heads) == count and all(own is None or head in (own, as_r_name(own)) for own, head in pairs):
            return [heads[0] if ids[0] is None else ids[0], *ids[1:]]
    raise bad_matrix(
        f"The columns of {title} are not named as its rows are. It may be cut short, or its diagonal not 0."
    )
