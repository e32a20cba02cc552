"""Whether a table's samples are its columns, which the IDs of the metadata or of the labels show."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gmmd.arrays import has_fractions
from gmmd.errors import bad_join, flag
from gmmd.io.frames import is_default
from gmmd.io.names import fold
from gmmd.io.notation import clean, is_number
from gmmd.io.source import Source
from gmmd.io.turning import are_serial, first_rows, texts_of, turned
from gmmd.precomputed import as_r_name
from gmmd.workers import Workers

_MOST_IDS = 100_000  # of a longer table only these are looked at, which spares ordinary joins the time
_MOST_ABOUT = 12  # columns that say what a feature is
_AROUND_ID = re.compile(r".*[/\\]|(\.sorted)?\.(bam|sam|cram)$|_profile$")  # from featureCounts and MetaPhlAn


class Key(NamedTuple):
    """An index or a column that could hold IDs."""

    name: str | None
    ids: list[str]

    def is_called_like(self, other: "Key") -> bool:
        is_named = self.name is not None and not self.name.startswith("Unnamed: ")
        return is_named and fold(self.name) == fold(other.name)


def keys_in(source: Source, columns: Sequence[int], workers: Workers) -> Iterator[Key]:
    """The index, and those of these columns that are mostly different values and no measurements."""
    first, chosen = first_rows(source, columns, workers), []
    for place, j in enumerate(columns):
        is_measured = j > 0 and first.slots[place] >= 0 and has_fractions(first.matrix([place])).any()
        if not is_measured and 2 * len(set(texts_of(first.column(place)))) > len(first):
            chosen.append(j)
    index, cells, count = list[str](), [list[str]() for _ in chosen], 0
    for chunk in source.read(np.array(chosen, int)).results(workers):
        if source.index_names and source.ids is None:
            index += texts_of(chunk.index[:_MOST_IDS])
        for place, own in enumerate(cells):
            own += texts_of(chunk.column(place).iloc[:_MOST_IDS])
        if (count := count + len(chunk)) >= _MOST_IDS:
            break
    if index := index if source.ids is None else texts_of(source.ids[:_MOST_IDS]):
        yield Key(next(iter(source.index_names), None), index)
    yield from (Key(source.names[j], own) for j, own in zip(chosen, cells, strict=True))


def keys_of_labels(labels: Any) -> list[Key]:
    """Of labels that are given by ID."""
    if isinstance(labels, Mapping) and all(own is None or np.isscalar(own) for own in labels.values()):
        return [Key(None, texts_of(pd.Index(list(labels)[:_MOST_IDS])))]
    if isinstance(labels, pd.Series | pd.DataFrame) and not is_default(labels.index):
        return [Key(None, texts_of(labels.index[:_MOST_IDS]))]
    return []


def turned_to_fit(source: Source, keys: list[Key], title: str, workers: Workers) -> tuple[Source, str] | None:
    """The source turned, and a note, if one of the keys in `title` matches its columns and none its rows."""
    key, samples = max(((own, _named_by(source.names, own)) for own in keys), key=lambda pair: len(pair[1]))
    if len(samples) < 2 or not _are_samples(source, samples, key, keys, title, workers):
        return None
    found, said = turned(source, samples, workers, title)
    if key.name is not None:  # so that the join is to the same key
        found = replace(found, ids=found.ids.rename(key.name), index_names=[key.name])
    return found, f"Turned {source.title}, whose columns are the IDs in {title}: {said}."


def _named_by(names: Sequence[str], key: Key) -> dict[int, str]:
    """The ID of each column that has one."""
    spellings = {own: own for own in key.ids if own}
    if any("." in name or name.startswith("X") for name in names):
        in_r = {own: as_r_name(own) for own in spellings}
        counts = Counter(in_r.values())
        spellings = {name: own for own, name in in_r.items() if counts[name] == 1} | spellings
    found = (spellings.get(clean(name)) or spellings.get(_AROUND_ID.sub("", name)) for name in names)
    return {j: own for j, own in enumerate(found) if own}


def _are_samples(
    source: Source, samples: dict[int, str], key: Key, keys: list[Key], title: str, workers: Workers
) -> bool:
    """Numbers match by chance, since many tables count their rows or columns. So may a few short names."""
    others = [j for j in range(len(source.names)) if j not in samples]
    are_numbers = all(is_number(source.names[j]) for j in samples)
    if are_numbers and len(others) > _MOST_ABOUT + len(samples):
        return False
    is_sure, shared = not are_numbers and 2 * len(samples) > len(key.ids), {fold(own.name) for own in keys}
    others = [j for place, j in enumerate(others) if place < _MOST_ABOUT or fold(source.names[j]) in shared]
    rows, is_unclear = list(keys_in(source, others, workers)), False
    for ours, known in ((ours, known) for ours in rows for known in keys):
        ids = set(ours.ids)
        if 2 * len(found := ids.intersection(known.ids)) > len(ids):
            fits_better = are_numbers and len(found) + (found == ids) > len(samples)
            if fits_better or source.has_chosen_ids or ours.is_called_like(known):
                return False
            if not all(map(is_number, found)):
                return False
            is_unclear = not is_sure
    if is_unclear:
        raise bad_join(
            f"The IDs in {title} match both the rows and the columns of {source.title}. If its rows are the "
            f"samples, name their IDs in {flag('id_column')}; if not, give the rows names that are not numbers."
        )
    return is_sure or any(map(_names_features, rows))


def _names_features(key: Key) -> bool:
    return not is_number(key.name or "") and (are_serial(key.ids) or not any(map(is_number, key.ids[:20])))
