"""Numbers as regions and spreadsheets write them: 1.234,5 and 1,234.5, 1 234, 12 %, $5 and (5)."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from gmmd.errors import bad_file, flag

# Not "None", which is as often a treatment or a category.
BLANKS = frozenset({"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"})
# Among numbers these can only mean "no value". In a column of words they may be categories.
NO_NUMBER = frozenset({*map(str.lower, BLANKS), "none", "-", "--", "–", "—", ".", "?"})
OTHER_MARK = {".": ",", ",": "."}

_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(NO_NUMBER, math.nan)
_WORDS |= {sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity", "nan")}
_SYMBOLS = re.compile(r"[$€£¥]|\s*%$")
_LEDGER_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_SPACING = str.maketrans({"\u00a0": " ", "\u202f": " ", "\u2009": " ", "’": "'", "−": "-"})
_AS_PYTHON = {mark: str.maketrans(mark, ".", f"{other} '") for mark, other in OTHER_MARK.items()}


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    # Groups of two before the last are the Indian lakh and crore.
    grouped = rf"[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+" + r"|[1-9]\d?(?:,\d\d)+,\d{3}" * (group == ",")
    digits = rf"(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[-+]?(?:{digits})(?:[eE][-+]?\d+)?", re.ASCII)


_NUMBER = {mark: _pattern(mark, other) for mark, other in OTHER_MARK.items()}


@dataclass(frozen=True)
class Notation:
    """That of a file, or of one of its columns."""

    mark: str = "."
    is_forced: bool = False  # by the user, so that no column may show another mark
    doubted: str = ""  # the marks that make a number such as 1,234 ambiguous, unless other numbers settle it

    def of_column(self, texts: Sequence[str], name: str, title: str) -> Self:
        """The notation of a column that has these distinct values."""
        texts = [text for text in texts if text.lower() not in NO_NUMBER]
        evident = evident_mark(texts)
        mark = self.mark if self.is_forced else evident
        doubted = OTHER_MARK[self.mark] if evident not in (None, mark) else "" if mark else self.doubted
        unclear = [own for own in texts if set(own) & set(doubted) and is_number(own)]
        if unclear and 2 * sum(map(is_number, texts)) >= len(texts):
            fault = "is not the one given" if mark else "could be for decimals or for thousands"
            advice = f"Set {flag('decimal')} to '.' or ','."
            where = f"In column {name!r} of {title}"
            raise bad_file(f"{where}, the mark in {min(unclear)!r} {fault}. {advice}", column=name)
        return type(self)(mark or self.mark)

    def number(self, text: str) -> float | None:
        """NaN for a blank, and None for a word."""
        pattern = _NUMBER[self.mark]
        found = pattern.fullmatch(text) or pattern.fullmatch(_bare(text))
        if found:
            return float(found[0].translate(_AS_PYTHON[self.mark]))
        return _WORDS.get(text.lower())


def clean(text: str) -> str:
    """Text without the differences that no one can see."""
    return unicodedata.normalize("NFC", text).strip().strip("\ufeff\u200b")


def _bare(text: str) -> str:
    bare = _SYMBOLS.sub("", text.translate(_SPACING).strip()).strip()
    negative = _LEDGER_NEGATIVE.fullmatch(bare)
    return f"-{negative[1] or negative[2]}" if negative else bare


def marks(text: str) -> list[str]:
    """The decimal marks under which this text is a number."""
    bare = _bare(text)
    return [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(bare)]


def is_number(text: str) -> bool:
    return bool(marks(text))


def evident_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark that most of these texts demand, if any does."""
    found = (marks(text) for text in texts if "," in text or "." in text)
    votes = Counter(own[0] for own in found if len(own) == 1)
    return max(".,", key=votes.__getitem__) if votes else None
