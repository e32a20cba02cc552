"""QIIME 2's artifacts, and its metadata files."""

import re
import zipfile
from dataclasses import replace
from typing import Any

import pandas as pd

from gmmd.errors import InputError, bad_file, bad_matrix, listing
from gmmd.io.content import Content, Request, parsing
from gmmd.io.frames import frame_source
from gmmd.io.header import Record
from gmmd.io.names import fold
from gmmd.io.notation import BLANKS, clean, is_number
from gmmd.io.source import Source
from gmmd.io.text import Text

ARTIFACT_START = (
    rb"PK\x03\x04.{26}[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/"  # a ZIP of a folder named by a UUID
)
_HEADER = re.compile(
    r' *"? *(?:(?i:id|(?:sample|feature)[ -]?id)|#Sample ?ID|#OTU ?ID|sample_name) *"? *(?P<sep>[\t,;])'
)
_COMMENT = re.compile(r' *"?\s*#')
_INSDC = {"not applicable", "missing", "not collected", "not provided", "restricted access"}
_DIRECTIVES = {
    "#q2:types": ["categorical", "numeric"],
    "#q2:missing": ["blank", "INSDC:missing", "no-missing"],
}


def read_artifact(request: Request) -> tuple[Request, list[str]]:
    title, file = request.content.title, request.file
    with parsing(title, "a QIIME 2 artifact"), zipfile.ZipFile(request.content.seekable()) as archive:
        root = archive.namelist()[0].partition("/")[0]
        kind = re.findall(r"(?m)^type: *(.*\S)", archive.read(f"{root}/metadata.yaml").decode())[0].strip(
            "'\""
        )
        if kind.startswith("FeatureTable["):
            name = "feature-table.biom"
        elif kind.partition(" ")[0] == "DistanceMatrix":
            if file.kind == "gram":
                raise bad_matrix(f"{title} holds distances, not kernel values.")
            name, file = "distance-matrix.tsv", replace(file, kind="distances", sep="\t", header=1)
        else:
            fault = (
                f"is a QIIME 2 artifact of type {kind}. Only a FeatureTable or a DistanceMatrix can be read."
            )
            raise bad_file(f"{title} {fault}")
        content = Content(title, archive.read(f"{root}/data/{name}"))
    return replace(request, file=replace(file, encoding="utf-8"), content=content), [kind]


def _header(lines: list[str]) -> tuple[int, str] | None:
    """Its place among the lines, and its separator."""
    for place, line in enumerate(lines):
        if found := _HEADER.match(line):
            return place, found["sep"]
        if line.strip(' \t\n",;') and not _COMMENT.match(line):
            break
    return None


def is_metadata(request: Request, lines: list[str]) -> bool:
    """Many ordinary tables start with `id`, so as data a file must show more than that."""
    file = request.file
    if file.kind != "table" or file.header is not None or file.decimal or file.thousands or file.stream:
        return False
    if (found := _header(lines)) is None or file.sep not in (None, found[1]):
        return False
    (place, sep), below = found, lines[found[0] + 1 :]
    comments = list(filter(_COMMENT.match, below))
    if any(line.lstrip(' "').startswith("#q2:") for line in comments):
        return True
    if sep != "\t" or file.sep is not None:
        return False
    names, *rows = Text.of(request.content, file.encoding).records(lines[place:], sep)
    if any(_extra(row, len(names.fields)) for row in rows if not _is_comment(row)):
        return False  # as when R gives its row names no heading
    short = [row for row in rows if len(row.fields) < len(names.fields)]
    is_qiimes_own = bool(
        re.search(r"[#-]", names.fields[0])
    )  # R's users write SampleID too, and NA for a blank
    return any(map(_is_comment, short)) or (
        request.is_metadata and (is_qiimes_own or bool(short or comments))
    )


def _is_comment(record: Record) -> bool:
    return record.fields[0].lstrip().startswith("#")


def _extra(record: Record, width: int) -> bool:
    return any(map(str.strip, record.fields[width:]))


def read_metadata(request: Request) -> tuple[Source, list[str]]:
    title, text = request.content.title, Text.of(request.content, request.file.encoding)
    skipped, sep = _header(text.head()) or (0, "\t")
    with text.open(skipped) as stream:
        header, *records = text.records(stream, sep, skipped)
    names, rows = list(map(clean, header.fields)), [own for own in records if not _is_comment(own)]
    if not rows:
        raise InputError(f"{title} has column names but no rows.")
    if (last := records[-1]).fields[-1].endswith("\n"):
        raise bad_file(
            f"Line {last.line} of {title} has a quotation mark that is never closed.", line=last.line
        )
    if long := next((row for row in rows if _extra(row, len(names))), None):
        fault = f"has {len(long.fields)} fields, but the table has {len(names)}"
        raise bad_file(f"Line {long.line} of {title} {fault}.", line=long.line)
    types, schemes = _directives(records, title)
    labels, columns, with_na = set(map(fold, request.labels)), list[Any](), []
    for j, name in enumerate(names):
        cells = _column(rows, j, name, types.get(j), schemes.get(j), title)
        is_label = fold(name) in labels
        with_na += [f"{own!r} as a value of {name!r}" for own in sorted(BLANKS & {*cells}) if is_label]
        if name or any(cells):
            dtype = "category" if types.get(j) == "categorical" and not is_label else object
            columns.append(pd.Series(cells, name=name or f"Unnamed: {j}", dtype=dtype))
    comments = sum(_is_comment(own) and "#q2:" not in own.fields[0] for own in records)
    counts = {"comment": comments, "short row": sum(len(row.fields) < len(names) for row in rows)}
    details = [f"{count:,} {what}{'s' * (count > 1)}" for what, count in counts.items() if count]
    lines, source = [row.line for row in rows], frame_source(pd.concat(columns, axis=1))
    return replace(source, locate=lambda row: f"line {lines[row]} of {title}"), details + with_na


def _directives(records: list[Record], title: str) -> list[dict[int, str]]:
    """The columns' types, and their schemes for missing values."""
    found: dict[str, dict[int, str]] = {name: {} for name in _DIRECTIVES}
    for record in (own for own in records if own.fields[0].lstrip().startswith("#q2:")):
        name, where = record.fields[0].split()[0], f"Line {record.line} of {title}"
        if name not in found:
            raise bad_file(f"{where} has {name!r}, but the directives are {listing(list(found))}.")
        for j, field in enumerate(record.fields[1:], 1):
            if (word := field.strip().lower()) and word not in map(str.lower, _DIRECTIVES[name]):
                raise bad_file(f"{where} has {field!r}, but {name} takes {listing(_DIRECTIVES[name])}.")
            found[name][j] = word
    return list(found.values())


def _column(
    rows: list[Record], j: int, name: str, kind: str | None, scheme: str | None, title: str
) -> list[Any]:
    blanks = (
        {""} | (_INSDC if scheme == "insdc:missing" else set()) | (BLANKS if kind == "numeric" else set())
    )
    texts = [clean(row.fields[j]) if j < len(row.fields) else "" for row in rows]
    for row, text in zip(rows, texts, strict=True) if kind == "numeric" or scheme == "no-missing" else ():
        where = f"Column {name!r}, line {row.line} of {title},"
        if text in blanks and scheme == "no-missing":
            raise bad_file(f"{where} is blank, but #q2:missing says no-missing.", line=row.line)
        if text not in blanks and kind == "numeric" and not is_number(text):
            raise bad_file(f"{where} holds {text!r}, but #q2:types says numeric.", line=row.line)
    return [None if text in blanks else text for text in texts]
