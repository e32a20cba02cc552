"""Several sources with the same columns in the same order, so that they can be read as one."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from gmmd.errors import bad_column, bad_matrix, flag
from gmmd.io.names import Finder, called, fold
from gmmd.io.source import Source

Parts = Mapping[Hashable, Source]


def align(parts: Parts, wanted: Sequence[Any] | None, excluded: Sequence[Any]) -> Parts:
    """Only the columns in use must be in all of the parts."""
    if len(parts) > 1 and any(part.matrix is not None for part in parts.values()):
        raise bad_matrix("Give one matrix of all the rows, with `by=` to say which group each is in.")
    first, one = next(iter(parts.items()))
    named = {label: part for label, part in parts.items() if part.is_named}
    are_series = all(part.is_bare and len(part.names) == 1 for part in named.values())
    for label, other in parts.items() if are_series or len(named) < len(parts) else ():
        if len(other.names) != len(one.names):
            counts = f"{len(one.names):,} columns, but group {label!r} has {len(other.names):,}"
            raise bad_column(f"Group {first!r} has {counts}.")
    if are_series:
        return parts
    names = _common_names(named, wanted, excluded)
    return {label: _with_columns(part, names) for label, part in parts.items()}


def _common_names(parts: Parts, wanted: Sequence[Any] | None, excluded: Sequence[Any]) -> Sequence[str]:
    first = next(iter(parts.values()))
    if all(part.names == first.names for part in parts.values()):
        return first.names
    titles = [f"group {label!r}" if own.title == Source.title else own.title for label, own in parts.items()]
    finders = [Finder(own.names, title) for own, title in zip(parts.values(), titles, strict=True)]
    chosen, unwanted = set(map(fold, wanted or ())), set(map(fold, excluded))
    for has in finders:
        for name in has.names:
            is_used = not called(name) & unwanted and (wanted is None or called(name) & chosen)
            if is_used and (lacks := next((other for other in finders if other.find(name) is None), None)):
                raise bad_column(
                    f"Column {name!r} is in {has.title}, but not in {lacks.title}. "
                    f"Rename it, or leave it out with {flag('exclude')}.",
                    column=name,
                )
    return [name for name in first.names if all(finder.find(name) is not None for finder in finders)]


def _with_columns(part: Source, names: Sequence[str]) -> Source:
    if part.names == names or not part.is_named:
        return replace(part, names=names)
    return part.select(Finder(part.names, part.title).require_all(names, "columns"), names)


def with_vectors(parts: Parts, entries: Sequence[str] | None = None) -> Parts:
    """With the lists that are written as text spread into these entries; by default, those that some part has."""
    if entries is None:
        several = [part for part in parts.values() if part.is_named] if len(parts) > 1 else []
        entries = [name for part in several for name in part.names if name.endswith("]")]
    if not entries:
        return parts
    from gmmd.io.vectors import spread_text

    return {label: spread_text(part, entries) for label, part in parts.items()}


def still_present(names: Sequence[Any], parts: Parts) -> list[Any]:
    """Without those that only some of the parts have, which aligning has removed."""
    finders = [Finder(part.names, part.title) for part in parts.values()]
    return [name for name in names if len({bool(finder.find_all(name)) for finder in finders}) == 1]
