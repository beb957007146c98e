#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Counts the output of `perf script -F addr,addrinfo` by type and by name."""

from __future__ import annotations

import json
import re
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass

TOP_NAMES = 20
LINE = re.compile(r"\s*(\w+) (\w+)(?::(\S+))?(?: \[(\S+)\])?(?: kind=(\w+))?")


@dataclass(frozen=True)
class Sample:
    address: str
    type: str
    name: str
    flags: list[str]
    kind: str

    @classmethod
    def parse(cls, line: str) -> Sample:
        match = LINE.match(line)
        if not match:
            sys.exit(f"not a line of 'perf script -F addr,addrinfo': {line!r}")
        address, type_, name, flags, kind = match.groups("")
        return cls(address, type_, name, flags.split(","), kind or type_)

    def labelled(self, name: str) -> str:
        place = self.kind if self.kind == "percpu" else self.type
        return f"{place:10} {name}{' (merged)' if 'merged' in self.flags else ''}"


def symbols_of(samples: list[Sample]) -> dict[str, str]:
    """Globals and static per-CPU variables stay where they are, so they can be named afterwards."""
    fixed = sorted({s.address for s in samples if s.type == "text" or s.kind == "percpu"})
    if not fixed:
        return {}
    words = "\n".join(f"0x{address}" for address in fixed)
    lines = subprocess.check_output(["addrinfo", "lookup", "--json"], input=words, text=True)
    return {a: json.loads(line).get("symbol", "") for a, line in zip(fixed, lines.splitlines())}


def print_table(title: str, rows: list[tuple[str, Sample]], total: int, limit: int | None) -> None:
    reads = Counter(label for label, sample in rows if "read" in sample.flags)
    writes = Counter(label for label, sample in rows if "write" in sample.flags)
    print(f"\n share  samples   reads  writes  {title}")
    for label, count in Counter(label for label, _ in rows).most_common(limit):
        print(f"{count / total:6.1%} {count:8} {reads[label]:7} {writes[label]:7}  {label}")


def main() -> None:
    everything = [Sample.parse(line) for line in sys.stdin]
    samples = [sample for sample in everything if "decoded" in sample.flags]
    print(f"{len(samples)} of {len(everything)} samples stood on an access to memory.")
    if not samples:
        return

    by_type = [(f"{s.type:10} {s.kind}", s) for s in samples]
    print_table(f"{'type':10} kind", by_type, len(samples), None)

    symbols = symbols_of(samples)
    names = ((s, s.name or symbols.get(s.address)) for s in samples)
    by_name = [(s.labelled(name), s) for s, name in names if name]
    print_table(f"{'in':10} name", by_name, len(samples), TOP_NAMES)


if __name__ == "__main__":
    main()
