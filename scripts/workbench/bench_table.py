# SPDX-License-Identifier: GPL-2.0
"""Sets the benchmark's figures against their targets, as Markdown tables."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from .console import Failure

MODULE_COUNTS = (10, 100, 1000)
CPU_COUNTS = (1, 2, 4, 8)
# A generous count for one round of a binary search.
SEARCH_STEP = 16
# Instructions for both records, which is what the commands ask for.
MOST_FOR_A_SLAB = 300
MOST_FOR_OTHERS = 450
DENTRY = "slab: a dentry"


class Figures(dict[str, str]):
    """What tests/bench/run printed, by keys such as `ours/record/user`."""

    @classmethod
    def parse(cls, output: str) -> Figures:
        rows = (line.partition("\t") for line in output.splitlines())
        return cls({key: value for key, _, value in rows})

    def number(self, key: str) -> int:
        return int(self[key])

    def addresses(self) -> list[str]:
        prefix = "ours/record/"
        return [key.removeprefix(prefix) for key in self if key.startswith(prefix)]


@dataclass
class Table:
    title: str
    heading: list[str]
    rows: list[list[str]] = field(default_factory=list)
    missed: int = 0

    def judge(self, *checks: tuple[str, bool]) -> str:
        self.missed += sum(not holds for _, holds in checks)
        return ", ".join(f"{target}{'' if holds else ' MISSED'}" for target, holds in checks)

    def add(self, *cells: object) -> None:
        self.rows.append([str(cell) for cell in cells])

    def __str__(self) -> str:
        rows = [self.heading, ["---"] * len(self.heading), *self.rows]
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines = (" | ".join(map(str.ljust, row, widths)) for row in rows)
        return f"{self.title}\n\n" + "\n".join(f"| {line} |" for line in lines)


def _side_by_side(figures: Figures, address: str) -> tuple[int, int, int, int | None]:
    """Our first record, the C peer's, both of ours, and the BPF peer's name if it has one."""
    ours = figures[f"ours/answer/{address}"]
    for peer in "peer/answer", "ours/bpf answer":
        if (theirs := figures.get(f"{peer}/{address}", ours)) != ours:
            raise Failure(f"{address}: our answer is '{ours}', but {peer} is '{theirs}'")
    bpf = figures.get(f"ours/bpf/{address}")
    return (
        figures.number(f"ours/record/{address}"),
        figures.number(f"peer/record/{address}"),
        figures.number(f"ours/both/{address}"),
        None if bpf is None else int(bpf),
    )


def samples(figures: Figures) -> Table:
    heading = ["address", "bit 25", "C", "both records", "BPF", "target"]
    table = Table("Instructions added to a sample:", heading)
    for address in figures.addresses():
        record, peer, both, bpf = _side_by_side(figures, address)
        most = MOST_FOR_OTHERS if bpf is None else MOST_FOR_A_SLAB
        checks = [("bit 25 ≤ C", record <= peer), (f"both ≤ {most}", both <= most)]
        verdict = table.judge(*checks, *([] if bpf is None else [("both ≤ BPF", both <= bpf)]))
        table.add(address, record, peer, both, bpf or "", verdict)
    return table


def cycles(figures: Figures, *, emulated: bool) -> Table:
    caveat = " (emulated: they say nothing of real hardware)" if emulated else ""
    heading = ["address", "bit 25", "C", "both records", "BPF"]
    table = Table(f"TSC cycles added to a sample, with warm caches{caveat}:", heading)
    for address in figures.addresses():
        record, peer, both, bpf = _side_by_side(figures, address)
        table.add(address, record, peer, both, "" if bpf is None else bpf)
    return table


def decoding(figures: Figures) -> Table:
    heading = ["text", "places", "mean", "mean for an access", "most", "target"]
    table = Table("Instructions to credit a timer's sample, on top of naming its address:", heading)
    for name, label in ("kernel", "the kernel's"), ("module", "a module's, among 200"):
        places, mean, access_mean, most = (
            figures.number(f"decoding/{name} {key}")
            for key in ("places", "mean", "access mean", "most")
        )
        verdict = table.judge(("≤ 400", most <= 400))
        table.add(label, f"{places:,}", mean, access_mean, most, verdict)
    return table


def text_index(figures: Figures) -> Table:
    table = Table("What the first decoding event costs:", ["instructions", "memory"])
    millions = figures.number("decoding/index ns") / 1e6
    table.add(f"{millions:.0f} million", f"{figures.number('decoding/index KiB'):,} KiB")
    return table


def unasked(patched: Figures, unpatched: Figures) -> Table:
    heading = ["", "unpatched", "patched", "target"]
    table = Table("Instructions for those who do not ask:", heading)
    for key, title, allowed in (
        ("sample", "a sample without the new bits", 10),
        ("kmalloc", "`kmalloc()`, fast path", 0),
        ("kfree", "`kfree()`, fast path", 0),
        ("free slab", "freeing a whole slab", 20),
    ):
        before, after = (figures.number(f"unasked/{key}") for figures in (unpatched, patched))
        target = f"≤ {allowed} more" if allowed else "no more"
        table.add(title, before, after, table.judge((target, after <= before + allowed)))
    return table


def stock(figures: Figures) -> Table:
    heading = ["", "no module", "idle", "sampling", "target"]
    table = Table("Instructions on Debian's own kernel:", heading)
    for key, title, allowed in (
        ("kmalloc", "`kmalloc()`, fast path", 0),
        ("kfree", "`kfree()`, fast path", 0),
        ("free page", "freeing a page", 100),
    ):
        states = "absent", "idle", "sampling"
        absent, idle, sampling = (figures.number(f"stock/{state}/{key}") for state in states)
        target = f"≤ {allowed} more" if allowed else "no more"
        holds = idle <= absent and sampling <= absent + allowed
        table.add(title, absent, idle, sampling, table.judge((target, holds)))
    plain = figures["stock/watchpoint/perf"]
    for key, title in ("unread", "with no reader"), ("read", "into a ring buffer"):
        sampling = figures.number(f"stock/watchpoint/{key}")
        table.add(f"a watchpoint's sample of a dentry, {title}", plain, "", sampling, "")
    return table


def growth(by_cpus: dict[int, Figures], more_memory: Figures) -> Table:
    small = by_cpus[CPU_COUNTS[0]]
    heading = ["growth", "address", "before", "after", "target"]
    table = Table("Instructions for both records on a larger machine:", heading)

    def compare(change: str, address: str, before: str, after: str, rounds: int = 0) -> None:
        allowed = SEARCH_STEP * rounds
        target = f"≤ {allowed} more" if allowed else "no more"
        holds = int(after) <= int(before) + allowed
        table.add(change, address, before, after, table.judge((target, holds)))

    def cost(figures: Figures, address: str, measurement: str = "ours") -> str:
        return figures[f"{measurement}/both/{address}"]

    caches = small.number("ours/caches")
    change = f"{caches} to {10 * caches:,} caches"
    compare(change, DENTRY, cost(small, DENTRY), cost(small, DENTRY, "caches"))
    for address in DENTRY, "linear":
        compare("512 MiB to 5 GiB", address, cost(small, address), cost(more_memory, address))
    for few, many in zip(MODULE_COUNTS, MODULE_COUNTS[1:]):
        before, after = (cost(small, "module", f"modules={count}") for count in (few, many))
        rounds = math.ceil(math.log2(many / few))
        compare(f"{few} to {many:,} modules", "module", before, after, rounds)
    # An IRQ stack is looked for in the table of per-CPU memory first.
    for address, searches in ("per-CPU", 1), ("vmalloc: IRQ stack", 2):
        for few, many in zip(CPU_COUNTS, CPU_COUNTS[1:]):
            before, after = cost(by_cpus[few], address), cost(by_cpus[many], address)
            compare(f"{few} to {many} CPUs", address, before, after, searches)
    return table
