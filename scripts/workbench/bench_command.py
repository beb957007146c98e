# SPDX-License-Identifier: GPL-2.0
"""The command line of scripts/bench, which is what `make bench` runs."""

from __future__ import annotations

import argparse
import array
import re
import tempfile
from dataclasses import replace
from pathlib import Path

from . import (
    bench_fields,
    bench_locks,
    bench_report,
    bench_silicon,
    bench_table,
    build_root,
    cache,
    machine,
    products,
    profiles,
    sandbox,
    supervisor,
)
from .bench_table import Figures
from .console import Failure, capture, say
from .profiles import Profile

# The emulator counts `rep movsb` once for each byte, which is not what it costs a real CPU.
COUNTING = "clearcpuid=erms,fsrm"
# Destroying each of a thousand caches waits for a grace period.
QUICK_RCU = "rcupdate.rcu_expedited=1"


def _measure(
    title: str, profile: Profile, measurements: list[str], *, cpus: int = 1, icount: bool = True
) -> Figures:
    say(f"Measuring {title} ...")
    output = bytearray()
    request = machine.Request(
        profile,
        ["tests/bench/run", *measurements],
        cpus=cpus,
        icount=icount,
        append=[QUICK_RCU, COUNTING if icount else ""],
    )
    if status := supervisor.run(request, output.extend):
        raise Failure(f"tests/bench/run failed with status {status}")
    return Figures.parse(output.decode())


def _list_instructions(profile: Profile, destination: Path) -> None:
    """Writes the offset of each instruction of the kernel's text."""
    with cache.locked():
        vmlinux = products.build_all(profile).kernel_objects / "vmlinux"
        listing = capture("objdump", "--disassemble", "--no-show-raw-insn", "-j", ".text", vmlinux)
    addresses = [int(word, 16) for word in re.findall(r"^([0-9a-f]{16}):\t", listing, re.MULTILINE)]
    destination.write_bytes(array.array("I", (each - addresses[0] for each in addresses)).tobytes())


def _samples(default: Profile) -> list[bench_table.Table]:
    # The guest sees the cache, but not /tmp.
    with tempfile.NamedTemporaryFile(dir=cache.location()) as instructions:
        _list_instructions(default, Path(instructions.name))
        wanted = ["ours", "peer", f"decoding={instructions.name}"]
        figures = _measure("samples", default, wanted)
    tables = bench_table.samples, bench_table.decoding, bench_table.text_index
    return [table(figures) for table in tables]


def _unasked(default: Profile) -> list[bench_table.Table]:
    patched = _measure("the patched kernel", default, ["unasked"])
    unpatched = _measure("the unpatched kernel", profiles.load("unpatched"), ["unasked"])
    return [bench_table.unasked(patched, unpatched)]


def _growth(default: Profile) -> list[bench_table.Table]:
    small, large = replace(default, memory="512M"), replace(default, memory="5G")
    wanted = ["ours", "caches", *(f"modules={count}" for count in bench_table.MODULE_COUNTS)]
    first, *more = bench_table.CPU_COUNTS
    by_cpus = {first: _measure("more caches and modules", small, wanted, cpus=first)}
    by_cpus |= {cpus: _measure(f"{cpus} CPUs", small, ["ours"], cpus=cpus) for cpus in more}
    more_memory = _measure("more memory", large, ["ours"], cpus=first)
    return [bench_table.growth(by_cpus, more_memory)]


def _stock(_: Profile) -> list[bench_table.Table]:
    return [bench_table.stock(_measure("Debian's kernel", profiles.load("stock"), ["stock"]))]


def _locks(_: Profile) -> list[bench_table.Table]:
    figures = _measure("waits for locks", profiles.load("stock"), [*bench_locks.WATCHERS])
    return [bench_locks.cost(figures), bench_locks.agreement()]


def _cycles(default: Profile) -> list[bench_table.Table]:
    figures = _measure("cycles", default, ["ours", "peer"], icount=False)
    return [bench_table.cycles(figures, emulated=not machine.kvm_works())]


def _silicon(_: Profile) -> list[bench_table.Table]:
    return [bench_silicon.measure()]


PARTS = {
    "silicon": _silicon,
    "samples": _samples,
    "unasked": _unasked,
    "growth": _growth,
    "stock": _stock,
    "locks": _locks,
    "cycles": _cycles,
    "fields": bench_fields.measure,
    "report": bench_report.measure,
}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="Prints the cost tables of docs/results.md, and fails if a target is missed.",
        epilog="By default all parts run, but cycles only where KVM works.",
    )
    parser.add_argument("parts", metavar="PART", nargs="*", help=f"any of: {', '.join(PARTS)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no part '{unknown.pop()}': choose from {', '.join(PARTS)}")
    sandbox.enter(build_root.ensure)

    usual = [name for name in PARTS if name != "cycles" or machine.kvm_works()]
    missed = 0
    for name in arguments.parts or usual:
        for table in PARTS[name](profiles.load("default")):
            print(table, end="\n\n", flush=True)
            missed += table.missed
    if missed:
        say(f"{missed} target(s) missed")
    return 1 if missed else 0
