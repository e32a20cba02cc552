"""Where tiles are computed: NumPy on the host, or another array library on its own device."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from gmmd.arrays import AnyArray, Floats, namespace, to_host
from gmmd.errors import InputError


@dataclass(frozen=True)
class Device:
    like: AnyArray = None  # an array on the device; None for the host

    @property
    def is_host(self) -> bool:
        return self.like is None

    @property
    def xp(self) -> Any:
        return np if self.is_host else namespace(self.like)

    def put(self, array: Floats) -> AnyArray:
        return array if self.is_host else self.xp.asarray(array, device=self.like.device)

    def get(self, array: AnyArray) -> Floats:
        return array if self.is_host else to_host(array)


HOST = Device()


def device_for(name: str | None, data: object) -> Device:
    """The device that was asked for, or else the one that holds the data."""
    if name is None:
        parts = (
            data.values() if isinstance(data, dict) else data if isinstance(data, list | tuple) else [data]
        )
        first = next(iter(parts), None)
        if isinstance(first, np.ndarray) or not (hasattr(first, "__dlpack__") and hasattr(first, "device")):
            return HOST
        where = first.device  # type: ignore[union-attr]
        return HOST if str(where) == "cpu" else Device(namespace(first).zeros(1, device=where))
    if name == "cpu":
        return HOST
    try:
        import torch

        return Device(torch.zeros(1, dtype=torch.float64, device=name))
    except ImportError:
        raise InputError(f"device={name!r} needs PyTorch: pip install torch") from None
    except (RuntimeError, AssertionError, TypeError) as error:
        raise InputError(
            f"PyTorch cannot use device={name!r}: {str(error).splitlines()[0]}. Install a build of torch "
            "for your GPU and its driver, or leave the device out."
        ) from None
