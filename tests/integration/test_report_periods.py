# SPDX-License-Identifier: GPL-2.0
"""Shares follow the periods, and each event stays apart, in every view of `addrinfo report`."""

import random
import re

import pytest
from perf_data import CLOCK, CYCLES, LOADS, STORES, Sample, write_events, write_traced
from pprof import go_tool_pprof
from terminal import Terminal

NAMES = {CYCLES: "cycles", CLOCK: "cpu-clock"}
OBJECT = 0xFFFF888003A1C0C0


def in_cache(name, period, event=CYCLES, **more):
    return Sample(OBJECT, 8, 30, name.encode(), offset=0, period=period, event=event, **more)


# By their counts, each event would have its caches in the other order.
SAMPLES = [
    *[in_cache("rare", 900, weight=200)],
    *[in_cache("common", 25, weight=20)] * 4,
    *[in_cache("rare", 1000, CLOCK)] * 3,
    *[in_cache("common", 9000, CLOCK)],
]
SHARES = [
    ("cycles", "rare", 1, 900, 0.9),
    ("cycles", "common", 4, 100, 0.1),
    ("cpu-clock", "common", 1, 9000, 0.75),
    ("cpu-clock", "rare", 3, 3000, 0.25),
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("periods")
    write_events(directory / "perf.data", NAMES, SAMPLES)
    return directory


def shares(rows):
    return [(r["event"], r["name"], r["samples"], r["period"], r["share"]) for r in rows]


def test_the_shares_are_those_of_perf_report(addrinfo, perf, tmp_path):
    chance, events = random.Random(1), {LOADS: "loads", STORES: "stores"}
    samples = []
    for _ in range(3000):
        size, event = chance.randrange(8), chance.choice(list(events))
        scale = 3 ** (size if event == LOADS else 7 - size)
        samples.append(in_cache(f"cache{size}", chance.randint(1, 1000) * scale, event))
    write_events(tmp_path / "unequal.data", events, samples)

    text = perf("report", "-i", tmp_path / "unequal.data", "--stdio", "-s", "addr_name")
    theirs = {
        (table.partition("'")[0], name): float(percent)
        for table in text.split("of event '")[1:]
        for percent, name in re.findall(r"(?m)^ *([\d.]+)% +(cache\d)", table)
    }
    rows = addrinfo.rows("report", tmp_path / "unequal.data")
    ours = {(row["event"], row["name"]): 100 * row["share"] for row in rows}
    assert len(ours) == 16 and ours == pytest.approx(theirs, abs=0.1)


def test_json_keeps_the_count_beside_the_period(addrinfo):
    assert shares(addrinfo.rows("report")) == SHARES


@pytest.mark.parametrize("tracepoint", ["addrinfo:sample", "addrinfo:answer"])
def test_a_tracepoint_gives_the_event_and_the_period_behind_it(addrinfo, tmp_path, tracepoint):
    write_traced(tmp_path / "traced", tracepoint, SAMPLES)
    assert shares(addrinfo.rows("report", tmp_path / "traced")) == SHARES
    assert shares(addrinfo.rows("report", tmp_path / "traced", "-e", "cpu-clock")) == SHARES[2:]
    wrong = addrinfo("report", tmp_path / "traced", "-e", "faults", status=1)
    assert "only: cycles, cpu-clock" in wrong.stderr


@pytest.mark.parametrize("tracepoint", ["addrinfo:sample", "addrinfo:answer"])
def test_a_stored_tracepoint_with_no_period_weighs_one(addrinfo, tmp_path, tracepoint):
    write_traced(tmp_path / "old", tracepoint, SAMPLES, is_old=True)
    assert shares(addrinfo.rows("report", tmp_path / "old")) == [
        (tracepoint, "common", 5, 5, 5 / 9),
        (tracepoint, "rare", 4, 4, 4 / 9),
    ]
    assert "\nNo periods: " in addrinfo("report", tmp_path / "old").stdout


def test_the_text_has_a_table_for_each_event(addrinfo):
    found = re.findall(r"samples of (\S+):|(\S+)% .* slab +(\w+)", addrinfo("report").stdout)
    assert [" ".join(each).strip() for each in found] == [
        *("cycles", "90.0 rare", "10.0 common"),
        *("cpu-clock", "75.0 common", "25.0 rare"),
    ]


def test_a_mean_is_weighed_too(addrinfo, tmp_path):
    samples = [in_cache("one", 9, weight=200, node=1), in_cache("one", 1, weight=100, node=0)]
    write_events(tmp_path / "mean", NAMES, samples)
    [row] = addrinfo.rows("report", tmp_path / "mean")
    assert (row["latency"], row["remote"], row["remote_share"]) == (190, 1, 0.9)


def test_folded_stacks_have_the_periods_of_one_event(addrinfo):
    def periods(done):
        return re.findall(r"(?m)^slab;(\w+);.* (\d+)$", done.stdout)

    first = addrinfo("report", "--folded")
    assert periods(first) == [("common", "100"), ("rare", "900")]
    assert "cpu-clock is left out" in first.stderr
    second = addrinfo("report", "--folded", "-e", "cpu-clock")
    assert periods(second) == [("common", "9000"), ("rare", "3000")]


def test_pprof_has_sample_types_for_each_event(addrinfo, tmp_path):
    addrinfo("report", "--pprof", "-o", tmp_path / "profile")
    for options, share in [
        ([], "900, 90.00% of 1000 total"),
        (["-sample_index=samples:cycles"], "1, 20.00% of 5 total"),
        (["-sample_index=period:cpu-clock", "-unit=ns"], "3000ns, 25.00% of 12000ns total"),
    ]:
        assert share in go_tool_pprof(tmp_path / "profile", "-top", "-tagfocus=name=rare", *options)


def test_the_page_has_a_picture_for_each_event(addrinfo):
    parts = addrinfo("report", "--html").stdout.split("<h1>Kernel data accesses: ")[1:]
    heights = r'height:([\d.]+)%"><a class="box level0" title="slab (\w+)'
    assert {part.partition("<")[0]: re.findall(heights, part) for part in parts} == {
        "cycles": [("90.000", "rare"), ("10.000", "common")],
        "cpu-clock": [("75.000", "common"), ("25.000", "rare")],
    }


def test_tab_shows_the_next_event(built, files):
    with Terminal([built / "bin/addrinfo", "report", "--tui"], files) as screen:
        screen.expect_screen(r"5 samples of cycles(?s:.*)90.0% .* rare")
        screen.press("\t")
        screen.expect_screen(r"4 samples of cpu-clock(?s:.*)75.0% .* common")


def test_a_layout_is_weighed_for_each_event(addrinfo, built, tmp_path):
    def at(offset, period, event):
        return Sample(OBJECT, 8, 30, b"dentry", offset=offset, size=192, period=period, event=event)

    samples = [at(0, 3, CYCLES), at(4, 1, CYCLES), at(4, 50, CLOCK)]
    write_events(tmp_path / "dentries", NAMES, samples)
    vmlinux = next(built.glob("lib/modules/*/build/vmlinux"))
    rows = addrinfo.rows("report", tmp_path / "dentries", "-k", vmlinux, "--struct", "dentry")
    assert [(row["event"], row["offset"], row["share"]) for row in rows if row["samples"]] == [
        ("cycles", 0, 0.75),
        ("cycles", 4, 0.25),
        ("cpu-clock", 4, 1),
    ]


def test_diff_compares_each_event_with_its_like(addrinfo, tmp_path):
    samples = [in_cache("rare", 1, CLOCK), in_cache("common", 1, CLOCK), in_cache("rare", 1, LOADS)]
    write_events(tmp_path / "after", {CLOCK: "cpu-clock:k", LOADS: "loads"}, samples)
    diff = ["diff", "perf.data", tmp_path / "after"]
    changes = {
        r["label"]: (r["before"]["share"], r["after"]["share"]) for r in addrinfo.rows(*diff)
    }
    assert changes == {"slab common": (0.75, 0.5), "slab rare": (0.25, 0.5)}
    assert re.findall(r"(\S+) is left out", addrinfo(*diff).stderr) == ["cycles", "loads"]


def test_shared_lines_are_ranked_by_period(addrinfo, tmp_path):
    def fight(line, period, times):
        store = {"source": 0x04, "period": period, "event": CYCLES}
        return [Sample(line + 8 * cpu, 3, 20, by_cpu=cpu, **store) for cpu in (0, 1)] * times

    write_events(tmp_path / "lines", NAMES, fight(OBJECT, 1, 10) + fight(OBJECT + 64, 10, 4))
    lines = addrinfo.rows("report", tmp_path / "lines", "--sharing")
    assert [(line["contended"], line["share"]) for line in lines] == [(4, 0.4), (10, 0.1)]


@pytest.mark.parametrize("view", ["--all", "--json", "--folded", "--html", "--sharing"])
def test_periods_too_large_to_add_do_no_harm(addrinfo, tmp_path, view):
    samples = [in_cache(name, 2**64 - 1) for name in ("one", "one", "two")]
    write_events(tmp_path / "huge", NAMES, samples)
    done = addrinfo("report", tmp_path / "huge", view)
    assert "3 samples of cycles" in done.stdout + done.stderr and "NaN" not in done.stdout
