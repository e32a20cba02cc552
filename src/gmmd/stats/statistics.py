"""Each view's statistic under many relabellings at once."""

from collections.abc import Sequence

import numpy as np

from gmmd.arrays import Floats, Ints, slices
from gmmd.design.bins import Bins
from gmmd.stats.group_sums import GroupSums
from gmmd.stats.weightings import Weighting

_BLOCK = 256  # features at a time, so that their sums stay in the cache


class Statistics:
    """A statistic for each weighting and view: first the kernel views, then the feature views."""

    def __init__(
        self,
        bins: Bins,
        kernels: Floats,
        scores: Sequence[Floats],
        is_scan: Sequence[bool],
        weightings: Sequence[Weighting],
    ) -> None:
        """`kernels` is bins by bins by views, and each of `scores` is bins by features. All are centred."""
        dtype, count = kernels.dtype, kernels.shape[2]
        self.sums, self.n_views = GroupSums(bins, dtype), count + len(scores)
        self.weightings = [Weighting(rule.weights / rule.weights.max(), rule.largest) for rule in weightings]
        self.matrix_views, matrices = list(range(count)), [kernels]
        # Each block's features, and which span of them belongs to which view.
        self.blocks: list[tuple[Floats, list[tuple[int, slice, bool]]]] = []
        for view, (sums, scan) in enumerate(zip(scores, is_scan, strict=True), count):
            if not scan and self.sums.prefers_matrix(sums.shape[1]):
                self.matrix_views.append(view)
                matrices.append((sums @ sums.T).astype(dtype)[:, :, None])
                continue
            for span in slices(0, sums.shape[1], _BLOCK):
                self._add(view, sums[:, span].astype(dtype), scan)
        self.matrices = np.concatenate(matrices, axis=2) if len(matrices) > 1 else kernels
        self.looks_up = self.sums.looks_up_pairs(len(self.matrix_views))
        if not self.looks_up:
            self.matrices = np.ascontiguousarray(self.matrices.transpose(2, 0, 1))
        widest = max((features.shape[1] for features, _ in self.blocks), default=0)
        cells = len(self.sums.groups) * (widest + len(bins) * (not self.sums.looks_up_features))
        self.batch = int(
            np.clip((1 << 18) // (cells + len(bins)), 8 if self.sums.looks_up_features else 96, 1024)
        )

    def _add(self, view: int, features: Floats, is_scan: bool) -> None:
        if not self.blocks or self.blocks[-1][0].shape[1] + features.shape[1] > _BLOCK:
            self.blocks.append((features[:, :0], []))
        held, owners = self.blocks[-1]
        owners.append((view, slice(held.shape[1], held.shape[1] + features.shape[1]), is_scan))
        self.blocks[-1] = np.concatenate([held, features], axis=1), owners

    def __call__(self, labels: Ints) -> Floats:
        """Weightings by views by relabellings."""
        relabelled = self.sums.of(labels)
        pairs = relabelled.pairs_by_look_up if self.looks_up else relabelled.pairs_by_product
        terms = np.zeros((len(self.sums.groups), self.n_views, len(labels)), self.sums.dtype)
        terms[:, self.matrix_views] = pairs(self.matrices)
        scans = np.zeros((len(self.weightings), *terms.shape[1:]), terms.dtype)
        for features, owners in self.blocks:
            squares = relabelled.squares(features)
            for view, span, is_scan in owners:
                if not is_scan:
                    terms[:, view] += squares[:, span].sum(axis=1)
                    continue
                for largest, weighed in zip(scans[:, view], self._weigh(squares[:, span]), strict=True):
                    np.maximum(largest, weighed.max(axis=0), out=largest)
        scans += self._weigh(terms)
        return scans

    def _weigh(self, terms: Floats) -> list[Floats]:
        return [terms[0]] if len(terms) == 1 else [rule(terms) for rule in self.weightings]
