# SPDX-License-Identifier: GPL-2.0
"""Decoded sampling on the real kernel: its text and its samples against iced-x86, and perf."""

import json
import re
import shutil
import subprocess
from collections import Counter

import pytest
from workbench import cache, lint, tally

REGISTERS = "ax,bx,cx,dx,si,di,bp,sp,ip,flags,r8,r9,r10,r11,r12,r13,r14,r15"
PROFILE_THE_WORKLOAD = f"""
    perf record --addr-decode -e cpu-clock:k --sample-cpu --intr-regs={REGISTERS} \\
        --quiet --no-buildid -o /tmp/data examples/workload.sh
    perf script -i /tmp/data -F cpu,addr,addrinfo,iregs >"$1/samples"
    "$1/decoder-oracle" samples <"$1/samples"
"""
PROFILE_A_FIND = """
    mkdir -p /tmp/tree/{1..20}/{1..20}
    echo /tmp/tree/{1..20}/{1..20}/{1..50} | xargs touch
    perf record --addr-decode -F 20000 --quiet --no-buildid -o /tmp/find.data \\
        find /tmp/tree /tmp/tree /tmp/tree -size +1G
    perf script -i /tmp/find.data -F addrinfo
"""
TEXT = "/usr/include/elf.h"
STATIC_PROGRAMS = {
    "awk": [
        "busybox",
        "awk",
        "{ for (i = 1; i <= NF; i++) n[$i]++ } END { print length(n) }",
        TEXT,
    ],
    "bzip2": ["busybox", "bzip2", "-c", TEXT],
    "sort": ["busybox", "sort", "-k2", TEXT],
    "sed": ["busybox", "sed", "-E", r"s/([A-Z]+)_([A-Z]+)/\2 \1/g", TEXT],
    "ldconfig": ["/sbin/ldconfig", "-N", "-X", "-v"],
}
# The guest has no PMU. perf takes the one that its sysfs calls "cpu" for the core's.
WITH_A_CORE_PMU = """
    modprobe addrinfo_fixture
    devices=bus/event_source/devices
    mkdir -p /tmp/sys/$devices/cpu/events /tmp/sys/$devices/cpu/format
    ln -sfn /sys/devices /tmp/sys/devices
    ln -sfn /sys/$devices/software /tmp/sys/$devices/software
    cat /sys/$devices/{}/type >/tmp/sys/$devices/cpu/type
    echo config:0-7 >/tmp/sys/$devices/cpu/format/event
    echo event=0 >/tmp/sys/$devices/cpu/events/cycles
    SYSFS_PATH=/tmp/sys perf"""


@pytest.fixture(scope="module")
def oracle():
    subprocess.run(
        [*lint.cargo("build", "decoder"), "--quiet", "--example=decoder-oracle"], check=True
    )
    return lint.TEST_CRATE_TARGET / "debug/examples/decoder-oracle"


def report(capsys, text):
    with capsys.disabled():
        print(f"\n{text}")


def test_every_instruction_of_the_kernel_and_its_modules(oracle, built, capsys):
    files = [*built.rglob("vmlinux"), *built.rglob("*.ko")]
    assert {"vmlinux", "perf_addrinfo.ko"} <= {file.name for file in files}
    result = json.loads(subprocess.check_output([oracle, "image", *files]))
    report(capsys, result)
    assert result["wrong"] == 0
    assert result["decoded"] >= 0.999 * result["accesses"] > 100_000


def test_the_instruction_before_each_place_in_the_kernel(oracle, built, capsys):
    (vmlinux,) = built.glob("lib/modules/*/build/vmlinux")
    result = json.loads(subprocess.check_output([oracle, "before", vmlinux]))
    report(capsys, result)
    assert result["wrong"] == 0
    assert result["one_way"]["answered"] >= 0.99 * result["one_way"]["places"] > 1_000_000


@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("ldconfig", 200_000),
        *(pytest.param(name, 2_000_000, marks=pytest.mark.long) for name in STATIC_PROGRAMS),
    ],
)
def test_single_stepping_confirms_what_is_credited(oracle, capsys, name, steps):
    done = subprocess.run(
        [oracle, "step", str(steps), *STATIC_PROGRAMS[name]],
        cwd=cache.PROJECT,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr[-1000:]
    result = json.loads(done.stdout)
    report(capsys, result)
    assert result["wrong"] == 0
    assert result["steps"] == steps < 20 * result["confirmed"]


@pytest.mark.parametrize(
    "options", [pytest.param([], marks=pytest.mark.long), ["--icount"]], ids=["plain", "icount"]
)
def test_the_samples_of_the_make_run_workload(vm, oracle, tmp_path, capsys, options):
    shutil.copy(oracle, tmp_path)
    command = ["sh", "-ec", PROFILE_THE_WORKLOAD, "sh", tmp_path]
    done = vm(*options, "--share", tmp_path, "--", *command)
    assert done.returncode == 0, done.stderr.decode()

    result = json.loads(done.stdout)
    credited = [s for s in (tmp_path / "samples").read_text().splitlines() if "credited" in s]
    decoded = [s for s in credited if "decoded" in s]
    vague = [s for s in decoded if re.search(r" kind=(other|kernel_page) ", s)]
    report(capsys, f"{result}; {len(vague)} are 'other' or 'kernel_page'")
    assert result["wrong"] == 0
    assert len(credited) == result["decoded"] >= 0.99 * result["accesses"] > 100
    assert len(vague) <= 0.05 * len(decoded)


@pytest.mark.long
def test_the_kselftests_that_need_icount(vm, capsys):
    done = vm("--icount", "--", "run_kselftest.sh", "-t", "perf_addrinfo:decode_loop")
    output = done.stdout.decode()
    report(capsys, "\n".join(re.findall(r"object \d: .*", output)))
    result = tally.of_kselftests(output).given_status(done.returncode)
    assert (result.failed, result.skipped) == (0, 0), output


def test_a_find_shows_dentry_among_the_top_caches(fair_guest, capsys):
    done = fair_guest(f"set -e; {PROFILE_A_FIND}")
    assert done.returncode == 0, done.stderr
    top = Counter(re.findall(r"slab:(\S+)", done.stdout)).most_common(4)
    report(capsys, top)
    assert "dentry" in dict(top)


def record(guest, options, perf="perf"):
    """For each event of the recording whether it decodes, and what perf had to say."""
    done = guest(
        f"{perf} record {options} --no-buildid -o /tmp/data true && perf evlist -v -i /tmp/data"
    )
    assert done.returncode == 0, done.stderr
    events = [line for line in done.stdout.splitlines() if not line.startswith("#")]
    for event in events:
        assert re.search(r"\|ADDR\|.*\|ADDRINFO\|ADDRINFO_DETAIL", event)
    return ["addr_decode: 1" in event for event in events], done.stderr


@pytest.mark.parametrize(
    ("options", "decodes"),
    [
        ("--addr-decode", [True]),
        ("--addr-decode -e cycles", [True]),
        ("--addr-decode -e task-clock:ppp", [True]),
        ("--addr-decode -e page-faults,cpu-clock,mem:0x1000", [False, True, False]),
        ("--addr-decode -e '{task-clock,context-switches}'", [True, False]),
        ("--addr-decode -e sched:sched_switch,cpu-clock", [False, True]),
        ("--addr-info -e cpu-clock", [False]),
    ],
)
def test_perf_asks_for_decoding_where_it_can_be_had(guest, options, decodes):
    found, messages = record(guest, options)
    assert found == decodes
    assert "WARNING: --addr-decode" not in messages


@pytest.mark.parametrize(
    ("pmu", "events", "decodes"),
    [
        ("addrinfo_fixture_core", "", True),
        ("addrinfo_fixture_core", "-e cpu/cycles/", True),
        ("addrinfo_fixture_core", "-e cpu/cycles/p", False),
        ("addrinfo_fixture_core", "-e cpu/cycles/P", False),
        ("addrinfo_fixture", "-e cpu/cycles/", False),
    ],
    ids=["default", "plain", "precise", "most precise", "the PMU refuses"],
)
def test_a_core_event_decodes_unless_it_is_precise(guest, pmu, events, decodes):
    found, messages = record(guest, f"--addr-decode {events}", WITH_A_CORE_PMU.format(pmu))
    assert found == [decodes]
    assert ("WARNING: --addr-decode" in messages) != decodes
    assert guest("perf evlist -i /tmp/data").stdout.startswith("cpu/cycles/")


def test_the_event_that_tracks_mappings_is_left_alone(guest):
    assert record(guest, "--addr-decode -a -e cpu-clock")[0] == [True, False]


@pytest.mark.parametrize("event", ["page-faults", "cpu-clock:u"])
def test_perf_warns_when_nothing_will_be_decoded(guest, event):
    assert "applies to none of these events" in record(guest, f"--addr-decode -e {event}")[1]
