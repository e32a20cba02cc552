"""Do these groups come from the same distribution, and if not, which differ, by how much, and where?"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gmmd.api import compare, estimate
    from gmmd.data.schema import Schema
    from gmmd.engine.engines import Exact, Features
    from gmmd.errors import InputError
    from gmmd.explain.table import Table
    from gmmd.io.file import File
    from gmmd.kernels import Custom, Energy, Gaussian, InverseMultiquadric, Laplace, Linear, Matern
    from gmmd.models import model
    from gmmd.monitoring.monitor import Monitor
    from gmmd.precomputed import Distances, Gram
    from gmmd.result import Result
    from gmmd.stats.methods import Moments, Normal, Permutation
    from gmmd.within import compare_within

__version__ = "0.1.0"
__all__ = [
    "Custom",
    "Distances",
    "Energy",
    "Exact",
    "Features",
    "File",
    "Gaussian",
    "Gram",
    "InputError",
    "InverseMultiquadric",
    "Laplace",
    "Linear",
    "Matern",
    "Moments",
    "Monitor",
    "Normal",
    "Permutation",
    "Result",
    "Schema",
    "Table",
    "compare",
    "compare_within",
    "estimate",
    "model",
]
_HOMES = (
    "errors kernels io.file engine.engines stats.methods explain.table precomputed data.schema api within models "
    "monitoring.monitor"
)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Names load on first use, so that `import gmmd` and a Dask worker pay only for what they need."""
        if name not in __all__:
            raise AttributeError(f"module 'gmmd' has no attribute {name!r}")
        modules = (import_module(f"gmmd.{home}") for home in _HOMES.split())
        globals()[name] = found = next(vars(module)[name] for module in modules if name in vars(module))
        return found
