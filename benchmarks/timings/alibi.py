"""alibi-detect's online MMD, in the peers' interpreter. The arguments are a file of arrays and a task."""

import json
import sys
import time

import numpy as np
from alibi_detect.cd import MMDDriftOnline


def detector(reference: np.ndarray, run: int, window: int) -> MMDDriftOnline:
    return MMDDriftOnline(reference.astype(np.float32), run, window, backend="pytorch", verbose=False)


def timed(arrays: dict) -> list[float]:
    """Seconds to fit, and for one row."""
    start = time.perf_counter()
    found = detector(arrays["reference"], 500, 20)  # a longer run would need more than its usual bootstraps
    fitted, rows = time.perf_counter(), arrays["rows"].astype(np.float32)
    for row in rows:
        found.predict(row)
    return [fitted - start, (time.perf_counter() - fitted) / len(rows)]


def runs(arrays: dict) -> list[list[int]]:
    """Rows to an alarm in each stream, or all of them."""
    found = detector(arrays["reference"], 500, int(arrays["window"]))

    def run(stream: np.ndarray) -> int:
        found.reset_state()
        alarms = (found.predict(row)["data"]["is_drift"] for row in stream.astype(np.float32))
        return next((place + 1 for place, is_alarm in enumerate(alarms) if is_alarm), len(stream))

    return [list(map(run, arrays[name])) for name in ("steady", "changed")]


if __name__ == "__main__":
    print(json.dumps({"timed": timed, "runs": runs}[sys.argv[2]](dict(np.load(sys.argv[1])))))
