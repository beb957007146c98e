# SPDX-License-Identifier: GPL-2.0
"""`addrinfo locks` on Debian's own kernel with a default boot, beside bpftrace on the same run."""

import re
import shlex

import pytest
from shared_guest import boot, rows_of
from workbench import bench_locks, two_cpus
from workbench.bench_locks import LOCKS


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return two_cpus.build(tmp_path_factory.mktemp("workloads"))


@pytest.fixture(scope="module")
def guest(shared):
    with boot("--profile", "stock-bare", "--share", shared) as run:
        run(f"cp {shared}/two_cpus /tmp")
        yield run


@pytest.fixture(scope="module")
def watched(guest, shared):
    done = guest(shlex.join(bench_locks.command(shared, {"mmap": 1, "dup": 6, "create": 2})))
    assert done.returncode == 0, done.stderr
    return shared


@pytest.mark.parametrize(
    ("workload", "sort", "caller"),
    [
        ("mmap", "rwsem", "vm_mmap_pgoff"),
        ("dup", "spinlock", "alloc_fd"),
        ("create", "rwsem", "filename_unlinkat"),
    ],
)
def test_a_contended_lock_is_named_and_counted_as_bpftrace_counts_it(
    watched, workload, sort, caller
):
    """`make bench` compares the times, which a busy host disturbs."""
    row, figures = bench_locks.found_in(watched, LOCKS[workload])
    assert row["lock"] == sort and caller in {one["function"] for one in row["callers"]}
    own, other = figures["waits"]
    assert own == pytest.approx(other, rel=bench_locks.TOLERANCE, abs=1)


def test_only_the_target_counts_and_a_command_keeps_its_status(guest):
    script = """
        /tmp/two_cpus mmap 60 & busy=$!
        addrinfo locks --json -- sh -c 'sleep 1; exit 3' >/tmp/beside; echo $? >&2
        addrinfo locks --json -p $busy -d 1
        kill $busy
    """
    done = guest(script)
    [row] = (row for row in rows_of(done) if row.get("field") == LOCKS["mmap"])
    assert re.search("^3$", done.stderr, re.MULTILINE) and row["waits"] > 10
    assert row["objects"][0]["addr"] not in guest("cat /tmp/beside").stdout


def test_a_stalled_reader_loses_nothing(guest):
    stall = "kill -STOP $PPID; /tmp/two_cpus mmap 1; kill -CONT $PPID"
    done = guest(f"addrinfo locks --json -- sh -c '{stall}'")
    assert rows_of(done)[0]["waits"] > 10 and ", 0 lost" in done.stderr
