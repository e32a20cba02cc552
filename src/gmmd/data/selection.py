"""Which rows are used, and whether they make groups that can be compared."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gmmd.arrays import Mask
from gmmd.data.factors import Factor
from gmmd.data.table import Table
from gmmd.errors import bad_cell, bad_groups, flag, listing, pasted
from gmmd.limits import LIMITS, check_limit

_LABELS = {
    "by": "label",
    "strata": "stratum",
    "clusters": "cluster",
    "covariates": "covariate",
    "within": "level",
    "time": "time",
}


class Selection:
    """The rows still in use, their groups, and why the others went."""

    def __init__(self, table: Table, factors: Mapping[str, Factor], wanted: Any, missing: str) -> None:
        """It keeps the rows that have all their labels and are in the `wanted` groups; None is all of those."""
        self.keep: Mask | None = None  # None while it is all of them
        self.left_out, self.of_all_rows = dict[str, int](), factors["by"]
        self._is_chosen = wanted is not None
        for option, factor in factors.items():
            if factor.codes.min() < 0 and missing == "raise":
                where = table.place(int(factor.codes.argmin()))
                advice = f"Set {flag('missing')} to 'keep' or 'drop' to leave such rows out."
                what = (
                    "A covariate or predictor" if option == "covariates" else f"The label for {flag(option)}"
                )
                raise bad_cell(f"{what} is blank at {where}. {advice}", place=where)
            self._drop(factor.codes < 0, f"with a blank {_LABELS[option]}")
        if wanted is not None:
            present = factors["by"].compact(self.keep)  # a category with no rows in use is no group
            chosen = dict.fromkeys(present.labels[present.code_of(label, "groups")] for label in wanted)
            self.of_all_rows = factors["by"].mapped(factors["by"].labels, list(chosen))
            self._drop(self.of_all_rows.codes < 0, "in other groups")
        self.groups = self._checked(self.of_all_rows.compact(self.keep))

    def kept(self) -> Any:
        return None if self.keep is None else np.flatnonzero(self.keep).astype(np.int32)

    def _drop(self, rows: Mask, reason: str) -> None:
        rows = rows if self.keep is None else rows & self.keep
        if count := int(np.count_nonzero(rows)):
            self.left_out[reason] = count
            self.keep = ~rows if self.keep is None else self.keep & ~rows

    def drop_incomplete(self, is_incomplete: Mask) -> None:
        """Drop these of the rows in use. No group may vanish unnoticed."""
        rows = np.zeros(len(self.of_all_rows.codes), bool)
        rows[np.s_[:] if self.keep is None else self.keep] = is_incomplete
        self._drop(rows, "with a blank cell")
        remaining = self.of_all_rows.compact(self.keep)
        if gone := [label for label in self.groups.labels if label not in remaining.labels]:
            advice = f"Set {flag('missing')} to 'keep', or leave out blank columns with {flag('exclude')}."
            raise bad_groups(f"Every row of group {gone[0]!r} has a blank. {advice}")
        self.groups = self._checked(remaining)

    def _checked(self, groups: Factor) -> Factor:
        labels, counts = groups.labels, groups.sizes()
        if 2 <= len(labels) <= LIMITS["groups"] and counts.min() >= 2:
            return groups
        fields: dict[str, Any] = {}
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
            fault += " only one row, and a group needs at least two. "
            others = [labels[code] for code in np.flatnonzero(counts > 1).tolist()]
            fields = {"advice": {"groups": others}} if 2 <= len(others) <= 50 and not self._is_chosen else {}
            fault += f"Choose the others with {pasted(fields['advice']) if fields else flag('groups')}, "
            fault += "or merge small groups."
        gone = "; ".join(f"{count:,} {reason}" for reason, count in self.left_out.items())
        raise bad_groups(f"{fault} Rows left out: {gone}." if gone else fault, **fields)
