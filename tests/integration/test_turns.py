# SPDX-License-Identifier: GPL-2.0
"""In a real kernel, a file is shared if CPUs read it at once, and not if they take turns."""

import pytest
from shared_guest import boot, rows_of
from workbench import two_cpus

pytestmark = pytest.mark.long
TOP = "addrinfo top --sharing --json -F 20000"


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    shared = two_cpus.build(tmp_path_factory.mktemp("workloads"))
    with boot("--kvm-or-icount", "--share", shared) as run:
        run(f"cp {shared}/two_cpus /tmp; sysctl kernel.perf_cpu_time_max_percent=0")
        yield run


@pytest.mark.parametrize(("load", "is_shared"), [("pread", 1), ("turns", 0), ("migrate", 0)])
@pytest.mark.parametrize(
    "script",
    [
        f"{TOP} -- /tmp/two_cpus LOAD 0.5",
        # The tool cannot see the ids of these tasks. They start once it is sampling.
        "rm -f /tmp/go; mkfifo /tmp/go; (read </tmp/go; /tmp/two_cpus LOAD 0.5; echo >/tmp/go) & "
        f"unshare --pid --fork {TOP} -a -- sh -c 'echo >/tmp/go; sleep 0.1; read a </tmp/go'",
    ],
    ids=["own namespace", "outer namespace"],
)
def test_only_use_at_once_is_sharing(guest, script, load, is_shared):
    done = guest(script.replace("LOAD", load))
    assert [row.get("struct") for row in rows_of(done)].count("struct file") == is_shared
    assert is_shared or "Lines left out" in done.stderr
