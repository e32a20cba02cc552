"""Files as tables. Nothing heavy is imported until a file is read."""

from gmmd.files.file import File
from gmmd.files.load import load_samples

__all__ = ["File", "load_samples"]
