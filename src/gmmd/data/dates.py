"""Recognising dates, and reading them as days since 1970 when the user names them."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from gmmd.arrays import Floats, Mask, Series
from gmmd.data.cells import cell_text
from gmmd.data.factors import distinct
from gmmd.data.names import names_measurement, words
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
    rf"(,?[ t]{_CLOCK})?|(?=.*[-+zct]){_CLOCK}",
    re.IGNORECASE,
)
_DATE_NAME = re.compile(r"(.* )?(date|datetime|timestamp|datum|fecha|dob)( .*)?")
_TIME_NAME = re.compile(r"(.* )?(time|ts|epoch|created|updated|at)( (s|ms|us|ns|utc))?")
_YEAR_NAME = re.compile(r".*(year|\byr).*")
# Years, and the days that spreadsheets, Python and astronomers count.
_DAY_COUNTS = [(1900, 2050), (36_526, 50_000), (720_000, 745_000), (2_440_000, 2_470_000)]
_YEAR, _MM, _DD = r"(19|20)\d\d", r"(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_DAY_AND_MONTH = rf"(([1-9]|[12]\d|3[01]){_MM}|([1-9]|1[0-2]){_DD})"
_PACKED = [
    re.compile(form)
    for form in (
        rf"{_YEAR}{_MM}{_DD}(\d\d){{0,3}}",
        rf"{_DAY_AND_MONTH}{_YEAR}",
        rf"{_YEAR}([0-4]\d|5[0-3]|[0-2]\d\d|3[0-6]\d)",
        rf"[1-9]\d{_MM}{_DD}",
        rf"{_DAY_AND_MONTH}\d\d",
    )
]


def is_date(name: str, text: str) -> bool:
    return bool(_DATE.fullmatch(text) or (names_months(name) and re.fullmatch(_MONTH, text, re.IGNORECASE)))


def has_year(text: str) -> bool:
    return bool(re.search(r"(?<!\d)(19[5-9]|20[0-4])\d([01]\d[0-3]\d)?(?!\d)", text))


def names_months(name: str) -> bool:
    return words(name) == "month"


def names_dates(name: str) -> bool:
    """Whether numbers under this name could be dates."""
    own = words(name)
    return own == "month" or any(pattern.fullmatch(own) for pattern in (_DATE_NAME, _TIME_NAME, _YEAR_NAME))


def may_be_dates(low: Floats, high: Floats) -> Mask:
    """For each of these ranges, whether it is far enough from 0 to be one of dates."""
    return (low >= 1800) & (high / 2 < low)


def numbers_are_dates(name: str, values: Floats, is_whole: bool) -> bool | None:
    """True if ascending numbers are surely dates, False if they could be, and None if nothing suggests it."""
    own, low, high = words(name), float(values[0]), float(values[-1])
    is_named = bool(_DATE_NAME.fullmatch(own)) and not re.search(r"\bto date\b", own)
    if low < 1800:
        is_month = own == "month" and 1 <= low <= high <= 12
        is_doubted = is_whole and (is_month or own in ("date", "timestamp"))
        return is_month and len(values) == 12 if is_doubted else None
    if high <= 2200 and (is_named or _YEAR_NAME.fullmatch(own)):
        return True
    if is_whole and (digits := _packed_digits(values)):
        return True if is_named or digits >= 8 else None if names_measurement(name) else False
    if any(start <= low <= high <= end for start, end in _DAY_COUNTS):
        return True if is_named else None if names_measurement(name) else False
    for unit in 1, 1e3, 1e6, 1e9:
        if 6e8 * unit <= low <= high <= 2.2e9 * unit:
            is_timed = bool(_TIME_NAME.fullmatch(own))
            if (is_named or (is_timed and low > 1.4e9 * unit)) and high < 1.05 * low:
                return True
            return False if is_named or is_timed or high - low >= 3600 * unit else None
    return False if is_named else None


def _packed_digits(values: Floats) -> int:
    """How many digits whole numbers have, if all are dates written without marks; otherwise 0."""
    if values[-1] >= 1e17:
        return 0
    form = next((own for own in _PACKED if all(own.fullmatch(f"{value:.0f}") for value in values)), None)
    # One number in twenty is some short date by chance.
    return 0 if form is None else 8 if form in _PACKED[:2] else 6 * (form is _PACKED[2] or len(values) >= 8)


def may_be_day_first(text: str) -> bool:
    return bool(re.match(_DAY_FIRST_OR_NOT, text))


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
    from pandas.tseries.api import guess_datetime_format

    found = distinct(column)
    texts = np.array(found.labels, object)
    days = _since_1970(np.where([type(own) is str for own in found.labels], texts, ""), format="ISO8601")
    texts[np.isnan(days)] = list(map(_date_text, texts[np.isnan(days)]))
    with warnings.catch_warnings(action="ignore"):
        form = guess_datetime_format(next(filter(None, texts[np.isnan(days)]), ""), dayfirst=day_first) or ""
    # One form for all is a hundred times as quick as finding each one's own.
    is_usable = "%d" in form and "%m" in form and (form.index("%d") < form.index("%m")) == day_first
    for own in ("ISO8601", form)[: 1 + is_usable]:
        rest = np.isnan(days) & texts.astype(bool)
        days[rest] = _since_1970(texts[rest], format=own)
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
