"""The bytes of a file or of standard input, unpacked, as often as they are needed."""

import importlib
import io
import lzma
import os
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from gmmd.errors import InputError, bad_file, flag, not_installed
from gmmd.io import chunks
from gmmd.io.file import File
from gmmd.workers import Workers

_PACKERS = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh[1-9](1AY&|\x17rE8)", "lzma": rb"\xfd7zXZ\0"}
_USUAL_PACKING = 4


def expanded(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 - pathlib's raises for "~$book.xlsx"


class Content:
    def __init__(self, title: str, stored: Path | bytes) -> None:
        """Bytes are for what can be read only once."""
        self.title, self.stored, self.packer = title, stored, ""
        self._stamp = self._current_stamp()
        start = self.head(8)
        self.packer = next((name for name, magic in _PACKERS.items() if re.match(magic, start)), "")
        self.size = self._stamp[0] * (_USUAL_PACKING if self.packer else 1)  # a guess if it is packed

    @classmethod
    def at(cls, path: str) -> "Content":
        if path == "-":
            return cls("standard input", sys.stdin.buffer.read())
        found = expanded(path)
        with reading(path):
            return cls(path, found if found.is_file() else found.read_bytes())

    def _current_stamp(self) -> tuple[int, int]:
        if isinstance(self.stored, bytes):
            return len(self.stored), 0
        with reading(self.title):
            return self.stored.stat().st_size, self.stored.stat().st_mtime_ns

    def _unchanged(self) -> Path | io.BytesIO:
        if self._current_stamp() != self._stamp:
            raise bad_file(f"{self.title} changed while it was being read.")
        return io.BytesIO(self.stored) if isinstance(self.stored, bytes) else self.stored

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        where = self._unchanged()
        with reading(self.title), where.open("rb") if isinstance(where, Path) else where as raw:
            yield importlib.import_module(self.packer).open(raw) if self.packer else raw
        self._unchanged()

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def seekable(self) -> Path | io.BytesIO:
        """For the libraries that jump about in a file."""
        return io.BytesIO(self.head(-1)) if self.packer else self._unchanged()


@dataclass(frozen=True)
class Request:
    """What a reader is asked for."""

    file: File
    content: Content
    workers: Workers
    labels: Sequence[Any] = ()  # names of the columns that hold labels
    share: int = 1  # how many files are read together
    is_metadata: bool = False  # it was given as `metadata=`
    is_inner: bool = False  # it is a sheet or a member of the file that was given

    def streams(self, size: float) -> bool:
        """Whether a table of this many bytes is read again on each pass, rather than held."""
        is_large = size * self.share > chunks.STREAM_BYTES and self.file.kind == "table"
        return is_large if self.file.stream is None else self.file.stream


@contextmanager
def reading(title: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise bad_file(f"There is no file {title}.") from error
    except IsADirectoryError as error:
        raise bad_file(f"{title} is a folder. Name the files in it.") from error
    except EOFError as error:
        raise bad_file(f"{title} is cut short: {error}.") from error
    except UnicodeError as error:
        raise bad_file(f"{title} cannot be decoded ({error}). Name its {flag('encoding')}.") from error
    except (OSError, zlib.error, lzma.LZMAError) as error:
        raise bad_file(f"{title} cannot be read: {getattr(error, 'strerror', None) or error}.") from error


@contextmanager
def parsing(title: str, what: str) -> Iterator[None]:
    """Report the failure of another library's reader, which may raise anything for a damaged file."""
    try:
        yield
    except ImportError as error:
        name = str(error.name).partition(".")[0]
        raise not_installed(f"Reading {title} needs the {name} package", name) from error
    except (InputError, MemoryError, KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:  # a panic in a Rust library is no Exception
        raise bad_file(f"{title} is not {what}, or is damaged or cut short ({error}).") from error
