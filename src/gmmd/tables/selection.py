"""Which rows are used, and whether they make groups that can be compared."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from gmmd.arrays import Mask
from gmmd.errors import InputError
from gmmd.limits import LIMITS, check_limit
from gmmd.samples import Factor
from gmmd.tables.factors import compact, recode, sizes
from gmmd.tables.names import as_list, flag, listing


@dataclass(frozen=True)
class WithControl:
    """A value for `groups` that also names one that a follow-up will need, to refuse it before the test."""

    groups: Any
    control: Any


class Selection:
    """The rows still in use, and why the others went."""

    def __init__(self) -> None:
        self.keep: Mask | None = None  # None while it is all of them
        self.left_out: dict[str, int] = {}

    def drop(self, rows: Mask, reason: str) -> None:
        if self.keep is not None:
            rows = rows & self.keep
        if count := int(np.count_nonzero(rows)):
            self.left_out[reason] = self.left_out.get(reason, 0) + count
            self.keep = ~rows if self.keep is None else self.keep & ~rows

    def drop_incomplete(self, rows: Mask) -> None:
        """Drop these of the rows still in use."""
        if self.keep is not None:
            among_all = np.zeros_like(self.keep)
            among_all[self.keep] = rows
            rows = among_all
        self.drop(rows, "with a blank cell")

    def choose(self, groups: Factor, wanted: Any) -> Factor:
        """Keep only the wanted groups, in the order in which they are asked for; None is all of them."""
        if isinstance(wanted, WithControl):
            groups = self.choose(groups, wanted.groups)
            self._find(groups, [wanted.control], "control")
            return groups
        if wanted is None:
            return groups
        chosen = self._find(groups, as_list(wanted), "groups")
        codes = recode(groups.codes, groups.labels, chosen)
        self.drop(codes < 0, "in other groups")
        return Factor(groups.name, codes, chosen)

    def _find(self, groups: Factor, wanted: list[Any], option: str) -> list[Any]:
        """The labels that these names mean. A category with no rows in use is no group."""
        labels = compact(groups, self.keep).labels
        by_text = {str(label): label for label in labels}
        found = []
        for label in wanted:
            text = " / ".join(map(str, label)) if isinstance(label, tuple) else str(label)
            if label in labels:
                found.append(labels[labels.index(label)])
            elif text in by_text:
                found.append(by_text[text])
            else:
                raise InputError(
                    f"There is no group {label!r} for {flag(option)}. The groups are {listing(labels, 20)}."
                )
        return list(dict.fromkeys(found))

    def checked_groups(self, groups: Factor) -> Factor:
        """The groups of the rows in use: at least two, each of at least two rows."""
        groups = compact(groups, self.keep)
        labels, counts = groups.labels, sizes(groups)
        if 2 <= len(labels) <= LIMITS["groups"] and counts.min() >= 2:
            return groups
        gone = "; ".join(f"{count:,} {reason}" for reason, count in self.left_out.items())
        gone = f" Rows left out: {gone}." if gone else ""
        if not labels:
            raise InputError(f"There are no rows to compare.{gone}")
        if len(labels) == 1:
            raise InputError(
                f"There is only one group, {listing(labels)}, and a comparison needs at least two. Give "
                f"several tables, or a column with several values as {flag('by')}.{gone}"
            )
        if counts.max() == 1:
            raise InputError(
                f"Every label is unique ({listing(labels, 3)}), so each group would have one row. Give "
                f"{flag('by')} a column that names groups, not rows.{gone}"
            )
        check_limit("groups", len(labels))
        single = [labels[code] for code in np.flatnonzero(counts == 1).tolist()]
        subject = f"Group {listing(single)} has" if len(single) == 1 else f"Groups {listing(single)} have"
        raise InputError(
            f"{subject} only one row, and a group needs at least two. Choose the others with "
            f"{flag('groups')}, or merge small groups.{gone}"
        )
