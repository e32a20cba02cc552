"""The first pass over chunks: their lengths, the label columns, and rows to judge the columns by."""

from __future__ import annotations

import itertools
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gmmd.arrays import Ints, is_sparse
from gmmd.errors import InputError
from gmmd.limits import check_limit
from gmmd.samples import Factor
from gmmd.tables.chunks import Chunks, chunk_rows
from gmmd.tables.factors import code_type, concatenate, factorize
from gmmd.tables.keys import key_columns
from gmmd.tables.names import Finder
from gmmd.tables.pooling import stack
from gmmd.tables.table import Table, take_rows


def survey(table: Table, label_names: list[Any], metadata: Table | None, share: int) -> Table:
    """The table with its length and labels known. It is one of `share` tables that will be pooled."""
    chunks = table.values
    if is_sparse(chunks):
        raise InputError("Sparse matrices cannot be pooled with data that are read in chunks.")
    if not isinstance(chunks, Chunks):
        chunks = Chunks(lambda: [table.values], 1)
    finder = Finder(table.names, table.title)
    wanted = {position for name in label_names if (position := finder.find(name)) is not None}
    keys = set() if metadata is None or table.plain else set(key_columns(table.names, metadata.names))
    positions = sorted(wanted | keys)
    rows_each = -(-chunk_rows(len(table.names)) // (max(chunks.count, 1) * share))

    lengths, labels, samples, places = [], [], [], []
    total = 0
    for length, factors, rows, sample in chunks.results(
        partial(_look, positions, keys - wanted, rows_each), itertools.count()
    ):
        lengths.append(length)
        labels.append(factors)
        samples.append(sample)
        places.append(rows + total)
        total += length
        check_limit("rows", total)
    if not total:
        raise InputError(f"There are no rows in {table.title}.")
    pooled = [concatenate(factors) for factors in zip(*labels, strict=True)]
    columns = {
        j: pd.Categorical.from_codes(f.codes, pd.Index(list[Any](f.labels), dtype=object))
        for j, f in enumerate(pooled)
    }
    held = Table(
        pd.DataFrame(columns, copy=False), total, [table.names[j] for j in positions], title=table.title
    )
    chunks = replace(chunks, lengths=lengths, sample=stack(samples), sample_index=np.concatenate(places))
    return replace(table, values=chunks, length=total, labels=held if positions else table.labels)


def _look(
    positions: list[int], only_keys: set[int], rows_each: int, chunk: Any, seed: int
) -> tuple[int, list[Factor], Ints, Any]:
    table = Table(chunk, len(chunk), ())
    columns = {position: table.column(position) for position in positions}
    # Fractions are no IDs, and as labels they would fill the memory.
    no_ids = Factor(None, np.full(len(chunk), -1, np.int8), [])
    factors = [
        no_ids if j in only_keys and own.dtype.kind == "f" else factorize(own) for j, own in columns.items()
    ]
    factors = [
        replace(factor, codes=factor.codes.astype(code_type(len(factor.labels)))) for factor in factors
    ]
    rows = np.sort(np.random.default_rng(seed).choice(len(chunk), min(rows_each, len(chunk)), replace=False))
    return len(chunk), factors, rows, take_rows(chunk, rows)
