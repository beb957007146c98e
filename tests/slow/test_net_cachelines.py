# SPDX-License-Identifier: GPL-2.0
"""What TCP traffic does to `struct tcp_sock`, beside the kernel's own account of its fast path."""

import json
import re
import subprocess

import pytest
from workbench import cache, source, two_cpus

DOCUMENT = "Documentation/networking/net_cachelines/tcp_sock.rst"
# docs/results.md explains each of these.
ALSO_WRITTEN = {"snd_wl1", "is_cwnd_limited", "rcv_rtt_last_tsecr", "rack", "mdev_max_us"}
ALSO_WRITTEN |= {"copied_seq", "snd_cwnd_used", "snd_cwnd_stamp"}
ALSO_READ = {"compressed_ack", "high_seq", "bpf_sock_ops_cb_flags", "fastopen_rsk"}
# Timers and the handshake touch much else, a few times.
OFTEN = 20
RECORD_AND_REPORT = """
    tests/layout/record $1 20000 tcp:3
    addrinfo report $1/tcp.data --struct tcp_sock --advise --json
"""


def documented():
    """The words in the two columns of accesses, by member."""
    with cache.locked():
        lines = (source.prepare().directory / DOCUMENT).read_text().splitlines()
    rule = next(line for line in lines if re.match("=+ =+", line))
    _, name, accesses, _, comments = (found.start() for found in re.finditer("=+", rule))
    return {
        re.sub(r"\W.*", "", line[name:accesses]): line[accesses:comments].strip() for line in lines
    }


@pytest.fixture(scope="module")
def members(tmp_path_factory):
    directory = two_cpus.build(tmp_path_factory.mktemp("tcp"))
    command = [cache.PROJECT / "scripts/vm", "--kvm-or-icount", "--share", directory, "--"]
    command += ["sh", "-ec", RECORD_AND_REPORT, "sh", directory]
    advice = json.loads(subprocess.check_output(command, stdin=subprocess.DEVNULL))
    return [member for member in advice["members"] if member["names"] != ["inet_conn"]]


@pytest.mark.parametrize(
    ("key", "word", "explained"),
    [("writes", "write", ALSO_WRITTEN), ("reads", "_", ALSO_WRITTEN | ALSO_READ)],
)
def test_each_frequent_access_is_documented_or_explained(members, key, word, explained):
    claims = documented()
    seen = [one["names"] for one in members if one[key] + one.get(f"implied_{key}", 0) >= OFTEN]
    unknown = [names for names in seen if not any(word in claims.get(one, "") for one in names)]
    assert len(seen) > 20
    assert [names for names in unknown if not explained & set(names)] == []
