"""The one way in: whatever the user gave, as one `Source` or as one for each group."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np

from gmmd.errors import InputError
from gmmd.io.blanks import Markers, blanked
from gmmd.io.content import expanded
from gmmd.io.file import File
from gmmd.io.names import fold
from gmmd.io.objects import as_source, is_frame
from gmmd.io.source import Source
from gmmd.limits import check_limit
from gmmd.workers import Workers

_PATHS = (str, os.PathLike, File)
_DESIGN_NAMES = ["group", "treatment"]  # as mothur calls the columns of a design file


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
        self,
        items: Mapping[Hashable, Any],
        metadata: Any,
        layer: str | None,
        obsm: str | None,
        by: Any,
        markers: Markers,
    ) -> tuple[dict[Hashable, Source], Source | None]:
        """A table is turned if its columns are the IDs of the metadata, or of the labels in `by`."""
        sources = {label: self(item, layer, obsm, share=len(items)) for label, item in items.items()}
        metadata = None if metadata is None else self._metadata(metadata, next(iter(sources.values())))
        tables = {label: own for label, own in sources.items() if own.is_named and not own.is_array}
        if not tables or (metadata is None and not hasattr(by, "keys")) or (metadata and metadata.is_array):
            return sources, metadata
        from gmmd.io import orientation

        if metadata is None:
            keys, known_in = orientation.keys_of_labels(by), "`by=`"
        else:
            keys = list(orientation.keys_in(metadata, range(len(metadata.names)), self.workers))
            known_in = "the metadata" if metadata.title == Source.title else metadata.title
        for label, table in tables.items() if keys else ():
            sources[label] = (
                self._noted(orientation.turned_to_fit(blanked(table, markers), keys, known_in, self.workers))
                or table
            )
        return sources, metadata

    def _metadata(self, item: Any, data: Source) -> Source:
        """mothur's design files may be parted by spaces, and may start with a sample in place of names."""
        metadata = self(item, is_metadata=True)
        if not metadata.is_text or data.ids is None or len(metadata.names) > 2:
            return metadata
        file, is_spaced = item if isinstance(item, File) else File(item), len(metadata.names) == 1
        words = metadata.names[0].split() if is_spaced else list(metadata.names)
        is_settled = file.header is not None or not expanded(file.path).is_file()  # a pipe is read only once
        if is_settled or len(words) < 2 or words == ["0", "1"]:
            return metadata
        has_names = words[0] not in map(str, data.ids)
        if has_names and not (is_spaced and words[0].lower() == "group"):
            return metadata
        self.notes.pop()
        metadata = self(replace(file, sep=" " if is_spaced else file.sep, header=None if has_names else 0))
        return metadata if has_names or len(metadata.names) != 2 else replace(metadata, names=_DESIGN_NAMES)

    def __call__(self, item: Any, layer: str | None = None, obsm: str | None = None, **wishes: Any) -> Source:
        """The wishes are those of a file's `Request`."""
        if isinstance(item, _PATHS):
            from gmmd.io.formats import read

            file = item if isinstance(item, File) else File(item)
            source, note = read(file, layer, obsm, workers=self.workers, labels=self.labels, **wishes)
            self.notes.append(note)
        else:
            source = as_source(item, layer, obsm)
        if not source.is_array and "label" in map(fold, [*source.names[:4], *source.names[-3:]]):
            from gmmd.io.mothur import counts_only

            source = self._noted(counts_only(source, self.workers)) or source
        if source.lists:
            from gmmd.io.vectors import spread

            source = spread(source, self.workers)
        check_limit("columns", len(source.names))
        return source

    def _noted(self, change: tuple[Source, str] | None) -> Source | None:
        if change is None:
            return None
        self.notes.append(change[1])
        return change[0]
