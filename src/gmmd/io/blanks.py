"""The user's own words and numbers for a blank, as `na_values=` gives them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from gmmd.arrays import AnyArray, Ints, Series, is_sparse
from gmmd.errors import bad_option, flag
from gmmd.io.names import called, fold
from gmmd.io.notation import Notation, clean, is_number
from gmmd.io.source import Chunk, Source

EVERY_COLUMN = ""
Markers: TypeAlias = Mapping[str, Sequence[str]]  # by column's name


def markers_of(given: Any) -> Markers:
    by_name = given if isinstance(given, Mapping) else {} if given is None else {EVERY_COLUMN: given}
    return {str(name): _texts(own) for name, own in by_name.items()}


def _texts(given: Any) -> list[str]:
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(value, str | Real) for value in values):
        raise bad_option(f"{flag('na_values')} takes words or numbers, or a dict of them by column.")
    return [clean(str(value)) for value in values]


def blanked(source: Source, markers: Markers) -> Source:
    if not markers:
        return source
    common, named = markers.get(EVERY_COLUMN, []), {fold(name): own for name, own in markers.items() if name}
    rules = [(_Rule(common), np.arange(len(source.names)))] * bool(common)
    for name, own in named.items():
        rules.append((_Rule(own), np.flatnonzero([name in called(other) for other in source.names])))

    def read(columns: Ints) -> Any:
        chosen = [(rule, np.isin(columns, positions)) for rule, positions in rules]
        return source.read(columns).then(partial(_blanked, chosen, source.notation))

    return replace(source, read=read, obs=source.obs and blanked(source.obs, markers))


class _Rule:
    def __init__(self, markers: Sequence[str]) -> None:
        self.numbers = [number for text in markers if (number := _number(Notation(), text)) is not None]
        # Stars alone are a marker in their own right.
        parts = (text.split("*") if text.strip("*") else [text] for text in markers)
        self.pattern = re.compile("|".join(".*".join(map(re.escape, own)) for own in parts), re.DOTALL)

    def is_blank(self, notation: Notation, cell: Any) -> bool:
        number = _number(notation, text := clean(str(cell)))
        return bool(self.pattern.fullmatch(text)) if number is None else number in self.numbers

    def among(self, values: AnyArray) -> AnyArray:
        with np.errstate(over="ignore"):  # −999.9 may have been stored as float32, which is another number
            return np.isin(
                values, np.r_[self.numbers, np.array([own for own in self.numbers if own % 1], np.float32)]
            )


def _number(notation: Notation, text: str) -> float | None:
    return notation.number(text) if is_number(text) or "inf" in text.lower() else None


def _blanked(rules: Sequence[tuple[_Rule, Any]], notation: Notation, chunk: Chunk) -> Chunk:
    numbers = chunk.numbers
    for rule, applies in (own for own in rules if own[0].numbers):
        in_reach = np.isin(np.arange(numbers.shape[1]), chunk.slots[applies])
        if not is_sparse(numbers):
            is_blank = rule.among(numbers) & in_reach
            numbers = np.where(is_blank, np.nan, numbers) if is_blank.any() else numbers
        elif 0 in rule.numbers:
            raise bad_option(f"In a sparse matrix, {flag('na_values')} cannot make 0 a blank.")
        else:
            values = np.where(rule.among(numbers.data) & in_reach[numbers.indices], np.nan, numbers.data)
            numbers = type(numbers)((values, numbers.indices, numbers.indptr), numbers.shape)

    def column(position: int) -> Series:
        cells = chunk.column(position)
        try:
            codes, found = cells.factorize()
        except (TypeError, NotImplementedError):  # lists, whose entries are blanked once they are columns
            return cells
        own = [rule for rule, applies in rules if applies[position]]
        is_blank = np.array([any(rule.is_blank(notation, cell) for rule in own) for cell in found] + [False])
        return cells.mask(is_blank[codes]) if is_blank.any() else cells

    return replace(chunk, numbers=numbers, column=column)
