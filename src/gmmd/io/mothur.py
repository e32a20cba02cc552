"""mothur's shared files, whose first columns are `label`, `Group` and `numOtus`."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from gmmd.errors import bad_file, flag, listing, unknown
from gmmd.io import delimited
from gmmd.io.content import Content, Request
from gmmd.io.names import fold
from gmmd.io.source import Source
from gmmd.io.text import Text
from gmmd.workers import Workers

_COUNT = r"num(otus|asvs|phylos|taxa)"
_SEVERAL = "which are different clusterings of the same samples"


def is_shared(request: Request, lines: list[str]) -> bool:
    is_header = lines and re.match(rf"label[ \t]+group[ \t]+{_COUNT}\s", lines[0], re.IGNORECASE)
    return bool(is_header) and not request.is_inner


def read_shared(request: Request) -> tuple[Source, list[str]]:
    """The rows of one label. Each has its own number of OTUs, and may have its own line of names."""
    title, text = request.content.title, Text.of(request.content, request.file.encoding)
    with text.open() as stream:
        firsts = [(line.split(None, 1) or [""])[0] for line in stream]
    labels = [label for label in dict.fromkeys(firsts) if label not in ("", firsts[0])]
    if (wanted := request.file.sheet) is None and len(labels) > 1:
        raise bad_file(
            f"{title} has the labels {listing(labels, 20)}, {_SEVERAL}. Choose one with {flag('sheet')}."
        )
    if wanted is not None and str(wanted) not in labels:
        raise unknown("label", wanted, "sheet", labels, title)
    if len(labels) < 2:
        return delimited.read(request)
    start = firsts.index(str(wanted))
    header = max(place for place in range(start) if firsts[place] == firsts[0])
    with text.open() as stream:  # the other lines stay as empty ones, so that each keeps its number
        kept = [
            line.split() if place == header or firsts[place] == str(wanted) else []
            for place, line in enumerate(stream)
        ]
    names = kept[header][: len(kept[start])]
    lines = ["\t".join(fields) for fields in (names, *[[]] * header, *kept[header + 1 :])]
    file, content = (
        replace(request.file, sep="\t", encoding="utf-8"),
        Content(title, "\n".join(lines).encode()),
    )
    source, details = delimited.read(replace(request, file=file, content=content))
    return source, [*details, f"label {wanted}"]


def counts_only(source: Source, workers: Workers) -> tuple[Source, str] | None:
    """If any table is laid out as a shared file: its OTUs, with `Group` as the rows' IDs, and a note."""
    names = list(map(fold, source.names[:4]))
    last = next((j for j, name in enumerate(names) if re.fullmatch(_COUNT, name)), 0)
    if "label" not in names[:last]:
        return None
    chosen = [names.index(name) for name in ("label", "group") if name in names[:last]]
    pieces = source.read(np.array(chosen)).then(
        lambda chunk: [chunk.column(j).tolist() for j in range(len(chosen))]
    )
    labels, *groups = (
        [cell for piece in own for cell in piece] for own in zip(*pieces.results(workers), strict=True)
    )
    if len(distinct := list(dict.fromkeys(map(str, labels)))) > 1:
        raise bad_file(
            f"There are the labels {listing(distinct, 20)} in {source.title}, {_SEVERAL}. Keep the rows of one."
        )
    counts = replace(source.select(range(last + 1, len(names := list(source.names)))), is_bare=True)
    if groups and not source.has_chosen_ids:
        name = names[chosen[1]]
        counts = replace(counts, ids=pd.Index(groups[0], dtype=object, name=name), index_names=[name])
    return (
        counts,
        f"The columns {listing(names[: last + 1])} of {source.title} are mothur's own, and are not compared.",
    )
