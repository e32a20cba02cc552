"""Several tables, one for each group, as one table."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gmmd.arrays import is_sparse
from gmmd.errors import InputError
from gmmd.limits import check_limit
from gmmd.precomputed import Precomputed
from gmmd.tables.chunks import Chunks
from gmmd.tables.names import Finder, called, flag, fold
from gmmd.tables.table import Table, is_pandas

Parts = Mapping[Hashable, Table]


def align(parts: Parts, wanted: Sequence[Any] | None, excluded: Sequence[Any]) -> dict[Hashable, Table]:
    """The parts with the same columns in the same order. Only those in use must be in all of them."""
    for label, part in parts.items():
        if isinstance(part.values, Precomputed):
            raise InputError("Give one matrix of all the rows, with `by=` to say which group each is in.")
        if not part.length and not isinstance(part.values, Chunks):
            raise InputError(f"Group {label!r} has no rows.")
    named = {label: part for label, part in parts.items() if part.named}
    if len(named) < len(parts) or all(part.plain and len(part.names) == 1 for part in parts.values()):
        _check_widths(parts)
        if all(part.plain and len(part.names) == 1 for part in named.values()):
            return dict(parts)
    names = _common_names(named, wanted, excluded)
    return {label: _with_columns(part, names) for label, part in parts.items()}


def _check_widths(parts: Parts) -> None:
    (first, one), *others = parts.items()
    for label, other in others:
        if len(other.names) != len(one.names):
            raise InputError(
                f"Group {first!r} has {len(one.names):,} columns, "
                f"but group {label!r} has {len(other.names):,}."
            )


def _common_names(parts: Parts, wanted: Sequence[Any] | None, excluded: Sequence[Any]) -> Sequence[str]:
    first = next(iter(parts.values()))
    if all(part.names == first.names for part in parts.values()):
        return first.names
    finders = {label: Finder(part.names, _title(label, part)) for label, part in parts.items()}
    chosen, unwanted = {fold(name) for name in wanted or ()}, {fold(name) for name in excluded}
    for label, part in parts.items():
        for name in part.names:
            if called(name) & unwanted or (wanted is not None and not called(name) & chosen):
                continue
            for finder in finders.values():
                if finder.find(name) is None:
                    raise InputError(
                        f"Column {name!r} is in {_title(label, part)}, but not in {finder.title}. "
                        f"Rename it, or leave it out with {flag('exclude')}."
                    )
    return [name for name in first.names if all(f.find(name) is not None for f in finders.values())]


def _title(label: Hashable, part: Table) -> str:
    return f"group {label!r}" if part.title == Table.title else part.title


def _with_columns(part: Table, names: Sequence[str]) -> Table:
    if part.names == names or not part.named:
        return replace(part, names=names)
    finder = Finder(part.names, part.title)
    positions = [finder.require(name, "columns") for name in names]
    return replace(part, values=_take_columns(part.values, positions), names=names)


def _take_columns(values: Any, positions: list[int]) -> Any:
    if isinstance(values, Chunks):
        return replace(values, read=lambda: values.apply(_take_columns, itertools.repeat(positions)))
    return values.iloc[:, positions] if is_pandas(values) else values[:, positions]


def pool(parts: Parts) -> Table:
    """Aligned parts, one after another."""
    tables = list(parts.values())
    first = tables[0]
    length = sum(table.length for table in tables)
    check_limit("rows", length)
    ids = labels = None
    if all(table.ids is not None for table in tables):
        ids = list(itertools.chain.from_iterable(table.ids for table in tables))
    own_labels = {label: part.labels for label, part in parts.items() if part.labels is not None}
    if len(own_labels) == len(parts):
        labels = pool(align(own_labels, [], []))
    values = stack([table.values for table in tables])
    plain = all(table.plain for table in tables)
    return Table(
        values,
        length,
        first.names,
        ids,
        first.id_name,
        first.ids_chosen,
        labels,
        plain,
        locate=partial(_locate, parts),
    )


def _locate(parts: Parts, row: int) -> str:
    for label, part in parts.items():
        if row < part.length:
            return part.place(row) if part.locate else f"{part.place(row)} of group {label!r}"
        row -= part.length
    raise IndexError(row)


def stack(blocks: list[Any]) -> Any:
    if all(type(block) is np.ndarray for block in blocks):
        return np.concatenate(blocks)
    if isinstance(blocks[0], Chunks):
        return _stack_chunks(blocks)
    if any(is_sparse(block) for block in blocks):
        from gmmd.tables import sparse

        if any(is_pandas(block) for block in blocks):
            raise InputError("Sparse matrices cannot be pooled with frames. Give every group in one form.")
        return sparse.stack(blocks)
    return _stack_frames(blocks)


def _stack_frames(blocks: list[Any]) -> Any:
    import warnings

    import pandas as pd

    frames = [pd.DataFrame(block).set_axis(range(block.shape[1]), axis=1) for block in blocks]
    with warnings.catch_warnings():
        # pandas 2 warns that a column all blank in one frame will count towards the type; either will do.
        warnings.simplefilter("ignore", FutureWarning)
        pooled = pd.concat(frames, ignore_index=True)
    for position, dtype in enumerate(frames[0].dtypes):
        # Categories that differ between the frames are lost, and numbers as categories would become numbers.
        if dtype.name == "category" and all(frame[position].dtype.name == "category" for frame in frames):
            pooled[position] = pooled[position].astype("category")
    return pooled


def _stack_chunks(blocks: list[Chunks]) -> Chunks:
    starts = np.cumsum([0] + [sum(block.lengths) for block in blocks])
    return Chunks(
        lambda: itertools.chain.from_iterable(block.read() for block in blocks),
        sum(block.count for block in blocks),
        any(block.dask for block in blocks),
        [length for block in blocks for length in block.lengths],
        stack([block.sample for block in blocks]),
        np.concatenate([block.sample_index + start for block, start in zip(blocks, starts, strict=False)]),
    )
