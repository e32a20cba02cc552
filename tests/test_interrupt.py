"""A long run says how it is going, and stops at Ctrl-C."""

import os
import select
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and a terminal")

# Left alone, each of these would run for minutes.
EXACT = "gmmd.compare(noise((400_000, 20)), np.arange(400_000) % 2, kernel='laplace', engine='exact')"
PERMUTATIONS = (
    "gmmd.compare(noise(3000), np.arange(3000) % 500, method=gmmd.Permutation(10**7), kernel='laplace')"
)
PAIRS = "gmmd.compare(noise((9000, 5)), np.arange(9000) % 300, method=gmmd.Permutation(1)).pairwise()"
HANG = 60


@contextmanager
def running(call, stderr):
    program = f"""
import signal
import numpy as np
import gmmd, gmmd.progress

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
gmmd.progress.PATIENCE = 0.05
noise = np.random.default_rng(0).standard_normal
try:
    {call}
except KeyboardInterrupt:
    print("stopped")
"""
    command, environment = [sys.executable, "-c", program], os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, env=environment) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(descriptor, wanted):
    text = b""
    while wanted not in text:
        assert select.select([descriptor], [], [], HANG)[0], text
        more = os.read(descriptor, 4096)
        assert more, text
        text += more
    return text


@pytest.mark.parametrize(
    ("call", "title"),
    [
        (EXACT, b"exact pass over 400,000 rows \x1b"),
        (PERMUTATIONS, b"Permutations"),
        (PAIRS, b"Pairs of groups"),
    ],
    ids=["exact", "permutations", "pairs"],
)
def test_a_terminal_shows_a_bar_and_ctrl_c_stops_the_run(call, title):
    screen, terminal = os.openpty()
    try:
        with running(call, terminal) as process:
            read_until(screen, title)
            process.send_signal(signal.SIGINT)
            read_until(screen, b"\x1b[?25h")  # the cursor is shown again
            assert process.communicate(timeout=HANG)[0] == b"stopped\n"
    finally:
        os.close(screen)
        os.close(terminal)


def test_a_pipe_gets_the_forecast_and_no_bar():
    with running(EXACT, subprocess.PIPE) as process:
        text = read_until(process.stderr.fileno(), b"takes linear time")
        process.send_signal(signal.SIGINT)
        output, rest = process.communicate(timeout=HANG)
    assert output == b"stopped\n"
    assert text.startswith(b"The exact pass over 400,000 rows should take about ")
    assert (text + rest).count(b"\n") == 1
