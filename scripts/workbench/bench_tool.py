# SPDX-License-Identifier: GPL-2.0
"""Times `addrinfo report` beside `perf report`, and on ten times the samples."""

from __future__ import annotations

import json
import struct
import subprocess
import tempfile
from pathlib import Path

from . import cache, resource_use
from .bench_table import Table
from .console import Failure, say

ROUNDS = 7
SPEEDUP = 3
COPIES = 10
# What is left of "no more than in proportion" and "no more at all" after noise.
TOLERANCE = 1.1
DATA_SECTION, FEATURE_BITS = 40, slice(72, 104)


def repeat_records(recording: Path, copies: int, result: Path) -> None:
    """The table of features follows the records, and has their offsets in the file."""
    with recording.open("rb") as source, result.open("wb") as out:
        header = bytearray(source.read(FEATURE_BITS.stop))
        start, size = struct.unpack_from("2Q", header, DATA_SECTION)
        struct.pack_into("2Q", header, DATA_SECTION, start, size * copies)
        out.write(header + source.read(start - len(header)))
        for _ in range(copies):
            source.seek(start)
            while piece := source.read(min(1 << 20, start + size - source.tell())):
                out.write(piece)
        for _ in range(bin(int.from_bytes(header[FEATURE_BITS], "little")).count("1")):
            offset, length = struct.unpack("2Q", source.read(16))
            out.write(struct.pack("2Q", offset + size * (copies - 1), length))
        out.write(source.read())


def _samples(command: list[str]) -> int:
    rows = subprocess.check_output([*command, "--json"], stderr=subprocess.DEVNULL)
    return sum(int(json.loads(row)["samples"]) for row in rows.splitlines())


def measure(built: Path, vmlinux: Path, recording: Path) -> Table:
    say("Timing addrinfo report ...")
    # Both get the vmlinux, which both need to name a variable.
    perf = [f"{built}/bin/perf", "report", f"-k{vmlinux}", "--stdio", "-saddr_name,addr_offset"]
    ours = [f"{built}/bin/addrinfo", "report", f"-k{vmlinux}"]
    # /tmp is memory here.
    with tempfile.NamedTemporaryFile(dir=cache.location()) as large:
        repeat_records(recording, COPIES, Path(large.name))
        commands = [[*perf, f"-i{recording}"], [*ours, str(recording)], [*ours, large.name]]
        rounds = [[resource_use.measure(command) for command in commands] for _ in range(ROUNDS)]
        few, many = map(_samples, commands[1:])
    if many != COPIES * few:
        raise Failure(f"{COPIES} copies of {few} samples were counted as {many}")

    (theirs, their_peak), (short, low), (long, high) = (min(each) for each in zip(*rounds))
    heading = ["command", "samples", "seconds", "peak MB", "target"]
    table = Table(f"addrinfo report, with symbols and fields, best of {ROUNDS}:", heading)
    is_fast = f"{theirs / short:.1f} times as fast: ≥ {SPEEDUP}", theirs >= SPEEDUP * short
    is_linear = "time linear", long <= TOLERANCE * COPIES * short
    is_bounded = "memory the same", high <= TOLERANCE * low
    for name, samples, seconds, peak, target in [
        ("perf report --stdio --sort addr_name,addr_offset", few, theirs, their_peak, ""),
        ("addrinfo report", few, short, low, table.judge(is_fast)),
        ("addrinfo report", many, long, high, table.judge(is_linear, is_bounded)),
    ]:
        table.add(f"`{name}`", f"{samples:,}", f"{seconds:.2f}", peak, target)
    return table
