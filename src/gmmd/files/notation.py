"""Numbers as regions and spreadsheets write them: 1.234,5 and 1,234.5, 1 234, 12 %, $5 and (5)."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

_SYMBOLS = re.compile(r"[$€£¥]|\s*%$")
_LEDGER_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_UNIT = re.compile(r"(?<=\d)\s*(°|[^\W\d])[^\d\s]{0,8}$")
_SPACING = str.maketrans({"\u00a0": " ", "\u202f": " ", "\u2009": " ", "’": "'", "−": "-"})


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    # Groups of two before the last are the Indian lakh and crore.
    grouped = rf"[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}(?!,)"
    return re.compile(
        rf"[-+]?(?:(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?", re.ASCII
    )


OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {mark: _pattern(mark, other) for mark, other in OTHER_MARK.items()}


def _bare(text: str) -> str:
    bare = _SYMBOLS.sub("", text.translate(_SPACING).strip()).strip()
    negative = _LEDGER_NEGATIVE.fullmatch(bare)
    return f"-{negative[1] or negative[2]}" if negative else bare


def shared_unit(texts: Sequence[str]) -> str:
    """The unit, such as " mm", that follows a number in every one of these texts; or ""."""
    found = _UNIT.search(texts[0]) if texts else None
    if found and all(text.endswith(found[0]) and is_number(text.removesuffix(found[0])) for text in texts):
        return found[0]
    return ""


def marks(text: str) -> list[str]:
    """The decimal marks under which this text is a number."""
    bare = _bare(text)
    return [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(bare)]


def is_number(text: str) -> bool:
    return bool(marks(text))


def is_unclear(text: str) -> bool:
    """Whether the two decimal marks give different numbers, as for 1,234."""
    return ("," in text or "." in text) and len(marks(text)) == 2


def evident_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark that most of these texts demand, if any does."""
    found = (marks(text) for text in texts if "," in text or "." in text)
    votes = Counter(own[0] for own in found if len(own) == 1)
    return max(".,", key=votes.__getitem__) if votes else None


def to_number(text: str, decimal: str) -> float | None:
    bare = _bare(text)
    if not _NUMBER[decimal].fullmatch(bare):
        return None
    return float(re.sub(f"[{OTHER_MARK[decimal]} ']", "", bare).replace(",", "."))
