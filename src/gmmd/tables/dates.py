"""Recognising dates, and reading them as days since 1970 when the user names them."""

from __future__ import annotations

import datetime
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gmmd.arrays import Floats
from gmmd.errors import InputError
from gmmd.tables.cells import CellError
from gmmd.tables.factors import distinct, is_blank
from gmmd.tables.names import quote, words

_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|"
    r"nov(ember)?|dec(ember)?)\.?"
)
_CLOCK = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|gmt|[-+]\d\d:?(\d\d)?)?"
_DAY_FIRST_OR_NOT = r"(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(?:\d{4}|\d\d)"
_DATE = re.compile(
    rf"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(\d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}}|{_DAY_FIRST_OR_NOT}|"
    rf"(19|20)\d\d[-/](\d\d|w\d\d)|(19|20)\d\d[- ]?q[1-4]|\d\d?/(19|20)\d\d|\d{{8}}t\d{{6}}z?|"
    rf"\d{{1,2}}(st|nd|rd|th|\.)?[- /]?{_MONTH}([- /,]*\d{{2,4}})?|"
    rf"{_MONTH}[- /]\d{{1,4}}(st|nd|rd|th)?(,? \d{{4}})?)"
    rf"(,?[ t]{_CLOCK})?|{_CLOCK}",
    re.IGNORECASE,
)
_DATE_NAME = re.compile(r"(.* )?(date|datetime|timestamp|datum|fecha|dob)( .*)?")
_TIME_NAME = re.compile(r"(.* )?(time|ts|epoch|created|updated|at)( (s|ms|us|ns|utc))?")
_YEAR_NAME = re.compile(r"(.* )?(year|yr)( .*)?")


def holds_dates(name: str, values: Sequence[Any]) -> bool:
    """Whether these distinct values of a column of text or objects are mostly dates or times of day."""
    if words(name) == "month" and all(re.fullmatch(_MONTH, str(v), re.IGNORECASE) for v in values[:20]):
        return True
    # Every value counts if there are few; among many, any spread of them tells.
    probe = values[:: len(values) // 500 + 1]
    return 2 * sum(_is_date(value) for value in probe) > len(probe)


def _is_date(value: Any) -> bool:
    if isinstance(value, datetime.date | datetime.time | np.datetime64 | pd.Period):
        return True
    return isinstance(value, str) and bool(_DATE.fullmatch(value.strip()))


def names_dates(name: str) -> bool:
    """Whether numbers under this name could be dates."""
    own = words(name)
    return own == "month" or any(pattern.fullmatch(own) for pattern in (_DATE_NAME, _TIME_NAME, _YEAR_NAME))


def numbers_are_dates(name: str, low: float, high: float, whole: bool) -> bool:
    """Whether a name and a range say that numbers are years, months, spreadsheet days or epoch times."""
    if 1 <= low <= high <= 12:
        return whole and words(name) == "month"
    if 1800 <= low <= high <= 2200:
        return whole and bool(_YEAR_NAME.fullmatch(words(name)))
    if low >= 10_000 and _DATE_NAME.fullmatch(words(name)):
        return not re.search(r"\bto date\b", words(name))
    return low >= 6e8 and high < 5 * low and bool(_TIME_NAME.fullmatch(words(name)))


def date_parser(name: str, values: Sequence[Any]) -> Callable[[Any], Floats]:
    """The reader for a column with these values, which must settle whether days come before months."""
    found = [m for value in values if (m := re.match(_DAY_FIRST_OR_NOT, str(value).strip()))]
    day_first = any(int(m[1]) > 12 for m in found)
    month_first = any(int(m[2]) > 12 for m in found)
    unclear = [m[0] for m in found if int(m[1]) != int(m[2])]
    if unclear and day_first == month_first:
        raise InputError(
            f"In column {name!r}, {unclear[0]!r} could have the day or the month first. "
            "Write the dates as 2024-01-31."
        )
    return partial(_days, name=name, day_first=day_first)


def _days(column: pd.Series[Any], name: str, day_first: bool) -> Floats:
    if column.dtype.kind == "M":
        return _since_1970(pd.to_datetime(column, utc=True))
    codes, values = distinct(column)
    text = pd.Series([None if is_blank(value) else _date_text(value) for value in values], dtype=object)
    days = _since_1970(pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True))
    rest = np.isnan(days) & text.notna().to_numpy()
    days[rest] = _since_1970(
        pd.to_datetime(text[rest], format="mixed", dayfirst=day_first, errors="coerce", utc=True)
    )
    unread = np.append(np.isnan(days) & rest, False)[codes]
    if unread.any():
        row = int(unread.argmax())
        raise CellError(row, name, f"holds {quote(column.iloc[row])}, which is not a date like 2024-01-31.")
    return np.append(days, np.nan)[codes]


def _date_text(value: Any) -> str:
    text = str(value.start_time if isinstance(value, pd.Period) else value).strip()
    # A time alone would otherwise be given today's date.
    return f"1970-01-01 {text}" if re.fullmatch(_CLOCK, text, re.IGNORECASE) else text


def _since_1970(dates: pd.Series[Any]) -> Floats:
    instants = dates.dt.tz_localize(None).to_numpy("M8[us]")
    return np.array((instants - np.datetime64(0, "us")) / np.timedelta64(1, "D"))
