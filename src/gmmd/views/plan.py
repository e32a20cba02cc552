"""The views of one test, and what the engine must add up for them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from gmmd.arrays import Floats
from gmmd.engine.fitting import KernelSet, fit_kernels
from gmmd.engine.scans import Reducer
from gmmd.engine.space import Space
from gmmd.engine.summary import Summary
from gmmd.kernels import Kernel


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
    is_standard: bool = (
        False  # whether each feature has variance about 1 by row, so that it has an effect size
    )

    def scores(self, summary: Summary) -> Floats:
        """Bins by features. Without `pick`, the one feature is a row's mean kernel value."""
        sums = (
            summary.row_totals(self.source) if self.pick is None else self.pick(summary.features[self.source])
        )
        return sums.reshape(len(sums), -1)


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


def plan_for(space: Space, kernels: Sequence[Kernel]) -> Plan:
    """The user's own kernels, with equal weights."""
    sets = fit_kernels(space, kernels)
    fitted = [kernel for shared in sets for kernel in shared.kernels]
    return Plan(sets, [View(str(kernel), str(kernel), 1.0, place) for place, kernel in enumerate(fitted)])
