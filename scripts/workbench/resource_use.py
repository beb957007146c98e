# SPDX-License-Identifier: GPL-2.0
"""Measures the time and the peak memory of one command."""

from __future__ import annotations

import subprocess
import sys

from .console import Failure

# A process's peak begins at that of the one that spawned it, so a small one has to.
LAUNCHER = """
import os, sys, time
silence = [(os.POSIX_SPAWN_OPEN, each, os.devnull, os.O_RDWR, 0) for each in range(3)]
start = time.monotonic()
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=silence)
_, status, usage = os.wait4(child, 0)
print(time.monotonic() - start, usage.ru_maxrss)
sys.exit(status != 0)
"""


def measure(command: list[str]) -> tuple[float, int]:
    """Seconds, and the peak in MB, which is never less than the launcher's ten or so."""
    launch = [sys.executable, "-ISc", LAUNCHER, *command]
    done = subprocess.run(launch, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        raise Failure(f"{' '.join(command)} failed")
    seconds, kilobytes = done.stdout.split()
    return float(seconds), int(kilobytes) >> 10
