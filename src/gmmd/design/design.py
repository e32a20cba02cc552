"""The study's units, with their groups and strata, checked."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gmmd.arrays import Floats, Ints, Mask
from gmmd.data.factors import Factor, combine
from gmmd.data.variables import Variable
from gmmd.design.blocks import Blocks
from gmmd.design.regression import Nuisance
from gmmd.errors import InputError, bad_design
from gmmd.limits import check_limit

_EVEN = 1.2
_LEAST_EVENED, _EVENED_ROWS = 40, 4096
_LEAST_MATCHED = 0.9  # of the rows that must share their stratum with another group


@dataclass(frozen=True)
class Design:
    """A unit is what swaps labels: a row, or a whole cluster. It swaps only within its stratum."""

    group: Ints  # of each unit
    n_groups: int
    stratum: Ints | None = None  # of each unit
    unit_of_row: Ints | None = None  # None when the units are the rows
    covariates: Nuisance | None = None  # of each unit; a cluster has its rows' mean
    blocks: Blocks | None = None  # of time, if the rows depend on their neighbours

    @cached_property
    def cell(self) -> Ints:
        """Each unit's stratum and group as one code."""
        if self.stratum is None:
            return self.group
        return self.stratum.astype(np.intp) * self.n_groups + self.group

    @cached_property
    def counts(self) -> Ints:
        """Units by stratum and group."""
        strata = 1 if self.stratum is None else int(self.stratum.max()) + 1
        check_limit("strata × groups", strata * self.n_groups)
        return np.bincount(self.cell, minlength=strata * self.n_groups).reshape(strata, self.n_groups)

    @cached_property
    def row_weight(self) -> Floats | None:
        """Makes a cluster count as one observation, the mean of its rows."""
        return None if self.unit_of_row is None else 1 / self.cluster_sizes[self.unit_of_row]

    @property
    def is_free(self) -> bool:
        return self.stratum is None and self.unit_of_row is None and not self.has_contrast

    @cached_property
    def cluster_sizes(self) -> Ints:
        assert self.unit_of_row is not None
        return np.bincount(self.unit_of_row)

    @property
    def has_unequal_clusters(self) -> bool:
        """Whether some are so much noisier than others that they cannot swap labels."""
        return self.unit_of_row is not None and bool(
            self.cluster_sizes.max() > _EVEN * self.cluster_sizes.min()
        )

    def evened(self, rng: np.random.Generator) -> Ints:
        """Some rows, ascending, with about as many from each cluster."""
        assert self.unit_of_row is not None
        sizes = self.cluster_sizes
        each = min(np.quantile(sizes, 0.25), _EVENED_ROWS / len(sizes))
        each = max(each, _LEAST_EVENED / len(sizes))
        return np.flatnonzero(rng.random(len(self.unit_of_row)) < (each / sizes)[self.unit_of_row])

    @property
    def is_adjusted(self) -> bool:
        """Whether a contrast is redrawn, in place of the labels."""
        return self.has_contrast or self.has_unequal_clusters

    @property
    def has_contrast(self) -> bool:
        """Whether the effect too is that of a contrast."""
        return self.covariates is not None or self.blocks is not None

    @property
    def has_small_strata(self) -> bool:
        """Whether strata are pairs or small blocks: at most two units a group, on average."""
        return self.stratum is not None and len(self.group) <= 2 * int(np.count_nonzero(self.counts))

    def comparable(self, chosen: Mask | None = None) -> Ints:
        """The counts of the chosen groups, less the strata that hold only one of them."""
        counts = self.counts if chosen is None else self.counts * chosen
        return np.where(np.count_nonzero(counts, axis=1, keepdims=True) > 1, counts, 0)


def design_of(
    groups: Factor, strata: Factor | None, clusters: Factor | None, covariates: Sequence[Variable] = ()
) -> Design:
    design = _design(groups, strata, clusters)
    if not covariates:
        return design
    if all(own.is_categorical for own in covariates):
        # As strata they give an exact test, if that leaves out few rows.
        with suppress(InputError):
            exact = _design(
                groups, combine([*filter(None, [strata]), *(own.as_factor() for own in covariates)]), clusters
            )
            if exact.comparable().sum() >= _LEAST_MATCHED * design.comparable().sum():
                return exact
    nuisance = Nuisance.of(covariates, len(groups.codes))
    return replace(design, covariates=nuisance if clusters is None else nuisance.by_cluster(clusters.codes))


def _design(groups: Factor, strata: Factor | None, clusters: Factor | None) -> Design:
    group, stratum = groups.codes, None if strata is None else strata.codes
    if clusters is not None:
        group = _one_a_cluster(clusters, groups, "group", _MIXED_CLUSTER)
        if strata is not None:
            stratum = _one_a_cluster(clusters, strata, "stratum", _SPLIT_CLUSTER)
    design = Design(group, len(groups.labels), stratum, None if clusters is None else clusters.codes)
    if not design.is_free:
        _check_replicates(design, groups)
    return design


_MIXED_CLUSTER = (
    "If each subject was measured in several groups, give the subjects as strata= (--strata). If the same "
    "names recur for different subjects, or a subject has several rows in each group, give clusters= "
    "(--clusters) both the subject's column and the group's."
)
_SPLIT_CLUSTER = (
    "If the same names recur for different subjects, give clusters= (--clusters) both the subject's column "
    "and the stratum's."
)


def _one_a_cluster(clusters: Factor, factor: Factor, what: str, advice: str) -> Ints:
    codes = np.empty(len(clusters.labels), dtype=factor.codes.dtype)
    codes[clusters.codes] = factor.codes
    clashes = np.flatnonzero(codes[clusters.codes] != factor.codes)
    if len(clashes):
        cluster = clusters.codes[clashes[0]]
        first, second = factor.labels[factor.codes[clashes[0]]], factor.labels[codes[cluster]]
        raise bad_design(
            f"Cluster {clusters.labels[cluster]!r} lies in more than one {what} ({first!r} and {second!r}), "
            f"so it cannot swap labels as a whole. {advice}"
        )
    return codes


def _check_replicates(design: Design, groups: Factor) -> None:
    units = design.comparable().sum(axis=0)
    if not units.any():
        raise bad_design(
            "Every stratum holds a single group, so no labels can swap within one. If these are subjects "
            "with several rows each, give them as clusters= (--clusters). If they are batches, the groups "
            "cannot be told apart from the batches."
        )
    if units.min() < 2:
        names = ", ".join(repr(groups.labels[code]) for code in np.flatnonzero(units < 2)[:10])
        unit = "rows" if design.unit_of_row is None else "clusters"
        where = "" if design.stratum is None else " in strata shared with another group"
        raise bad_design(
            f"Each group needs at least two {unit}{where}, and these have fewer: {names}. "
            "Choose the other groups with groups= (--groups)."
        )
