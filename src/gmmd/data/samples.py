"""The steps from what the user gave to checked rows with their labels."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from gmmd.arrays import Floats, Ints
from gmmd.data.coding import choose_columns, learn_coding
from gmmd.data.factors import Factor, code_type
from gmmd.data.labels import Labeller, attached, possible_names
from gmmd.data.pooling import align
from gmmd.data.schema import Schema
from gmmd.data.selection import Selection
from gmmd.data.table import Table
from gmmd.errors import InputError, bad_column, bad_groups, bad_option, flag
from gmmd.io.chunks import HeldRows, Rows
from gmmd.io.names import Finder
from gmmd.io.opening import Opener, members
from gmmd.io.source import Chunk, Source
from gmmd.precomputed import Precomputed, refuse_distances
from gmmd.workers import Workers

_LABELS = {"by": "label", "strata": "stratum", "clusters": "cluster"}


@dataclass(frozen=True)
class Samples:
    """The rows in use, in the order given. There are at least two groups, each of at least two rows."""

    rows: Rows  # under a matrix, their positions in it
    ranges: Floats  # each encoded column's least and greatest value
    schema: Schema | None
    matrix: Precomputed | None
    groups: Factor
    strata: Factor | None
    clusters: Factor | None
    all_ids: Callable[[], Any]  # of the input's rows, or None
    kept: Ints | None  # the places in the input of the rows in use; None if that is all of them
    read: Sequence[str]  # a sentence for each file and join
    rows_left_out: Mapping[str, int]  # reason to count
    blanks: Mapping[Hashable, int] = field(default_factory=dict)  # group to blank cells; empty if none

    def ids(self, rows: Ints) -> list[Hashable]:
        """The IDs of some of the rows in use, or else their places in the input."""
        places, ids = (rows if self.kept is None else self.kept[rows]).tolist(), self.all_ids()
        found = places if ids is None else [ids[place] for place in places]
        return [own.item() if isinstance(own, np.generic) else own for own in found]

    def subset(self, rows: Ints, reason: str) -> Self:
        factors = {name: own.compact(rows) for name, own in vars(self).items() if isinstance(own, Factor)}
        left_out = {**self.rows_left_out, reason: self.rows.count - len(rows)}
        kept = rows if self.kept is None else self.kept[rows]
        return replace(self, rows=self.rows.subset(rows), kept=kept, rows_left_out=left_out, **factors)


def read_samples(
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
    workers: Workers = Workers(),  # noqa: B008 (it is frozen)
) -> Samples:
    if missing not in ("keep", "drop", "raise"):
        raise bad_option(f"{flag('missing')} is 'keep', 'drop' or 'raise', not {missing!r}.")
    columns, exclude = (
        None if columns is None else _as_list(columns),
        [] if exclude is None else _as_list(exclude),
    )
    data, options = attached(data, {"by": by, "strata": strata, "clusters": clusters})
    names = possible_names(*options.values())

    opener, given = Opener(workers, names), members(data, by is not None)
    parts = {
        label: opener(item, layer, obsm, len(given or [0])) for label, item in (given or {0: data}).items()
    }
    table = Table(
        align(parts, None if columns is None else columns + names, exclude), workers, columns, names
    )
    # Pooling has already removed an excluded column that only some of the parts have.
    finders = [Finder(part.names, part.title) for part in parts.values()]
    exclude = [
        name
        for name in exclude
        if table.finder.find_all(name) or not any(own.find_all(name) for own in finders)
    ]

    factors, reserved = _labels(table, options, metadata, opener)
    if by is None:
        factors["by"] = _part_labels(table, given)
    selection = _without_blank_labels(table, factors, missing)
    chosen = factors["by"] if groups is None else selection.choose(factors["by"], _as_list(groups))
    in_use = selection.checked_groups(chosen)

    schema, matrix, ranges, blanks = None, table.first.matrix, np.empty((2, 0)), None
    if matrix is not None:
        if columns is not None or exclude:
            raise bad_option(f"A matrix has no columns for {flag('columns')} or {flag('exclude')} to choose.")
        matrix.check(workers)
        rows: Rows = HeldRows(
            np.arange(table.length)[slice(None) if selection.keep is None else selection.keep], workers
        )
    else:
        repeats = _label_columns(table) if by is None and columns is None else []
        positions = _candidates(table, columns, exclude, reserved + repeats)
        is_chosen = table.is_bare or columns is not None
        schema, judge = choose_columns(table, positions, factors["by"].codes, is_chosen, clusters is not None)
        schema = replace(schema, left_out={**schema.left_out, **dict.fromkeys(repeats, "names the groups")})
        if (
            len(parts) == 1
            and columns is None
            and table.length == len(schema.names)
            and table.is_plain[schema.positions].all()
        ):
            refuse_distances(table.read(schema.positions).then(Chunk.matrix).results(workers))
        schema, rows, ranges, blanks = learn_coding(table, schema, judge, selection, missing)
        in_use = _after_dropping(selection, chosen, in_use) if missing == "drop" else in_use

    design = [
        factors[name].compact(selection.keep) if name in factors else None for name in ("strata", "clusters")
    ]
    kept = None if selection.keep is None else np.flatnonzero(selection.keep).astype(np.int32)
    counts = (
        {}
        if blanks is None
        else dict(zip(in_use.labels, np.bincount(in_use.codes, blanks).astype(int).tolist(), strict=True))
    )
    return Samples(
        rows,
        ranges,
        schema,
        matrix,
        in_use,
        design[0],
        design[1],
        table.id_reader(),
        kept,
        opener.notes,
        selection.left_out,
        counts,
    )


def _as_list(names: Any) -> list[Any]:
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def _labels(
    table: Table, options: dict[str, Any], metadata: Any, opener: Opener
) -> tuple[dict[str, Factor], list[str]]:
    """The factor of each option that was given, and the columns that hold them or the IDs of a join."""
    joined, keys = None, list[str]()
    if metadata is not None:
        from gmmd.data.joins import join

        source = opener(metadata)
        source = replace(source, title="the metadata") if source.title == Source.title else source
        metadata = Table({0: source}, table.workers, [], table.label_names)
        joined, keys, note = join(table, metadata, possible_names(options["strata"], options["clusters"]))
        opener.notes.append(note)
    labeller = Labeller(table, metadata, joined)
    factors = {name: labeller.factor(name, given) for name, given in options.items() if given is not None}
    if metadata is not None and not labeller.used:
        raise bad_option(f"{flag('metadata')} is not used. Name one of its columns in {flag('by')}.")
    # Beside an AnnData's matrix, a label may have the name of a gene without being it.
    return factors, [] if table.obs and table.first.is_array else keys + labeller.used


def _part_labels(table: Table, given: Mapping[Hashable, Any] | None) -> Factor:
    if given is None or (len(given) == 1 and table.first.locate):
        raise bad_groups(
            f"Say which rows make a group: give {flag('by')} a column's name or one label for each row, "
            "or give one table for each group."
        )
    codes = np.arange(len(given), dtype=code_type(len(given)))
    return Factor(None, codes.repeat(list(map(sum, table.lengths.values()))), list(given))


def _without_blank_labels(table: Table, factors: Mapping[str, Factor], missing: str) -> Selection:
    selection = Selection()
    for option, factor in factors.items():
        if (has_blank := factor.codes.min() < 0) and missing == "raise":
            where = table.place(int(factor.codes.argmin()))
            advice = f"Set {flag('missing')} to 'keep' or 'drop' to leave such rows out."
            raise InputError(
                f"The label for {flag(option)} is blank at {where}. {advice}",
                "cell",
                column=factor.name,
                place=where,
            )
        if has_blank:
            selection.drop(factor.codes < 0, f"with a blank {_LABELS[option]}")
    return selection


def _label_columns(table: Table) -> list[str]:
    """The columns that only repeat each part's own name, as `groupby` leaves them."""
    if list(table.parts) == list(range(len(table.parts))) or table.first.is_array:
        return []

    def repeating(chunk: Any, label: Hashable) -> set[int]:
        columns = enumerate(map(chunk.column, range(len(chunk.slots))))
        return {
            j
            for j, own in columns
            if all(str(cell) == str(label) for cell in own.iloc[:1]) and own.nunique() < 2
        }

    found = set(range(len(table.names)))
    for own in table.read(np.arange(len(table.names))).then(repeating, table.owners()).results(table.workers):
        if not (found := found & own):
            break
    return [table.names[j] for j in sorted(found)]


def _candidates(
    table: Table, columns: list[Any] | None, exclude: Sequence[Any], reserved: Sequence[str]
) -> Ints:
    """The positions of the columns that the options allow. Those `reserved` are never compared."""
    taken = {position for name in reserved if (position := table.finder.find(name)) is not None}
    unwanted = taken | set(table.finder.require_all(exclude, "exclude"))
    if columns is None:
        return np.delete(np.arange(len(table.names)), list(unwanted))
    named = dict.fromkeys(table.finder.require_all(columns, "columns"))
    for name in (table.names[position] for position in named.keys() & taken):
        fault = (
            f"holds the groups, the design or the IDs of a join, so it cannot also be in {flag('columns')}"
        )
        raise bad_column(f"Column {name!r} {fault}.", column=name)
    return np.array([position for position in named if position not in unwanted], np.intp)


def _after_dropping(selection: Selection, groups: Factor, before: Factor) -> Factor:
    """The groups once incomplete rows are gone, none of which may vanish unnoticed."""
    remaining = set(groups.compact(selection.keep).labels)
    for label in (label for label in before.labels if label not in remaining):
        advice = f"Set {flag('missing')} to 'keep', or leave out the blank columns with {flag('exclude')}."
        raise bad_groups(f"Every row of group {label!r} has a blank. {advice}")
    return selection.checked_groups(groups)
