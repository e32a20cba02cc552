"""The one way in: whatever the user gave, as one `Source` or as one for each group."""

import os
from collections.abc import Hashable, Mapping, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from gmmd.errors import InputError
from gmmd.io.file import File
from gmmd.io.objects import as_source, is_frame
from gmmd.io.source import Source
from gmmd.limits import check_limit
from gmmd.workers import Workers

_PATHS = (str, os.PathLike, File)


def members(data: Any, is_labelled: bool) -> dict[Hashable, Any] | None:
    """The tables to pool, by their labels, or None if the data are one table."""
    if not isinstance(data, list | tuple | Mapping):
        return None
    if not data:
        raise InputError("There are no data: give at least two groups.")
    items = list(data.values() if isinstance(data, Mapping) else data)
    is_table = isinstance(items[0], _PATHS) or is_frame(items[0]) or len(getattr(items[0], "shape", ())) == 2
    if is_labelled and not is_table:
        return None  # the rows, or the columns, of one table
    check_limit("groups", len(items))
    labels: Any = data if isinstance(data, Mapping) else range(len(items))
    if not isinstance(data, Mapping) and all(isinstance(item, _PATHS) for item in items):
        labels = _file_labels([os.fspath(item.path if isinstance(item, File) else item) for item in items])
    return dict(
        zip((own.item() if isinstance(own, np.generic) else own for own in labels), items, strict=True)
    )


def _file_labels(paths: list[str]) -> list[str]:
    """The shortest of the files' names that tell them apart: "january" for data/january.csv.gz."""
    files = [PurePath("stdin" if path == "-" else path) for path in paths]
    stems = [PurePath(file.stem if file.suffix in (".gz", ".bz2", ".xz") else file).stem for file in files]
    for names in stems, [file.name for file in files], paths:
        if len(set(names)) == len(names):
            return names
    return [f"{stem} ({number})" for number, stem in enumerate(stems, 1)]


class Opener:
    """Opens files and objects alike, and keeps a sentence on how each file was read."""

    def __init__(self, workers: Workers, labels: Sequence[Any] = ()) -> None:
        self.workers, self.labels, self.notes = workers, labels, list[str]()

    def with_metadata(
        self, items: Mapping[Hashable, Any], metadata: Any, layer: str | None, obsm: str | None
    ) -> tuple[dict[Hashable, Source], Source | None]:
        sources = {label: self(item, layer, obsm, share=len(items)) for label, item in items.items()}
        return sources, None if metadata is None else self(metadata)

    def __call__(
        self, item: Any, layer: str | None = None, obsm: str | None = None, share: int = 1
    ) -> Source:
        if isinstance(item, _PATHS):
            from gmmd.io.formats import read

            file = item if isinstance(item, File) else File(item)
            source, note = read(file, layer, obsm, workers=self.workers, labels=self.labels, share=share)
            self.notes.append(note)
        else:
            source = as_source(item, layer, obsm)
        if source.lists:
            from gmmd.io.vectors import spread

            source = spread(source, self.workers)
        check_limit("columns", len(source.names))
        return source
