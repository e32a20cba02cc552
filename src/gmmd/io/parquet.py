"""Parquet: one file, or a folder of them whose subfolders may name columns, as `week=1/` does."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from gmmd.errors import bad_file, listing
from gmmd.io.binary import checked
from gmmd.io.chunks import Chunks, chunk_rows
from gmmd.io.content import Content, Request, expanded, parsing, reading
from gmmd.io.frames import arrow_source

# Gives tables of at most so many rows, with the named columns or else all.
Tables = Callable[[int, list[str] | None], Iterator[Any]]
_BLANK_KEY = "__HIVE_DEFAULT_PARTITION__"
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


class _Part:
    def __init__(self, content: Content, request: Request) -> None:
        from pyarrow import parquet

        self.content, self.use_threads = content, request.workers.threads != 1
        with parsing(content.title, "a Parquet file"):
            file = parquet.ParquetFile(content.seekable())
            self.schema, self.length = file.schema_arrow, file.metadata.num_rows

    def tables(self, step: int, names: list[str] | None) -> Iterator[Any]:
        from pyarrow import parquet

        with parsing(self.content.title, "a Parquet file"):
            # By default a whole row group is buffered, and one may be the whole file.
            file = parquet.ParquetFile(self.content.seekable(), pre_buffer=False, buffer_size=1 << 18)
            for batch in file.iter_batches(step, columns=names, use_threads=self.use_threads):
                yield checked(pa.Table.from_batches([batch]))


def read_file(request: Request) -> tuple[Any, list[str]]:
    part = _Part(request.content, request)
    return _read(request, part.schema, part.length, part.tables)


def _read(request: Request, schema: Any, length: int, tables: Tables) -> tuple[Any, list[str]]:
    def read(fields: list[int]) -> Chunks:
        names, step = [schema.names[j] for j in fields], chunk_rows(width)
        # Arrow picks columns by name, which must then be theirs alone, and takes "a.b" for a part of "a".
        is_clear = len(set(schema.names)) == len(schema) and "." not in "".join(schema.names) and bool(names)
        pieces = Chunks.streamed(lambda: _evenly(tables(step, names if is_clear else None), step))
        return pieces if is_clear else pieces.then(lambda table: table.select(fields))

    with parsing(request.content.title, "a Parquet file"):
        if (first := next(tables(256, None), None)) is None:
            return schema.empty_table(), []
        # A list in each cell makes a row wider than its number of columns.
        lists = [own for own in first.columns if hasattr(own.type, "value_field")]
        width = len(schema) + sum(len(own.combine_chunks().flatten()) // len(own) for own in lists)
        if request.streams(8 * length * width):
            return arrow_source(schema, length, read), ["in chunks"]
        return pa.concat_tables(tables(max(length, 1), None)), []


def _evenly(tables: Iterator[Any], step: int) -> Iterator[Any]:
    """Tables of `step` rows. Where Arrow's own batches end depends on which columns are read."""
    waiting: list[Any] = []
    for table in tables:
        waiting.append(table)
        if sum(map(len, waiting)) >= step:
            whole = pa.concat_tables(waiting)
            yield whole.slice(0, step)
            waiting = [whole.slice(step)]
    if sum(map(len, waiting)):
        yield pa.concat_tables(waiting)


def read_folder(request: Request) -> tuple[Any, list[str]]:
    title, folder = request.content.title, expanded(request.file.path)
    paths, others = _contents(folder, title)
    parts = [_Part(Content(str(Path(title, path)), folder / path), request) for path in paths]
    keys = _partition_keys(paths)
    schema = _common_schema(parts, keys)

    def tables(step: int, names: list[str] | None) -> Iterator[Any]:
        wanted = schema if names is None else pa.schema(map(schema.field, names), schema.metadata)
        for number, part in enumerate(parts):
            stored = names and [name for name in names if name in part.schema.names]
            own = {name: values[number] for name, values in keys.items()}
            yield from map(partial(_conformed, wanted, own), part.tables(step, stored))

    data, details = _read(request, schema, sum(part.length for part in parts), tables)
    said = [f"{len(parts):,} file{'s' * (len(parts) > 1)}"]
    said += [f"partitioned by {listing(list(keys))}"] * bool(keys)
    everywhere = set.intersection(*(set(part.schema.names) for part in parts)) | keys.keys()
    if rare := [name for name in schema.names if name not in everywhere]:
        said.append(f"with {listing(rare)} blank where a file has no such column")
    said += [f"without {listing(others)} (not Parquet)"] * bool(others)
    return data, said + details


def _contents(folder: Path, title: str) -> tuple[list[Path], list[str]]:
    """The Parquet files, with part 2 before part 10, and the names of any others."""
    with reading(title):
        for log, system in _LOGS.items():
            if any(folder.glob(log)):
                fault = f"is a {system} table, whose files may hold deleted rows"
                raise bad_file(f"{title} {fault}. Export it as plain Parquet, or give it as a frame.")
        found = {path.relative_to(folder): _is_parquet(path) for path in _files(folder)}
    if not any(found.values()):
        raise bad_file(f"{title} is a folder with no Parquet files. Name the files in it.")
    paths = sorted(
        found, key=lambda path: [re.sub(r"\d+", lambda n: n[0].zfill(20), own) for own in path.parts]
    )
    return [path for path in paths if found[path]], [str(path) for path in paths if not found[path]]


def _files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if not path.name.startswith((".", "_")) or ("=" in path.name and path.is_dir()):
            yield from _files(path) if path.is_dir() else [path]


def _is_parquet(path: Path) -> bool:
    if path.suffix in (".parquet", ".parq", ".pq"):  # even if it is empty or damaged
        return True
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def _partition_keys(paths: list[Path]) -> dict[str, Any]:
    """Each key's value for each file: numbers if none would lose its spelling, as 007 would."""
    folders = ([own.partition("=") for own in path.parent.parts] for path in paths)
    pairs = [{unquote(key): unquote(value) for key, mark, value in own if mark} for own in folders]
    keys = {}
    for name in dict.fromkeys(name for own in pairs for name in own):
        values = [None if own.get(name) in (_BLANK_KEY, "") else own.get(name) for own in pairs]
        are_numbers = all(value is None or _WHOLE_NUMBER.fullmatch(value) for value in values)
        keys[name] = pa.array(values, pa.string()).cast(pa.int64() if are_numbers else pa.string())
    return keys


def _common_schema(parts: list[_Part], keys: dict[str, Any]) -> Any:
    schema = parts[0].schema
    for part in parts:
        try:
            schema = pa.unify_schemas([schema, part.schema], promote_options="permissive")
        except pa.ArrowException as error:
            raise bad_file(
                f"The columns of {part.content.title} do not fit those before it: {error}."
            ) from error
    fields = [field.with_nullable(True) for field in schema]
    fields += [pa.field(name, values.type) for name, values in keys.items() if name not in schema.names]
    with parsing(parts[0].content.title, "a Parquet file"):
        if not (saved := schema.pandas_metadata):
            return pa.schema(fields)
        # An index saved as a range describes one file, or rows that partitioning has since put in another order.
        saved["index_columns"] = [own for own in saved["index_columns"] if isinstance(own, str)]
    return pa.schema(fields, {"pandas": json.dumps(saved)})


def _conformed(schema: Any, keys: dict[str, Any], table: Any) -> Any:
    stored = dict(zip(table.column_names, table.columns, strict=True))

    def column(field: Any) -> Any:
        if field.name in stored:
            return stored[field.name].cast(field.type)
        if field.name in keys:
            return pa.repeat(keys[field.name], len(table)).cast(field.type)
        return pa.nulls(len(table), field.type)

    return pa.table(list(map(column, schema)), schema=schema)
