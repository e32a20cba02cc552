"""When two spellings mean one category or one label."""

import re
from collections.abc import Callable, Collection
from typing import Any

from gmmd.io.names import fold

_TRUTHS = [("true", "false"), ("yes", "no"), ("1", "0"), ("t", "f"), ("y", "n")]
_TRUTH = {word: meaning for pair in _TRUTHS for word, meaning in zip(pair, _TRUTHS[0], strict=True)}
_GENOTYPE = re.compile(r"(?:([a-z])\1)+", re.IGNORECASE)
_MIDNIGHT = re.compile(r"(?<=\d\d-\d\d)[ t]00:00:00$")


def _folded(text: str) -> str:
    return _MIDNIGHT.sub("", fold(text).removesuffix("."))


def _truth(text: str) -> str:
    return _TRUTH.get(folded := _folded(text), folded)


KEYS: dict[str, Callable[[str], str]] = {"exact": str, "folded": _folded, "truth": _truth}


def spelling_of(texts: Collection[str]) -> str:
    """Which of the `KEYS` is equal for just those of a column's values that mean the same."""
    folded = set(map(_folded, texts))
    if folded <= _TRUTH.keys():
        pairs = [set(pair) for pair in _TRUTHS]
        # A lone letter, as in T for tumour and N for normal, is no answer.
        are_answers = all(pair <= folded or not pair & folded for pair in pairs[3:])
        return "truth" if are_answers else "folded"
    # In the genotypes Aa and aa, and the alleles A and a, the case is the meaning.
    is_allele = len(folded) == 1 and all(len(text) == 1 for text in texts)
    return "exact" if is_allele or all(map(_GENOTYPE.fullmatch, texts)) else "folded"


def label_key(labels: Collection[Any]) -> Callable[[Any], str]:
    """Equal for labels that different files write for one group: 1 and True, or 0.1 and "0,10"."""
    has_numbers = any(isinstance(label, int | float) for label in labels)
    key = KEYS[spelling_of(list(map(str, labels)))]

    def of(label: Any) -> str:
        text = re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", str(label))
        if has_numbers and re.fullmatch(r"-?\d{1,15}(\.\d+)?", text):
            number = float(text)
            text = f"{number:.0f}" if number.is_integer() else f"{number:.7g}"  # float32 has seven digits
        return key(text)

    return of
