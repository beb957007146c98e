# SPDX-License-Identifier: GPL-2.0
"""What `addrinfo report` makes of credited, lost, held-back and idle samples, in every form."""

import re
from dataclasses import replace

import pytest
from perf_data import (
    CLOCK,
    CREDITED,
    DECODED,
    HELD_BACK,
    IDLE,
    LOST,
    READ,
    WRITE,
    Functions,
    Sample,
    write_events,
    write_traced,
)

KERNEL = Functions("walk", "unlock", "wake", "halt", "slow", "after_slow")
OBJECT = 0xFFFF888003A1C0C0
EVENTS = {CLOCK: "cpu-clock:k"}
TIMER = {"event": CLOCK, "period": 1000, "source": 0, "weight": 0}


def without_address(flags, function):
    return Sample(0, 0, 0, flags=flags, ip=KERNEL.at(function), **TIMER)


# The access is the last instruction of its function, so the sample's own address is in the next.
CREDIT = {"ip": KERNEL.at("after_slow", 0), "insn_offset": -4, "width": 8}
ACCESS = Sample(OBJECT, 8, 30, b"dentry", CREDITED | DECODED | READ, offset=0, **CREDIT, **TIMER)
ASLEEP = without_address(IDLE, "halt")
SAMPLES = [
    *[ACCESS] * 4,
    *[without_address(CREDITED | LOST | READ, "walk")] * 10,
    *[without_address(HELD_BACK, "unlock")] * 3,
    *[without_address(HELD_BACK, "wake")] * 2,
    without_address(0, "wake"),
    *[ASLEEP] * 80,
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("credit")
    KERNEL.write_kallsyms(directory / "kallsyms")
    write_events(directory / "perf.data", EVENTS, SAMPLES)
    for tracepoint in "sample", "answer":
        write_traced(directory / tracepoint, f"addrinfo:{tracepoint}", SAMPLES)
    write_events(directory / "old", EVENTS, [replace(ACCESS, flags=DECODED | READ, insn_offset=0)])
    return directory


@pytest.mark.parametrize("file", ["perf.data", "sample", "answer"])
def test_each_reason_has_a_row_by_function_and_idle_time_no_share(addrinfo, file):
    rows = addrinfo.rows("report", file, "--kallsyms", "kallsyms")
    assert [
        (
            row.get("name") or row.get("flags"),
            row.get("share"),
            [(each["function"], each["samples"]) for each in row["functions"]],
        )
        for row in rows
    ] == [
        (["lost"], 0.5, [("walk", 10)]),
        (["held_back"], 0.25, [("unlock", 3), ("wake", 2)]),
        ("dentry", 0.2, [("slow", 4)]),
        (None, 0.05, [("wake", 1)]),
        (["idle"], None, [("halt", 80)]),
    ]


def test_the_table_shows_them_after_the_names(addrinfo):
    text = addrinfo("report", "--kallsyms", "kallsyms").stdout
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert lines[:3] == [
        "100 samples of decoded cpu-clock:k: 1 with no address, 0 raced, 0 lost",
        "No address in: wake 5.0%",
        "Idle: 80.0% of the sampled time. The shares leave out 80 idle samples",
    ]
    assert lines[6:] == [
        "20.0% 4 4 0 2 slab dentry slow",
        "50.0% 10 10 0 2 - address unknown",
        "50.0% 10 10 0 2 in walk",
        "25.0% 5 0 0 2 - interrupts off",
        "15.0% 3 0 0 2 in unlock",
        "10.0% 2 0 0 2 in wake",
    ]


def test_their_rows_stay_when_smaller_names_are_cut(addrinfo, tmp_path):
    hot = [replace(ACCESS, name=b"cache%d" % number, period=9000) for number in range(40)]
    write_events(tmp_path / "many", EVENTS, [*hot, without_address(HELD_BACK, "wake")])
    text = addrinfo("report", tmp_path / "many").stdout
    assert "interrupts off" in text and "25 more: see --all" in text


def test_the_exports_leave_idle_time_out(addrinfo):
    assert addrinfo("report", "--kallsyms", "kallsyms", "--folded").stdout.splitlines() == [
        "address unknown;walk 10000",
        "interrupts off;unlock 3000",
        "interrupts off;wake 2000",
        "no address;wake 1000",
        "slab;dentry;+0;slow 4000",
    ]
    page = addrinfo("report", "--kallsyms", "kallsyms", "--html").stdout
    boxes = set(re.findall(r'class="box level[01]" title="([^:]+)', page))
    assert boxes == {"slab dentry", "+0"}
    assert re.findall("<li>(.*?)</li>", page) == ["address unknown: 50.0%", "interrupts off: 25.0%"]


@pytest.mark.parametrize("view", ["--all", "--json", "--folded", "--html"])
def test_a_machine_that_only_slept_is_reported_as_idle(addrinfo, tmp_path, view):
    write_events(tmp_path / "asleep", EVENTS, [ASLEEP] * 5)
    done = addrinfo("report", tmp_path / "asleep", view)
    assert "Idle: 100.0% of the sampled time" in done.stdout + done.stderr


def test_the_report_says_which_rule_made_a_recording(addrinfo):
    for file, rule, words in [
        ("perf.data", "finished", "had just finished"),
        ("old", "next", "was about to run"),
    ]:
        assert {row["rule"] for row in addrinfo.rows("report", file)} == {rule}
        assert f"names the access that {words}" in addrinfo("report", file).stdout
    assert "different rules" in addrinfo("diff", "old", "perf.data").stderr
    assert "different rules" not in addrinfo("diff", "old", "old").stderr


@pytest.mark.parametrize(("width", "verdict"), [(4, "false"), (8, "true")])
def test_the_width_of_an_access_decides_whether_bytes_are_shared(
    addrinfo, tmp_path, width, verdict
):
    store = replace(ACCESS, flags=CREDITED | DECODED | WRITE, width=width, by_cpu=0)
    load = replace(ACCESS, addr=OBJECT + 4, offset=4, width=4, by_cpu=1)
    write_events(tmp_path / "line", EVENTS, [store, load] * 5)
    [line] = addrinfo.rows("report", tmp_path / "line", "--sharing")
    assert line["sharing"] == verdict
