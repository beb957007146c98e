# SPDX-License-Identifier: GPL-2.0
"""Counts what `addrinfo locks` adds to a wait, beside a bpftrace script that does as much."""

from __future__ import annotations

from .bench_table import Figures, Table

WATCHERS = {
    "unwatched": "nothing",
    "locks": "`addrinfo locks`",
    "bpftrace": "`tests/layout/lock_waits.bt`",
}


def table(figures: Figures) -> Table:
    heading = ["attached", "instructions", "target"]
    result = Table("The two tracepoints of one wait for a lock, on Debian's kernel:", heading)
    costs = {name: figures.number(f"{name}/wait") for name in WATCHERS}
    verdict = result.judge(("≤ the script", costs["locks"] <= costs["bpftrace"]))
    for name, label in WATCHERS.items():
        result.add(label, f"{costs[name]:,}", verdict if name == "locks" else "")
    return result
