# SPDX-License-Identifier: GPL-2.0
"""Compares addrinfo's answers with what drgn reads before and after them.

A subject is a function that reads one thing, such as a slab, and returns facts: for each of some
addresses, the JSON keys that the answer must have. A key whose value is None must be absent, one
whose value is a set may have any of its members, and one whose value is a pattern must match it.
"""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

# Memory can change and change back between two readings, as a page does that is briefly in use.
SECOND_CHANCES = 2


class Addrinfo:
    """One process and one thread for the whole run: others would disturb the memory under test."""

    def __init__(self, options):
        command, pipe = ["addrinfo", "lookup", "--json", *options], subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe)
        self.asker = ThreadPoolExecutor(max_workers=1)
        self.look_up([0])

    def look_up(self, addresses):
        def ask():
            self.process.stdin.write(b"".join(b"%#x\n" % address for address in addresses))
            self.process.stdin.flush()

        asking = self.asker.submit(ask)
        answers = {address: json.loads(self.process.stdout.readline()) for address in addresses}
        asking.result()
        return answers


@dataclass
class Outcome:
    agreed: list = field(default_factory=list)
    changed: int = 0
    changed_back: int = 0
    raced: int = 0
    contradictions: list = field(default_factory=list)

    def __str__(self):
        return (
            f"{len(self.agreed)} agreed, {len(self.contradictions)} contradicted; set aside: "
            f"{self.changed} changed, {self.changed_back} changed and changed back, "
            f"{self.raced} raced"
        )


def _allows(wanted, given):
    if isinstance(wanted, re.Pattern):
        return wanted.fullmatch(given or "")
    return given in wanted if isinstance(wanted, set) else given == wanted


def agrees(fact, answer):
    return all(_allows(value, answer.get(key)) for key, value in fact.items())


def compare(subjects, addrinfo, *, is_volatile, chances=SECOND_CHANCES):
    """Only volatile memory gets a second chance. What fails each of them is a contradiction."""
    outcome = Outcome()
    before = [subject() for subject in subjects]
    answers = addrinfo.look_up([address for facts in before for address in facts])
    after = [subject() for subject in subjects]

    for subject, first, second in zip(subjects, before, after):
        disputed = []
        for address, fact in first.items():
            answer = answers[address]
            if second.get(address) != fact:
                outcome.changed += 1
            elif agrees(fact, answer):
                outcome.agreed.append(address)
            elif "raced" in answer.get("flags", ()):
                outcome.raced += 1
            else:
                disputed.append(f"drgn says {fact}, and addrinfo {answer}")
        if disputed and is_volatile and chances:
            again = compare([subject], addrinfo, is_volatile=True, chances=chances - 1)
            if not again.contradictions:
                outcome.changed_back += len(disputed)
                continue
        outcome.contradictions += disputed
    return outcome
