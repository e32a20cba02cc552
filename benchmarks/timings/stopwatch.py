"""Time one job in this process. A job is a function that prepares its data and returns the call to time."""

import json
import sys
import time
from collections.abc import Callable
from importlib import import_module
from typing import TypeVar

Significance = TypeVar("Significance")


def repeated(
    call: Callable[[], Significance], least: int, most: int, patience: float
) -> list[tuple[float, Significance]]:
    """Seconds and outcomes of at least `least` calls, and of more for as long as the patience lasts."""
    found: list[tuple[float, Significance]] = []
    while len(found) < least or (len(found) < most and sum(seconds for seconds, _ in found) < patience):
        start = time.perf_counter()
        outcome = call()
        found.append((time.perf_counter() - start, outcome))
    return found


if __name__ == "__main__":
    module, name, options, repeats = json.loads(sys.argv[1])
    found = repeated(getattr(import_module(module), name)(**options), *repeats)
    print(json.dumps(min(found, key=lambda timed: timed[0])))
