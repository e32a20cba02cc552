"""A contrast's passes, test and effect: for covariates, a model's terms, and clusters of unequal size."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from gmmd.arrays import Floats, Ints, ratio
from gmmd.design.bins import Binning
from gmmd.design.blocks import MOST_UNITS
from gmmd.design.draws import Draw
from gmmd.design.flips import adjusted_alone, flip_bins
from gmmd.design.regression import Contrast
from gmmd.embedding.plan import Plan, View
from gmmd.engine.passes import Passes
from gmmd.engine.scans import scan
from gmmd.engine.summary import Summary
from gmmd.engine.units import binned, summary_in, twins
from gmmd.geometry.binned import Reducer
from gmmd.stats import precision
from gmmd.stats.adjusted import ContrastTest, Seen, effect_of, effect_of_bins
from gmmd.stats.contrasts import OfBins, OfUnits, Redraws
from gmmd.stats.interval import Uncertainty
from gmmd.stats.methods import Method, Significance

MOST_SHUFFLED = 256
SHUFFLES, FLIPS = "shuffles", "sign flips"


class Scanned(NamedTuple):
    """Some features that share their redraws."""

    places: Ints
    redraws: Redraws
    sums: Floats  # layers by parts by features
    effects: Floats


class UnitSums:
    """The passes that all the contrasts of one study share."""

    def __init__(self, passes: Passes, is_shared: bool = False) -> None:
        """`is_shared` says that the passes' own summary is needed anyway, so it serves if its bins are the units."""
        self.passes, self.count = passes, len(passes.design.group)
        self._is_shared = (
            is_shared and len(passes.binning.bins) == self.count and passes.binning.bins.diagonal_gap > 0
        )
        self.seat = np.arange(self.count)  # each unit's bin
        if self._is_shared:
            self.seat[passes.design.unit_of_row] = passes.binning.of_row
        self._kernels = dict[int, Floats]()

    @cached_property
    def binning(self) -> Binning:
        return binned(self.passes, np.arange(self.count), self.seat)

    @cached_property
    def summary(self) -> Summary:
        return self.passes.summary if self._is_shared else summary_in(self.passes, self.binning)

    @cached_property
    def twins(self) -> Summary:
        return summary_in(*self.twin_rows)

    @cached_property
    def twin_rows(self) -> tuple[Passes, Binning]:
        return twins(self.passes)

    def among_some_clusters(self) -> Floats:
        """The first kernel between their means."""
        if self.count <= MOST_UNITS:
            return self.summary.whole()
        units = np.sort(Draw.ROWS.rng(self.passes.seed).choice(self.count, 512, replace=False))
        return summary_in(self.passes, binned(self.passes, units, np.arange(len(units)))).whole()

    def kernel(self, source: int, units: Ints) -> Floats:
        if source not in self._kernels:
            self._kernels[source] = self.summary.tested(source)[0]
        units = self.seat[units]
        is_all = len(units) == self.count and (np.diff(units) > 0).all()
        return self._kernels[source] if is_all else self._kernels[source][np.ix_(units, units)]


def adjusted(sums: UnitSums, contrast: Contrast, floor: float = 0.0) -> "Adjusted":
    """`floor` is the smallest p that the groups' own relabellings allow."""
    return (ByUnit if sums.count <= MOST_UNITS else ByBin)(sums, contrast, floor)


class Adjusted(ABC):
    how: str  # the contrast is redrawn

    def __init__(self, sums: UnitSums, contrast: Contrast, floor: float) -> None:
        self.sums, self.passes, self.contrast, self.floor = sums, sums.passes, contrast, floor

    @abstractmethod
    def seen(self, view: View, is_kernel: bool) -> Seen: ...

    @abstractmethod
    def scanned(self, reducer: Reducer, pick: Callable[[Floats], Floats]) -> Iterator[Scanned]:
        """Another linear pass, for the features that `pick` takes from its sums."""

    @property
    @abstractmethod
    def effect(self) -> tuple[Uncertainty, float]:
        """Under the first kernel, and the variance that the contrast explains."""

    @property
    def has_replicates(self) -> bool:
        return self.contrast.freedom >= 4

    def significance(self, method: Method, plan: Plan | None = None) -> Significance:
        """Under the views of `plan`, by default all."""
        plan, passes = plan or self.passes.plan, self.passes
        views = [self.seen(view, place < len(plan.kernel_views)) for place, view in enumerate(plan.views)]
        found = method.resampled(
            views[0].redraws.bins, partial(ContrastTest, plan, views), passes.seed, passes.rows.workers
        )
        floor = max(self.floor, self.least_pvalue(found))
        by_view = [max(own, floor) for own in found.view_pvalues]
        return replace(
            found, pvalue=max(found.pvalue, floor), view_pvalues=by_view, floor=floor, redrawn=self.how
        )

    def least_pvalue(self, found: Significance) -> float:
        return found.floor or 0.0


class ByUnit(Adjusted):
    """Covariates are projected off every redraw, and clusters are weighted for each view."""

    def __init__(self, sums: UnitSums, contrast: Contrast, floor: float) -> None:
        super().__init__(sums, contrast, floor)
        design, units = sums.passes.design, contrast.units
        self.is_shuffled = (
            not contrast.has_covariates and not contrast.flips_strata and len(units) <= MOST_SHUFFLED
        )
        self.flips = None if self.is_shuffled else flip_bins(contrast, Draw.BINS.rng(self.passes.seed))
        self.sizes = design.cluster_sizes[units] if design.has_unequal_clusters else None
        # Sizes that do not follow the groups are exchangeable, and weights that see no label keep that exact.
        self.is_swapped = (
            self.is_shuffled and self.sizes is not None and not precision.sizes_follow(contrast, self.sizes)
        )
        # Otherwise the tested difference is taken out, or a chance one would move the weights in its own favour.
        known = contrast if self.is_swapped else contrast.with_tested_adjusted_for()
        self._known = replace(known, tested=contrast.tested[:, :0])
        self.how, self._redraws = SHUFFLES if self.is_shuffled else FLIPS, dict[int, Redraws]()

    def least_pvalue(self, found: Significance) -> float:
        return (
            1 / ((found.relabellings or 0) + (not found.is_complete))
            if self.is_shuffled
            else found.floor or 0.0
        )

    def redraws(self, step: int) -> Redraws:
        if step not in self._redraws:
            contrast = self.contrast
            weighted = (
                contrast if self.sizes is None else contrast.weighted(precision.weights_for(step, self.sizes))
            )
            self._redraws[step] = OfUnits(weighted, self.flips, contrast.tested if self.is_swapped else None)
        return self._redraws[step]

    def seen(self, view: View, is_kernel: bool) -> Seen:
        units, summary, step = self.contrast.units, self.sums.summary, 0
        if is_kernel:
            kernel = self.sums.kernel(view.source, units)
            if self.sizes is not None:
                step = precision.step_of_kernel(
                    kernel, self.sums.twins.tested(view.source)[0], self._known, self.sizes
                )
            return Seen.of_kernel(self.redraws(step), kernel, summary.rounding)
        features = (
            self._residual_norms(view) if view.is_residual else summary.scores(view)[self.sums.seat[units]]
        )
        if self.sizes is not None:
            features = features if view.pick else features / (self.sums.count - 1)
            paired = (
                self.sums.twins.scores(view)
                if view.pick
                else self.sums.twins.scores(view) / len(self.sums.twins.bins)
            )
            features, paired = features - features.mean(axis=0), paired - paired.mean(axis=0)
            scale = 1 if view.keeps_scale else ratio(1.0, features.std(axis=0))
            first, second = features * scale, paired * scale
            step = precision.step_of_kernel(first @ first.T, second @ second.T, self._known, self.sizes)
        return Seen.of_features(self.redraws(step), features, view)

    def _residual_norms(self, view: View) -> Floats:
        """Their logarithms. A cluster's mean has no spread of its own."""
        contrast = self.contrast
        if self.passes.design.unit_of_row is not None:
            return np.zeros((len(contrast.units), 1))
        norms = contrast.projected(self.sums.kernel(view.source, contrast.units)).diagonal()
        norms = ratio(norms, contrast.residual(np.eye(len(norms))).diagonal().clip(1e-3))
        return np.asarray(np.log(np.maximum(norms, 0) + 0.1 * np.abs(norms).mean() + 1e-300))[:, None]

    def scanned(self, reducer: Reducer, pick: Callable[[Floats], Floats]) -> Iterator[Scanned]:
        features = pick(scan(self.passes.rows, self.sums.binning, [reducer])[0])[
            self.sums.seat[self.contrast.units]
        ]
        steps = np.zeros(features.shape[1], int)
        if self.sizes is not None:
            passes, binning = self.sums.twin_rows
            steps = precision.steps_of_features(
                features, pick(scan(passes.rows, binning, [reducer])[0]), self._known, self.sizes
            )
        for step in np.unique(steps).tolist():
            places = np.flatnonzero(steps == step)
            redraws, own = self.redraws(step), features[:, places]
            yield Scanned(places, redraws, redraws.features(own), self._effects(own))

    def _effects(self, features: Floats) -> Floats:
        contrast, features = self.contrast, features * self.contrast.weight[:, None]
        left = contrast.with_tested_adjusted_for().residual(features)
        noise = (contrast.tested**2 @ contrast.emphasis) @ left**2 * len(left) / max(contrast.freedom, 1)
        return np.asarray(contrast.emphasis @ (contrast.tested.T @ features) ** 2 - noise)

    @cached_property
    def effect(self) -> tuple[Uncertainty, float]:
        units = self.sums.seat[self.contrast.units]
        return effect_of(self.sums.summary.apart()[np.ix_(units, units)], self.contrast)


class ByBin(Adjusted):
    """One pass for each tested column, whose entries weight the units. Memory grows only with the rows."""

    how = FLIPS

    def __init__(self, sums: UnitSums, contrast: Contrast, floor: float) -> None:
        super().__init__(sums, contrast, floor)
        of_unit = flip_bins(contrast, Draw.BINS.rng(self.passes.seed), are_adjusted_alone=True)
        tested = adjusted_alone(contrast, of_unit)
        self.binnings = [binned(self.passes, contrast.units, of_unit, own) for own in tested.T]
        self.lengths = np.column_stack([np.bincount(of_unit, own**2) for own in tested.T])
        self.redraws = OfBins(self.lengths.sum(axis=1))

    @cached_property
    def summaries(self) -> list[Summary]:
        return [summary_in(self.passes, binning) for binning in self.binnings]

    def seen(self, view: View, is_kernel: bool) -> Seen:
        if is_kernel:
            kernels = [own.tested(view.source)[0] for own in self.summaries]
            return Seen.of_kernel(self.redraws, kernels, self.summaries[0].rounding)
        # A row's sum of kernel values with all the others is lost when those have weights.
        return Seen.of_features(
            self.redraws, [own.scores(view) * bool(view.pick) for own in self.summaries], view
        )

    def scanned(self, reducer: Reducer, pick: Callable[[Floats], Floats]) -> Iterator[Scanned]:
        features = self.redraws.features(
            [pick(scan(self.passes.rows, own, [reducer])[0]) for own in self.binnings]
        )
        scale = self.contrast.emphasis * ratio(
            1.0, self.lengths.sum(axis=0) ** 2 - np.sum(self.lengths**2, axis=0)
        )
        effects = scale @ (features.sum(axis=1) ** 2 - (features**2).sum(axis=1))
        yield Scanned(np.arange(features.shape[2]), self.redraws, features, effects)

    @cached_property
    def effect(self) -> tuple[Uncertainty, float]:
        return effect_of_bins([own.apart() for own in self.summaries], self.lengths, self.contrast)
