"""Tidying the columns that pandas left as text: stray spaces, blanks, and numbers in another notation."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

from gmmd.files import notation
from gmmd.files.header import clean
from gmmd.tables.factors import distinct

# Not "None", which is as often a treatment or a category.
BLANKS = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"]
_FEW = 10_000
_WHOLE = re.compile(r"[-+]?\d+")
_PLAIN = re.compile(r"[-+]?\d*\.?\d*([eE][-+]?\d+)?")


class UnclearNumberError(Exception):
    """Holds a number that reads differently with a decimal point and a decimal comma."""


def tidy(column: pd.Series[Any], *, as_text: bool, decimal: str | None, forced: bool) -> Any:
    """The column's values. `decimal` is the file's mark; unless `forced`, the column may show another."""
    if not as_text and _many_words(column):
        return column
    codes, values = distinct(column)
    tidied: list[Any] = [_cell(value) for value in values]
    texts = [value for value in tidied if isinstance(value, str)]
    if (
        not as_text
        and len(texts) == len(tidied) - tidied.count(None)
        and (unit := notation.shared_unit(texts))
    ):
        tidied = [value and value.removesuffix(unit) for value in tidied]
        texts = [text.removesuffix(unit) for text in texts]
    if not as_text and _needs_translating(texts, len(tidied), decimal):
        mark = decimal if forced else notation.evident_mark(texts[:_FEW]) or decimal
        if mark is None and (unclear := next(filter(notation.is_unclear, texts), None)):
            raise UnclearNumberError(unclear)
        tidied = [_number(value, mark or ".") for value in tidied]
        if not any(isinstance(value, str) for value in tidied):
            return np.array([*tidied, None], float)[codes]
    if tidied == values:
        return column
    return pd.Series(np.array([*tidied, None], object)[codes], column.index, dtype=object)


def _many_words(column: pd.Series[Any]) -> bool:
    """Whether it is plainly IDs or free text, which is slow to tidy and seldom used."""
    if len(column) < 10 * _FEW:
        return False
    probe = column.iloc[:: len(column) // 1000]
    return probe.is_unique and all(isinstance(cell, str) and not notation.is_number(cell) for cell in probe)


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = clean(value)
    return None if text in BLANKS else text


def _needs_translating(texts: list[str], count: int, decimal: str | None) -> bool:
    """Whether the column is mostly numbers, and not all as Python writes them."""
    probe = texts[:: len(texts) // 1000 + 1]
    words = sum(not notation.is_number(text) for text in probe) * len(texts) / max(len(probe), 1)
    if 2 * words > count:
        return False
    plain = _WHOLE if decimal == "," else _PLAIN
    return any(not plain.fullmatch(text) and notation.is_number(text) for text in texts)


def _number(value: Any, decimal: str) -> Any:
    number = notation.to_number(value, decimal) if isinstance(value, str) else None
    return value if number is None else number
