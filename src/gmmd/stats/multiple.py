"""P-values adjusted for many tests, by Holm (1979) or by Benjamini and Hochberg (1995)."""

import numpy as np

from gmmd.arrays import Floats
from gmmd.errors import bad_option

ADJUSTMENTS = {
    "holm": "Holm's method for the family-wise error rate",
    "fdr": "Benjamini and Hochberg's method for the false discovery rate",
}
_ALIASES = {"fwer": "holm", "bh": "fdr", "fdr_bh": "fdr"}


def adjustment(name: str) -> str:
    name = _ALIASES.get(str(name).lower(), str(name).lower())
    if name not in ADJUSTMENTS:
        raise bad_option(f"adjust= (--adjust) takes {' or '.join(map(repr, ADJUSTMENTS))}, not {name!r}.")
    return name


def adjusted(pvalues: Floats, name: str) -> Floats:
    order, count = np.argsort(pvalues), len(pvalues)
    result = np.empty(count)
    if name == "holm":
        result[order] = np.maximum.accumulate(pvalues[order] * np.arange(count, 0, -1))
    else:
        result[order] = np.minimum.accumulate((pvalues[order] * count / np.arange(1, count + 1))[::-1])[::-1]
    return np.minimum(result, 1)
