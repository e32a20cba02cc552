"""Labels as integer codes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gmmd.arrays import Ints, Mask, is_instance, slices
from gmmd.data.spellings import label_key
from gmmd.errors import bad_groups, unknown
from gmmd.io.notation import clean
from gmmd.limits import LIMITS

_BLANK_TEXT = frozenset({"", "nan", "NaN", "<NA>"})  # what a blank becomes when it is turned into text
_DIGITS = re.compile(r"([0-9]{1,30})")
_WHOLE_FLOAT = re.compile(r"-?[0-9]+[.,]0")
_DECIMAL = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?")


@dataclass(frozen=True)
class Factor:
    """One label a row. Until `compact`, the code -1 is a blank and a label may have no rows."""

    name: str | None
    codes: Ints  # as narrow as they can be, so widen them before arithmetic
    labels: Sequence[Hashable]

    def mapped(self, names: Sequence[Hashable], labels: Sequence[Hashable]) -> Factor:
        """As codes into `labels`, when its own are called `names`. One that is not among them is blank."""
        code_of = {label: code for code, label in enumerate(labels)}
        codes = np.array([*(code_of.get(name, -1) for name in names), -1], code_type(len(labels)))
        return Factor(self.name, codes[self.codes], labels)

    def sizes(self) -> Ints:
        counts = np.zeros(len(self.labels), np.intp)
        for span in slices(0, len(self.codes), 1 << 20):  # counting widens the codes to 8 bytes each
            counts += np.bincount(self.codes[span], minlength=len(counts))
        return counts

    def taken(self, kept: Mask | Ints | None) -> Factor:
        return self if kept is None else Factor(self.name, self.codes[kept], self.labels)

    def compact(self, kept: Mask | Ints | None) -> Factor:
        """Over the rows kept, none of them blank, with only the labels that occur."""
        factor = self.taken(kept)
        if (counts := factor.sizes()).all():
            return factor
        return factor.mapped(self.labels, [self.labels[code] for code in np.flatnonzero(counts).tolist()])

    def code_of(self, label: Any, option: str) -> int:
        """A group may be asked for by its text, as on a command line, or by the parts of a combined label."""
        if label in self.labels:
            return self.labels.index(label)
        text = " / ".join(map(str, label)) if isinstance(label, tuple) else as_text(label)
        if text in (texts := list(map(as_text, self.labels))):
            return texts.index(text)
        raise unknown("group", label, option, self.labels)


def code_type(count: int) -> np.dtype[Any]:
    return np.min_scalar_type(-count - 1)


def distinct(values: Any) -> Factor:
    """Codes into the distinct values, which may be blank and are in no set order."""
    if is_categorical(values):
        return Factor(None, values.array.codes, values.array.categories.tolist())
    if is_instance(values, "pandas", "Series"):
        codes, found = values.factorize()
        return Factor(None, codes, found.tolist())
    if isinstance(values, np.ndarray):
        values = (values.astype("M8[us]") if values.dtype.kind == "M" else values).tolist()
    code_of = {label: code for code, label in enumerate(dict.fromkeys(values))}
    labels = [label.item() if isinstance(label, np.generic) else label for label in code_of]
    return Factor(None, np.fromiter(map(code_of.__getitem__, values), np.intp, len(values)), labels)


def factorize(values: Any, name: str | None = None) -> Factor:
    """Codes for one label a row. Labels are sorted, or in a categorical's own order."""
    if type(values) is np.ndarray and values.dtype.kind in "biu" and len(values) > 500:
        # A thin sample usually has every label already, which saves sorting all the rows.
        labels = np.unique_counts(np.r_[values[:500], values[:: len(values) // 500]]).values
        codes = np.searchsorted(labels, values)
        if (labels.take(codes, mode="clip") != values).any():
            labels, codes = np.unique_inverse(values)
        return Factor(name, codes.astype(code_type(len(labels))), labels.tolist())
    try:
        found = distinct(values)
    except (TypeError, NotImplementedError) as error:
        raise bad_groups(f"Each row needs one label, such as a word or a number: {error}.") from error
    filled = [label for label in found.labels if not is_blank(label)]
    arranged = filled if is_categorical(values) else in_order(filled)
    return Factor(name, found.codes, found.labels).mapped(found.labels, arranged)


def is_categorical(values: Any) -> bool:
    return hasattr(values, "cat")


def is_blank(label: Any) -> bool:
    if isinstance(label, str):
        return label.strip() in _BLANK_TEXT
    return label is None or type(label).__name__ == "NAType" or bool(label != label)


def as_text(value: Any) -> str | None:
    """So that a 7 in a frame is the "7" or "7.0" of a file, while "007" stays apart. None for a blank."""
    if is_blank(value):
        return None
    text = str(int(value)) if isinstance(value, float) and value.is_integer() else clean(str(value))
    return text[:-2] if _WHOLE_FLOAT.fullmatch(text) else text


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
        width, is_blank = max(len(other.labels), 1), (first.codes < 0) | (other.codes < 0)
        found = factorize(np.where(is_blank, -1, first.codes.astype(np.int64) * width + other.codes))
        pairs = found.mapped(found.labels, [pair for pair in found.labels if pair != -1])
        parts = [divmod(pair, width) for pair in np.array(pairs.labels, np.int64).tolist()]
        labels: list[Hashable] = [f"{first.labels[a]} / {other.labels[b]}" for a, b in parts]
        if len(set(labels)) < len(labels):
            labels = [f"{first.labels[a]!r} / {other.labels[b]!r}" for a, b in parts]
        first = Factor(f"{first.name} / {other.name}", pairs.codes, labels)
    return first


def concatenate(factors: Sequence[Factor], name: str | None) -> Factor:
    """Labels that read alike, such as 1 and "1", become one, as they would in a text file."""
    spelling: dict[str | None, Hashable] = {}
    names = [[spelling.setdefault(as_text(label), label) for label in factor.labels] for factor in factors]
    labels = list(spelling.values())
    labels = labels if len(labels) <= len(names[0]) else in_order(labels)
    codes = [factor.mapped(own, labels).codes for factor, own in zip(factors, names, strict=True)]
    return Factor(name, np.concatenate(codes), labels)


def reconciled(factors: Sequence[Factor], name: str | None) -> Factor:
    """The labels of several tables. Spellings of one label become one, unless some table has two of them."""
    pooled = concatenate(factors, name) if len(factors) > 1 else factors[0]
    if max(len(factor.labels) for factor in factors) == len(pooled.labels):
        return pooled
    key, first = label_key(pooled.labels), dict[str, Hashable]()
    counts = [Counter(map(key, factor.labels)) for factor in factors]
    apart = {own for counter in counts for own, count in counter.items() if count > 1}
    names = [label if key(label) in apart else first.setdefault(key(label), label) for label in pooled.labels]
    return pooled.mapped(names, list(dict.fromkeys(names)))
