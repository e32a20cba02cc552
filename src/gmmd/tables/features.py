"""Which columns are compared."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gmmd.arrays import Ints
from gmmd.errors import InputError
from gmmd.precomputed import distances_in_disguise
from gmmd.tables.cells import Layout
from gmmd.tables.chunks import Chunks
from gmmd.tables.names import Finder, as_list, flag
from gmmd.tables.table import Numbered, Table, is_pandas


def choose_features(
    table: Table, groups: Ints, columns: Any, exclude: Sequence[Any], reserved: Sequence[str], clustered: bool
) -> tuple[Layout, dict[str, str]]:
    """How to read the features, and the columns left out with their reasons.

    The `reserved` columns hold labels or join IDs, and are never features.
    """
    values = table.values
    if isinstance(values, Chunks):
        values, groups = values.sample, groups[values.sample_index]
    positions = _candidates(table, columns, exclude, reserved)
    left_out: dict[str, str] = {}
    if is_pandas(values):
        from gmmd.tables.judging import Judge

        judge = Judge(values, table.names, groups, table.plain or columns is not None, clustered)
        layout, left_out = judge.layout(range(len(table.names)) if positions is None else positions)
    elif positions is None:
        layout = Layout(table.names)
    else:
        names = [table.names[j] for j in positions] if table.named else Numbered(positions)
        layout = Layout(names, np.array(positions, np.intp))
    if not len(layout.names):
        reasons = "; ".join(f"{name!r}: {reason}" for name, reason in list(left_out.items())[:10])
        advice = f" Left out were {reasons}. To use one, name it in {flag('columns')}." if reasons else ""
        raise InputError(f"There are no columns to compare in {table.title}.{advice}")
    return layout, left_out


def _candidates(
    table: Table, columns: Any, exclude: Sequence[Any], reserved: Sequence[str]
) -> list[int] | None:
    """The positions of the columns that the options allow, or None for all."""
    if columns is None and not exclude and not reserved:
        return None
    finder = Finder(table.names, table.title)
    # Beside an AnnData's matrix, a label may have the name of a gene without being it.
    beside = table.plain and table.named and not is_pandas(table.values)
    taken = set() if beside else {finder.find(name) for name in reserved}
    unwanted = taken | set(finder.require_all(exclude, "exclude"))
    if columns is None:
        return [position for position in range(len(table.names)) if position not in unwanted]
    named = dict.fromkeys(finder.require_all(as_list(columns), "columns"))
    for position in named.keys() & taken:
        raise InputError(
            f"Column {table.names[position]!r} holds the groups, the design or the IDs of a join, so it "
            f"cannot also be in {flag('columns')}."
        )
    return [position for position in named if position not in unwanted]


def refuse_distances(table: Table, layout: Layout) -> None:
    """A distance matrix read as features would give an answer, and a wrong one."""
    size = table.length
    if size != len(layout.names) or layout.categories or isinstance(table.values, Chunks):
        return
    if is_pandas(table.values):
        matrix = layout.read(table.values).numbers
    else:
        matrix = table.values if layout.positions is None else table.values[:, layout.positions]
    if not isinstance(matrix, np.ndarray) or matrix.dtype.kind == "b":
        return
    if not (matrix.min() >= 0 and matrix.diagonal().max() <= 1e-6 * matrix.max()):
        return
    # Row by row, so that nothing the size of the matrix is made and other data stop at the first.
    if matrix.any() and all(np.allclose(matrix[row], matrix[:, row]) for row in range(size)):
        raise distances_in_disguise("features")
