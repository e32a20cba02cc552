"""Kernels: small values that turn a tile of squared distances into similarities."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np

from gmmd.arrays import AnyArray, Floats, namespace
from gmmd.errors import bad_option
from gmmd.limits import is_positive

# Below this, results would be subnormal in float32, which is slow.
_LEAST_EXPONENT = -60.0


def _times(tile: AnyArray, factor: float, out: AnyArray) -> AnyArray:
    return np.multiply(tile, factor, out=out) if isinstance(tile, np.ndarray) else tile * factor


def _sqrt(tile: AnyArray, out: AnyArray) -> AnyArray:
    return np.sqrt(tile, out=out) if isinstance(tile, np.ndarray) else namespace(tile).sqrt(tile)


@cache
def _fastest_exp() -> tuple[np.ufunc, float]:
    """A function and the factor that makes it exp. NumPy's exp2 is twice as fast, but only with AVX-512."""
    targets = np.lib.introspect.opt_func_info("^exp2$", "float32").get("exp2", {}).values()
    is_wide = any(target["current"].startswith(("AVX512", "X86_V4")) for target in targets)
    return (np.exp2, 1 / math.log(2)) if is_wide else (np.exp, 1.0)


def _exp(tile: AnyArray, factor: float, out: AnyArray) -> AnyArray:
    """exp(factor × tile)"""
    if not isinstance(tile, np.ndarray):
        return namespace(tile).exp(tile * factor)
    function, unit = _fastest_exp()
    exponents = np.multiply(tile, factor * unit, out=out)
    if exponents.min() < _LEAST_EXPONENT * unit:
        exponents.clip(_LEAST_EXPONENT * unit, 0.0, out=exponents)
    return function(exponents, out=exponents)


@dataclass(frozen=True)
class Kernel(ABC):
    """A similarity between rows, with the properties that methods check."""

    bounded: ClassVar[bool] = True
    """The paper's assumption A1."""
    characteristic: ClassVar[bool] = True
    """GMMD² is zero only for equal distributions."""
    ceiling: ClassVar[float] = math.inf
    """The largest possible MMD² between two groups."""

    @property
    def power(self) -> float:
        """The kernel is positive definite wherever `-distance ** power` is, after centring."""
        return 2.0

    @property
    def smooth(self) -> bool:
        """A small error in a squared distance stays small, even at distance zero."""
        return self.power == 2

    @abstractmethod
    def apply(self, squared: AnyArray, out: AnyArray = None) -> AnyArray:
        """Kernel values from squared distances, in `out` where the array library allows."""

    def literal(self) -> Kernel:
        """The same kernel for results that change when f(x) + f(y) is added to it."""
        return self

    def __str__(self) -> str:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        given = ", ".join(f"{name}={value!r}" for name, value in values.items() if value is not None)
        return f"{type(self).__name__}({given})"


@dataclass(frozen=True)
class Scaled(Kernel):
    """A kernel of distance over bandwidth. By default that is the median of the non-zero distances."""

    bandwidth: float | None = None
    ceiling: ClassVar[float] = 2.0

    def __post_init__(self) -> None:
        if self.bandwidth is None:
            return
        if not (is_positive(self.bandwidth) and 1e-150 < float(self.bandwidth) < 1e150):
            raise bad_option(f"The bandwidth must be a positive number, not {self.bandwidth!r}.")
        object.__setattr__(self, "bandwidth", float(self.bandwidth))

    def fitted(self, median: float) -> Self:
        return self if self.bandwidth else replace(self, bandwidth=median)

    @property
    def _inverse_square(self) -> float:
        assert self.bandwidth is not None
        return 1 / self.bandwidth**2


@dataclass(frozen=True)
class Gaussian(Scaled):
    """exp(−d² / 2h²)"""

    def apply(self, squared: AnyArray, out: AnyArray = None) -> AnyArray:
        return _exp(squared, -self._inverse_square / 2, out)


@dataclass(frozen=True)
class Laplace(Scaled):
    """exp(−d / h)"""

    @property
    def power(self) -> float:
        return 1.0

    def apply(self, squared: AnyArray, out: AnyArray = None) -> AnyArray:
        return _exp(_sqrt(squared, out), -math.sqrt(self._inverse_square), out)


@dataclass(frozen=True)
class Matern(Scaled):
    """exp(−r) times 1, 1 + r or 1 + r + r²/3 for ν = 0.5, 1.5 or 2.5, where r = √(2ν) d / h"""

    nu: float = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nu not in (0.5, 1.5, 2.5):
            raise bad_option(f"Matern's nu must be 0.5, 1.5 or 2.5, not {self.nu!r}.")

    @property
    def power(self) -> float:
        return 1.0 if self.nu == 0.5 else 2.0

    def apply(self, squared: AnyArray, out: AnyArray = None) -> AnyArray:
        scaled = _times(squared, 2 * self.nu * self._inverse_square, out)
        r = _sqrt(namespace(scaled).clip(scaled, 0.0, _LEAST_EXPONENT**2), None)
        polynomial = 1.0 if self.nu == 0.5 else 1 + r if self.nu == 1.5 else 1 + r * (1 + r / 3)
        values = _exp(r, -1.0, out)
        values *= polynomial
        return values


@dataclass(frozen=True)
class InverseMultiquadric(Scaled):
    """1 / √(1 + d² / h²)"""

    def apply(self, squared: AnyArray, out: AnyArray = None) -> AnyArray:
        values = _times(squared, self._inverse_square, out)
        values += 1.0
        values = _sqrt(values, values)
        values **= -1
        return values


@dataclass(frozen=True)
class Energy(Kernel):
    """−d^exponent. Exponent 1 gives energy statistics and DISCO; 2 gives PERMANOVA."""

    exponent: float = 1.0
    bounded: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not is_positive(self.exponent) or self.exponent > 2:
            raise bad_option(f"Energy's exponent must be above 0 and at most 2, not {self.exponent!r}.")

    @property
    def characteristic(self) -> bool:  # type: ignore[override]
        return self.exponent < 2

    @property
    def power(self) -> float:
        return self.exponent

    def apply(self, squared: AnyArray, out: AnyArray = None) -> AnyArray:
        if self.exponent == 2:
            return _times(squared, -1.0, out)
        return _times(
            _sqrt(squared, out) if self.exponent == 1 else squared ** (self.exponent / 2), -1.0, out
        )


@dataclass(frozen=True)
class Linear(Kernel):
    """x · y, which compares means only."""

    bounded: ClassVar[bool] = False
    characteristic: ClassVar[bool] = False

    def apply(self, squared: AnyArray, out: AnyArray = None) -> AnyArray:
        # This differs from x · y by f(x) + f(y), which GMMD² ignores, and it survives large offsets.
        return _times(squared, -0.5, out)

    def literal(self) -> Kernel:
        return Custom(np.inner, is_bounded=False)


@dataclass(frozen=True)
class Given(Kernel):
    """Values that arrive ready, as from a Gram matrix."""

    def apply(self, squared: AnyArray, out: AnyArray = None) -> AnyArray:
        return squared

    def __str__(self) -> str:
        return "the Gram matrix as given"


@dataclass(frozen=True)
class Custom(Given):
    """Your own symmetric function of two blocks of rows, giving one value for each pair.

    A bare function means `Custom(function)`. It is called from several threads at once.
    """

    function: Callable[[Floats, Floats], Any]
    is_bounded: bool = True

    @property
    def bounded(self) -> bool:  # type: ignore[override]
        return self.is_bounded

    def __str__(self) -> str:
        return f"the function {getattr(self.function, '__name__', type(self.function).__name__)}"


KERNELS: dict[str, Callable[..., Kernel]] = {
    "gaussian": Gaussian,
    "laplace": Laplace,
    "matern": Matern,
    "inverse-multiquadric": InverseMultiquadric,
    "energy": Energy,
    "linear": Linear,
}


def as_kernel(value: object) -> Kernel:
    if isinstance(value, Kernel):
        return value
    if isinstance(value, str) and value.lower() in KERNELS:
        return KERNELS[value.lower()]()
    if isinstance(value, type) and value in KERNELS.values():
        return as_kernel(value())
    if callable(value):
        return Custom(value)
    raise bad_option(
        f"{value!r} is not a kernel. Use 'auto' alone, or any of {', '.join(KERNELS)}, "
        "or a function of two blocks of rows."
    )
