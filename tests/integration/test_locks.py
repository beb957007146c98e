# SPDX-License-Identifier: GPL-2.0
"""`addrinfo locks` on Debian's own kernel with a default boot, beside bpftrace on the same run."""

import json
import re
from collections import Counter

import pytest
import two_cpus
from shared_guest import boot, rows_of

LOCKS = {
    "mmap": ("struct mm_struct.mmap_lock", "rwsem", "vm_mmap_pgoff"),
    "dup": ("struct files_struct.file_lock", "spinlock", "alloc_fd"),
    "create": ("struct inode.i_rwsem", "rwsem", "filename_unlinkat"),
}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return two_cpus.build(tmp_path_factory.mktemp("workloads"))


@pytest.fixture(scope="module")
def guest(shared):
    with boot("--profile", "stock-bare", "--share", shared) as run:
        run(f"cp {shared}/two_cpus /tmp")
        yield run


@pytest.fixture(scope="module")
def both(guest):
    """Our rows by field, and the script's two sums by address."""
    # Of two CPUs that want a spin lock, the second is traced only if the first is slow to take it.
    script = "for load in 'mmap 1' 'dup 6' 'create 2'; do /tmp/two_cpus $load; done"
    guest("cat >/tmp/loads", script.encode())
    ours = "$(command -v addrinfo) locks --json -o /tmp/waits -- sh /tmp/loads"
    printed = rows_of(guest(f'bpftrace -q -f json tests/layout/lock_waits.bt -c "{ours}"'))
    theirs = {"waits": Counter(), "wait_ns": Counter()}
    for line in printed:
        for name, sums in theirs.items():
            for key, value in line["data"].get(f"@{name}", {}).items():
                sums[int(key.split(",")[0]) % 2**64] += value
    rows = map(json.loads, guest("cat /tmp/waits").stdout.splitlines())
    return {row.get("field"): row for row in rows}, theirs


@pytest.mark.parametrize(("field", "sort", "caller"), LOCKS.values(), ids=LOCKS)
def test_a_contended_lock_is_named_and_agrees_with_bpftrace(both, field, sort, caller):
    rows, theirs = both
    row = rows[field]
    assert row["lock"] == sort and caller in {one["function"] for one in row["callers"]}
    hottest = row["objects"][0]
    for key, sums in theirs.items():
        other = sums[int(hottest["addr"], 16)]
        print(f"{field}: {key} {hottest[key]}, and bpftrace {other}")
        assert hottest[key] == pytest.approx(other, rel=0.05)


def test_only_the_target_counts_and_a_command_keeps_its_status(guest):
    script = """
        /tmp/two_cpus mmap 60 & busy=$!
        addrinfo locks --json -- sh -c 'sleep 1; exit 3' >/tmp/beside; echo $? >&2
        addrinfo locks --json -p $busy -d 1
        kill $busy
    """
    done = guest(script)
    [row] = (row for row in rows_of(done) if row.get("field") == LOCKS["mmap"][0])
    assert re.search("^3$", done.stderr, re.MULTILINE) and row["waits"] > 10
    assert row["objects"][0]["addr"] not in guest("cat /tmp/beside").stdout


def test_a_stalled_reader_loses_nothing(guest):
    stall = "kill -STOP $PPID; /tmp/two_cpus mmap 1; kill -CONT $PPID"
    done = guest(f"addrinfo locks --json -- sh -c '{stall}'")
    assert rows_of(done)[0]["waits"] > 10 and ", 0 lost" in done.stderr
