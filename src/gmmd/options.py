"""Which options go together, checked in one place: none is ever ignored or swapped."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from gmmd.designs.design import Design, design_of
from gmmd.designs.thinning import thinned
from gmmd.engine.cluster import reading_on
from gmmd.engine.devices import Device
from gmmd.engine.engines import EXACT_ROWS, Engine, Exact, Features
from gmmd.engine.geometry import Euclidean, SparseEuclidean
from gmmd.engine.landmarks import can_approximate
from gmmd.engine.metrics import SCALED, Metric, canonical
from gmmd.engine.space import Space
from gmmd.engine.workers import one_blas_thread
from gmmd.errors import InputError
from gmmd.inference.analysis import Analysis, Draw
from gmmd.inference.methods import Method, Moments, Normal
from gmmd.kernels import Custom, Gaussian, Given, Kernel, Linear, Scaled, as_kernel
from gmmd.precomputed import Gram, Precomputed
from gmmd.samples import Samples
from gmmd.views.default import default_plan
from gmmd.views.plan import plan_for


@dataclass(frozen=True)
class Placement:
    """How and where the sums are computed."""

    engine: Engine | None
    device: Device
    threads: int | None
    client: Any

    @contextmanager
    def in_force(self) -> Iterator[None]:
        with one_blas_thread(), reading_on(self.client or getattr(self.engine, "client", None)):
            yield

    def engine_for(self, is_exact: bool) -> Engine:
        """The engine that was asked for, or else the default one."""
        engine = self.engine or (Exact() if is_exact else Features())
        given = {name: value for name in ("threads", "client") if (value := getattr(self, name)) is not None}
        if any(getattr(engine, name) is not None for name in given):
            raise InputError("Give threads= and client= either to the engine or to the call, not to both.")
        return replace(engine, **given) if given else engine


def kernels_from(kernel: Any) -> list[Kernel] | None:
    """None stands for "auto"."""
    if kernel is None or (isinstance(kernel, str) and kernel == "auto"):
        return None
    kernels = [as_kernel(item) for item in (kernel if isinstance(kernel, list | tuple) else [kernel])]
    if not 0 < len(kernels) <= 64:
        raise InputError(f"kernel= takes from 1 to 64 kernels, not {len(kernels)}.")
    return kernels


def seed_from(rng: Any) -> int:
    """One number that the summary can print, and that gives the same answer when passed back."""
    if isinstance(rng, Integral) and int(rng) >= 0:
        return int(rng)
    try:
        return int(np.random.default_rng(rng).integers(1 << 53))
    except (TypeError, ValueError):
        raise InputError(
            f"rng= (--seed) takes a whole number from 0, a Generator or None, not {rng!r}."
        ) from None


def analysis_for(
    samples: Samples,
    kernels: list[Kernel] | None,
    metric: Metric,
    scale: bool | None,
    method: Method | None,
    placement: Placement,
    seed: int,
) -> Analysis:
    """`method` is None for an estimate alone."""
    design, metric = design_of(samples), canonical(metric)
    if method is not None and not design.is_free:
        samples = thinned(samples, design, np.random.default_rng([Draw.THINNING, seed]))
        design = design_of(samples)
    is_scaled = _checked_scale(samples, kernels, metric, scale)
    kernels = _kernels_in_use(samples, kernels, method, design)
    engine = placement.engine_for(samples.rows.shape[0] <= EXACT_ROWS or isinstance(method, Normal | None))
    if method is not None:
        _check_method(method, design, kernels, engine)

    space = Space(samples, metric, is_scaled, placement.device, engine.workers, engine.local)
    plan = (
        plan_for(space, kernels)
        if kernels
        else default_plan(space, with_scans=not isinstance(method, Moments))
    )
    if isinstance(engine, Features) and not can_approximate(space, plan.first.kernels[0]):
        if placement.engine is not None:
            raise InputError(
                f"Features() cannot estimate the effect under {plan.first.kernels[0]}: the kernel is not bounded, "
                "and some rows lie very far out. Use Exact(), or a bounded kernel such as Laplace()."
            )
        engine = placement.engine_for(is_exact=True)
    if not placement.device.is_host:
        _check_device(engine, [type(shared.geometry) for shared in plan.kernels])
    return Analysis(space, design, plan, engine, seed, (method or Method).target_bins)


def _checked_scale(samples: Samples, kernels: list[Kernel] | None, metric: Metric, scale: object) -> bool:
    """Whether the columns are scaled, once the input, kernels, metric and scale are seen to agree."""
    if scale is not None and not isinstance(scale, bool | np.bool_):
        raise InputError(f"scale= takes True, False or None, not {scale!r}.")
    if isinstance(samples.rows, Precomputed):
        _check_precomputed(samples.rows, kernels, metric, bool(scale))
        return False
    if scale and metric not in SCALED:
        raise InputError(
            "scale=True works with the Euclidean and city-block metrics; others take values as they are."
        )
    if metric != "euclidean" and any(isinstance(kernel, Linear | Custom) for kernel in kernels or ()):
        raise InputError("Linear() and kernel functions work on the rows themselves, so they take no metric.")
    return metric in SCALED and (scale is None or bool(scale))


def _kernels_in_use(
    samples: Samples, kernels: list[Kernel] | None, method: Method | None, design: Design
) -> list[Kernel] | None:
    if isinstance(samples.rows, Gram):
        return [Given()]
    if kernels is None:
        return [Gaussian()] if isinstance(method, Normal | None) else None
    if method and len(kernels) == 1 and isinstance(kernels[0], Scaled) and design.has_small_strata:
        # Subjects far apart hardly meet under a kernel with a bandwidth, so a shift that they share would be lost.
        return [*kernels, Linear()]
    return kernels


def _check_method(method: Method, design: Design, kernels: list[Kernel] | None, engine: Engine) -> None:
    if not method.takes_designs and not design.is_free:
        raise InputError(
            f"{type(method).__name__}() assumes many independent rows that can all swap labels, which strata and "
            "clusters rule out. Use the default, Permutation(), which takes every design."
        )
    if isinstance(method, Normal):
        _check_normal(kernels or [], engine)


def _check_precomputed(
    matrix: Precomputed, kernels: list[Kernel] | None, metric: Metric, scale: bool | None
) -> None:
    if metric != "euclidean" or scale:
        raise InputError("metric= and scale= do not apply to a matrix that is already computed.")
    if isinstance(matrix, Gram) and kernels:
        raise InputError("A Gram matrix already holds kernel values, so it takes no kernel=.")
    if any(isinstance(kernel, Linear | Custom) for kernel in kernels or ()):
        raise InputError(
            "Linear() and kernel functions need coordinates. On distances, Energy(exponent=2) compares means."
        )


def _check_normal(kernels: list[Kernel], engine: Engine | None) -> None:
    if len(kernels) > 1:
        raise InputError("Normal() takes one kernel. Permutation() and Moments() can combine several.")
    if not kernels[0].bounded:
        raise InputError(
            f"Normal() rests on Theorem 1, which needs a bounded kernel (A1), and {kernels[0]} is not bounded. "
            "Use Permutation(), or a kernel such as Gaussian()."
        )
    if isinstance(engine, Features):
        raise InputError("Normal() needs every row's exact kernel means, so it cannot use Features().")


def _check_device(engine: Engine, geometries: list[type]) -> None:
    if engine.client is not None:
        raise InputError("Choose either a device or a Dask client.")
    if any(not issubclass(kind, Euclidean) or kind is SparseEuclidean for kind in geometries):
        raise InputError(
            "A device takes dense rows, a built-in kernel, and a Euclidean, cosine or correlation metric. "
            "Pass device='cpu' for anything else."
        )
