# SPDX-License-Identifier: GPL-2.0
"""Checks `addrinfo lookup` against drgn's reading of the live kernel.

It reports as run_kselftest.sh does.
"""

import random
import socket
import subprocess
import sys
import time

import comparison
import identified
import mapped
import pages
import slabs
import symbols
import typed

ENOUGH = 100_000
IDENTIFIED_PER_GROUP = 60
SHOWN = 10


def give_more_caches_a_slab():
    subprocess.run(
        ["find", "/usr/share/doc", "/sys/devices"], stdout=subprocess.DEVNULL, check=True
    )
    kinds = socket.SOCK_STREAM, socket.SOCK_DGRAM
    return [socket.socket(f, kind) for f in (socket.AF_UNIX, socket.AF_INET) for kind in kinds]


def main():
    random.seed(1)
    _sockets = give_more_caches_a_slab()
    connected = typed.connected_socket()
    addrinfo = comparison.Addrinfo(typed.ASSERTIONS)
    asker = addrinfo.process.pid
    sampled = []
    groups = [
        ("slab objects", slabs.objects, True),
        ("KFENCE objects", slabs.kfence_objects, False),
        ("page cache", pages.page_cache, False),
        ("anonymous memory", pages.anonymous, False),
        ("hugetlb", pages.hugetlb, False),
        ("page tables", pages.page_tables, False),
        ("free blocks", pages.free_blocks, True),
        ("boot structures", pages.boot_structures, False),
        ("page descriptors", mapped.descriptors, False),
        ("task stacks", lambda: mapped.task_stacks(asker), False),
        ("IRQ and exception stacks", mapped.cpu_stacks, False),
        ("vmalloc areas", lambda: mapped.vmalloc_areas(asker), False),
        ("image symbols", symbols.image, False),
        ("between symbols", symbols.between_symbols, False),
        ("modules", symbols.modules, False),
        ("static per-CPU", symbols.static_percpu, False),
        ("dynamic per-CPU", symbols.dynamic_percpu, False),
        ("struct fields", lambda: typed.objects(connected), False),
        ("identify_address()", lambda: identified.again(sampled), True),
    ]

    absent = {}
    if not pages.HUGETLB_POOL.exists():
        absent["hugetlb"] = "this kernel has no hugetlbfs"
    if not slabs.KFENCE.start:
        absent["KFENCE objects"] = "KFENCE is off, by default or since memory is tagged"

    total, verdicts = 0, []

    def report(passed, words):
        verdicts.append(passed)
        print(f"# {'ok' if passed else 'not ok'} {len(verdicts)} {words}", flush=True)

    for name, find_subjects, is_volatile in groups:
        if name in absent:
            report(True, f"{name} # SKIP {absent[name]}")
            continue
        started = time.monotonic()
        outcome = comparison.compare(find_subjects(), addrinfo, is_volatile=is_volatile)
        for contradiction in outcome.contradictions[:SHOWN]:
            print(f"# {contradiction}")
        passed = bool(outcome.agreed) and not outcome.contradictions
        report(passed, f"{name}: {outcome} ({time.monotonic() - started:.0f} s)")
        if name != "identify_address()":
            total += len(outcome.agreed)
        if name in ("slab objects", "page descriptors", "task stacks", "modules"):
            sampled += random.sample(outcome.agreed, IDENTIFIED_PER_GROUP)

    report(total >= ENOUGH, f"{total} addresses agreed")
    return 0 if all(verdicts) else 1


sys.exit(main())
