# SPDX-License-Identifier: GPL-2.0
"""Sets what the module's code credits on this machine's CPU against what loops really cost."""

from __future__ import annotations

import re
import statistics
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from . import silicon
from .bench_table import Table
from .cache import PROJECT
from .console import Failure, capture, say

ROUNDS = 3
TIMED_MS, SAMPLED_MS = 200, 600
ENOUGH_OF_TRUE_SHARE = 0.8
MOST_FOR_OTHERS = 0.1
# A loop that is no slower than this has no slow access, whatever the noise says.
LEAST_TRUE_SHARE = 0.1


def build_loops(directory: Path) -> Path:
    sources = sorted((PROJECT / "tests/silicon/loops").glob("*.c"))
    options = ["-O2", "-static", "-pthread", "-D_GNU_SOURCE", "-Wall", "-Werror"]
    capture("gcc", *options, "-o", directory / "loops", *sources)
    return directory / "loops"


def credits(sampler: Path, *command: str | Path) -> tuple[Counter[str], float, float]:
    """Counts the samples by `slow`, `other`, `lost` and `none`.

    Also gives the time of a round, and the part of that which went to `pause`.
    """
    done = subprocess.run([sampler, *command], capture_output=True, text=True, check=False)
    if done.returncode:
        raise Failure(done.stderr.removeprefix("error: ").strip())
    start, end, round_ns, pause_ns = done.stderr.split()
    nodes = range(int(start, 16), int(end, 16))

    def group(line: str) -> str:
        if not line.startswith("0x"):
            return line
        return "slow" if int(line, 16) in nodes else "other"

    return Counter(map(group, done.stdout.split())), float(round_ns), float(pause_ns)


def _measure_loop(sampler: Path, loops: Path, name: str) -> tuple[float, Counter[str]]:
    """Both timings are taken under the sampler, so that its cost cancels out."""
    true_shares, counts = [], Counter[str]()
    for _ in range(ROUNDS):
        _, cheap, _ = credits(sampler, loops, name, "cheap", str(TIMED_MS))
        found, slow, paused = credits(sampler, loops, name, "slow", str(SAMPLED_MS))
        # A wait in `pause` is no access, so it is not the data's to get.
        true_shares.append(1 - (cheap + paused) / slow)
        counts += found
    true_share = statistics.median(true_shares)
    return (true_share if true_share >= LEAST_TRUE_SHARE else 0), counts


def measure() -> Table:
    sampler = silicon.build()
    say("Sampling loops on this machine's CPU ...")
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    heading = ["loop", "true", "slow data", "address unknown", "other data", "target"]
    table = Table(f"Shares of a timer's samples, in percent, on {model}:", heading)
    with tempfile.TemporaryDirectory() as directory:
        loops = build_loops(Path(directory))
        for name in capture(loops).splitlines():
            true_share, counts = _measure_loop(sampler, loops, name)
            slow, lost, other = (counts[key] / counts.total() for key in ("slow", "lost", "other"))
            least = ENOUGH_OF_TRUE_SHARE * true_share
            verdict = table.judge(
                (f"≥ {100 * least:.0f}", max(slow, lost) >= least),
                (f"others ≤ {100 * MOST_FOR_OTHERS:.0f}", other <= MOST_FOR_OTHERS),
            )
            shares = (f"{100 * share:.0f}" for share in (true_share, slow, lost, other))
            table.add(f"`{name}`", *shares, verdict)
    return table
