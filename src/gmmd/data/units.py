"""Numbers with a unit, and durations. A column has one unit, found from its pooled values."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from statistics import median

from gmmd.arrays import Floats
from gmmd.errors import InputError, bad_column
from gmmd.io.notation import Notation, is_number

# Both are read as seconds. They differ in whether 3:20 is minutes and seconds, or hours and minutes.
DURATION, CLOCK = "m:s", "h:m"

_SECONDS = {
    name: seconds
    for names, seconds in {
        "ns": 1e-9,
        "us µs μs": 1e-6,
        "ms": 1e-3,
        "s sec secs second seconds": 1.0,
        "m min mins minute minutes": 60.0,
        "h hr hrs hour hours": 3600.0,
        "d day days": 86_400.0,
        "w wk wks week weeks": 604_800.0,
    }.items()
    for name in names.split()
}
_KNOWN = re.compile(r"[kcmnuµμd]?[gml]|[kmgt]i?b|[kmg]?hz|lbs?|oz|in|ft|mi|°[cf]|k?cal|k?j|mph|.+/.+", re.I)
_SUFFIX = re.compile(r"(.*\d)\s*((?:°|[^\W\d])[^\d\s]{0,8})")
_CURRENCY = re.compile(r"[$€£¥]")
_COLONS = re.compile(
    r"(?:(-?\d+) days?,? \+?)?(-?)(\d{1,4}):([0-5]\d)(?::([0-5]\d))?([.,]\d+)? ?(?:([ap])\.?m\.?)?", re.I
)
_TERM = re.compile(rf"(\d+(?:[.,]\d+)?) ?({'|'.join(sorted(_SECONDS, key=len, reverse=True))})(?![a-z]),? ?")
_ISO = re.compile(r"P(\d+D)?T((?:[\d.]+[HMS])+)")


def read_number(notation: Notation, unit: str, text: str) -> float | None:
    """NaN for a blank, and None for a word."""
    if unit in (DURATION, CLOCK) and (seconds := _seconds(text, unit)) is not None:
        return seconds
    return notation.number(stem(text, unit))


def stem(text: str, unit: str) -> str:
    found = _SUFFIX.fullmatch(text) if unit else None
    return found[1] if found and found[2].lower() == unit.lower() else text


def _seconds(text: str, unit: str) -> float | None:
    if found := _COLONS.fullmatch(text):
        days, sign, first, second, third, fraction, half = found.groups()
        hours = int(first) % 12 + 12 * (half.lower() == "p") if half else int(first)
        is_minutes = not (third or half or days) and (unit == DURATION or bool(fraction))
        whole = 60 * hours + int(second) if is_minutes else 3600 * hours + 60 * int(second) + int(third or 0)
        rest = whole + float((fraction or "0").replace(",", "."))
        return 86_400 * int(days or 0) + (-rest if sign else rest)
    text = f"{found[1] or ''}{found[2]}".lower() if (found := _ISO.fullmatch(text)) else text
    if not text or _TERM.sub("", text):
        return None
    return sum(float(count.replace(",", ".")) * _SECONDS[name] for count, name in _TERM.findall(text))


def unit_of(name: str, texts: Sequence[str], cells: Floats) -> str:
    """That of a column with these distinct values, each in so many cells; "" if it has none."""
    if len(symbols := sorted(set(_CURRENCY.findall("".join(filter(is_number, texts)))))) > 1:
        raise two_units(name, *symbols[:2])
    found = [own for text in sorted(texts) if (own := _SUFFIX.fullmatch(text)) and is_number(own[1])]
    spelling = {own[2].lower(): own[2] for own in found}
    units = [spelling[unit] for unit, _ in Counter(own[2].lower() for own in found).most_common()]
    durations = {
        text: count for text, count in zip(texts, cells, strict=True) if _seconds(text, CLOCK) is not None
    }
    are_times = all(unit in _SECONDS for unit in units)
    if (len(durations) > len(found) or (are_times and len(units) > 1)) and (
        len(durations) > 12 or sum(durations.values()) >= 0.3 * cells.sum()
    ):
        return _reading_of_colons(list(durations), texts)
    has_fractions = any("." in own[1] for own in found)
    known = [unit for unit in units if _KNOWN.fullmatch(unit) or unit in _SECONDS]
    # A few doses such as "500 mg" and "1 g" are levels, and so are seats such as "12A" and "12G".
    if (
        len(known) > 1
        and 2 * len(known) > len(units)
        and (len(found) > min(12, cells.sum() / 2) or has_fractions)
    ):
        raise two_units(name, *sorted(known)[:2])
    commonest = sum(own[2].lower() == units[0].lower() for own in found)
    is_shared = commonest == len(texts) or commonest >= max(5, 0.9 * len(found))
    return units[0] if units and is_shared else ""


def _reading_of_colons(durations: Sequence[str], texts: Sequence[str]) -> str:
    """Of the two readings of 3:20, the one that is nearer to the column's other values. Alone, it is only a scale."""
    unclear = {text for text in durations if _seconds(text, CLOCK) != _seconds(text, DURATION)}
    others = (read_number(Notation(), DURATION, text) for text in texts if text not in unclear)
    if not unclear or not (sizes := [abs(own) for own in others if own and math.isfinite(own)]):
        return DURATION
    as_minutes = median(abs(_seconds(text, DURATION) or 0) for text in unclear)
    return CLOCK if median(sizes) > math.sqrt(60) * as_minutes else DURATION


def two_units(name: str, first: str, second: str) -> InputError:
    fault = f"has values in {first!r} and values in {second!r}. Convert them to one unit"
    return bad_column(f"Column {name!r} {fault}.", column=name, advice={"exclude": [name]})
