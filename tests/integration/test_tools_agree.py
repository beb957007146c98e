# SPDX-License-Identifier: GPL-2.0
"""perf report, perf script, perf top and bpftrace on the fixture's workload."""

import json
import re
from collections import Counter, defaultdict

import pytest


@pytest.fixture(scope="module")
def files(left_by):
    return left_by("record_and_trace.sh")


@pytest.fixture(scope="module")
def vmlinux(built):
    return next(built.glob("lib/modules/*/build/vmlinux"))


def maps(path):
    messages = (json.loads(line) for line in path.read_text().splitlines() if line)
    return {k: v for each in messages if each["type"] == "map" for k, v in each["data"].items()}


def of_all_cpus(counts):
    """Adds up a map whose last key is the CPU."""
    return sum((Counter({key.rpartition(",")[0]: n}) for key, n in counts.items()), Counter())


def test_report_script_and_bpftrace_agree_on_every_cache(perf, files):
    lines = perf("script", "-i", "both.data", "-G", "-F", "addrinfo").splitlines()
    script = Counter(re.findall(r"^ *slab:(\S+)", "\n".join(lines), re.MULTILINE))
    rows = perf.report("both.data", "addr_type,addr_name")
    assert {name: count for (type_, name), count in rows.items() if type_ == "slab"} == script
    assert {"fixture_first", "fixture_second", "dentry"} <= set(script)

    lost = perf("script", "-i", "both.data", "-G", "--show-lost-events", "-F", "cpu")
    lost = sum(map(int, re.findall(r"PERF_RECORD_LOST lost (\d+)", lost)))
    misses = re.findall(r"recursion_misses:\s+(\d+)", (files / "bpf-descriptors").read_text())
    missed = max(map(int, misses))
    traced = maps(files / "bpftrace.json")
    print(f"{len(lines)} samples, {len(script)} caches, {lost} lost, {missed} missed by BPF")
    assert sum(traced["@all"].values()) + missed == len(lines) + lost
    assert (script - of_all_cpus(traced["@caches"])).total() <= missed
    assert (of_all_cpus(traced["@caches"]) - script).total() <= lost


def test_the_physical_addresses_are_the_fixtures_own(files):
    rows = (line.split() for line in (files / "objects").read_text().splitlines())
    wanted = {(name, int(virtual, 16), int(physical, 16)) for name, virtual, physical in rows}
    keys = (key.split(",") for key in maps(files / "bpftrace.json")["@objects"])
    assert {
        (name, int(virtual) % 2**64, int(physical)) for name, virtual, physical in keys
    } == wanted


def test_a_page_fault_reaches_a_raw_tracepoint_only(perf, files):
    faults = len(perf("script", "-i", "faults.data", "-F", "addr").splitlines())
    traced = maps(files / "faults.json")
    assert of_all_cpus(traced["@raw"]) == {"1": faults}
    assert not traced.get("@cooked")


def test_report_says_which_code_touches_which_bytes(perf, files):
    keys = "addr_name,addr_offset,addr_flags,sym,comm,data_page_size,cpu"
    rows = perf.report("both.data", keys, "--kallsyms", "kallsyms")
    found = {row[:3] for row in rows if "fixture_run_loop" in row[3] and row[0][0] != "["}
    # From tests/fixture/arch/x86_64_loop.c.
    r, w, rw = (f"decoded,{each},credited" for each in ("read", "write", "read,write"))
    first = [("255", w), ("68", rw), ("46", r), ("128", rw)]
    second = [("200", rw), ("80", rw), ("33", w), ("2", r)]
    assert {row[1:] for row in found if row[0] == "fixture_first"} == set(first)
    assert {row[1:] for row in found if row[0] == "fixture_second"} == set(second)
    assert {row[1:] for row in found if row[0] in ("jiffies", "jiffies_64")} == {("4", r)}
    assert any("fixture_run_loop" in row[3] and row[2] == "read,credited,lost" for row in rows)
    ours = [row for row in rows if row[0] == "fixture_first"]
    assert {(row[4], int(row[6])) for row in ours} == {("workload", 0), ("workload", 1)}
    assert {row[5] for row in ours} <= {"4K", "2M", "1G"}


def test_report_places_a_sample_at_its_credited_instruction(perf):
    options = ["--kallsyms", "kallsyms"]
    script = perf("script", "-i", "both.data", *options, "-G", "-F", "addrinfo,ip,sym,symoff")
    samples = re.findall(r"(?m)^(?:.* insn=(\S+))?.* fixture_run_loop\+(\w+)", script)
    wanted = Counter(int(offset, 16) + int(distance or 0) for distance, offset in samples)
    rows = perf.report("both.data", "symoff", *options, "--column-widths=10,60")
    places = ((re.search(r"fixture_run_loop\+(\w+)", place), n) for (place,), n in rows.items())
    assert {int(place[1], 16): n for place, n in places if place} == wanted
    assert any(distance for distance, _ in samples)


def test_with_children_a_sample_counts_once_for_its_cache(perf):
    plain = perf.report("both.data", "addr_name")
    text = perf("report", "--stdio", "--children", "-n", "-s", "addr_name", "-i", "both.data")
    row = re.search(r"(\S+)% +(\S+)% +(\d+) +fixture_first *\n(.*\n){,40}", text)
    assert (row[1], int(row[3])) == (row[2], plain["fixture_first",])
    assert "---" in row[0] or "|--" in row[0]


@pytest.mark.parametrize("source", ["vmlinux", "kallsyms", "kcore"])
def test_each_symbol_is_where_kallsyms_has_it(perf, files, vmlinux, source):
    if source == "kcore":
        text = (files / "script-with-kcore").read_text()
    else:
        option = ["-k", vmlinux] if source == "vmlinux" else ["--kallsyms", "kallsyms"]
        script = ["script", *option, "-G", "-F", "addr,addrinfo", "-i"]
        text = perf(*script, "both.data") + perf(*script, "globals.data")
    places = defaultdict(set)
    for line in (files / "kallsyms").read_text().splitlines():
        places[line.split()[2]].add(int(line.split()[0], 16))
    [percpu] = places["__per_cpu_start"]

    kinds, names = set(), set()
    # A watchpoint's sample has no flags.
    pattern = r"(?m)^ *(\w+) \w+ (?:\S+ )?kind=(\w+) .*offset=(\d+) .*symbol=(\S+)\+(\d+)"
    for address, kind, in_section, name, offset in re.findall(pattern, text):
        place = percpu + int(in_section) if kind == "percpu" else int(address, 16)
        assert place - int(offset) in places[name], name
        kinds.add(kind)
        names.add(name)
    assert kinds >= {"data", "bss", "percpu"} and names >= {"max_threads", "total_forks"}
    # Only the vmlinux says where a constant ends.
    assert "kind=rodata" in text and ("rodata" in kinds) == (source == "vmlinux")


def test_the_symbols_of_the_hosts_kernel_are_not_used(perf):
    text = perf("script", "-i", "both.data", "-G", "-F", "addrinfo")
    assert "kind=data" in text and "symbol=" not in text


def test_top_samples_what_its_keys_need_and_learns_new_sites(files):
    row = r"% +fixture_first +\S*allocated\.c:\d+:get_from_new_cache\S* +\d[KMG]"
    assert re.search(row, (files / "screens").read_text())


@pytest.mark.parametrize("file", ["mem.data", "c2c.data"])
def test_mem_and_c2c_record_ask_for_the_records(perf, files, file):
    if not (files / file).exists():
        pytest.skip("the stand-in for a memory event needs a guest CPU from AMD")
    assert re.search("DATA_SRC.*ADDRINFO.ADDRINFO_DETAIL", perf("evlist", "-v", "-i", file))
