"""What random numbers are for. Each use has its own stream, so a follow-up never depends on another."""

from enum import IntEnum

import numpy as np


class Draw(IntEnum):
    BINS = 0
    CHECK = 1
    RELABELLINGS = 2
    WEIGHTS = 3
    ROWS = 4
    TWINS = 5
    PILOT = 6
    TIES = 7
    CALIBRATION = 8

    def rng(self, seed: int) -> np.random.Generator:
        return np.random.default_rng([self, seed])
