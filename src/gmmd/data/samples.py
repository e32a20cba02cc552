"""The steps from what the user gave to checked rows with their labels."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gmmd.arrays import Ints
from gmmd.data.choosing import candidates, choose_columns
from gmmd.data.coding import Coded, encode_columns
from gmmd.data.factors import Factor
from gmmd.data.labels import Labeller, possible_names
from gmmd.data.pooling import align, still_present
from gmmd.data.selection import Selection
from gmmd.data.table import Table
from gmmd.errors import bad_option, flag
from gmmd.io.chunks import HeldRows
from gmmd.io.dask import attached
from gmmd.io.opening import Opener, members
from gmmd.precomputed import Precomputed
from gmmd.workers import Workers


@dataclass(frozen=True)
class Samples(Coded):
    """The rows in use, in the order given. There are at least two groups, each of at least two rows."""

    matrix: Precomputed | None  # if there is one, the rows are positions in it, and there is no schema
    kept: Ints | None  # the places in the input of the rows in use; None if that is all of them
    rows_left_out: Mapping[str, int]  # reason to count
    read_ids: Callable[[], Any]  # gives those of the input's rows, or None
    read: Sequence[str]  # a sentence for each file and join
    groups: Factor
    strata: Factor | None
    clusters: Factor | None

    def ids(self, rows: Ints) -> list[Hashable]:
        """The IDs of some of the rows in use, or else their places in the input."""
        places, ids = (rows if self.kept is None else self.kept[rows]).tolist(), self.read_ids()
        if ids is None or isinstance(ids, tuple):
            return [place if ids is None else ids[place] for place in places]
        return list(ids[places].tolist())

    def subset(self, rows: Ints, reason: str) -> Self:
        factors: Any = {key: own.compact(rows) for key, own in vars(self).items() if isinstance(own, Factor)}
        left_out = {**self.rows_left_out, reason: self.rows.count - len(rows)}
        kept = rows if self.kept is None else self.kept[rows]
        return replace(self, rows=self.rows.subset(rows), kept=kept, rows_left_out=left_out, **factors)


def read_samples(
    data: Any,
    by: Any = None,
    *,
    metadata: Any = None,
    columns: Any = None,
    exclude: Any = (),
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
    columns, exclude = _as_list(columns), _as_list(exclude) or []
    data, labels = attached(data, {"by": by, "strata": strata, "clusters": clusters})
    names = possible_names(*labels.values())

    opener, items = Opener(workers, names), members(data, by is not None) or {None: data}
    sources, metadata = opener.with_metadata(items, metadata, layer, obsm)
    table = Table(align(sources, columns and columns + names, exclude), workers, columns, names)

    labeller = Labeller(table, metadata, labels)
    factors = labeller.factors()
    selection = Selection(table, factors, _as_list(groups), missing)

    if (matrix := table.first.matrix) is None:
        positions = candidates(table, columns, still_present(exclude, sources), labeller.reserved)
        chosen = choose_columns(table, positions, factors["by"], columns is not None, clusters is not None)
        coded = encode_columns(table, *chosen, selection)
    elif columns is not None or exclude:
        raise bad_option(f"A matrix has no columns for {flag('columns')} or {flag('exclude')} to choose.")
    else:
        matrix.check(workers)
        rows = HeldRows(np.arange(table.length) if selection.keep is None else selection.kept(), workers)
        coded = Coded(rows, None, np.empty((2, 0)), {})

    ids = table.id_reader(labeller.ids)
    in_use = {name: own.compact(selection.keep) for name, own in factors.items() if name != "by"}
    design = selection.groups, in_use.get("strata"), in_use.get("clusters")
    notes = opener.notes + labeller.notes
    about_rows = selection.kept(), selection.left_out, ids, notes
    return Samples(coded.rows, coded.schema, coded.ranges, coded.blanks, matrix, *about_rows, *design)


def _as_list(names: Any) -> Any:
    is_several = isinstance(names, Iterable) and not isinstance(names, str)
    return None if names is None else list(names) if is_several else [names]
