"""Put several statistics on one scale and combine them.

Everything here treats the observed relabelling like any other, so the level stays exact. See
docs/methods.md, The default test.
"""

import numpy as np

from gmmd.arrays import Floats, ratio


class Evidence:
    """Roughly 1 / p for each statistic, from a gamma law with its mean, variance and skewness.

    Unlike a rank, this still orders the statistics that lie beyond all the others.
    """

    def __init__(self, values: Floats) -> None:
        self.mean = values.mean(axis=-1, keepdims=True)
        z = values - self.mean
        self.inverse = ratio(1.0, np.sqrt(np.mean(z * z, axis=-1, keepdims=True))).astype(values.dtype)
        z *= self.inverse
        self.skew = np.mean(z * z * z, axis=-1, keepdims=True).clip(0.05, 4)

    def strength(self, values: Floats) -> Floats:
        """Within a few percent of −log(2p), and rising everywhere."""
        # The Wilson–Hilferty cube root makes a gamma variable nearly normal.
        normal = np.cbrt(np.maximum(1 + (values - self.mean) * (self.inverse * self.skew / 2), 0))
        normal = np.maximum((normal - (1 - self.skew**2 / 36)) * (6 / self.skew), -0.85)
        # Lin's (1989) approximation to the normal tail.
        strength: Floats = normal * (0.416 * normal + 0.717)
        return strength

    def __call__(self, values: Floats) -> Floats:
        strength = self.strength(values)
        # Flattened far out, to stay finite in float32.
        evidence: Floats = np.exp(np.minimum(strength, 70 + strength / 1e4, out=strength), out=strength)
        return evidence
