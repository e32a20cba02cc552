"""Measure jobs and commands, each in a fresh process."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchmarks.timings.stopwatch import repeated

ROOT = Path(__file__).parents[2]
GMMD = str(Path(sys.executable).with_name("gmmd"))
PEERS = "scikit-bio>=0.7.4", "numba", "pykeops", "dcor", "hyppo"


class Failed(Exception):
    """The process gave no figure."""


class TooSlow(Failed):
    pass


class Refused(Failed):
    """gmmd would not take the input."""


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float
    value: Any = None  # what the job's call returned


@dataclass(frozen=True)
class Meter:
    """Takes the best of several calls, since only the later ones are warm."""

    least: int
    most: int
    patience: float  # seconds after which no call beyond `least` starts
    limit: float  # seconds after which a process is ended

    def command(self, *words: object) -> Measured:
        found = repeated(lambda: self._once(words), self.least, self.most, self.patience)
        return min((measured for _, measured in found), key=lambda measured: measured.seconds)

    def job(self, function: Callable[..., Any], python: str = sys.executable, /, **options: Any) -> Measured:
        order = [function.__module__, function.__name__, options, [self.least, self.most, self.patience]]
        measured = self._once([python, "-m", "benchmarks.timings.stopwatch", json.dumps(order, default=str)])
        seconds, value = json.loads(measured.value.splitlines()[-1])
        return replace(measured, seconds=seconds, value=value)

    def _once(self, words: Sequence[object]) -> Measured:
        meter = [sys.executable, "-S", Path(__file__).with_name("meter.py"), self.limit, *words]
        found = json.loads(subprocess.check_output(list(map(str, meter)), cwd=ROOT))
        if found["status"] is None:
            raise TooSlow(f"over {self.limit:g} s")
        if found["status"]:
            last = (found["stderr"].strip() or f"status {found['status']}").splitlines()[-1]
            is_refusal = found["status"] == 2 or last.startswith("gmmd.errors.InputError")
            raise (Refused if is_refusal else Failed)(last.replace("|", "/")[:160])
        return Measured(found["seconds"], found["megabytes"], found["stdout"])


def peers_python(given: str | None) -> str:
    """The peers' interpreter. Their environment is made on first use, and kept."""
    if given:
        return given
    home = ROOT / ".tools" / "peers"
    python, receipt = home / "bin" / "python", home / "installed.txt"
    if not receipt.exists() or receipt.read_text() != str(PEERS):
        subprocess.run(["uv", "venv", "--quiet", "--clear", "--python", sys.executable, home], check=True)
        subprocess.run(["uv", "pip", "install", "--quiet", "--python", python, *PEERS], check=True)
        receipt.write_text(str(PEERS))
    return str(python)
