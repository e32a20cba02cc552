"""One pass over the rows in chunks, for sums that cost linear time."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from gmmd.arrays import AnyArray, Floats, Ints
from gmmd.design.bins import Binning
from gmmd.geometry.binned import Binned, Reducer
from gmmd.geometry.tiles import Sorted
from gmmd.io.chunks import Rows
from gmmd.progress import tracked


def scan(rows: Rows, binning: Binning, reducers: Sequence[Reducer]) -> list[Any]:
    """Each reducer's total over the chunks."""
    weight, spans = binning.weight, rows.spans
    details = ((binning.of_row[span], None if weight is None else weight[span], span.start) for span in spans)
    results = rows.map(partial(_reduce, reducers, len(binning.bins)), details, share=True)
    totals: list[Any] = []
    for shares in filter(None, tracked(results, len(spans), f"A pass over {rows.count:,} rows")):
        totals = [total + share for total, share in zip(totals, shares, strict=True)] if totals else shares
    return totals


def _reduce(
    reducers: Sequence[Reducer], n_bins: int, block: AnyArray, detail: tuple[Ints, Floats | None, int]
) -> list[Any]:
    of_row, weight, start = detail
    binned = Binned(block, Sorted.of(of_row, weight), weight, start, n_bins)
    return [reducer(binned) for reducer in reducers] if len(binned.order.index) else []
