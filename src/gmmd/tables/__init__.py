"""Arrays, frames and matrices with their labels, turned into checked `Samples`.

The modules that need pandas or SciPy are imported when such input arrives, so arrays pay for neither.
"""

from gmmd.tables.assemble import to_samples

__all__ = ["to_samples"]
