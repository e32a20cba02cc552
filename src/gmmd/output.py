"""Safe ways out: text for a terminal, values for JSON, and files that are whole or absent."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gmmd.errors import InputError


def printable(value: object) -> str:
    """Text with its control characters spelled out, so that a label cannot steer a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(value))


def plain(value: object) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def check_writable(path: str | os.PathLike[str], inputs: Iterable[str]) -> Path:
    target = Path(path)
    if target.is_dir() or not target.parent.is_dir():
        fault = "it is a folder" if target.is_dir() else "its folder does not exist"
        raise InputError(f"Cannot write {str(path)!r}: {fault}.")
    if target.exists() and any(Path(name).exists() and target.samefile(name) for name in inputs):
        raise InputError(f"{str(path)!r} is one of the input files. Choose another name for the output.")
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {str(path)!r}: it is not a regular file.")
    return target.resolve()


def write_whole(path: str | os.PathLike[str], text: str, inputs: Iterable[str] = ()) -> None:
    target = check_writable(path, inputs)
    draft = target.with_name(f".gmmd-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("x", encoding="utf-8", errors="backslashreplace", newline="") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {str(path)!r}: {error.strerror}.") from error
    finally:
        draft.unlink(missing_ok=True)


def input_files(*sources: object) -> tuple[str, ...]:
    """The files among these inputs, which no output may replace."""
    found: list[str] = []
    for source in sources:
        if isinstance(source, dict | list | tuple):
            parts = source.values() if isinstance(source, dict) else source
            found += input_files(
                *(part for part in parts if not isinstance(part, list | tuple | float | int))
            )
        elif type(source).__name__ in ("File", "memmap"):
            found += input_files(getattr(source, "path", None) or getattr(source, "filename", None))
        elif isinstance(source, str | os.PathLike):
            found.append(str(Path(source).expanduser().absolute()))
    return tuple(found)
