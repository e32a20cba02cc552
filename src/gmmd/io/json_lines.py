"""JSON Lines: an object on each line. A first pass finds the keys and their types, wherever they first appear."""

import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from gmmd.errors import InputError, bad_file
from gmmd.io import chunks
from gmmd.io.binary import checked
from gmmd.io.chunks import Chunks
from gmmd.io.content import Request
from gmmd.io.frames import arrow_source
from gmmd.io.source import Source
from gmmd.io.text import Text
from gmmd.limits import check_limit

_BLOCK_CHARACTERS = 4 << 20
_NOT_AN_OBJECT = re.compile(r"\n[^\S\n]*+[^{\n]")
_UP_TO_NAN = re.compile(r'((?:[^"N]++|"(?:[^"\\]++|\\.)*+")*+)(NaN|.|\Z)')  # outside of any text
_KINDS = {
    bool: "true or false",
    int: "a number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "an object",
}


def fits(request: Request, lines: list[str]) -> bool:
    filled = [line for line in lines[:20] if not line.isspace()]
    return len(filled) > 1 and bool(re.match(r'\s*\{\s*["}]', filled[0])) and filled[0].rstrip().endswith("}")


def read(request: Request) -> tuple[Source, list[str]]:
    text = Text.of(request.content, request.file.encoding)
    blocks, schema, length = Chunks.streamed(partial(_blocks, text)), pa.schema([]), 0
    try:
        for own, count in blocks.then(_survey).results(request.workers):
            schema, length = pa.unify_schemas([schema, own], promote_options="permissive"), length + count
            check_limit("columns", len(schema))
    except InputError:
        raise
    except (pa.ArrowException, ValueError, RecursionError) as error:
        raise _fault(text) or bad_file(
            f"{text.content.title} cannot be read as JSON Lines: {error}."
        ) from error
    schema = pa.schema(
        _with_text(pa.struct(schema), pa.types.is_null)
    )  # Arrow builds broken lists of that type
    tables = blocks.then(partial(_table, text, schema))
    if not (is_streamed := request.streams(request.content.size / 2)):
        tables = Chunks.held(tables.results(request.workers))
    flat = _flat(schema.empty_table()).schema
    source = arrow_source(flat, length, lambda fields: tables.then(lambda table: table.select(fields)))
    return replace(source, locate=partial(_locate, text)), ["in chunks"] * is_streamed


def _blocks(text: Text) -> Iterator[str]:
    with text.open() as stream:
        while line := stream.readline():
            size = min(_BLOCK_CHARACTERS, (chunks.CHUNK_ROWS - 1) * len(line))
            if not (block := line + stream.read(size) + stream.readline()).isspace():
                yield block


def _parsed(block: str, schema: Any = None) -> Any:
    from pyarrow import json as arrow_json

    if "NaN" in block:  # Python writes it for a blank, though it is not JSON
        block = _UP_TO_NAN.sub(lambda own: own[1] + "null" if own[2] == "NaN" else own[0], block)
    data = block.encode()
    options = arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    return arrow_json.read_json(
        pa.BufferReader(data), options, arrow_json.ParseOptions(explicit_schema=schema)
    )


def _survey(block: str) -> tuple[Any, int]:
    if _NOT_AN_OBJECT.search("\n" + block):  # older Arrow takes `null` for a row, or crashes on it
        raise ValueError("a line is no object")
    table = _parsed(block)
    # Arrow takes text for a time if it can, which would change a label, and depend on where blocks end.
    return pa.schema(_with_text(pa.struct(table.schema), pa.types.is_timestamp)), len(table)


def _with_text(kind: Any, is_unwanted: Any) -> Any:
    """The type with text in place of the unwanted ones, at any depth."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_with_text(field.type, is_unwanted)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(_with_text(kind.value_type, is_unwanted))
    return pa.string() if is_unwanted(kind) else kind


def _table(text: Text, schema: Any, block: str) -> Any:
    try:
        return _flat(checked(_parsed(block, schema)))
    except pa.ArrowException as error:
        raise bad_file(f"{text.content.title} cannot be read as JSON Lines: {error}.") from error


def _flat(table: Any) -> Any:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def _lines(text: Text) -> Iterator[tuple[int, str]]:
    with text.open() as stream:
        yield from ((number, line) for number, line in enumerate(stream, 1) if not line.isspace())


def _locate(text: Text, row: int) -> str:
    found = next(itertools.islice(_lines(text), row, None), None)
    return f"{f'line {found[0]}' if found else f'row {row}'} of {text.content.title}"


def _fault(text: Text) -> InputError | None:
    """Slow, but it names the line."""
    seen: dict[str, tuple[str, int]] = {}
    for number, line in _lines(text):
        where = f"Line {number} of {text.content.title}"
        try:
            kinds = list(_kinds("", record := json.loads(line)))
        except (ValueError, RecursionError) as error:
            fault = (
                f"is not valid JSON ({getattr(error, 'msg', error)}). The file may be damaged or cut short."
            )
            return bad_file(f"{where} {fault}", line=number)
        if not isinstance(record, dict):
            return bad_file(f"{where} is not a JSON object, as each line must be.", line=number)
        for key, kind in kinds:
            before, first = seen.setdefault(key, (kind, number))
            if kind != before:
                fault = f"has {kind} under {key!r}, but line {first} has {before}"
                return bad_file(f"{where} {fault}. Give it one type, with null for a blank.", line=number)
    return _refused_line(text)


def _refused_line(text: Text) -> InputError | None:
    """One that Python reads and Arrow does not."""

    def is_refused(lines: list[tuple[int, str]]) -> bool:
        try:
            _parsed("".join(line for _, line in lines))
        except pa.ArrowException:
            return True
        return False

    lines = _lines(text)
    for batch in filter(is_refused, iter(lambda: list(itertools.islice(lines, 1000)), [])):
        for number in (own[0] for own in batch if is_refused([own])):
            fault = (
                "has an infinity, a huge number, a repeated key or a broken character, which cannot be read"
            )
            return bad_file(f"Line {number} of {text.content.title} {fault}.", line=number)
    return None


def _kinds(key: str, value: Any) -> Iterator[tuple[str, str]]:
    if value is not None:
        yield key, _KINDS[type(value)]
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _kinds(f"{key}.{name}" if key else name, inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _kinds(f"{key}[]", inner)
