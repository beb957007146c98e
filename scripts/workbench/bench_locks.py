# SPDX-License-Identifier: GPL-2.0
"""Sets `addrinfo locks` beside a bpftrace script: what each finds, and what it adds to a wait."""

from __future__ import annotations

import json
import tempfile
from collections import Counter
from pathlib import Path

from . import machine, profiles, supervisor, two_cpus
from .bench_fields import Row, rows_in
from .bench_table import Figures, Table
from .console import Failure, say

WATCHERS = {
    "unwatched": "nothing",
    "locks": "`addrinfo locks`",
    "bpftrace": "`tests/layout/lock_waits.bt`",
    "chainless": "that script without call chains",
}
# The lock that each workload contends for.
LOCKS = {
    "mmap": "struct mm_struct.mmap_lock",
    "dup": "struct files_struct.file_lock",
    "create": "struct inode.i_rwsem",
}
# Of two CPUs that want a spin lock, the second is traced only if the first is slow to take it.
SECONDS = {"mmap": 3, "dup": 30, "create": 6}
FIGURES = ("waits", "wait_ns")
TOLERANCE = 0.05


def cost(figures: Figures) -> Table:
    heading = ["attached", "instructions", "target"]
    table = Table("The two tracepoints of one wait for a lock, on Debian's kernel:", heading)
    costs = {name: figures.number(f"{name}/wait") for name in WATCHERS}
    verdict = table.judge(("≤ the script", costs["locks"] <= costs["bpftrace"]))
    for name, label in WATCHERS.items():
        table.add(label, f"{costs[name]:,}", verdict if name == "locks" else "")
    return table


def command(directory: Path, seconds: dict[str, int]) -> list[str]:
    """Builds the workloads into a directory, and gives what watches them in a guest."""
    workloads = (f"{name}:{span}" for name, span in seconds.items())
    return ["tests/layout/watch_twice", str(two_cpus.build(directory)), *workloads]


def found_in(directory: Path, field: str) -> tuple[Row, dict[str, tuple[int, int]]]:
    """Our row for a field, and for its hottest lock each of our figures with the script's."""
    rows = [row for row in rows_in(directory / "ours.json") if row.get("field") == field]
    if not rows:
        raise Failure(f"addrinfo locks saw no wait for {field}")
    theirs: Counter[tuple[str, int]] = Counter()
    for line in filter(None, (directory / "bpftrace.json").read_text().splitlines()):
        for name, sums in json.loads(line)["data"].items():
            for key, value in sums.items():
                theirs[name, int(key.partition(",")[0]) % 2**64] += value
    hottest = rows[0]["objects"][0]
    address = int(hottest["addr"], 16)
    return rows[0], {name: (hottest[name], theirs[f"@{name}", address]) for name in FIGURES}


def agreement() -> Table:
    say("Watching two threads contend for locks ...")
    heading = ["lock", "waits", "by the script", "ms", "by the script", "target"]
    table = Table("The waits of one run, on Debian's kernel:", heading)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        words = command(directory, SECONDS)
        request = machine.Request(profiles.load("stock-bare"), words, shares=[directory])
        if status := supervisor.run(request, lambda _: None):
            raise Failure(f"{words[0]} failed with status {status}")
        for field in LOCKS.values():
            _, figures = found_in(directory, field)
            is_close = all(abs(own - other) <= TOLERANCE * other for own, other in figures.values())
            table.add(
                f"`{field}`",
                *(f"{count:,}" for count in figures["waits"]),
                *(f"{nanoseconds / 1e6:,.1f}" for nanoseconds in figures["wait_ns"]),
                table.judge((f"within {TOLERANCE:.0%}", is_close)),
            )
    return table
