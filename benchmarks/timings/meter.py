"""`meter.py SECONDS COMMAND...` runs the command and prints its time, peak memory and output as JSON.

A process inherits its parent's peak memory, so this small one stands between it and the benchmark.
"""

import json
import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    try:
        ended = subprocess.run(sys.argv[2:], capture_output=True, text=True, timeout=float(sys.argv[1]))
        outcome = {"status": ended.returncode, "stdout": ended.stdout, "stderr": ended.stderr}
    except subprocess.TimeoutExpired:
        outcome = {"status": None}
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps({**outcome, "seconds": seconds, "megabytes": peak / 1e6}))
