# SPDX-License-Identifier: GPL-2.0
"""A sample has the names and the types of the module that was there at its time, or none."""

import re

import pytest
from shared_guest import rows_of

# They differ only in their layouts. The first is gone before its samples can have been named.
IN_TURN = """
    for each in sharing:0.4 sharing_padded:2 sharing:2; do
        modprobe addrinfo_${each%:*}; grep ^addrinfo_sharing /proc/modules >>/tmp/places
        sleep ${each#*:}; rmmod addrinfo_${each%:*}
    done
"""
# By the size of its struct sharing_pair: the module, and the offset of the member `read`.
LAYOUTS = {64: ("addrinfo_sharing", 8), 128: ("addrinfo_sharing_padded", 64)}
COMMANDS = {
    "top": "addrinfo top -a --json -- bash /tmp/script",
    "record": "addrinfo record -a -o /tmp/r -- bash /tmp/script && addrinfo report --json /tmp/r",
}


def sampled(guest, script, command, hidden=""):
    guest("rm -f /tmp/places; cat >/tmp/script", script.encode())
    guest("echo 0 >/sys/module/kfence/parameters/sample_interval")
    return rows_of(guest("unshare --mount bash", f"{hidden}\n{COMMANDS[command]}".encode()))


def named_by_module(rows):
    """Checks every name, and counts the samples that have both their field and their function."""
    named = {module: 0 for module, _ in LAYOUTS.values()}
    for row in rows:
        if row.get("name") == "sharing_pair":
            module, read = LAYOUTS[row["size"]]
            member = {0: "written", read: "read"}[row["offset"]]
            assert row.get("field") in (None, f"struct sharing_pair.{member}")
            for each in row["functions"]:
                assert each["function"] in ("[unknown]", f"sharing_work [{module}]")
                named[module] += each["samples"] * ("field" in row and module in each["function"])
    return named


@pytest.mark.parametrize(
    ("command", "hidden"),
    [
        ("top", ""),
        pytest.param("record", "", marks=pytest.mark.long),
        pytest.param("top", "mount --bind /dev/null /proc/kcore", marks=pytest.mark.long),
    ],
)
def test_modules_that_take_turns_at_one_address_keep_their_own_names(guest, command, hidden):
    named = named_by_module(sampled(guest, IN_TURN, command, hidden))
    assert min(named.values()) > 0, named
    places = re.findall(r"0x\w+", guest("cat /tmp/places").stdout)
    assert len(set(places)) < len(places), "no address was used twice, so nothing was shown"


def test_nothing_but_a_new_module_is_read_when_it_comes(guest):
    script = """
        mount --bind /dev/null /proc/kallsyms; mount --bind /dev/null /sys/kernel/btf/vmlinux
        modprobe addrinfo_sharing; sleep 2; rmmod addrinfo_sharing
        for ((SECONDS = 0; SECONDS < 3; )); do find /sys >/dev/null; done
    """
    rows = sampled(guest, script, "top")
    assert named_by_module(rows)["addrinfo_sharing"] > 0
    assert any(each["function"].startswith("kernfs_") for row in rows for each in row["functions"])
