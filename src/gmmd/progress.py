"""Tell someone who is waiting how a long run is going."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import TypeVar

Step = TypeVar("Step")

PATIENCE = 2.0  # seconds


def tracked(steps: Iterable[Step], total: int, what: str, *, forecast: str = "") -> Iterator[Step]:
    """Pass on these `total` steps, with a bar in a terminal once they have taken a while.

    With `forecast`, the expected time and that advice are logged too, terminal or not.
    """
    start, bar = time.monotonic(), None
    with ExitStack() as stack:
        for done, step in enumerate(steps, 1):
            yield step
            elapsed = time.monotonic() - start
            if elapsed < PATIENCE or done == total:
                continue
            if forecast:
                import logging

                seconds = elapsed * total / done
                duration = f"{seconds:.0f} seconds" if seconds < 120 else f"{seconds / 60:,.0f} minutes"
                logging.getLogger("gmmd").warning("%s should take about %s. %s", what, duration, forecast)
                forecast = ""
            if bar is None and sys.stderr is not None and sys.stderr.isatty():
                from rich.console import Console
                from rich.progress import Progress

                bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
                stack.enter_context(bar).add_task(what, total=total)
            if bar is not None:
                bar.update(bar.task_ids[0], completed=done)
