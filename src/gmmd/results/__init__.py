"""What a comparison returns, and its plain-text form."""

from gmmd.results.result import Result
from gmmd.results.table import Table

__all__ = ["Result", "Table"]
