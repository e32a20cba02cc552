"""The bytes of a file or of standard input, unpacked, as often as they are needed."""

from __future__ import annotations

import importlib
import io
import lzma
import os
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from gmmd.errors import InputError
from gmmd.files.file import File
from gmmd.tables.chunks import STREAM_BYTES
from gmmd.tables.names import flag

_PACKERS = {b"\x1f\x8b": "gzip", b"BZh91AY": "bz2", b"\xfd7zXZ\0": "lzma"}
_USUAL_PACKING = 4


@dataclass(frozen=True)
class Source:
    title: str
    content: Path | bytes  # bytes for what can be read only once
    packer: str | None = None

    @classmethod
    def of(cls, file: File) -> Source:
        title = os.fspath(file.path)
        if title == "-":
            source = cls("standard input", sys.stdin.buffer.read())
        else:
            path = Path(os.path.expanduser(title))  # noqa: PTH111 - pathlib's raises for a name like "~$book.xlsx"
            with reading(title):
                source = cls(title, path if path.is_file() else path.read_bytes())
        start = source.head(8)
        return cls(
            source.title, source.content, next((p for m, p in _PACKERS.items() if start.startswith(m)), None)
        )

    @property
    def size(self) -> int:
        """In bytes; a guess if it is packed."""
        stored = len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size
        return stored * (_USUAL_PACKING if self.packer else 1)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        content = self.content
        with (
            reading(self.title),
            io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as raw,
        ):
            yield importlib.import_module(self.packer).open(raw) if self.packer else raw

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def seekable(self) -> Path | io.BytesIO:
        """For the libraries that jump about in a file."""
        if isinstance(self.content, Path) and not self.packer:
            return self.content
        return io.BytesIO(self.head(-1))


@dataclass(frozen=True)
class Request:
    """What a reader is asked for."""

    file: File
    source: Source
    labels: Sequence[Any] = ()  # names of the columns that hold labels, which stay text
    join_names: Sequence[str] | None = None  # the metadata's columns, if IDs will be joined to it
    is_metadata: bool = False  # every column stays text
    share: int = 1  # how many files are read together

    def streams(self, size: float) -> bool:
        """Whether to read in chunks a table of this many bytes in memory."""
        if self.is_metadata or self.file.kind != "table" or self.file.id_column is not None:
            return False
        return size * self.share > STREAM_BYTES if self.file.stream is None else self.file.stream


@contextmanager
def reading(title: str) -> Iterator[None]:
    """Report the failures of reading as bad input."""
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"There is no file {title}.") from error
    except IsADirectoryError as error:
        raise InputError(f"{title} is a folder. Name the files in it.") from error
    except EOFError as error:
        raise InputError(f"{title} is cut short: {error}.") from error
    except UnicodeError as error:
        raise InputError(f"{title} cannot be decoded ({error}). Name its {flag('encoding')}.") from error
    except (OSError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{title} cannot be read: {getattr(error, 'strerror', None) or error}.") from error


@contextmanager
def parsing(title: str, what: str) -> Iterator[None]:
    """Report the failure of another library's reader, which may raise anything for a damaged file."""
    try:
        yield
    except ImportError as error:
        name = str(error.name).partition(".")[0]
        raise InputError(
            f"Reading {title} needs the {name} package: install it with `pip install {name}`."
        ) from error
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{title} is not {what}, or is damaged or cut short ({error}).") from error
