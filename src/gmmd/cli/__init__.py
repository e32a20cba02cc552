"""The command: it parses, calls the library and prints."""

from __future__ import annotations

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from gmmd.errors import InputError
from gmmd.output import printable

BAD_INPUT, INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    atexit.register(gc.freeze)  # collecting pandas' objects at exit takes a tenth of a short run
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # Here, so that Ctrl-C while they load is quiet too.
        from gmmd.cli.commands import COMMANDS
        from gmmd.cli.parser import parser

        options = parser().parse_args(arguments)
        text, status = COMMANDS[options.command](options)
        _show(text)
    except InputError as error:
        return _refuse(str(error))
    except MemoryError:
        return _refuse(
            "Out of memory. Try --stream, --engine features, fewer --columns or fewer --n-resamples."
        )
    except KeyboardInterrupt:
        return INTERRUPTED
    return status


def _show(text: str) -> None:
    try:
        print(text, flush=True)
    except OSError as error:
        # Python flushes again at exit, which would fail in the same way, and noisily.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # a reader such as `head` has had all it wants
            raise InputError(f"Cannot write the output: {error.strerror}.") from error


def _refuse(message: str) -> int:
    print(f"gmmd: {printable(message)}", file=sys.stderr)
    return BAD_INPUT
