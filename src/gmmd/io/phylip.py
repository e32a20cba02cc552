"""PHYLIP distances: a count, and then each name with its distances, which may run on over several lines."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gmmd.arrays import Floats
from gmmd.errors import InputError, bad_file
from gmmd.io.content import Request
from gmmd.io.text import Text
from gmmd.io.triangles import mirrored
from gmmd.precomputed import Distances

_PROBE_ROWS = 3
_STRICT_WIDTH = 10
_SHAPES: dict[str, Callable[[int, int], int]] = {  # how many numbers a row has
    "square": lambda row, size: size,
    "lower triangle": lambda row, size: row,
    "lower triangle with diagonal": lambda row, size: row + 1,
    "upper triangle": lambda row, size: size - row - 1,
}


def _by_spaces(line: str) -> list[str]:
    return line.split()


def _by_tab(line: str) -> list[str]:
    name, _, rest = line.strip().partition("\t")
    return [name, *rest.split()]


def _by_width(line: str) -> list[str]:
    name, rest = line[:_STRICT_WIDTH], line[_STRICT_WIDTH:]
    return _by_tab(line) if "\t" in name else [name, *rest.split()]


class _Layout(NamedTuple):
    split: Callable[[str], list[str]]  # a row's first line into its name and its numbers
    shape: str


# The file does not say which it has. The later ways to split can take a number for part of a name.
_LAYOUTS = [_Layout(split, shape) for split in (_by_spaces, _by_width, _by_tab) for shape in _SHAPES]


def fits(request: Request, lines: list[str]) -> bool:
    first = next((line for line in lines if not line.isspace()), "")
    return bool(re.fullmatch(r"\s*[1-9][0-9]{0,8}\s*", first) and _likely_layouts(request))


def _likely_layouts(request: Request) -> list[_Layout]:
    found = []
    for layout in _LAYOUTS:
        with suppress(InputError), Text.of(request.content, request.file.encoding).open() as stream:
            if len(list(itertools.islice(_rows(stream, layout, request.content.title), _PROBE_ROWS))) > 1:
                found.append(layout)
    return found


def read(request: Request) -> tuple[Distances, list[str]]:
    faults = []
    for layout in _likely_layouts(request):
        try:
            with Text.of(request.content, request.file.encoding).open() as stream:
                names, rows = zip(*_rows(stream, layout, request.content.title), strict=True)
        except InputError as fault:
            faults.append(fault)
            continue
        if layout.shape == "upper triangle":
            return Distances(mirrored([row[::-1] for row in rows[::-1]])[::-1, ::-1].copy(), names), [
                layout.shape
            ]
        return Distances(np.array(rows) if layout.shape == "square" else mirrored(rows), names), [
            layout.shape
        ]
    raise max(faults, key=lambda fault: fault.fields.get("line", 0))


def _rows(stream: Iterable[str], layout: _Layout, title: str) -> Iterator[tuple[str, Floats]]:
    lines = ((number, line) for number, line in enumerate(stream, 1) if not line.isspace())
    number, line = next(lines)
    size = int(line.strip())
    for row in range(size):
        number, line = next(lines, (number, ""))
        if not line:
            raise bad_file(
                f"{title} ends after {row:,} of its {size:,} rows. It may be cut short.", line=number
            )
        (name, *fields), count = layout.split(line), _SHAPES[layout.shape](row, size)
        while 0 < len(fields) < count and (more := next(lines, None)):
            fields += more[1].split()
        try:
            values = np.array(fields, float)
            is_whole = len(values) == count and not ("diagonal" in layout.shape and values[-1])
        except ValueError:
            is_whole = False
        if not is_whole:
            fault = (
                f"should have {count:,} numbers for {name.strip()!r}, row {row + 1:,} of the {layout.shape}"
            )
            raise bad_file(f"Line {number} of {title} {fault}. It may be damaged or cut short.", line=number)
        yield name.strip(), values
    for number, _ in lines:
        fault = f"comes after the {size:,} rows that its first line counts. A file may hold only one matrix."
        raise bad_file(f"Line {number} of {title} {fault}", line=number)
