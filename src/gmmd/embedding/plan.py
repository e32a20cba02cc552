"""The views of one test, and what the engine must add up for them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gmmd.arrays import Floats
from gmmd.embedding.fitting import fit_kernels
from gmmd.embedding.space import Space
from gmmd.geometry.binned import Reducer
from gmmd.geometry.tiles import KernelSet
from gmmd.kernels import Energy, Given, Kernel

DISTANCES = Energy(exponent=2)


@dataclass(frozen=True)
class View:
    """One way in which groups can differ: a kernel of the summary, or features made from it."""

    name: str  # in plain words
    detail: str
    weight: float
    source: int = 0  # which of the summary's kernels or, with `pick`, of its feature sums
    pick: Callable[[Floats], Floats] | None = None  # from those sums to bins by features
    is_scan: bool = False  # whether the strongest feature counts, rather than all together
    keeps_scale: bool = False  # whether features count by their variance, rather than all alike
    is_standard: bool = False  # whether each feature has variance about 1 by row, and so an effect size
    is_residual: bool = (
        False  # whether its one feature is how far the covariates leave a row, under that kernel
    )


@dataclass(frozen=True)
class Plan:
    kernels: Sequence[KernelSet]
    kernel_views: Sequence[View]
    maps: Sequence[Reducer] = ()
    feature_views: Sequence[View] = ()
    is_adaptive: bool = False

    @property
    def views(self) -> list[View]:
        return [*self.kernel_views, *self.feature_views]

    @property
    def first(self) -> KernelSet:
        """The kernel under which effects are reported."""
        return replace(self.kernels[0], kernels=self.kernels[0].kernels[:1])

    def rounding(self, sums: type) -> float:
        """The relative precision of the tiles, once they are added up in this type."""
        types = sums, *(shared.geometry.dtype for shared in self.kernels)
        return max(float(np.finfo(own).eps) for own in types)


def with_distances(plan: Plan, space: Space) -> tuple[Plan, int]:
    """The plan with the kernel of PERMANOVA, but with no view of it; and its place among the kernels."""
    found = [kernel for shared in plan.kernels for kernel in shared.kernels]
    if DISTANCES in found or isinstance(found[0], Given):
        return plan, found.index(DISTANCES) if DISTANCES in found else 0
    return replace(plan, kernels=[*plan.kernels, *fit_kernels(space, [DISTANCES])]), len(found)


def plan_for(space: Space, kernels: Sequence[Kernel]) -> Plan:
    """The user's own kernels, with equal weights."""
    sets = fit_kernels(space, kernels)
    fitted = [kernel for shared in sets for kernel in shared.kernels]
    return Plan(sets, [View(str(kernel), str(kernel), 1.0, place) for place, kernel in enumerate(fitted)])
