# SPDX-License-Identifier: GPL-2.0
"""Spots trouble in the guest's console output."""

from __future__ import annotations

import re

from .console import printable

TROUBLE = re.compile(
    r"^(\[ *[\d.]+\] *)?"
    r"(WARNING:|BUG[: ]|kernel BUG|Oops|UBSAN:|Kernel panic|Call Trace:|-+\[ cut here \]"
    r"|watchdog: .*lockup|INFO: task .* blocked|rcu: INFO:|rust_kernel: panicked"
    r"|CFI failure|Uhhuh\. NMI received|kmemleak: .*(new suspected|[Cc]annot|disabled)"
    r"|INFO: trying to register non-static key|turning off the locking correctness)"
)
LINES_BEFORE = 20
LINES_AFTER = 120


class KernelLog:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._first_trouble: int | None = None

    def add(self, line: bytes) -> None:
        text = printable(line.decode(errors="replace")).rstrip()
        self.lines.append(text)
        if self._first_trouble is None and TROUBLE.match(text):
            self._first_trouble = len(self.lines) - 1

    def has_trouble(self) -> bool:
        return self._first_trouble is not None

    def excerpt(self) -> str:
        """What surrounds the first sign of trouble, or else the end of the log."""
        if self._first_trouble is None:
            return "\n".join(self.lines[-LINES_AFTER:])
        start = max(0, self._first_trouble - LINES_BEFORE)
        return "\n".join(self.lines[start : self._first_trouble + LINES_AFTER])
