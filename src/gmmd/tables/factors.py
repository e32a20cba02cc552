"""Labels as integer codes. Until `compact`, the code -1 is a blank and a label may have no rows."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from gmmd.arrays import Ints, Mask
from gmmd.errors import InputError
from gmmd.limits import LIMITS
from gmmd.samples import Factor
from gmmd.tables.table import is_instance

_BLANK_TEXT = frozenset({"", "nan", "NaN", "<NA>"})  # what a blank becomes when it is turned into text
_DIGITS = re.compile(r"([0-9]{1,30})")
_DECIMAL = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?")
_SLICE = 1 << 20  # counting widens codes to 8 bytes each, so long ones go a slice at a time


def factorize(values: Any, name: str | None = None) -> Factor:
    """Codes for one label a row. Labels are sorted, or in a categorical's own order."""
    try:
        if is_instance(values, "pandas", "Series", "Index", "Categorical"):
            codes, labels = distinct(values)
            return _tidy(name, codes, labels, sort=values.dtype.name != "category")
        if isinstance(values, np.ndarray):
            if values.dtype.kind in "biuf" and len(values) > 500 and type(values) is np.ndarray:
                codes, labels = _distinct_numbers(values)
                # Whole numbers come in order and are never blank, and subjects may be many.
                return _tidy(name, codes, labels) if values.dtype.kind == "f" else Factor(name, codes, labels)
            values = (values.astype("M8[us]") if values.dtype.kind == "M" else values).tolist()
        code_of = {label: code for code, label in enumerate(dict.fromkeys(values))}
    except TypeError as error:
        raise InputError(f"Each row needs one label, such as a word or a number: {error}.") from error
    return _tidy(name, np.fromiter(map(code_of.__getitem__, values), np.intp, len(values)), list(code_of))


def distinct(column: Any) -> tuple[Ints, list[Any]]:
    """Codes into the distinct values of a pandas column, in no set order."""
    import pandas as pd

    if column.dtype.name == "category":
        categorical = getattr(column, "array", column)
        return categorical.codes, categorical.categories.tolist()
    codes, values = pd.factorize(column)
    return codes, values.tolist()


def _distinct_numbers(values: Any) -> tuple[Ints, list[Any]]:
    # A thin sample usually has every label already, which saves sorting all the rows.
    sample = np.concatenate([values[:500], values[:: len(values) // 500]])  # the start, for labels that cycle
    labels = np.unique_counts(sample).values  # plain `unique` imports numpy.ma
    codes = np.searchsorted(labels, values)
    unseen = labels.take(codes, mode="clip") != values
    if unseen.any():
        labels, codes = np.unique_inverse(values)
    return codes, labels.tolist()


def _tidy(name: str | None, codes: Ints, found: list[Any], sort: bool = True) -> Factor:
    found = [label.item() if isinstance(label, np.generic) else label for label in found]
    labels = [label for label in found if not is_blank(label)]
    if sort:
        labels = in_order(labels)
    if len(labels) == len(found) and labels == found:
        return Factor(name, codes, labels)
    return Factor(name, recode(codes, found, labels), labels)


def recode(codes: Ints, old: Sequence[Hashable], new: Sequence[Hashable]) -> Ints:
    """Codes into `old` as codes into `new`; -1 for a label that it lacks."""
    code_of = {label: code for code, label in enumerate(new)}
    return np.array([*(code_of.get(label, -1) for label in old), -1], code_type(len(new)))[codes]


def code_type(count: int) -> np.dtype[Any]:
    return np.min_scalar_type(-count - 1)


def is_blank(label: Any) -> bool:
    if isinstance(label, str):
        return label.strip() in _BLANK_TEXT
    return label is None or type(label).__name__ == "NAType" or bool(label != label)


def in_order(labels: list[Any]) -> list[Any]:
    """Sorted as people sort: "2" before "10", and "week 2" before "week 10"."""
    if len(labels) > LIMITS["groups"]:  # no one reads so many, and the plain order is far quicker
        return sorted(labels, key=None if set(map(type, labels)) == {int} else str)
    return sorted(labels, key=_sort_key)


def _sort_key(label: Any) -> tuple[Any, ...]:
    if isinstance(label, int | float):
        return 0, label, ""
    text = str(label)
    if _DECIMAL.fullmatch(text):
        return 0, float(text), text
    return 1, [int(part) if i % 2 else part for i, part in enumerate(_DIGITS.split(text))], text


def combine(factors: Sequence[Factor]) -> Factor:
    """One factor for the combinations of several, labelled like "Adelie / male"."""
    first, *others = factors
    for other in others:
        width = max(len(other.labels), 1)
        blank = (first.codes < 0) | (other.codes < 0)
        pairs = factorize(np.where(blank, np.nan, first.codes.astype(float) * width + other.codes))
        parts = [divmod(pair, width) for pair in np.array(pairs.labels, np.int64).tolist()]
        labels: list[Hashable] = [f"{first.labels[a]} / {other.labels[b]}" for a, b in parts]
        if len(set(labels)) < len(labels):
            labels = [f"{first.labels[a]!r} / {other.labels[b]!r}" for a, b in parts]
        first = Factor(f"{first.name} / {other.name}", pairs.codes, labels)
    return first


def concatenate(factors: Sequence[Factor]) -> Factor:
    labels = list(dict.fromkeys(label for factor in factors for label in factor.labels))
    if len(labels) > len(factors[0].labels):
        labels = in_order(labels)
    codes = np.concatenate([recode(factor.codes, factor.labels, labels) for factor in factors])
    return Factor(factors[0].name, codes, labels)


def sizes(factor: Factor) -> Ints:
    """The rows with each label, of a factor without blanks."""
    counts = np.bincount(factor.codes[:_SLICE], minlength=len(factor.labels))
    for start in range(_SLICE, len(factor.codes), _SLICE):
        counts += np.bincount(factor.codes[start : start + _SLICE], minlength=len(counts))
    return counts


def compact(factor: Factor, keep: Mask | None) -> Factor:
    """The factor over the rows kept, none of them blank, with only the labels that occur."""
    if keep is not None:
        factor = Factor(factor.name, factor.codes[keep], factor.labels)
    counts = sizes(factor)
    if counts.all():
        return factor
    labels = [label for label, count in zip(factor.labels, counts.tolist(), strict=True) if count]
    return Factor(factor.name, recode(factor.codes, factor.labels, labels), labels)
