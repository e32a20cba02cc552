"""Where tiles are computed: NumPy on the host, or another array library on its own device."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from gmmd.arrays import AnyArray, Floats, namespace, to_host
from gmmd.errors import bad_option, not_installed


@dataclass(frozen=True)
class Device:
    like: AnyArray = None  # an array on the device; None for the host
    widens: bool = False  # whether float32 is computed in float64

    @property
    def is_host(self) -> bool:
        return self.like is None

    @property
    def xp(self) -> Any:
        return np if self.is_host else namespace(self.like)

    def put(self, array: Floats) -> AnyArray:
        if self.is_host:
            return array
        if self.widens and array.dtype == np.float32:
            array = array.astype(np.float64)
        return self.xp.asarray(array, device=self.like.device)

    def get(self, array: AnyArray) -> Floats:
        return array if self.is_host else to_host(array)


HOST = Device()


def device_for(name: str | None, data: object) -> Device:
    """The device that was asked for, or else the one that holds the data."""
    like = _like_data(data) if name is None else None if name == "cpu" else _like_named(name)
    return HOST if like is None else Device(like, _shortens_float32(like))


def _like_data(data: object) -> AnyArray:
    parts = data.values() if isinstance(data, dict) else data if isinstance(data, list | tuple) else [data]
    first: Any = next(iter(parts), None)
    if not (hasattr(first, "__dlpack__") and hasattr(first, "device")):
        return None
    where = first.device
    # PyTorch calls the kind of device its type, and JAX its platform.
    if getattr(where, "type", getattr(where, "platform", where)) == "cpu":
        return None
    try:
        like = namespace(first).asarray(np.zeros(1), device=where)
    except (TypeError, ValueError):
        return None  # without float64, as on Apple's GPUs, only the host gives every digit
    return like if like.dtype == namespace(like).float64 else None


def _like_named(name: str) -> AnyArray:
    try:
        import torch
    except ImportError:
        raise not_installed(f"device={name!r} needs PyTorch", "torch") from None
    try:
        like = torch.zeros(1, dtype=torch.float64, device=name)
        to_host(like)
    except (RuntimeError, AssertionError, TypeError, ImportError, BufferError) as error:
        reason = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
        raise bad_option(
            f"PyTorch cannot use device={name!r}: {reason}. Install a build of torch for your GPU and its "
            "driver, or leave the device out."
        ) from None
    return like


def _shortens_float32(like: AnyArray) -> bool:
    """Whether float32 products may run in TF32 or half precision, which keep three digits of a distance.

    The settings are global and the user's, so they are read and never changed.
    """
    library = type(like).__module__.partition(".")[0]
    if library == "torch":
        import torch

        try:
            is_full = torch.get_float32_matmul_precision() == "highest"
        except RuntimeError:  # it was set for one back end only
            is_full = False
        is_forced = os.environ.get("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE") == "1"
        return not is_full or is_forced or torch.is_autocast_enabled(like.device.type)
    if library == "cupy":
        return os.environ.get("CUPY_TF32", "0") != "0"
    return library.startswith("jax")
