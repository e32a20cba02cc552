"""The steps from what the user gave to `Samples`."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gmmd.arrays import AnyArray, Ints
from gmmd.errors import InputError
from gmmd.precomputed import Precomputed
from gmmd.samples import Factor, Notes, Samples, Stream
from gmmd.tables import gathering, pooling
from gmmd.tables.cells import CellError, Layout
from gmmd.tables.chunks import Chunks
from gmmd.tables.encoding import Encoder
from gmmd.tables.factors import code_type, compact
from gmmd.tables.features import choose_features, refuse_distances
from gmmd.tables.labels import Labeller, possible_names
from gmmd.tables.names import as_list, flag
from gmmd.tables.selection import Selection
from gmmd.tables.sources import as_table
from gmmd.tables.table import Table

_BLANK_LABEL = {
    "by": "with a blank label",
    "strata": "with a blank stratum",
    "clusters": "with a blank cluster",
}


def to_samples(
    data: Any,
    by: Any = None,
    *,
    metadata: Any = None,
    columns: Any = None,
    exclude: Any = None,
    strata: Any = None,
    clusters: Any = None,
    groups: Any = None,
    missing: str = "keep",
    layer: str | None = None,
    obsm: str | None = None,
) -> Samples:
    """Check and encode the data and their labels. The rows stay in the order given."""
    if missing not in ("keep", "drop", "raise"):
        raise InputError(f"{flag('missing')} is 'keep', 'drop' or 'raise', not {missing!r}.")
    columns, exclude = None if columns is None else as_list(columns), as_list(exclude)
    options = {"by": by, "strata": strata, "clusters": clusters}
    label_names = possible_names(by, strata, clusters)
    if metadata is not None:
        metadata = as_table(metadata)
        metadata = replace(metadata, title="the metadata") if metadata.title == Table.title else metadata

    parts = gathering.split(data, by is not None, layer, obsm)
    if parts is None:
        table = gathering.surveyed({0: as_table(data, layer, obsm)}, label_names, metadata)[0]
    else:
        aligned = pooling.align(parts, None if columns is None else columns + label_names, exclude)
        as_given, parts = parts, gathering.surveyed(aligned, label_names, metadata)
        table = pooling.pool(parts)
        exclude = gathering.still_to_exclude(exclude, table, as_given)
    if not table.length:
        raise InputError(f"There are no rows in {table.title}.")

    reserved: list[str] = []
    read: tuple[str, ...] = ()
    if metadata is not None:
        from gmmd.tables.joins import join

        table, metadata, reserved, read = join(table, metadata, possible_names(strata, clusters))
    labeller = Labeller(table, metadata, parts)
    factors = {name: labeller.factor(name, given) for name, given in options.items() if given is not None}
    if metadata is not None and not labeller.used:
        raise InputError(f"{flag('metadata')} is not used. Name one of its columns in {flag('by')}.")
    selection = Selection()
    for option, factor in factors.items():
        _drop_blank_labels(table, selection, factor, option, missing)
    if by is None:
        factors["by"] = gathering.part_labels(table, parts)
    every_group = factors["by"]
    factors["by"] = selection.choose(every_group, groups)
    group_factor = selection.checked_groups(factors["by"])

    left_out: dict[str, str]
    if isinstance(table.values, Precomputed):
        if columns is not None or exclude:
            raise InputError(f"A matrix has no columns for {flag('columns')} or {flag('exclude')} to choose.")
        rows, encoder, left_out, blanks = table.values.checked(_kept(selection)), None, {}, None
    else:
        repeats = gathering.label_columns(parts) if parts and by is None and columns is None else []
        reserved += labeller.used + repeats
        layout, left_out = choose_features(
            table, every_group.codes, columns, exclude, reserved, clusters is not None
        )
        left_out |= dict.fromkeys(repeats, "names the groups")
        try:
            if parts is None and columns is None:
                refuse_distances(table, layout)
            rows, encoder, blanks = _encode(table, layout, selection, factors["by"], missing)
        except CellError as error:
            raise error.at(table.place(error.row)) from None
        if missing == "drop":
            group_factor = _after_dropping(selection, factors["by"], group_factor)

    streamed = isinstance(rows, Stream)
    design = {name: compact(factors[name], selection.keep) for name in factors.keys() - {"by"}}
    design = {name: _sized(factor, streamed) for name, factor in (design | {"by": group_factor}).items()}
    by_group = {} if blanks is None else dict(zip(factors["by"].labels, blanks.tolist(), strict=True))
    return Samples(
        rows,
        design["by"],
        None if encoder is None else encoder.columns,
        design.get("strata"),
        design.get("clusters"),
        _ids(table, selection),
        Notes(read, left_out, selection.left_out, by_group and {g: by_group[g] for g in group_factor.labels}),
        None if encoder is None else partial(encoder.encode_points, width=len(table.names)),
    )


def _drop_blank_labels(table: Table, selection: Selection, factor: Factor, option: str, missing: str) -> None:
    if factor.codes.min() >= 0:
        return
    if missing == "raise":
        raise InputError(
            f"The label for {flag(option)} is blank at {table.place(int(factor.codes.argmin()))}. "
            f"Set {flag('missing')} to 'keep' or 'drop' to leave such rows out."
        )
    selection.drop(factor.codes < 0, _BLANK_LABEL[option])


def _encode(
    table: Table, layout: Layout, selection: Selection, groups: Factor, missing: str
) -> tuple[AnyArray, Encoder, Ints | None]:
    """The encoded rows, their encoder, and each group's count of blank cells if there are any."""
    if isinstance(table.values, Chunks):
        from gmmd.tables.streams import scan

        return scan(table.values, layout, selection, groups, missing)
    cells = layout.read(table.values, _kept(selection), refuse_blanks=missing == "raise")
    blanks = None
    if cells.any_blank and missing == "drop":
        selection.drop_incomplete(cells.blanks_by_row() > 0)
        cells = layout.read(table.values, _kept(selection))
    elif cells.any_blank:
        codes = groups.codes if selection.keep is None else groups.codes[selection.keep]
        blanks = np.bincount(codes, cells.blanks_by_row(), len(groups.labels)).astype(np.intp)
    encoder = Encoder.for_cells(layout, cells)
    return encoder.encode(cells), encoder, blanks


def _after_dropping(selection: Selection, groups: Factor, before: Factor) -> Factor:
    """The groups once incomplete rows are gone, none of which may vanish unnoticed."""
    remaining = set(compact(groups, selection.keep).labels)
    for label in before.labels:
        if label not in remaining:
            raise InputError(
                f"Every row of group {label!r} has a blank. Set {flag('missing')} to 'keep', or leave out "
                f"the blank columns with {flag('exclude')}."
            )
    return selection.checked_groups(groups)


def _kept(selection: Selection) -> Ints | None:
    return None if selection.keep is None else np.flatnonzero(selection.keep)


def _sized(factor: Factor, streamed: bool) -> Factor:
    """Codes that are safe in arithmetic, or as small as they can be for data larger than memory."""
    dtype = code_type(len(factor.labels)) if streamed else np.intp
    return factor if factor.codes.dtype == dtype else replace(factor, codes=factor.codes.astype(dtype))


def _ids(table: Table, selection: Selection) -> Sequence[Hashable] | Ints | None:
    if table.ids is None:
        return None if selection.keep is None else np.arange(table.length, dtype=np.int32)[selection.keep]
    ids = table.ids.tolist() if hasattr(table.ids, "tolist") else list(table.ids)
    return ids if selection.keep is None else [ids[row] for row in np.flatnonzero(selection.keep).tolist()]
