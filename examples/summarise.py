#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Counts the output of `perf script -F addrinfo` by type and by name."""

from __future__ import annotations

import re
import sys
from collections import Counter
from dataclasses import dataclass

TOP_NAMES = 20
LINE = re.compile(r"\s*(\w+)(?::(\S+))?(?: \[(\S+)\])?(?: kind=(\w+))?(?:.* symbol=(\S+)\+)?")


@dataclass(frozen=True)
class Sample:
    type: str
    name: str
    flags: list[str]
    kind: str

    @classmethod
    def parse(cls, line: str) -> Sample:
        match = LINE.match(line)
        if not match:
            sys.exit(f"not a line of 'perf script -F addrinfo': {line!r}")
        type_, name, flags, kind, symbol = match.groups("")
        return cls(type_, name or symbol, flags.split(","), kind or type_)

    def label(self) -> str:
        place = self.kind if self.kind == "percpu" else self.type
        return f"{place:10} {self.name}{' (merged)' if 'merged' in self.flags else ''}"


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

    by_name = [(s.label(), s) for s in samples if s.name]
    print_table(f"{'in':10} name", by_name, len(samples), TOP_NAMES)


if __name__ == "__main__":
    main()
