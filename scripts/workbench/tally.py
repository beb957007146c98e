# SPDX-License-Identifier: GPL-2.0
"""Adds up the results of the different test runners."""

from __future__ import annotations

import re
from dataclasses import dataclass

CARGO = re.compile(r"^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored", re.MULTILINE)
# run_kselftest.sh prefixes each program's own results with "# ".
KSELFTEST = re.compile(r"^# (ok|not ok) \d+ (.*)$", re.MULTILINE)


@dataclass
class Tally:
    passed: int = 0
    failed: int = 0
    skipped: int = 0

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            self.passed + other.passed, self.failed + other.failed, self.skipped + other.skipped
        )

    def __str__(self) -> str:
        return f"{self.passed} passed, {self.failed} failed, {self.skipped} skipped"

    def record(self, name: str, *, passed: bool) -> None:
        print(f"{'ok' if passed else 'FAILED':6} {name}", flush=True)
        self.passed += passed
        self.failed += not passed

    def given_status(self, status: int) -> Tally:
        """A runner that crashed, or passed nothing, has failed even if no test said so."""
        broken = status != 0 or not self.passed
        return Tally(self.passed, max(self.failed, int(broken)), self.skipped)


def of_cargo(output: str) -> Tally:
    return sum((Tally(*map(int, row)) for row in CARGO.findall(output)), Tally())


def of_kselftests(output: str) -> Tally:
    # The runner takes status 2 for an expected failure, but here it is the shell giving up.
    tally = Tally(failed=len(re.findall(r"^ok .* # XFAIL", output, re.MULTILINE)))
    for verdict, description in KSELFTEST.findall(output):
        if verdict != "ok":
            tally.failed += 1
        elif "# SKIP" in description:
            tally.skipped += 1
        else:
            tally.passed += 1
    return tally


def of_pytest(output: str) -> Tally:
    summary = "".join(output.strip().splitlines()[-1:])
    count = {word: int(number) for number, word in re.findall(r"(\d+) (\w+?)s?\b", summary)}
    failed = count.get("failed", 0) + count.get("error", 0)
    return Tally(count.get("passed", 0), failed, count.get("skipped", 0))
