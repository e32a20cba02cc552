"""Each view's statistic under many relabellings at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from gmmd.arrays import Floats, Ints, slices
from gmmd.designs.bins import Bins

UNEVEN = 2  # past this ratio of group sizes, a small group's noise starts to swamp GMMD's weights


@dataclass(frozen=True)
class Weighting:
    """How the groups' own sums become one statistic: a weighted sum, or the largest weighted one."""

    weights: Floats
    largest: bool = False


def gmmd_weights(bins: Bins) -> Weighting:
    sizes = bins.group_sizes
    pairs = sizes * np.maximum(sizes - 1, 1)
    return Weighting((1 + (len(sizes) - 2) * bins.eta) / pairs + 2 / (sizes.sum() * sizes))


def size_weights(bins: Bins) -> Weighting:
    return Weighting((1 - bins.eta) / bins.information)


def weightings(bins: Bins, adaptive: bool) -> list[Weighting]:
    """With two groups they are all the same statistic."""
    if bins.n_groups > 2 and adaptive:
        return [size_weights(bins), Weighting(1 / bins.information, largest=True)]
    if bins.n_groups > 2 and bins.group_sizes.max() > UNEVEN * bins.group_sizes.min():
        return [gmmd_weights(bins), size_weights(bins)]
    return [gmmd_weights(bins)]


class GroupSums:
    """Sums within each relabelled group, by a product with 0/1 columns or by looking up, whichever is cheaper."""

    def __init__(self, bins: Bins, matrices: Floats, features: Floats) -> None:
        """`matrices` is bins by bins by views, and `features` is bins by features. Both are centred."""
        counts, width = np.bincount(bins.group), matrices.shape[2]
        # Two groups have equal sums, since all rows add up to zero.
        self.groups = np.arange(len(counts)) if len(counts) > 2 else np.argmin(counts, keepdims=True)
        self.counts, self.starts = counts[self.groups], (np.cumsum(counts) - counts)[self.groups]
        self.dtype, self.n_bins, self.width = matrices.dtype, len(bins), width
        products = len(self.groups) * len(bins) / 50  # nanoseconds for each row of a table
        self.look_up_pairs = (self.counts**2).sum() / 2 * (2.5 + 0.3 * width) < products * width * len(bins)
        self.look_up_features = self.counts.sum() / 2 < products
        if self.look_up_pairs:
            self.matrices = matrices.reshape(-1, width)
        else:
            self.matrices = np.ascontiguousarray(matrices.transpose(2, 0, 1)).reshape(-1, len(bins))
        self.features = features
        self.cells = len(self.groups) * (features.shape[1] + width) + (
            1 if self.look_up_pairs else width
        ) * len(bins)

    def __call__(self, labels: Ints) -> tuple[Floats, Floats]:
        """Groups by views by relabellings, and the squared feature sums, groups by features by relabellings."""
        pairs = np.empty((len(self.groups), self.width, len(labels)), self.dtype)
        sums = np.empty((len(self.groups), self.features.shape[1], len(labels)), self.dtype)
        look_up_pairs, look_up_features = (
            self.look_up_pairs and pairs.size,
            self.look_up_features and sums.size,
        )
        if look_up_pairs or look_up_features:
            for places, members in self._members(labels):
                if look_up_pairs:
                    pairs[places] = self._pair_sums(members).transpose(0, 2, 1)
                if look_up_features:
                    sums[places] = self.features.take(members, axis=0).sum(axis=0).transpose(0, 2, 1)
        if (pairs.size and not look_up_pairs) or (sums.size and not look_up_features):
            for place, group in enumerate(self.groups.tolist()):
                member = (labels == group).astype(self.dtype)
                if pairs.size and not look_up_pairs:
                    products = (member @ self.matrices.T).reshape(len(labels), self.width, -1)
                    pairs[place] = np.vecdot(products, member[:, None]).T
                if not look_up_features:
                    np.matmul(self.features.T, member.T, out=sums[place])
        return pairs, np.square(sums, out=sums)

    def _members(self, labels: Ints) -> Iterator[tuple[Ints, Ints]]:
        """Some groups with equally many bins, and those bins by seat, group and relabelling."""
        order = np.ascontiguousarray(np.argsort(labels, axis=1, kind="stable").T)
        for count in np.unique(self.counts).tolist():
            alike = np.flatnonzero(self.counts == count)
            for span in slices(0, len(alike), (1 << 15) // (count * len(labels))):
                yield alike[span], order[self.starts[alike[span]] + np.arange(count)[:, None]]

    def _pair_sums(self, members: Ints) -> Floats:
        sums: Floats = self.matrices.take(members * (self.n_bins + 1), axis=0).sum(axis=0) / 2
        for seat in range(1, len(members)):
            sums += self.matrices.take(members[:seat] + members[seat] * self.n_bins, axis=0).sum(axis=0)
        return 2 * sums


class Statistics:
    """A statistic for each weighting and view: first the kernel views, then the feature views."""

    def __init__(
        self,
        bins: Bins,
        matrices: Floats,
        scores: Sequence[Floats],
        is_scan: Sequence[bool],
        weightings: Sequence[Weighting],
    ) -> None:
        scores = [sums if scan else _narrowed(sums) for sums, scan in zip(scores, is_scan, strict=True)]
        features = np.concatenate([np.empty((len(bins), 0)), *scores], axis=1, dtype=matrices.dtype)
        self.sums = GroupSums(bins, matrices, features)
        edges = list(accumulate((score.shape[1] for score in scores), initial=0))
        self.spans = [(slice(*ends), scan) for ends, scan in zip(pairwise(edges), is_scan, strict=True)]
        self.weightings = [
            Weighting((rule.weights / rule.weights.max()).astype(matrices.dtype), rule.largest)
            for rule in weightings
        ]
        self.batch = int(np.clip((1 << 19) // self.sums.cells, 16, 1024))

    def __call__(self, labels: Ints) -> Floats:
        """Weightings by views by relabellings."""
        pairs, squares = self.sums(labels)
        views = [self._weigh(pairs)]
        for span, is_scan in self.spans:
            if is_scan:
                views.append(self._weigh(squares[:, span]).max(axis=1, keepdims=True))
            else:
                views.append(self._weigh(squares[:, span].sum(axis=1, keepdims=True)))
        return np.concatenate(views, axis=1)

    def _weigh(self, terms: Floats) -> Floats:
        if len(terms) == 1:
            return terms
        return np.stack(
            [
                (terms * rule.weights[:, None, None]).max(axis=0)
                if rule.largest
                else np.tensordot(rule.weights, terms, 1)
                for rule in self.weightings
            ]
        )


def _narrowed(sums: Floats) -> Floats:
    """Features with the same inner products, but no more of them than the bins can hold."""
    if sums.shape[1] <= 2 * len(sums):
        return sums
    values, vectors = np.linalg.eigh(sums @ sums.T)
    narrowed: Floats = vectors * np.sqrt(np.maximum(values, 0))
    return narrowed
