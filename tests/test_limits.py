"""Past a limit the refusal comes before any large allocation."""

import json
import os
import subprocess
import sys

import pytest

from gmmd.limits import LIMITS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")

CALLS = {
    "rows": "gmmd.compare(np.broadcast_to(0.0, (n, 9)), np.broadcast_to(0, n))",
    "columns": "gmmd.compare(np.broadcast_to(0.0, (1000, n)), np.arange(1000) % 2)",
    "groups": "gmmd.compare(noise(2 * n), np.arange(2 * n) // 2)",
    "permutations": "gmmd.Permutation(n)",
    "strata × groups": "gmmd.compare(noise(n // 500), (i := np.arange(n // 500)) % 2000, strata=i // 3)",
    "pairs": "gmmd.compare(noise(1400), np.arange(1400) // 2, kernel='gaussian', method=FEW).pairwise()",
    "bins": "gmmd.compare(noise(4 * n), np.random.default_rng(0).integers(1500, size=4 * n), "
    "strata=np.arange(4 * n) // 2)",
    "columns in a monitor": "gmmd.Monitor(noise((100, n)))",
    "cells in a monitor": "gmmd.Monitor(np.broadcast_to(np.float32(0), (n // 5000 + 1, 5000)))",
    "landmarks": "gmmd.Features(n)",
    "threads": "gmmd.Exact(threads=n)",
    "rows in a tile": "gmmd.Exact(tile=n)",
    "levels": "gmmd.compare_within(noise(2 * n), np.arange(2 * n) % 2, within=np.arange(2 * n) // 2)",
    "cells of a model": "gmmd.compare(x := noise(40_000), x > 0, "
    "covariates={'c': [f'c{i}' for i in range(40_000)]})",
}
PROGRAM = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
import numpy as np
import gmmd
from gmmd.limits import LIMITS

noise, FEW = np.random.default_rng(0).standard_normal, gmmd.Permutation(9)
outcomes = {}
for what, call in json.loads(sys.argv[1]).items():
    n = LIMITS[what] + 1
    try:
        eval(call)
        outcomes[what] = "accepted"
    except Exception as error:
        outcomes[what] = f"{type(error).__name__}: {error}"
print(json.dumps(outcomes))
"""


@pytest.fixture(scope="module")
def outcomes():
    # Each thread reserves address space, so on many cores the cap would be spent on that.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}
    command = [sys.executable, "-c", PROGRAM, json.dumps(CALLS)]
    return json.loads(subprocess.check_output(command, env=environment, timeout=300))


@pytest.mark.parametrize("what", LIMITS)
def test_a_limit_is_refused_under_a_memory_cap(outcomes, what):
    assert outcomes[what].startswith("InputError")
    assert f"{what} are more than the limit of {LIMITS[what]:,}" in outcomes[what]
