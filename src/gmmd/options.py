"""Which options go together, checked in one place: none is ever ignored or swapped."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from gmmd.arrays import is_sparse
from gmmd.data.cells import Rules
from gmmd.data.counts import Transform
from gmmd.data.times import Times
from gmmd.design.blocks import Blocks
from gmmd.design.design import Design
from gmmd.embedding.plan import Plan
from gmmd.embedding.space import Space
from gmmd.engine.engines import ENGINES, EXACT_ROWS, Engine, Exact, Features
from gmmd.engine.landmarks import can_approximate
from gmmd.errors import bad_option, pasted
from gmmd.geometry.devices import Device, device_for
from gmmd.geometry.distances import Euclidean
from gmmd.geometry.metrics import ABUNDANCE, PRESENCE, SCALED, Metric, canonical
from gmmd.kernels import Custom, Gaussian, Given, Kernel, Linear, Scaled, as_kernel
from gmmd.limits import check_count
from gmmd.precomputed import Gram, Precomputed
from gmmd.stats.methods import METHODS, Method, Normal
from gmmd.workers import Workers


@dataclass(frozen=True)
class Options:
    kernels: list[Kernel] | None  # None stands for "auto"
    metric: Metric
    scale: bool | None
    method: Method | None  # None for an estimate alone
    engine: Engine | None
    device: Device
    workers: Workers
    seed: int

    @classmethod
    def of(
        cls,
        data: Any,
        kernel: Any = "auto",
        metric: Metric = "euclidean",
        scale: bool | None = None,
        method: Method | str | None = None,
        engine: Engine | str | None = None,
        device: str | None = None,
        threads: int | None = None,
        client: Any = None,
        rng: Any = 0,
    ) -> Options:
        """From the options as users give them."""
        engine, method = _named("engine", engine, Engine, ENGINES), _named("method", method, Method, METHODS)
        where = {name: own for name, own in {"threads": threads, "client": client}.items() if own is not None}
        if threads is not None:
            check_count("threads", threads)
        if any(getattr(engine, name, None) is not None for name in where):
            raise bad_option("Give threads= and client= either to the engine or to the call, not to both.")
        if scale is not None and not isinstance(scale, bool | np.bool_):
            raise bad_option(f"scale= takes True, False or None, not {scale!r}.")
        workers = Workers(*(where.get(name, getattr(engine, name, None)) for name in ("threads", "client")))
        kernels, place = _kernels(kernel), device_for(device, data)
        return cls(kernels, canonical(metric), scale, method, engine, place, workers, _seed(rng))

    def counting(self, transform: Any, depth: Any) -> tuple[Transform, Rules]:
        """What is done to counts, by the user's word and then for the metric, and what that asks of the cells."""
        own, metric = Transform.of(transform, depth, self.seed), self.metric
        step = "presence" if metric in PRESENCE else "clr" if metric == "aitchison" else None
        last = own.steps[-1] if own.steps else "rarefy"
        if (last == "clr" and metric in (*PRESENCE, *ABUNDANCE)) or (
            step == "clr" and last not in ("rarefy", "clr")
        ):
            raise bad_option(f"The {metric} distance cannot follow the transform {last!r}.")
        taker = f"the {metric} distance" if step or metric in ABUNDANCE else ""
        rules = Rules(
            taker=f"the transform {own.steps[0]!r}" if own.steps else taker,
            takes_levels=step == "presence" and not own.steps,
        )
        return own if step is None or step == last else replace(own, steps=(*own.steps, step)), rules

    def check_matrix(self, matrix: Precomputed) -> None:
        if self.metric != "euclidean" or self.scale:
            raise bad_option("metric= and scale= do not apply to a matrix that is already computed.")
        if isinstance(matrix, Gram) and self.kernels:
            raise bad_option("A Gram matrix already holds kernel values, so it takes no kernel=.")
        if self._needs_coordinates:
            raise bad_option(
                "Linear() and kernel functions need coordinates. On distances, Energy(exponent=2) compares means."
            )

    def scales_columns(self, is_transformed: bool) -> bool:
        if self.scale and self.metric not in SCALED:
            raise bad_option(
                "scale=True works with the Euclidean and city-block metrics; others take values as they are."
            )
        if self.metric != "euclidean" and self._needs_coordinates:
            raise bad_option(
                "Linear() and kernel functions work on the rows themselves, so they take no metric."
            )
        return self.metric in SCALED and (not is_transformed if self.scale is None else bool(self.scale))

    @property
    def _needs_coordinates(self) -> bool:
        return any(isinstance(kernel, Linear | Custom) for kernel in self.kernels or ())

    def kernels_for(self, matrix: Precomputed | None, design: Design) -> list[Kernel] | None:
        """The kernels in use, once the method is seen to take them and the design. None is the default test."""
        kernels: list[Kernel] | None = [Given()] if isinstance(matrix, Gram) else self.kernels
        method = self.method
        if method and not method.takes_designs and not design.is_free:
            raise bad_option(
                f"{type(method).__name__}() assumes many independent rows that can all swap labels, which strata, "
                "clusters and covariates rule out. Use the default, Permutation(), which takes every design."
            )
        if kernels is None and isinstance(method, Normal | None):
            kernels = [Gaussian()]
        if isinstance(method, Normal):
            _check_normal(kernels or [], self.engine)
        is_one_scaled = kernels is not None and len(kernels) == 1 and isinstance(kernels[0], Scaled)
        if method and kernels and is_one_scaled and design.has_small_strata:
            # Subjects far apart hardly meet under a kernel with a bandwidth, so a shift that they share would be lost.
            return [*kernels, Linear()]
        return kernels

    def takes_blocks(self, times: Times, blocks: Blocks | None) -> bool:
        """A method that cannot is refused, unless the dependence is only suspected and no one asked about it."""
        if self.method is None or self.method.takes_designs:
            return True
        if times.is_default and not (blocks and blocks.is_shown):
            return False
        raise bad_option(
            f"{type(self.method).__name__}() assumes independent rows, and these are a series in "
            f"{times.name or 'time'}. Use the default, Permutation(), or give {pasted({'time': False})}."
        )

    def engine_for(self, space: Space, plan: Plan) -> Engine:
        """The engine that was asked for, or else the default one, once it is seen to suit the device."""
        kernel = plan.first.kernels[0]
        is_small = space.count <= EXACT_ROWS or isinstance(self.method, Normal | None)
        if isinstance(self.engine, Features) and not can_approximate(space, kernel):
            raise bad_option(
                f"Features() cannot estimate the effect under {kernel}: the kernel is not bounded, "
                "and some rows lie very far out. Use Exact(), or a bounded kernel such as Laplace()."
            )
        if not self.device.is_host and self.workers.client is not None:
            raise bad_option("Choose either a device or a Dask client.")
        kinds = {type(shared.geometry) for shared in plan.kernels}
        if not self.device.is_host and (kinds != {Euclidean} or is_sparse(space.sample)):
            raise bad_option(
                "A device takes dense rows, a built-in kernel, and a Euclidean, cosine or correlation metric. "
                "Pass device='cpu' for anything else."
            )
        return self.engine or (Exact() if is_small or not can_approximate(space, kernel) else Features())


def _named(option: str, value: Any, kind: type, makers: Mapping[str, Any]) -> Any:
    if value is None or isinstance(value, kind):
        return value
    if isinstance(value, str) and value.lower() in makers:
        return makers[value.lower()]()
    choices = " or ".join(f"gmmd.{maker.__name__}()" for maker in makers.values())
    raise bad_option(f"{option}= takes {choices}, not {value!r}.")


def _kernels(kernel: Any) -> list[Kernel] | None:
    if kernel is None or (isinstance(kernel, str) and kernel == "auto"):
        return None
    kernels = [as_kernel(item) for item in (kernel if isinstance(kernel, list | tuple) else [kernel])]
    if not 0 < len(kernels) <= 64:
        raise bad_option(f"kernel= takes from 1 to 64 kernels, not {len(kernels)}.")
    return kernels


def _seed(rng: Any) -> int:
    """One number that the summary can print, and that gives the same answer when passed back."""
    if isinstance(rng, Integral) and int(rng) >= 0:
        return int(rng)
    try:
        return int(np.random.default_rng(rng).integers(1 << 53))
    except (TypeError, ValueError):
        raise bad_option(
            f"rng= (--seed) takes a whole number from 0, a Generator or None, not {rng!r}."
        ) from None


def _check_normal(kernels: list[Kernel], engine: Engine | None) -> None:
    if len(kernels) > 1:
        raise bad_option("Normal() takes one kernel. Permutation() and Moments() can combine several.")
    if not kernels[0].bounded:
        raise bad_option(
            f"Normal() rests on Theorem 1, which needs a bounded kernel (A1), and {kernels[0]} is not bounded. "
            "Use Permutation(), or a kernel such as Gaussian()."
        )
    if isinstance(engine, Features):
        raise bad_option("Normal() needs every row's exact kernel means, so it cannot use Features().")
