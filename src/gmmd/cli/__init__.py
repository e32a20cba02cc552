"""The command: it parses, calls the library and prints."""

import atexit
import gc
import io
import json
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from gmmd.errors import InputError, bad_output
from gmmd.output import plain, printable

BAD_INPUT, INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    atexit.register(gc.freeze)  # collecting pandas' objects at exit takes a tenth of a short run
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        # Here, so that Ctrl-C while they load is quiet too.
        from gmmd.cli.commands import COMMANDS
        from gmmd.cli.parser import parser

        options = parser().parse_args(arguments)
        text, status = COMMANDS[options.command](options)
        _show(text)
    except InputError as error:
        return _refuse(error, "--json" in arguments)
    except MemoryError:
        advice = "Try --stream, --engine features, fewer --columns or fewer --n-resamples."
        return _refuse(InputError(f"Out of memory. {advice}", "memory"), "--json" in arguments)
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
            raise bad_output(f"Cannot write the output: {error.strerror}.") from error


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(own) for name, own in value.items()}
    return list(map(_plain, value)) if isinstance(value, list) else plain(value)


def _refuse(error: InputError, as_json: bool) -> int:
    for line in error.fields.get("questions", [error]):
        print(f"gmmd: {printable(line)}", file=sys.stderr)
    if as_json:
        fields = _plain(error.fields)
        with suppress(InputError):
            _show(json.dumps({"error": str(error), "kind": error.kind} | fields, indent=2))
    return BAD_INPUT
