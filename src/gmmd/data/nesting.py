"""Columns whose values each lie in one group: subjects, batches, and numbers that run on from file to file.

These rules see the labels. They take a column out or raise a question, and never bring one in.
"""

import math
import re
from collections.abc import Sequence

import numpy as np

from gmmd.arrays import Floats, Ints, Mask
from gmmd.data.bookkeeping import (
    FLAT,
    Standing,
    Verdict,
    flatness_by_group,
    has_even_counts,
    is_dense,
    is_run,
)
from gmmd.data.census import Census
from gmmd.data.names import names_ids, names_measurement

_LEAST_NAMED, _LEAST_NUMBERED, _LEAST_WORDS = (
    6,
    8,
    10,
)  # fewer values, under a name that says nothing, may be a scale
_CHANCE = 0.05  # that some column of a table nests in groups that are alike
APART = "its values each keep to one group"
CONSTANT = Verdict(Standing.SEPARATING, "it has one value in each group, as if it only named them")


class Nesting:
    """What the groups' sizes say about how easily a column nests in them."""

    def __init__(self, groups: Ints, width: int, may_cross: bool = False) -> None:
        """With `may_cross`, the groups are a column, so subjects that are in several can be split by it."""
        self.may_cross = may_cross
        self.sizes = np.bincount(groups[groups >= 0])
        self.n_groups, rows = int(np.count_nonzero(self.sizes)), int(self.sizes.sum())
        self._log_shares, self._bar = np.log(self.sizes.clip(1) / rows), math.log(_CHANCE / max(width, 1))
        orders = math.lgamma(self.n_groups + 1) + sum(math.lgamma(size + 1) for size in self.sizes.tolist())
        self.can_separate = orders - math.lgamma(rows + 1) < self._bar

    def may_separate(self, rows: Floats, groups: Ints) -> Mask:
        """For each column of some of the rows, whether the groups' ranges are apart there."""
        rows, groups = rows[groups >= 0], groups[groups >= 0]
        if not self.can_separate or not len(rows):
            return np.full(rows.shape[1], self.can_separate)
        order = np.argsort(groups)
        starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
        return _are_apart(np.fmin.reduceat(rows[order], starts), np.fmax.reduceat(rows[order], starts))

    def are_subjects(self, name: str, census: Census) -> bool:
        """Whether values repeat, keep to one group far more than chance would have it, and are no measurement."""
        census, is_named = _in_groups(census), names_ids(name)
        counts, is_number, is_shared = (
            census.counts,
            census.values.dtype != object,
            census.ends[0] != census.ends[1],
        )
        if len(counts) <= self.n_groups or counts.sum() < 1.2 * len(counts):
            return False
        if is_shared.any() and not self._are_few(is_shared, counts, 0.6 if is_named else 0.1):
            return False
        if is_named:
            return True
        census = census.only(~is_shared)
        if np.mean(counts > 1) < 0.5 or not self._is_beyond_chance(census):
            return False
        if np.count_nonzero(np.bincount(census.ends[0]) > 1) < max(2, self.n_groups / 2):
            return False
        if not is_number:
            return (
                len(counts) >= _LEAST_WORDS or self._are_codes(census.values) or _are_letters(census.values)
            )
        is_enough = len(counts) >= (_LEAST_NAMED if is_run(census.values) else _LEAST_NUMBERED)
        is_measured = names_measurement(name) or (_is_histogram(counts) and not self._alternate(census))
        return is_enough and bool(np.mean(counts > 1) >= 0.8) and not is_measured

    def _are_few(self, is_shared: Mask, counts: Ints, share: float) -> bool:
        """Whether the values that are in several groups are at most this share of those that chance would put there."""
        if not self.may_cross:
            return False
        sizes, many = np.unique_counts(counts)
        expected = float(many @ (1 - np.exp(sizes[:, None] * self._log_shares[self.sizes > 0]).sum(axis=1)))
        return bool(is_shared.sum() <= min(share * expected, expected - 3 * math.sqrt(abs(expected))))

    def _alternate(self, census: Census) -> bool:
        """Whether unbroken numbers go back and forth between the groups, as no shifted measurement does."""
        return is_dense(census.values) and int(np.count_nonzero(np.diff(census.ends[0]))) >= 2 * self.n_groups

    def are_numbered(self, name: str, census: Census) -> bool:
        """Whether subjects' values are surely only names, so that nothing is lost by leaving them out."""
        census = _in_groups(census)
        values, is_even, is_named = census.values, has_even_counts(census.counts), names_ids(name)
        if values.dtype == object:
            return is_named or _are_letters(values) or self._are_codes(values)
        if is_even or self._alternate(census):
            return is_named or len(values) >= _LEAST_NAMED
        # A measurement that has moved far has tails, and gaps in them.
        is_drawn = np.median(np.diff(values)) > 20 or (is_dense(values) and flatness_by_group(census) > 0)
        return is_named and len(values) >= _LEAST_NAMED and bool(is_drawn)

    def _are_codes(self, texts: Sequence[str]) -> bool:
        """Such as m1, m2, ..., perhaps with other letters in each group."""
        stems = {re.sub(r"\d+", "0", text) for text in texts}
        return len(stems) <= self.n_groups and all(re.search(r"[^\W\d]", stem) for stem in stems)

    def is_in_one_group(self, words: Census) -> bool:
        """Whether all the cells that have these values are, which chance would hardly do."""
        words = _in_groups(words)
        if len(groups := np.unique(words.ends)) != 1:
            return False
        return bool((words.counts.sum() - 1) * self._log_shares[groups[0]] < self._bar)

    def of_words(self, census: Census) -> Verdict | None:
        census = _in_groups(census)
        is_shared = census.ends[0] != census.ends[1]  # two periods may share a day
        if is_shared.mean() > 0.1 or census.counts[is_shared].sum() > 0.2 * census.counts.sum():
            return None
        if not self._is_beyond_chance(census := census.only(~is_shared)):
            return None
        if len(set(census.ends[0].tolist())) < 2:
            return None  # what differs is that one group has values, and the others blanks
        return self._constant(census) or Verdict(Standing.SEPARATING, APART)

    def of_numbers(self, name: str, census: Census, is_whole: bool) -> Verdict | None:
        """The values ascend."""
        census = _in_groups(census)
        values, (least, greatest) = census.values, census.ends
        is_filled = census.counts.sum() / census.share >= 0.8 * self.sizes.sum()
        if not (self.can_separate and is_filled) or names_measurement(name) or len(values) < 2:
            return None
        low, high = np.full((2, len(self.sizes)), np.nan)
        for group in least, greatest:
            np.fmin.at(low, group, values)
            np.fmax.at(high, group, values)
        if (
            np.isnan(low[self.sizes > 0]).any()
            or not _are_apart(low, high)
            or (least != greatest).mean() > 0.1
        ):
            return None
        spans = (high - low)[self.sizes > 0]
        is_far_out = values[0] > 1000 and values[-1] - values[0] < values[0] / 4
        is_flat = flatness_by_group(census) > FLAT or (is_whole and is_run(values))
        is_key = is_whole and census.counts.mean() < 1.05
        if is_far_out or is_key or (is_flat and spans.all()):
            reason = "its values follow on from one group to the next, as record numbers and dates do"
            return self._constant(census) or Verdict(Standing.SEPARATING, reason, True)
        if not (is_whole and self._constant(census)):
            return None
        return CONSTANT._replace(is_weak=not values[0])  # a species may be in just one group

    def _constant(self, census: Census) -> Verdict | None:
        if len(census.values) != self.n_groups or len(set(census.ends[0].tolist())) != self.n_groups:
            return None
        return CONSTANT

    def _is_beyond_chance(self, census: Census) -> bool:
        return float((census.counts - 1) @ self._log_shares[census.ends[0]]) < self._bar


def _are_letters(texts: Sequence[str]) -> bool:
    return len(texts) >= _LEAST_NAMED and all(len(text) == 1 for text in texts)


def _in_groups(census: Census) -> Census:
    """Without the values that only rows outside the groups have."""
    return census.only(census.ends[0] <= census.ends[1])


def _are_apart(low: Floats, high: Floats) -> Mask:
    """Whether ranges, which lie along the first axis, at most touch."""
    low, high = np.sort(low, axis=0), np.sort(high, axis=0)
    is_varied = ~(np.fmin.reduce(low) == np.fmax.reduce(high)) | (len(low) == 1)
    return np.asarray(~(high[:-1] > low[1:]).any(axis=0) & is_varied)


def _is_histogram(counts: Sequence[int] | Ints) -> bool:
    """Whether the counts rise and fall smoothly with the value, as a measurement's do (von Neumann's ratio)."""
    return not has_even_counts(np.asarray(counts)) and bool(
        (np.diff(counts) ** 2).sum() < 0.8 * np.var(counts) * len(counts)
    )
