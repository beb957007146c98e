# SPDX-License-Identifier: GPL-2.0
"""Measures how many samples get a field with a default boot, and how many perf gives one."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from . import machine, profiles, snapshot, supervisor
from .bench_table import Table
from .cache import PROJECT
from .console import Failure, capture, say
from .profiles import Profile

Row = dict[str, Any]

WORKLOADS = ("walk", "tcp", "exec", "faults", "pipes")
MORE_WORKLOADS = ("udp", "unix", "epoll")
LEAST_NAMED = 0.9
SECONDS, RATE = 2, 10_000
VARIABLES = ("percpu", "data", "bss", "rodata")
# What perf shows in place of a type.
UNTYPED = ("(unknown)", "(stack operation)", "(stack canary)")


def is_in_scope(row: Row) -> bool:
    return row["type"] == "slab" or row.get("kind") in VARIABLES


def is_in_other_slab(row: Row) -> bool:
    """Tasks are left out because they are so easy, and so many."""
    return bool(row["type"] == "slab" and row["name"] != "task_struct")


def is_named(row: Row) -> bool:
    return bool(row.keys() & {"field", "buffer", "scalar"})


def total(rows: Iterable[Row]) -> int:
    return sum(int(row["samples"]) for row in rows)


def share_named(rows: list[Row], counts: Callable[[Row], bool]) -> float:
    counted = list(filter(counts, rows))
    return total(filter(is_named, counted)) / total(counted)


def command(
    how: str, directory: Path, workloads: Sequence[str], seconds: int = SECONDS
) -> list[str]:
    """Builds the workloads into a directory, and gives what profiles them in a guest."""
    capture(
        "gcc", "-O2", "-Wall", "-o", directory / "workloads", PROJECT / "tests/fields/workloads.c"
    )
    return ["tests/fields/run", how, str(directory), str(seconds), str(RATE), *workloads]


def rows_in(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def _run(profile: Profile, how: str, directory: Path, workloads: Sequence[str]) -> None:
    words = command(how, directory, workloads)
    icount = not machine.kvm_works()
    request = machine.Request(profile, words, cpus=1, icount=icount, shares=[directory])
    if status := supervisor.run(request, lambda _: None):
        raise Failure(f"tests/fields/run failed with status {status}")


def _on_debian(directory: Path) -> Table:
    say("Profiling the workloads on Debian's kernel ...")
    _run(profiles.load("stock-bare"), "top", directory, WORKLOADS + MORE_WORKLOADS)
    heading = ["workload", "samples", "named", "in other slabs", "named", "target"]
    table = Table("Samples in slabs and variables, on Debian's kernel:", heading)
    for name in WORKLOADS + MORE_WORKLOADS:
        rows = rows_in(directory / f"{name}.json")
        scopes = is_in_scope, is_in_other_slab
        shares = [share_named(rows, scope) for scope in scopes]
        cells = [
            cell
            for scope, share in zip(scopes, shares)
            for cell in (f"{total(filter(scope, rows)):,}", f"{share:.1%}")
        ]
        verdict = f"≥ {LEAST_NAMED:.0%}", min(shares) >= LEAST_NAMED
        table.add(name, *cells, table.judge(verdict) if name in WORKLOADS else "")
    return table


def _perfs_rows(built: Path, recording: Path) -> list[Row]:
    """Any type counts, though it be only that of a lock, or have no member there."""
    vmlinux = next(built.glob("lib/modules/*/build/vmlinux"))
    report = [f"{built}/bin/perf", "report", f"-k{vmlinux}", f"-i{recording}", "--stdio", "-qn"]
    keys = ["--no-children", "-gnone", "-t|", "-saddr_type,addr_kind,addr_name,typeoff"]
    rows: list[Row] = []
    for line in filter(None, capture(*report, *keys).splitlines()):
        _, samples, address_type, kind, name, field = map(str.strip, line.split("|"))
        rows.append({"samples": samples, "type": address_type, "kind": kind, "name": name})
        if not field.startswith(UNTYPED):
            rows[-1]["field"] = field
    return rows


def _beside_perf(profile: Profile, directory: Path) -> Table:
    say("Recording the workloads for perf report ...")
    _run(profile, "record", directory, WORKLOADS)
    heading = ["workload", "samples", "addrinfo", "perf report -s typeoff", "target"]
    table = Table("The same on the patched kernel, beside perf with full DWARF:", heading)
    with snapshot.take(profile) as built:
        ours = {name: rows_in(directory / f"{name}.json") for name in WORKLOADS}
        theirs = {name: _perfs_rows(built, directory / f"{name}.data") for name in WORKLOADS}
    for each in ours, theirs:
        each["all"] = [row for rows in each.values() for row in rows]
    for name in ours:
        samples, counted = (total(filter(is_in_scope, each[name])) for each in (ours, theirs))
        if samples != counted:
            raise Failure(f"{name}: addrinfo counts {samples} samples, and perf {counted}")
        own, other = (share_named(each[name], is_in_scope) for each in (ours, theirs))
        # Where both name nearly all, a few hundred samples cannot rank them.
        verdict = table.judge(("higher", own > other)) if name == "all" else ""
        table.add(name, f"{samples:,}", f"{own:.1%}", f"{other:.1%}", verdict)
    return table


def measure(profile: Profile) -> list[Table]:
    with tempfile.TemporaryDirectory() as directory:
        return [_on_debian(Path(directory)), _beside_perf(profile, Path(directory))]
