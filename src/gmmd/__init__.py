"""Do these groups come from the same distribution, and if not, which differ, by how much, and where?"""

from gmmd.api import compare, estimate
from gmmd.engine.engines import Exact, Features
from gmmd.errors import InputError
from gmmd.files import File
from gmmd.inference.methods import Moments, Normal, Permutation
from gmmd.kernels import Custom, Energy, Gaussian, InverseMultiquadric, Laplace, Linear, Matern
from gmmd.precomputed import Distances, Gram
from gmmd.results import Result, Table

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
    "Normal",
    "Permutation",
    "Result",
    "Table",
    "compare",
    "estimate",
]
