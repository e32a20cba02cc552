"""Recognising dates, and reading them as days since 1970 when the user names them."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from gmmd.arrays import Floats, Series
from gmmd.data.cells import cell_text
from gmmd.data.factors import distinct
from gmmd.data.names import words
from gmmd.errors import bad_column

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


def holds_dates(name: str, texts: Sequence[str]) -> bool:
    """Whether these distinct values are mostly dates or times of day."""
    if words(name) == "month" and all(re.fullmatch(_MONTH, text, re.IGNORECASE) for text in texts):
        return True
    return 2 * sum(bool(_DATE.fullmatch(text)) for text in texts) > len(texts)


def names_dates(name: str) -> bool:
    """Whether numbers under this name could be dates."""
    own = words(name)
    return own == "month" or any(pattern.fullmatch(own) for pattern in (_DATE_NAME, _TIME_NAME, _YEAR_NAME))


def numbers_are_dates(name: str, low: float, high: float, whole: bool) -> bool:
    """Whether a name and a range say that numbers are years, months, spreadsheet days or epoch times."""
    if 1 <= low <= high <= 12:
        return whole and words(name) == "month"
    if 1800 <= low <= high <= 2200:
        return bool(_DATE_NAME.fullmatch(words(name)) or (whole and _YEAR_NAME.fullmatch(words(name))))
    if low >= 10_000 and _DATE_NAME.fullmatch(words(name)):
        return not re.search(r"\bto date\b", words(name))
    return low >= 6e8 and high < 5 * low and bool(_TIME_NAME.fullmatch(words(name)))


def is_day_first(name: str, texts: Sequence[str]) -> bool:
    """The values must settle whether days come before months, if it matters."""
    found = [m for text in texts if (m := re.match(_DAY_FIRST_OR_NOT, text))]
    day_first, month_first = (any(int(m[place]) > 12 for m in found) for place in (1, 2))
    if (unclear := [m[0] for m in found if int(m[1]) != int(m[2])]) and day_first == month_first:
        fault = f"{min(unclear)!r} could have the day or the month first. Write the dates as 2024-01-31."
        raise bad_column(f"In column {name!r}, {fault}", column=name)
    return day_first


def parse_days(day_first: bool, column: Series) -> Floats:
    if column.dtype.kind == "M":
        return _since_1970(column)
    found = distinct(column)
    texts = np.array([_date_text(value) for value in found.labels], object)
    days = _since_1970(texts, format="ISO8601")
    rest = np.isnan(days) & texts.astype(bool)
    days[rest] = np.nan_to_num(_since_1970(texts[rest], format="mixed", dayfirst=day_first), nan=np.inf)
    return np.append(days, np.nan)[found.codes]


def _date_text(value: Any) -> str | None:
    text = cell_text(getattr(value, "start_time", value))
    # A time alone would otherwise be given today's date.
    return f"1970-01-01 {text}" if text and re.fullmatch(_CLOCK, text, re.IGNORECASE) else text


def _since_1970(dates: Series, **options: Any) -> Floats:
    import pandas as pd

    read = pd.to_datetime(pd.Series(dates), errors="coerce", utc=True, **options)
    instants = read.dt.tz_localize(None).to_numpy("M8[us]")
    return np.array((instants - np.datetime64(0, "us")) / np.timedelta64(1, "D"))
