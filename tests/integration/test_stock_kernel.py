# SPDX-License-Identifier: GPL-2.0
"""What the README starts with works: addrinfo top, on Debian's own kernel with a default boot.

tests/slow has the rest of the tests for that kernel.
"""

import re
import shlex
from collections import Counter

import pytest
from shared_guest import boot, rows_of
from workbench import bench_fields


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return tmp_path_factory.mktemp("workloads")


@pytest.fixture(scope="module")
def guest(shared):
    # Plain emulation interrupts only between blocks, where few accesses have just finished.
    with boot(
        "--profile", "stock-bare", "--kvm-or-icount", "--cpus", "1", "--share", shared
    ) as run:
        yield run


def test_the_kernel_is_debians(guest):
    assert re.search(r"7\.3\.\d+\+deb13-amd64 .* Debian ", guest("uname -a").stdout)
    assert "slab_nomerge" not in guest("cat /proc/cmdline").stdout
    assert "stock kernel" in guest("addrinfo doctor").stdout


def test_top_shows_the_fields_of_dentries_in_a_find(guest):
    guest("mkdir -p /tmp/tree/{1..20}/{1..20}")
    guest("echo /tmp/tree/{1..20}/{1..20}/{1..20} | xargs touch")
    # Long enough for the fields of a dentry that get one sample in a thousand.
    rows = rows_of(guest(f"addrinfo top --json -F 10000 -- find {'/tmp/tree ' * 15}-size +1G"))
    fields = {row.get("field", "") for row in rows if row.get("name") == "dentry"}
    assert len({field for field in fields if field.startswith("struct dentry.")}) >= 3


def test_the_code_is_also_read_from_the_compressed_kernel_and_modules(guest):
    script = """
        mount --bind /dev/null /proc/kcore
        modules=/lib/modules/$(uname -r) built=$(realpath /lib/modules/$(uname -r))
        mount -t tmpfs none /lib/modules && mkdir $modules && ln -s $built/* $modules
        addrinfo doctor >&2
        ln -s $built/../../../kernel-image $modules/vmlinuz
        # The modules draw few samples, and none once the tree is in the guest's caches.
        walk="echo 2 >/proc/sys/vm/drop_caches; find /usr/share/doc /usr/include/linux -size +1G"
        addrinfo top --json -F 20000 -- sh -c "$walk; $walk"
    """
    done = guest("unshare --mount bash", script.encode())
    assert re.search("missing +kernel code .* /proc/kcore", done.stderr)
    # No one struct is sure of a sample. The modules at work are those for 9p.
    inferred = Counter()
    for row in rows_of(done):
        for each in row["functions"] if row.get("from") in ("instruction", "caller") else ():
            inferred["modules" if each["function"].endswith("]") else "kernel"] += each["samples"]
    assert inferred["kernel"] and inferred["modules"], inferred
    print(inferred)


@pytest.mark.parametrize(
    ("workload", "seconds", "structs"),
    [
        ("tcp", 1, ["sk_buff_fclones", "rtable", "net_device"]),
        # These counters draw only three samples a second.
        pytest.param("tcp", 5, ["ipstats_mib"], marks=pytest.mark.long),
        pytest.param("walk", 1, ["dentry", "cred"], marks=pytest.mark.long),
        pytest.param("exec", 1, ["cred", "vm_area_struct"], marks=pytest.mark.long),
        pytest.param("faults", 1, ["per_cpu_pages"], marks=pytest.mark.long),
        # A second has only a hundred samples in slabs, which may all miss the buffers.
        pytest.param("pipes", 5, ["pipe_inode_info", "pipe_buffer"], marks=pytest.mark.long),
    ],
)
def test_nine_in_ten_samples_are_named(guest, shared, workload, seconds, structs):
    done = guest(shlex.join(bench_fields.command("top", shared, [workload], seconds)))
    assert done.returncode == 0, done.stderr
    rows = bench_fields.rows_in(shared / f"{workload}.json")
    for scope in bench_fields.is_in_scope, bench_fields.is_in_other_slab:
        assert bench_fields.share_named(rows, scope) >= bench_fields.LEAST_NAMED
    found = {row["struct"].removeprefix("struct ") for row in rows if "field" in row}
    assert set(structs) <= found
