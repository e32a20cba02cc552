"""The two ways to a summary: every pair exactly, or landmarks in linear time."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

from gmmd.design.bins import Binning
from gmmd.design.draws import Draw
from gmmd.embedding.plan import Plan
from gmmd.embedding.space import Space
from gmmd.engine.landmarks import landmark_summary
from gmmd.engine.scans import scan
from gmmd.engine.summary import FullSummary, Summary
from gmmd.engine.triangle import triangle_sums
from gmmd.io.chunks import HeldRows, Rows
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

    @abstractmethod
    def summarise(self, rows: Rows, space: Space, plan: Plan, binning: Binning, seed: int) -> Summary: ...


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

    def summarise(self, rows: Rows, space: Space, plan: Plan, binning: Binning, seed: int) -> Summary:
        held = HeldRows(rows.whole(), rows.workers)
        passes = [triangle_sums(own, held.whole(), binning, rows.workers, self.tile) for own in plan.kernels]
        return FullSummary(
            binning.bins,
            inside=passes[0][1],
            features=tuple(scan(held, binning, plan.maps)) if plan.maps else (),
            rounding=plan.rounding(binning.bins.dtype),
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

    def summarise(self, rows: Rows, space: Space, plan: Plan, binning: Binning, seed: int) -> Summary:
        return landmark_summary(rows, space, plan, binning, self.rank, Draw.CHECK.rng(seed))


ENGINES: dict[str, type[Exact | Features]] = {"exact": Exact, "features": Features}
