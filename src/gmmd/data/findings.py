"""What can be wrong with one column of later data."""

from dataclasses import dataclass, field
from enum import StrEnum


class Fault(StrEnum):
    GONE = "gone"
    NEW = "new"
    TYPE = "type"
    WORDS = "words"
    BLANKS = "blanks"
    UNSEEN = "unseen"
    RANGE = "range"
    SPIKE = "spike"


@dataclass(frozen=True)
class Finding:
    column: str
    kind: str
    detail: str = field(compare=False)
    pvalue: float = 0.0
    """Adjusted for all the columns and kinds; 0 for what needs no test."""
    row: int | None = None
    """In a stream, where it was found."""
    onset: int | None = None
    """And where it most likely began."""

    def __str__(self) -> str:
        return f"{self.column}: {self.detail}"
