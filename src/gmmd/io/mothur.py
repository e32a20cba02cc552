"""mothur's shared files, whose first columns are `label`, `Group` and `numOtus`."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from gmmd.arrays import without
from gmmd.errors import bad_file, flag, listing, unknown
from gmmd.io import delimited
from gmmd.io.content import Content, Request
from gmmd.io.names import fold
from gmmd.io.source import Source
from gmmd.io.text import Text
from gmmd.io.turning import are_numbers, first_rows, texts_of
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
    """If any table has the columns of a shared file: its OTUs, with `Group` as the rows' IDs, and a note."""
    places = {fold(name).replace(" ", ""): j for j, name in reversed(list(enumerate(source.names)))}
    count = next((j for name, j in places.items() if re.fullmatch(_COUNT, name)), None)
    if count is None or "label" not in places:
        return None
    if len(labels := list(dict.fromkeys(_cells(source, places["label"], workers)))) > 1:
        fault = f"There are the labels {listing(labels, 20)} in {source.title}, {_SEVERAL}"
        raise bad_file(f"{fault}. Keep the rows of one.")
    first = first_rows(source, range(len(source.names)), workers)
    words = [
        j for j in np.flatnonzero(first.slots < 0).tolist() if not are_numbers(texts_of(first.column(j)))
    ]
    own = (places[name] for name in ("label", "group", "unnamed:0") if name in places)
    unused = sorted({count, *own, *words})
    otus = source.select(without(np.arange(len(source.names)), unused).tolist())
    otus = replace(otus, is_bare=True, obs=source.select(unused))
    if "group" in places and not source.has_chosen_ids:
        ids = pd.Index(_cells(source, places["group"], workers), dtype=object, name="Group")
        otus = replace(otus, ids=ids, index_names=["Group"])
    names = listing([source.names[j] for j in unused])
    return otus, f"The columns {names} of {source.title} are not OTUs, and are not compared."


def _cells(source: Source, position: int, workers: Workers) -> list[str]:
    chunks = source.read(np.array([position])).results(workers)
    return [text for chunk in chunks for text in texts_of(chunk.column(0))]
