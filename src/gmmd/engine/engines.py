"""The two ways to a summary: every pair exactly, or landmarks in linear time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gmmd.designs.bins import Binning
from gmmd.engine.cluster import Cluster
from gmmd.engine.fitting import KernelSet
from gmmd.engine.landmarks import landmark_summary
from gmmd.engine.scans import Reducer, scan
from gmmd.engine.space import Space
from gmmd.engine.summary import FullSummary, Summary
from gmmd.engine.triangle import triangle_sums
from gmmd.engine.workers import Threads, Workers
from gmmd.errors import InputError
from gmmd.limits import check_count

EXACT_ROWS = 60_000  # the default engine is exact up to this


@dataclass(frozen=True, kw_only=True)
class Engine(ABC):
    threads: int | None = None
    """All cores by default. The answer does not depend on it."""
    client: Any = field(default=None, compare=False)
    """A `distributed.Client`, to work on a Dask cluster."""

    def __post_init__(self) -> None:
        if self.threads is not None:
            check_count("threads", self.threads)

    @property
    def local(self) -> Workers:
        return Threads(self.threads)

    @property
    def workers(self) -> Workers:
        return self.local if self.client is None else Cluster(self.client)

    @abstractmethod
    def summarise(
        self,
        space: Space,
        kernels: Sequence[KernelSet],
        maps: Sequence[Reducer],
        binning: Binning,
        rng: np.random.Generator,
    ) -> Summary: ...


@dataclass(frozen=True, kw_only=True)
class Exact(Engine):
    """Every pair of rows: time grows with the square of the rows, and memory with the rows."""

    tile: int | None = None
    """A tile's width in rows; by default it fits the cache. The answer does not depend on it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tile is not None:
            check_count("rows in a tile", self.tile)

    def __str__(self) -> str:
        return "exact"

    def summarise(
        self,
        space: Space,
        kernels: Sequence[KernelSet],
        maps: Sequence[Reducer],
        binning: Binning,
        rng: np.random.Generator,
    ) -> Summary:
        rows = space.in_memory()
        passes = [
            triangle_sums(shared, rows, binning, self.workers, self.local, self.tile) for shared in kernels
        ]
        return FullSummary(
            binning.bins,
            inside=passes[0][1],
            features=tuple(scan(space, binning, maps, self.workers)) if maps else (),
            rounding=max(shared.rounding for shared in kernels),
            sums=tuple(matrix for sums, _ in passes for matrix in sums),
        )


@dataclass(frozen=True)
class Features(Engine):
    """Nyström features on `rank` landmark rows, in linear time.

    The p-value stays exact. The effect is an unbiased estimate, and its interval includes the added error.
    """

    rank: int = 512

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("landmarks", self.rank)

    def __str__(self) -> str:
        return f"Nyström features of rank {self.rank}"

    def summarise(
        self,
        space: Space,
        kernels: Sequence[KernelSet],
        maps: Sequence[Reducer],
        binning: Binning,
        rng: np.random.Generator,
    ) -> Summary:
        return landmark_summary(space, kernels, maps, binning, self.rank, self.workers, self.local, rng)


ENGINES: dict[str, type[Exact | Features]] = {"exact": Exact, "features": Features}


def as_engine(value: object) -> Engine | None:
    if value is None or isinstance(value, Engine):
        return value
    if isinstance(value, str) and value.lower() in ENGINES:
        return ENGINES[value.lower()]()
    raise InputError(f"engine= takes gmmd.Exact(), gmmd.Features() or None, not {value!r}.")
