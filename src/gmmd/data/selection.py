"""Which rows are used, and whether they make groups that can be compared."""

from typing import Any

import numpy as np

from gmmd.arrays import Mask
from gmmd.data.factors import Factor
from gmmd.errors import bad_groups, flag, listing
from gmmd.limits import LIMITS, check_limit


class Selection:
    """The rows still in use, and why the others went."""

    def __init__(self) -> None:
        self.keep: Mask | None = None  # None while it is all of them
        self.left_out: dict[str, int] = {}

    def drop(self, rows: Mask, reason: str) -> None:
        rows = rows if self.keep is None else rows & self.keep
        if count := int(np.count_nonzero(rows)):
            self.left_out[reason] = count
            self.keep = ~rows if self.keep is None else self.keep & ~rows

    def choose(self, groups: Factor, wanted: list[Any]) -> Factor:
        """Keep only the wanted groups, in the order in which they are asked for."""
        present = groups.compact(self.keep)  # a category with no rows in use is no group
        chosen = dict.fromkeys(present.labels[present.code_of(label, "groups")] for label in wanted)
        groups = groups.mapped(groups.labels, list(chosen))
        self.drop(groups.codes < 0, "in other groups")
        return groups

    def checked_groups(self, groups: Factor) -> Factor:
        """The groups of the rows in use: at least two, each of at least two rows."""
        groups = groups.compact(self.keep)
        labels, counts = groups.labels, groups.sizes()
        if 2 <= len(labels) <= LIMITS["groups"] and counts.min() >= 2:
            return groups
        if not labels:
            fault = "There are no rows to compare."
        elif len(labels) == 1:
            fault = f"There is only one group, {listing(labels)}, and a comparison needs at least two. "
            fault += f"Give several tables, or a column with several values as {flag('by')}."
        elif counts.max() == 1:
            fault = f"Every label is unique ({listing(labels, 3)}), so each group would have one row. "
            fault += f"Give {flag('by')} a column that names groups, not rows."
        else:
            check_limit("groups", len(labels))
            single = [labels[code] for code in np.flatnonzero(counts == 1).tolist()]
            fault = f"Group {listing(single)} has" if len(single) == 1 else f"Groups {listing(single)} have"
            fault += f" only one row, and a group needs at least two. Choose the others with {flag('groups')}, or merge small groups."
        gone = "; ".join(f"{count:,} {reason}" for reason, count in self.left_out.items())
        raise bad_groups(f"{fault} Rows left out: {gone}." if gone else fault)
