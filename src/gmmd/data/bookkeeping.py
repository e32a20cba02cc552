"""Record numbers, IDs and dates, told without the labels.

A name alone, or a pattern that a measurement could share, is only a doubt. It takes both, or values that no
measurement has, to be sure.
"""

import math
import re
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from gmmd.arrays import Floats, Ints
from gmmd.data import dates
from gmmd.data.census import Census
from gmmd.data.names import always_names_ids, is_unnamed, names_ids, names_measurement

FLAT = 5.0  # log-likelihood ratio of a flat distribution over a bell
_TIES = 12.0  # so many ties are expected, and chance leaves none once in 160,000 times


class Standing(Enum):
    MEASURED = auto()
    BOOKKEEPING = auto()  # left out and named
    DOUBTFUL = auto()  # left out, unless it differs between the groups, when the user is asked
    SEPARATING = auto()  # doubtful, and known to differ


class Verdict(NamedTuple):
    standing: Standing = Standing.MEASURED
    reason: str = ""
    is_weak: bool = False  # many measurements of one table may share the pattern


MEASURED = Verdict()


def sure(reason: str) -> Verdict:
    return Verdict(Standing.BOOKKEEPING, reason)


def doubt(reason: str, is_weak: bool = False) -> Verdict:
    return Verdict(Standing.DOUBTFUL, reason, is_weak)


def of_numbers(name: str, census: Census, is_whole: bool, width: int) -> Verdict:
    """The values are finite and ascend. The table has `width` columns, any of which might look odd by chance."""
    values, counts = census.values, census.counts
    if name == "rownames" and not is_whole:
        return sure("an ID")
    ties, expected = float((counts * (counts - 1)).sum() / 2), _expected_ties(census) if is_whole else 0
    if is_date := dates.numbers_are_dates(name, values, is_whole):
        return sure("a date")
    if is_whole and _is_counter(census, ties, expected):
        return sure("a row counter")
    if is_date is not None:
        return doubt("it could be a date")
    if not is_whole:
        return doubt("named like an ID") if always_names_ids(name) and not is_unnamed(name) else MEASURED
    # Under a name like "mouse", 0s and 1s are a measurement.
    if names_ids(name) and (values[-1] > 1 or always_names_ids(name)):
        is_key = not ties and (is_unnamed(name) or expected >= 3 or is_run(values) or _is_drawn(census))
        return (
            sure("an ID")
            if is_key or name == "rownames" or _is_numbering(census)
            else doubt("named like an ID")
        )
    if names_measurement(name):
        return MEASURED
    repeats = counts > 1
    if repeats.sum() >= _TIES and counts.max() == 2 and (census.ends[0] != census.ends[1])[repeats].all():
        return doubt("no value repeats within a group, as with record numbers", True)
    if ties <= expected / 10 and _is_flat(census, FLAT + math.log(width)):
        return doubt("its values are all different and evenly spread, as record numbers are", True)
    return MEASURED


def of_words(name: str, census: Census, has_levels: bool) -> Verdict:
    """Without levels, every value is too rare to tell anything."""
    if not has_levels and (names_ids(name) or not census.has_blank):
        return sure("an ID" if names_ids(name) else "free text or IDs")
    if names_ids(name) and (len(census.values) > 2 or always_names_ids(name)):
        return doubt("named like an ID")
    dated = [text for text in census.values if dates.has_year(text)]
    if has_levels and len(dated) >= 0.8 * len(census.values) and len(templates(dated)) <= 12:
        return sure("a date") if dates.names_dates(name) else doubt("it could be a date")
    return MEASURED


def templates(texts: list[str]) -> set[str]:
    """The texts with a star in place of each word that has a digit."""
    return {re.sub(r"[^\W_]*\d[\w.,:-]*", "*", text) for text in texts}


def _expected_ties(census: Census) -> float:
    """Those that a measurement would have, given how many pairs of values are 1 to 5 apart."""
    values, reached = census.values, np.cumsum(census.counts)
    near = reached[np.searchsorted(values, values + 5, side="right") - 1] - reached
    return float(census.counts @ near) / 10 / census.share


def _is_counter(census: Census, ties: float, expected: float) -> bool:
    """Whether whole numbers are spread as only a count of the rows is."""
    counts, low, share = census.counts, census.values[0], census.share
    span = census.values[-1] - low + 1
    is_unbroken = len(counts) >= span * (1 if share == 1 else 0.9 * share)
    if (expected >= _TIES and ties <= expected / 50) or (is_unbroken and not ties and span >= 10):
        return True
    # A counter that starts again in each file or group reaches each value no more often than the last.
    starts_again = is_unbroken and 0 <= low <= (1 if share == 1 else 20 / share)
    return bool(starts_again and span >= max(20, 4 * counts[0]) and (np.diff(counts) <= 0).all())


def is_run(values: Floats) -> bool:
    return bool(values[-1] - values[0] == len(values) - 1)


def has_even_counts(counts: Ints) -> bool:
    """Whether most values have one and the same number of rows, as a plan gives and chance does not."""
    tally = np.bincount(counts)
    return bool(tally.argmax() > 1 and tally.max() >= 0.7 * len(counts))


def is_dense(values: Floats) -> bool:
    return bool(np.mean(np.diff(values) == 1) >= 0.9)


def _is_drawn(census: Census) -> bool:
    """Whether each group's values are evenly spread, over a range of its own or over one that all share."""
    changes = int(np.count_nonzero(np.diff(groups := census.ends[0])))
    return flatness_by_group(census) > FLAT and (
        changes < len(np.unique(groups)) or _share_the_ends(census, 10)
    )


def _share_the_ends(census: Census, part: int) -> bool:
    """After a shift, the lowest values or the highest are all of one group."""
    edge, (least, greatest) = max(2, len(census.values) // part), census.ends
    return all(least[own].min() < greatest[own].max() for own in (np.s_[:edge], np.s_[-edge:]))


def _is_numbering(census: Census) -> bool:
    """Whether repeated whole numbers are spread as numbered subjects are, and not as a measurement that has changed."""
    values, counts = census.values, census.counts
    if (
        len(values) < 10
        or counts.max() > 8 * np.median(counts)
        or flatness(values, counts) < -0.1 * counts.sum()
    ):
        return False
    return _share_the_ends(census, 25)


def flatness(values: Floats, counts: Ints) -> float:
    """The log-likelihood ratio of a flat distribution over a normal one, for ascending values."""
    if len(values) < 3:
        return 0.0
    rows, places = int(counts.sum()), (values - values[0]) / (values[-1] - values[0])
    variance = counts @ (places - counts @ places / rows) ** 2 / (rows - 1)
    span = (len(values) + 1) / (len(values) - 1) if rows == len(values) else 1 + 1 / (len(values) - 1)
    return rows * math.log(math.sqrt(2 * math.pi * math.e * variance) / span)


def flatness_by_group(census: Census) -> float:
    order = np.argsort(groups := census.ends[0], kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    return sum(flatness(census.values[own], census.counts[own]) for own in parts)


def _is_flat(census: Census, evidence: float) -> bool:
    if flatness(values := census.values, census.counts) <= evidence:
        return False
    # Two bells far apart also fit a flat distribution better than one bell.
    places = (values - values[0]) / (values[-1] - values[0])
    return bool(np.abs(places - np.linspace(0, 1, len(values))).max() < 0.2)
