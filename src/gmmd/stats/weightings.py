"""How the groups' own sums become one statistic. See docs/methods.md, The permutation test."""

from dataclasses import dataclass

import numpy as np

from gmmd.arrays import Floats
from gmmd.design.bins import Bins

UNEVEN = 2  # past this ratio of group sizes, a small group's noise starts to swamp GMMD's weights


@dataclass(frozen=True)
class Weighting:
    """A weighted sum over the groups, or the largest weighted term."""

    weights: Floats
    largest: bool = False

    def __call__(self, terms: Floats) -> Floats:
        """Combine along the first axis. A single term stands for both of two groups."""
        weights = self.weights[: len(terms)].astype(terms.dtype)
        if not terms[0].flags.c_contiguous and terms.strides[1] < terms.strides[2]:
            return self(terms.mT).mT  # in the order of memory, which spares a copy
        flat = terms.reshape(len(terms), -1)
        combined: Floats = (flat * weights[:, None]).max(axis=0) if self.largest else np.dot(weights, flat)
        return combined.reshape(terms.shape[1:])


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
