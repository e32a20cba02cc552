"""The default test's views and their weights. A new view is one more entry here."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from gmmd.arrays import Floats
from gmmd.engine.scans import Reducer
from gmmd.engine.space import Space
from gmmd.engine.summary import Summary
from gmmd.kernels import Gaussian
from gmmd.views.axes import MOST_COLUMNS, Axes
from gmmd.views.plan import Plan, View
from gmmd.views.ranks import RankScores

LOCATION, SPREAD, LOCAL = "overall location", "spread", "local structure"
COLUMNS, CORRELATIONS, SHAPE = "single columns", "correlations", "shape"


def default_plan(space: Space, *, with_features: bool = True) -> Plan:
    kernels = space.fit([Gaussian(), Gaussian(space.median / 3)])
    views = [View(LOCATION, "", 1.0, 0), View(LOCAL, "", 1.0, 1)]
    return Plan(kernels, views, [], [], True)
