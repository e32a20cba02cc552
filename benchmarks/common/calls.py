"""The library as simulations call it: on one thread, and with the default seed, as users get it."""

from typing import Any

import gmmd

GAUSSIAN = gmmd.Gaussian()
KERNELS: dict[str, Any] = {"Gaussian": GAUSSIAN, "default": "auto"}
PERMUTATIONS = 999
FEW_PERMUTATIONS = 199  # enough where only level 0.05 matters


def compare(data: Any, by: Any = None, *, permutations: int = PERMUTATIONS, **options: Any) -> gmmd.Result:
    defaults = {"method": gmmd.Permutation(permutations), "engine": gmmd.Exact(threads=1)}
    return gmmd.compare(data, by, **defaults | options)
