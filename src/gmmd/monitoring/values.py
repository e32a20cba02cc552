"""Later rows as one number a cell, whatever is wrong with them.

A value is a number or a level's code. Three others mark a blank, a cell that the schema cannot read, and one that is
not there at all.
"""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np

from gmmd.arrays import AnyArray, Floats, Ints, as_dense, is_instance, slices
from gmmd.data.cells import Cells, Rules, cell_text
from gmmd.data.census import Censuses
from gmmd.data.factors import as_text
from gmmd.data.findings import Fault, Finding
from gmmd.data.levels import RARE
from gmmd.data.schema import Schema
from gmmd.data.table import Table
from gmmd.data.units import read_number
from gmmd.errors import InputError
from gmmd.io.names import Finder, called, fold
from gmmd.io.notation import Notation
from gmmd.io.opening import Opener
from gmmd.workers import Workers

BLANK, ODD, ABSENT = math.nan, math.inf, -math.inf
_FEW_ROWS, _JOINED, _CELLS = 8, 1024, 1 << 21
_PLAIN = Notation()


class Piece(NamedTuple):
    values: Floats
    findings: Sequence[Finding] = ()  # of the columns as a whole, from its first row on
    examples: Mapping[int, str] = {}  # of the odd cells, by place


class _Match(NamedTuple):
    """Where the schema's columns are in other data."""

    places: Ints
    positions: Ints
    findings: list[Finding]


class Reader:
    def __init__(self, schema: Schema, known: Sequence[str]) -> None:
        """`known` are all the reference's columns."""
        self.schema, self.known = schema, known
        with_blanks = [*schema.fills, *(place for place, own in schema.levels.items() if None in own)]
        self._has_blanks = np.isin(np.arange(len(schema.names)), with_blanks)
        self._is_simple = not (schema.dates or schema.na_values)
        self._match = lru_cache(16)(self._by_name)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.schema, self.known)

    def pieces(self, data: Any) -> Iterator[Piece]:
        """Plain arrays and a few records are read here, since opening them as a table takes a millisecond."""
        schema = self.schema
        if isinstance(data, float | int | np.number):
            data = np.array([data])
        if type(data) is np.ndarray and data.dtype.kind in "biuf" and self._is_simple and not schema.levels:
            rows = data.reshape((-1, 1) if schema.width == 1 else (1, -1)) if data.ndim == 1 else data
            if rows.ndim == 2 and rows.shape[1] == schema.width == len(schema.names):
                for span in slices(0, len(rows), _CELLS // schema.width):
                    values = rows[span].astype(float)
                    values[values == ABSENT] = ODD
                    yield Piece(values)
                return
        if (records := self._records(data)) is not None:
            yield from _joined(records)
        elif not (hasattr(data, "__len__") and not isinstance(data, str) and _is_empty(data)):
            try:
                yield from self.of_table(schema.table_of(data, Opener(Workers())))
            except InputError as error:
                if "no_rows" not in error.fields:  # a quiet day is no fault
                    raise

    def _records(self, data: Any) -> Iterator[Piece] | None:
        if not self.known:
            return None
        if (
            is_instance(data, "pandas", "DataFrame")
            and len(data) <= _FEW_ROWS
            and data.columns.dtype.kind == "O"
        ):
            names = tuple(data.columns.tolist())
            return (self._record(names, own, False) for own in data.to_numpy(object).tolist())
        if is_instance(data, "pandas", "Series") and data.index.dtype.kind == "O":
            names = tuple(data.index.tolist())
            is_row = len(self.schema.names) > 1 or len(self._match(names).places)
            return iter([self._record(names, data.tolist(), False)]) if is_row else None
        if isinstance(data, Mapping) and data and self._is_one_row(data):
            data = [data]
        if isinstance(data, list | tuple) and data and all(isinstance(own, Mapping) for own in data):
            return (self._record(tuple(own), list(own.values()), True) for own in data)
        return None

    def _is_one_row(self, data: Mapping[Any, Any]) -> bool:
        """Rather than a table of columns."""
        if any(isinstance(own, str) or not hasattr(own, "__len__") for own in data.values()):
            return True
        return all(len(own) and np.isscalar(next(iter(own))) for own in data.values()) and any(
            f"{name}[0]" in self.schema.names for name in data
        )

    def _record(self, names: tuple[Hashable, ...], cells: list[Any], is_record: bool) -> Piece:
        schema = self.schema
        if any(isinstance(own, list | tuple | np.ndarray) for own in cells):
            names, cells = _spread(names, cells)
        match, values = self._match(names), [ABSENT] * len(schema.names)
        for place, position in zip(match.places.tolist(), match.positions.tolist(), strict=True):
            cell = cells[position]
            if place in schema.levels:
                text = cell_text(cell)
                values[place] = (
                    BLANK if text is None else code if (code := schema.code(place, text)) >= 0 else ODD
                )
            elif isinstance(cell, float | int):
                values[place] = ODD if cell == ABSENT else cell
            else:
                number = read_number(_PLAIN, schema.units.get(place, ""), as_text(cell) or "")
                values[place] = ODD if number is None or number == ABSENT else number
        found = Piece(np.array([values], float), match.findings)
        if not self._is_simple or ODD in values or (match.findings and str in map(type, cells)):
            # The rarer ways to write a cell are known to the table's reader alone.
            row = [dict(zip(names, cells, strict=True))]
            found = next(self.of_table(schema.table_of(row, Opener(Workers(1)))))
        if is_record and found.findings:  # JSON often leaves out a key whose value is null
            found.values[0, (is_null := (found.values[0] == ABSENT) & self._has_blanks)] = BLANK
            nulls = {schema.names[place] for place in np.flatnonzero(is_null).tolist()}
            return found._replace(findings=[own for own in found.findings if own.column not in nulls])
        return found

    def _by_name(self, given: tuple[Hashable, ...]) -> _Match:
        names = list(map(str, given))
        finder, known = Finder(names, "the rows"), set(map(fold, self.known))
        found = [finder.find(name) for name in self.schema.names]
        is_listed = {fold(name) for name in self.schema.names}
        new = [
            name
            for name in names
            if name
            and fold(name) not in known | is_listed
            and not (called(name) & known and not _is_entry(name, self))
        ]
        return self._matched(found, new)

    def _by_position(self, width: int) -> _Match:
        schema, used = self.schema, len(self.schema.names)
        positions = range(used) if width == used else schema.positions.tolist()
        new = [str(j) for j in range(schema.width, width)]
        return self._matched([j if j < width else None for j in positions], new)

    def _matched(self, found: list[int | None], new: list[str]) -> _Match:
        gone = [name for name, own in zip(self.schema.names, found, strict=True) if own is None]
        findings = [Finding(name, Fault.GONE.value, "the column is gone") for name in _stems(gone)]
        findings += [Finding(name, Fault.NEW.value, "the column is new") for name in _stems(new)]
        places = np.flatnonzero([own is not None for own in found])
        return _Match(places, np.array([own for own in found if own is not None], np.intp), findings)

    def of_table(self, table: Table) -> Iterator[Piece]:
        is_named = self.schema.is_matched_by_name(table)
        places, positions, findings = (
            self._match(tuple(table.names)) if is_named else self._by_position(len(table.names))
        )
        censuses = Censuses(table, positions[~table.is_plain[positions]])
        is_nested = np.array(
            [j in censuses.pooled and "lists" in censuses.pooled[j].types for j in positions], bool
        )
        own = self.schema.only(places[~is_nested], positions[~is_nested])
        words = {int(place): "a list or a mapping" for place in places[is_nested]}
        for place, j in zip(
            places[~is_nested][own.numbers].tolist(), own.positions[own.numbers].tolist(), strict=True
        ):
            if j in censuses.pooled and place not in self.schema.dates:
                read, census = censuses.readers(j, self.schema.units.get(place, ""))[0], censuses.pooled[j]
                texts = census.values[np.argsort(-census.counts, kind="stable")].tolist()
                if word := next((text for text in texts if read(text) is None), ""):
                    words[place] = word
        for cells in own.cells(table, censuses, None, Rules()).results(table.workers):
            for span in slices(0, cells.numbers.shape[0], _CELLS // len(self.schema.names)):
                values, examples = self._values(own, places[~is_nested], cells, span)
                values[:, places[is_nested]] = ODD
                yield Piece(values, findings, words | examples)

    def _values(self, own: Schema, places: Ints, cells: Cells, span: slice) -> tuple[Floats, dict[int, str]]:
        numbers, examples = as_dense(cells.numbers[span]), {}
        values = np.full((len(numbers), len(self.schema.names)), ABSENT)
        values[:, places[own.numbers]] = np.where(numbers == ABSENT, ODD, numbers)
        for place, factor in zip(places[list(own.levels)].tolist(), cells.categories, strict=True):
            codes, labels = self.schema.codes(place, factor.labels)[:-1], factor.codes[span]
            values[:, place] = np.append(np.where(codes < 0, ODD, codes), BLANK)[labels]
            is_unseen = (codes < 0) | (codes == self.schema.code(place, RARE))
            if (counts := np.bincount(labels[labels >= 0], minlength=len(codes)) * is_unseen).any():
                examples[place] = str(factor.labels[int(counts.argmax())])
        return values, examples


def _joined(rows: Iterator[Piece]) -> Iterator[Piece]:
    """Single rows, with those that have nothing to report as one piece."""
    for is_plain, alike in groupby(rows, lambda own: not (own.findings or own.examples)):
        while some := list(islice(alike, _JOINED if is_plain else 1)):
            yield Piece(np.concatenate([own.values for own in some])) if len(some) > 1 else some[0]


def values_of(schema: Schema, block: AnyArray) -> Floats:
    """Of rows that the schema has encoded."""
    values = (rows := as_dense(block))[:, schema.starts]
    for place in schema.fills:
        values[rows[:, schema.starts[place] + 1] > 0, place] = BLANK
    for place, levels in schema.levels.items():
        codes = rows[:, schema.starts[place] : schema.starts[place] + len(levels)].argmax(axis=1)
        values[:, place] = np.array([BLANK if own is None else code for code, own in enumerate(levels)])[
            codes
        ]
    return values


def _is_empty(data: Any) -> bool:
    shape = getattr(data, "shape", None)
    return (
        isinstance(shape[0], int) and not shape[0] if shape else isinstance(data, list | tuple) and not data
    )


def _is_entry(name: str, reader: Reader) -> bool:
    """Whether it is one more entry of a list that is in use."""
    return f"{name.rpartition('[')[0]}[0]" in reader.schema.names


def _spread(names: Sequence[Hashable], cells: list[Any]) -> tuple[tuple[Hashable, ...], list[Any]]:
    found = dict[Hashable, Any]()
    for name, cell in zip(names, cells, strict=True):
        if isinstance(cell, list | tuple | np.ndarray):
            entries = cell.tolist() if isinstance(cell, np.ndarray) else cell
            found |= {f"{name}[{place}]": own for place, own in enumerate(entries)}
        else:
            found[name] = cell
    return tuple(found), list(found.values())


def _stems(names: list[str]) -> list[str]:
    """A list whose first entry is among them is named once."""
    whole = {name.removesuffix("[0]") for name in names if name.endswith("[0]")}
    return list(dict.fromkeys(stem if (stem := name.rpartition("[")[0]) in whole else name for name in names))
