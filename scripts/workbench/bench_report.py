# SPDX-License-Identifier: GPL-2.0
"""Times `perf report` on a million samples. The guest records them; the host reads them."""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path

from . import bench_tool, machine, resource_use, snapshot, supervisor
from .bench_table import Table
from .console import Failure, say
from .profiles import Profile

SAMPLES = 1_000_000
ROUNDS = 7
LIMIT = 1.2
KEYS = (
    "sym",
    "addr_name",
    "addr_type,addr_kind,addr_name,addr_offset,addr_node,addr_site",
    "addr_name,addr_offset,sym",
)
# A sample takes 144 bytes.
RECORD = """
    timeout 3600 sh -c 'while examples/workload.sh; do :; done' &
    perf record --quiet --no-buildid --addr-decode -e cpu-clock:k -a -F 8000 -m 8M \
        --max-size 140M -o "$1"
"""


def _record(profile: Profile, data: Path) -> None:
    say("Recording a million samples ...")
    command = ["sh", "-c", RECORD, "sh", str(data)]
    request = machine.Request(profile, command, shares=[data.parent])
    if status := supervisor.run(request, lambda _: None):
        raise Failure(f"perf record failed with status {status}")


def measure(profile: Profile) -> list[Table]:
    with tempfile.TemporaryDirectory() as directory, snapshot.take(profile) as built:
        data = Path(directory, "perf.data")
        _record(profile, data)
        vmlinux = next(built.glob("lib/modules/*/build/vmlinux"))
        of_the_tool = bench_tool.measure(built, vmlinux, data)
        report = [
            f"{built}/bin/perf",
            "report",
            "--stdio",
            "-qn",
            f"-k{vmlinux}",
            f"-i{data}",
            "-s",
        ]

        say("Timing perf report ...")
        outputs = (subprocess.check_output([*report, keys], text=True) for keys in KEYS)
        rows = [[line.split() for line in text.splitlines() if line.strip()] for text in outputs]
        # In turns, so that a busy moment of the host cannot fall on one of them alone.
        rounds = [[resource_use.measure([*report, keys]) for keys in KEYS] for _ in range(ROUNDS)]

    samples = sum(int(row[1]) for row in rows[0])
    if samples < SAMPLES:
        raise Failure(f"the recording has only {samples:,} samples")
    title = f"perf report on {samples:,} samples, best of {ROUNDS}:"
    table = Table(title, ["--sort", "rows", "seconds", "ratio", "target"])
    best = [min(seconds for seconds, _ in runs) for runs in zip(*rounds)]
    for keys, printed, seconds in zip(KEYS, rows, best):
        ratio = seconds / best[0]
        target = "" if keys == KEYS[0] else table.judge((f"≤ {LIMIT}", ratio <= LIMIT))
        table.add(f"`{keys}`", len(printed), f"{seconds:.2f}", f"{ratio:.2f}", target)
    return [table, of_the_tool]
