"""The entry for all input: files are read, and anything else goes straight on."""

from __future__ import annotations

import os
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

from gmmd.files.file import File
from gmmd.samples import Samples
from gmmd.tables import to_samples
from gmmd.tables.labels import possible_names
from gmmd.tables.sources import as_table

_PATHS = (str, os.PathLike, File)


def load_samples(data: Any, by: Any = None, *, metadata: Any = None, **options: Any) -> Samples:
    """`gmmd.tables.to_samples`, where the data, each group and the metadata may also be a file."""
    members = _members(data)
    if not (isinstance(data, _PATHS) or members or isinstance(metadata, _PATHS)):
        return to_samples(data, by, metadata=metadata, **options)
    from gmmd.files.formats import read

    labels = possible_names(by, options.get("strata"), options.get("clusters"))
    notes: list[str] = []

    def load(item: Any, **wishes: Any) -> Any:
        if not isinstance(item, _PATHS):
            return item
        loaded, note = read(_as_file(item), labels=labels, **wishes)
        notes.append(note)
        return loaded

    metadata = None if metadata is None else as_table(load(metadata, is_metadata=True))
    join_names = None if metadata is None else metadata.names
    if members:
        data = {name: load(item, join_names=join_names, share=len(members)) for name, item in members.items()}
        if len(data) == 1:
            (data,) = data.values()
    else:
        data = load(data, join_names=join_names)
    samples = to_samples(data, by, metadata=metadata, **options)
    return replace(samples, notes=replace(samples.notes, read=(*notes, *samples.notes.read)))


def _as_file(path: Any) -> File:
    return path if isinstance(path, File) else File(path)


def _members(data: Any) -> Mapping[Hashable, Any] | None:
    """Each group's file by its label, if the data are a list or dict of files."""
    if isinstance(data, Mapping):
        return data if any(isinstance(item, _PATHS) for item in data.values()) else None
    if not isinstance(data, list | tuple) or not data or not all(isinstance(item, _PATHS) for item in data):
        return None
    return dict(zip(_labels([os.fspath(_as_file(item).path) for item in data]), data, strict=True))


def _labels(paths: list[str]) -> list[str]:
    """The shortest of the files' names that tell them apart: "january" for data/january.csv.gz."""
    from pathlib import PurePath

    files = [PurePath("stdin" if path == "-" else path) for path in paths]
    stems = [PurePath(file.stem if file.suffix in (".gz", ".bz2", ".xz") else file).stem for file in files]
    for names in stems, [file.name for file in files], paths:
        if len(set(names)) == len(names):
            return names
    return [f"{stem} ({number})" for number, stem in enumerate(stems, 1)]
