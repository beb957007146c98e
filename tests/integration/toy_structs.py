# SPDX-License-Identifier: GPL-2.0
"""Makes up samples of `struct conn`, in the kernel of tests/layout/toy_structs.c."""

import re
import subprocess
from dataclasses import replace

import toy_kernel
from perf_data import CLOCK, CREDITED, DECODED, IDLE, READ, SLAB, WRITE, Sample, write_events
from workbench import cache

SOURCE = cache.PROJECT / "tests/layout/toy_structs.c"
FIRST, SIZE, OBJECT = 0xFFFF888003A1C000, 192, 30
USES, MODE, PARENT, BOTH, COUNT, WINDOW, SEEN, SEM, SENT, LIMIT = (
    0, 8, 16, 24, 28, 64, 72, 96, 128, 136
)  # fmt: skip
KERNEL = ["--vmlinux", "vmlinux"]


def build(directory):
    toy_kernel.build(directory, "x86-64 gcc", SOURCE)
    return directory


def instruction(directory, function, pattern):
    """The address of the first one that matches, by objdump."""
    command = ["objdump", f"--disassemble={function}", "--no-show-raw-insn", "vmlinux"]
    listing = subprocess.check_output(command, cwd=directory, text=True)
    return int(re.search(rf"^(\w+):\t.*{pattern}", listing, re.MULTILINE)[1], 16)


def access(cpu, offset, direction, *, place=0, start=None, cache=b"conn", size=SIZE, **more):
    """`place` says which object. With no `ip`, the instruction says nothing."""
    start = FIRST + SIZE * place if start is None else start
    flags = DECODED | CREDITED | direction
    more = {"width": 8, "source": 0, "event": CLOCK, "ip": 0xFFFFFFFF90000000, **more}
    return Sample(start + offset, SLAB, OBJECT, cache, flags, offset, size, by_cpu=cpu, **more)


def read(cpu, offset, **more):
    return access(cpu, offset, READ, **more)


def write(cpu, offset, **more):
    return access(cpu, offset, WRITE, **more)


def other_work(cpu, **more):
    return Sample(0, 0, 0, by_cpu=cpu, source=0, event=CLOCK, **more)


def idle(cpu):
    return other_work(cpu, flags=IDLE, task=0)


def as_task(task, samples):
    return [replace(sample, task=task) for sample in samples]


def save(path, samples):
    write_events(path, {CLOCK: "cpu-clock"}, samples)
    return path
