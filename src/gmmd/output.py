"""Safe ways out: text for a terminal, values for JSON, and files that are whole or absent."""

import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gmmd.errors import bad_output


def printable(value: object) -> str:
    """Text with its control characters spelled out, so that a label cannot steer a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(value))


def plain(value: object) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def plain_fields(record: Any) -> dict[str, Any] | None:
    return None if record is None else {name: plain(value) for name, value in vars(record).items()}


def check_writable(path: str | os.PathLike[str], inputs: Iterable[str]) -> Path:
    target = Path(path).expanduser()
    try:
        fault = _fault(target, inputs)
    except OSError as error:
        fault = error.strerror
    if fault:
        raise bad_output(f"Cannot write {str(path)!r}: {fault}.")
    return target.resolve()


def _fault(target: Path, inputs: Iterable[str]) -> str | None:
    if not target.parent.is_dir():
        return "its folder does not exist"
    if target.exists() and not target.is_file():
        return "it is a folder" if target.is_dir() else "it is not a regular file"
    # An input may be a folder, such as a Zarr store or a set of Parquet files.
    places = [place for place in (target, *target.resolve().parents) if place.exists()]
    given = [Path(name) for name in inputs if Path(name).exists()]
    if any(place.samefile(own) for own in given for place in places) or any(
        _holds(own, target) for own in given
    ):
        return "it is one of the input files. Choose another name for the output"
    for place, what in (target.resolve().parent, "its folder"), (target, "it"):
        # The system lets an administrator write anywhere, but a mark of protection is meant for them too.
        if place.exists() and not (place.stat().st_mode & 0o222 and os.access(place, os.W_OK)):
            return f"{what} is write-protected"
    return None


def _holds(folder: Path, target: Path) -> bool:
    """Whether a link in the folder leads to this file."""
    tree = os.walk(folder, followlinks=True) if target.exists() else ()
    paths = (Path(inner, name) for inner, _, names in tree for name in names)
    return any(path.exists() and path.samefile(target) for path in paths)


def write_whole(
    path: str | os.PathLike[str], content: str | bytes, inputs: Iterable[str] = (), *, is_locked: bool = False
) -> None:
    """Under a lock the draft has one name, so that what a killed run leaves is cleared by the next."""
    target = check_writable(path, inputs)
    draft = target.with_name(f".{target.name}.tmp" if is_locked else f".gmmd-{os.urandom(6).hex()}.tmp")
    try:
        draft.unlink(missing_ok=True)
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise bad_output(f"Cannot write {str(path)!r}: {error.strerror}.") from error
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
