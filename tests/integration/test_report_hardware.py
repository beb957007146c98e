# SPDX-License-Identifier: GPL-2.0
"""`addrinfo report` on samples as the drivers of PEBS and IBS make them.

The values of data_src follow arch/x86/events/intel/ds.c and amd/ibs.c.
"""

import pytest
from perf_data import LOADS, STORES, Functions, Sample, write_events, write_traced

OBJECT = 0xFFFF888003A1C0C0
LOAD, STORE = 0x02, 0x04
L1_HIT, L3_HIT, REMOTE_HIT = ((level | 0x02) << 5 for level in (0x08, 0x40, 0x400))
NO_LEVEL = 0x01 << 5
SNOOP_NA, SNOOP_NONE, SNOOP_HITM = (bit << 19 for bit in (0x01, 0x02, 0x10))
LOCKED, FORWARDED = 0x02 << 24, 0x01 << 38
IBS = (11, 0)
PEBS = {LOADS: "cpu_core/mem-loads,ldlat=30/P", STORES: "cpu_core/mem-stores/P"}


@pytest.fixture
def files(tmp_path):
    return tmp_path


def access(source, event=IBS, offset=0, **more):
    where = OBJECT + offset, 8, 30, b"dentry"
    return Sample(*where, offset=offset, source=source, event=event, **more)


@pytest.fixture
def row_of(addrinfo, files):
    def report(*sources):
        write_events(files / "perf.data", {IBS: "ibs_op//"}, list(map(access, sources)))
        [row] = addrinfo.rows("report")
        return row

    return report


def test_a_locked_operation_reads_and_writes(row_of):
    row = row_of(LOAD | L1_HIT | SNOOP_NA | LOCKED, LOAD | L1_HIT | SNOOP_NA)
    assert (row["reads"], row["writes"]) == (2, 1)


def test_a_cpu_that_never_gives_a_snoop_result_has_no_transfers(addrinfo, row_of):
    row = row_of(LOAD | L3_HIT | SNOOP_NA, LOAD | L1_HIT | SNOOP_NA)
    assert "transfers" not in row and "transfers" not in addrinfo("report").stdout


def test_transfers_are_a_share_of_the_loads_whose_source_is_known(row_of):
    silent = [STORE | L1_HIT | SNOOP_NA, LOAD | NO_LEVEL | SNOOP_NA]
    row = row_of(LOAD | L3_HIT | SNOOP_HITM, LOAD | L1_HIT | SNOOP_NA, *silent)
    assert (row["transfers"], row["transfer_share"]) == (1, 0.5)


def test_a_line_that_another_socket_forwards_is_a_transfer(row_of):
    row = row_of(LOAD | REMOTE_HIT | FORWARDED, *[LOAD | L1_HIT | SNOOP_NONE] * 3)
    assert row["transfer_share"] == 0.25


@pytest.fixture
def loads_and_stores(files):
    """One CPU stores to a line, and another loads from it. Half the loads are elsewhere."""
    store = access(STORE | L1_HIT, STORES, by_cpu=0, period=5000)
    load = access(LOAD | L3_HIT | SNOOP_HITM, LOADS, offset=8, by_cpu=1, period=7)
    elsewhere = access(LOAD | L3_HIT | SNOOP_NONE, LOADS, offset=128, by_cpu=1, period=7)
    write_events(files / "perf.data", PEBS, [store, load, elsewhere] * 6)


@pytest.mark.usefixtures("loads_and_stores")
def test_slow_loads_are_not_added_to_stores(addrinfo):
    rows = [(row["event"], row["offset"], row["share"]) for row in addrinfo.rows("report")]
    assert rows == [(PEBS[LOADS], 8, 0.5), (PEBS[LOADS], 128, 0.5), (PEBS[STORES], 0, 1)]


@pytest.mark.usefixtures("loads_and_stores")
def test_sharing_is_judged_from_both_and_counted_in_the_event_that_waited(addrinfo):
    [line] = addrinfo.rows("report", "--sharing")
    found = line["sharing"], line["event"], line["contended"], line["share"]
    assert found == ("false", PEBS[LOADS], 6, 0.5)
    assert [each["event"] for each in line["accesses"]] == [PEBS[STORES], PEBS[LOADS]]


@pytest.mark.usefixtures("loads_and_stores")
def test_a_memory_event_is_found_by_its_short_name(addrinfo):
    assert {row["event"] for row in addrinfo.rows("report", "-e", "mem-loads")} == {PEBS[LOADS]}


def test_cycles_means_those_of_each_kind_of_core(addrinfo, files):
    names = {(0, 4 << 32): "cpu_core/cycles/", (0, 10 << 32): "cpu_atom/cycles/", **PEBS}
    write_events(files / "perf.data", names, [access(0, event) for event in names])
    rows = addrinfo.rows("report", "-e", "cycles")
    assert [row["event"] for row in rows] == ["cpu_core/cycles/", "cpu_atom/cycles/"]


def test_throttling_is_reported(addrinfo, files):
    write_events(files / "perf.data", PEBS, [access(LOAD, LOADS)], throttled=3)
    assert "paused sampling 3 times" in addrinfo("report").stdout


@pytest.mark.parametrize("tracepoint", ["addrinfo:sample", "addrinfo:answer"])
@pytest.mark.parametrize("entry", ["end_repeat_nmi", "asm_exc_nmi"])
def test_a_precise_sample_of_a_stock_kernel_has_its_callers(addrinfo, files, tracepoint, entry):
    handler = ["perf_event_nmi_handler", "default_do_nmi", "exc_nmi", entry]
    kernel = Functions(*handler, "d_lookup", "walk_component", "path_openat")
    kernel.write_kallsyms(files / "kallsyms")
    # The NMI arrives some instructions after the one that was measured.
    frames = [*map(kernel.at, handler), kernel.at("d_lookup", 40)]
    frames += map(kernel.at, ["walk_component", "path_openat"])
    sample = access(LOAD, ip=kernel.at("d_lookup", 24), frames=frames, period=70)
    write_traced(files / "perf.data", tracepoint, [sample])
    stacks = addrinfo("report", "--kallsyms", "kallsyms", "--folded").stdout
    assert stacks == "slab;dentry;+0;path_openat;walk_component;d_lookup 70\n"
