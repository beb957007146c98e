# SPDX-License-Identifier: GPL-2.0
"""What the README starts with works: addrinfo top, on Debian's own kernel with a default boot.

tests/slow has the rest of the tests for that kernel.
"""

import re

import pytest
from shared_guest import boot, rows_of


@pytest.fixture(scope="module")
def guest():
    # Plain emulation interrupts only between blocks, where few accesses have just finished.
    with boot("--profile", "stock-bare", "--kvm-or-icount") as run:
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
