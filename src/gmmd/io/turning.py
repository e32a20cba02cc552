"""A table with features as rows and samples as columns, as one with samples as rows."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from gmmd.arrays import Floats, stack
from gmmd.errors import InputError, bad_cell, bad_join, listing, pasted
from gmmd.io.frames import is_missing
from gmmd.io.names import fold
from gmmd.io.notation import NO_NUMBER, clean, is_number
from gmmd.io.objects import as_source
from gmmd.io.source import Chunk, Source
from gmmd.workers import Workers

_PROBE_ROWS = 200
_TOTALS = ("total", "totals", "grand total", "sum")
# What the field's tools write about each feature, and may be numbers.
_ABOUT_FEATURES = re.compile(
    r"chr|start|end|strand|(gene )?length|(ncbi |clade )?tax(on|onomy)? ?id|entrez ?(gene)? ?(id)?|"
    r"confidence|taxonomy|consensus ?lineage|total|sum"
)


def measurements(matrix: Any, samples: Sequence[Any], features: Sequence[Any]) -> Source:
    """With no features' names, the columns are numbered."""
    source = as_source(matrix)
    names = list(map(str, features)) or source.names
    return replace(source, names=names, ids=pd.Index(list(map(str, samples)), dtype=object))


def texts_of(cells: Any) -> list[str]:
    cells = (int(own) if isinstance(own, float) and own.is_integer() else own for own in cells.tolist())
    return ["" if is_missing(cell) else clean(str(cell)) for cell in cells]


def are_serial(texts: list[str]) -> bool:
    return all(map(str.isdecimal, texts)) and len(set(texts)) == len(texts)


def first_rows(source: Source, columns: Sequence[int], workers: Workers) -> Chunk:
    chunk: Chunk | None = next(filter(len, source.read(np.array(columns, int)).results(workers)), None)
    if chunk is None:
        raise InputError(f"There are no rows in {source.title}.")
    return chunk.take(np.arange(min(len(chunk), _PROBE_ROWS)))


def turned(
    source: Source, samples: dict[int, str] | None, workers: Workers, known_in: str = ""
) -> tuple[Source, str]:
    """`samples` has the ID of each of their columns. If it is None, they are the numbers after the first."""
    names, others = source.names, [j for j in range(len(source.names)) if j not in (samples or ())]
    first = first_rows(source, others, workers)
    heads = {j: texts_of(first.column(place)) for place, j in enumerate(others)}
    index = first.index if source.ids is None else source.ids
    # An unnamed index of numbers may be only what filtering left behind.
    has_index = bool(source.index_names) and (any(source.index_names) or index.dtype.kind != "i")
    numeric = [j for j in others if are_numbers(heads[j]) and not _ABOUT_FEATURES.fullmatch(fold(names[j]))]
    if 0 in numeric and (samples is None or (are_serial(heads[0]) and not has_index)):
        numeric.remove(0)
    if samples is None:
        samples = {j: names[j] for j in numeric}
    elif numeric:
        raise bad_join(
            f"The columns of {source.title} are samples, but these are missing from {known_in}: "
            f"{listing([names[j] for j in numeric])}. Add them there, with a blank group to leave them out, "
            "or remove the columns."
        )
    about = [j for j in others if j not in samples]
    distinct = [j for j in about if len(set(heads[j])) == len(first)]
    naming = [] if has_index else (distinct or about)[:1]
    matrix, features = _read(source, list(samples), naming, workers)
    total = features.pop() if features and fold(features[-1]) in _TOTALS else ""
    matrix = matrix[:, :-1] if total else matrix
    said = (
        f"{len(samples):,} samples of {matrix.shape[1]:,} features"
        + f", without the row {total!r}" * bool(total)
    )
    if unused := [names[j] for j in about if j not in naming]:
        said += f", without the column{'s' * (len(unused) > 1)} {listing(unused, 12)}"
    if totals := {own.rpartition("|")[0] for own in features}.intersection(filter(None, features)):
        said += f"; totals such as {min(totals)!r} are compared as well as their parts"
    return replace(measurements(matrix, list(samples.values()), features), title=source.title), said


def are_numbers(texts: list[str]) -> bool:
    filled = list(islice((text for text in texts if text.lower() not in NO_NUMBER), 20))
    return 2 * sum(map(is_number, filled)) > len(filled)


def _read(source: Source, samples: list[int], naming: list[int], workers: Workers) -> tuple[Any, list[str]]:
    """A row for each sample, and the features' names. What was too large to hold becomes sparse."""
    from scipy.sparse import csr_array

    chunks, blocks, features, start = source.read(np.array(samples + naming, int)), [], list[str](), 0
    for chunk in filter(len, chunks.results(workers)):
        numbers = _numbers(source, samples, chunk, start)
        blocks.append(numbers if chunks.is_held else csr_array(numbers))
        if naming or (source.index_names and source.ids is None):
            features += texts_of(chunk.column(len(samples)) if naming else chunk.index)
        start += len(chunk)
    matrix = np.ascontiguousarray(stack(blocks).T) if chunks.is_held else stack(blocks).T
    return matrix, features if features or source.ids is None else texts_of(source.ids)


def _numbers(source: Source, samples: list[int], chunk: Chunk, start: int) -> Floats:
    numbers = chunk.padded(np.arange(len(samples)))
    for place in np.flatnonzero(chunk.slots[: len(samples)] < 0).tolist():
        name, texts = source.names[samples[place]], texts_of(chunk.column(place))
        parsed = list(map(source.notation.of_column(texts, name, source.title).number, texts))
        if None in parsed:
            row = parsed.index(None)
            where = source.locate(start + row) if source.locate else f"row {start + row}"
            advice = f"Correct it or, if it is a blank, give {pasted({'na_values': [texts[row]]})}."
            raise bad_cell(
                f"Column {name!r}, {where}, holds {texts[row]!r}, not a number. {advice}", column=name
            )
        numbers[:, place] = parsed
    return numbers
