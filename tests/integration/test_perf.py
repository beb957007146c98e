# SPDX-License-Identifier: GPL-2.0
"""The patched perf records in the guest. Its files are read here, as on another machine."""

import re
import struct
import subprocess
from collections import defaultdict

import pytest

SEVERAL_EVENTS = ["id.data", "identifier.data", "pipe.data"]
SLAB_UDP = struct.pack("I32s", 8, b"UDP")


@pytest.fixture(scope="module")
def files(left_by):
    return left_by("record.sh")


def answers(perf, file):
    """For each event, its addresses and what the first record says of them."""
    found = defaultdict(set)
    for line in perf("script", "-i", file, "-F", "event,addr,addrinfo").splitlines():
        event, address, answer = line.split(maxsplit=2)
        found[event.rstrip(":")].add((address, answer.partition(" kind=")[0].strip()))
    return found


def expect_the_three_events(found, files):
    assert set(found) == {"socket", "page-faults", "context-switches"}
    assert found["socket"] == {((files / "socket").read_text().strip(), "slab:UDP")}
    assert {answer for _, answer in found["page-faults"]} == {"user"}
    assert found["context-switches"] == {("0", "invalid")}


@pytest.mark.parametrize("file", SEVERAL_EVENTS)
def test_each_sample_goes_to_its_own_event(perf, files, file):
    expect_the_three_events(answers(perf, file), files)


def test_the_two_files_find_their_ids_in_different_ways(perf):
    assert "|ID|" in perf("evlist", "-v", "-i", "id.data")
    assert "IDENTIFIER" not in perf("evlist", "-v", "-i", "id.data")
    assert "IDENTIFIER|ADDRINFO" in perf("evlist", "-v", "-i", "identifier.data")


def test_the_field_adds_to_the_usual_ones(perf):
    usual = perf("script", "-i", "everything.data")
    added = perf("script", "-i", "everything.data", "-F", "+addrinfo")
    assert "slab:UDP" in added
    assert re.sub(r"slab:UDP( \w+=\S+)+", "", added).split() == usual.split()


@pytest.mark.parametrize("options", [[], ["--build-ids"], ["--aslr"]], ids=str)
def test_inject_keeps_the_records(perf, options):
    perf("inject", *options, "-i", "id.data", "-o", "injected.data")
    fields = ["-F", "event,addrinfo"]
    assert perf("script", "-i", "injected.data", *fields) == perf(
        "script", "-i", "id.data", *fields
    )


@pytest.mark.parametrize("file", ["id.data", "identifier.data", "everything.data"])
@pytest.mark.parametrize(
    "command",
    [
        "report --stdio -i {}",
        "report --stdio --mem-mode -i {}",
        "report -D -i {}",
        "report --header-only -i {}",
        "annotate --stdio -i {}",
        "buildid-list -i {}",
        "evlist -v -i {}",
        "diff {} {}",
        "data convert --force --to-json out.json -i {}",
    ],
)
def test_other_commands_read_the_file(perf, file, command):
    output = perf(*command.format(file, file).split())
    assert "failed to process" not in output and "Can't parse" not in output


@pytest.mark.parametrize("file", [*SEVERAL_EVENTS, "everything.data"])
def test_report_counts_every_sample_and_finds_its_site(perf, files, file):
    lines = perf("script", "-i", file, "-F", "addrinfo").splitlines()
    piped = (files / file).read_bytes() if file == "pipe.data" else None
    rows = perf.report("-" if piped else file, "addr_name,addr_site", stdin=piped)
    assert rows.total() == len(lines)
    [(site, count)] = [(site, count) for (name, site), count in rows.items() if name == "UDP"]
    assert site.endswith(":sk_prot_alloc")
    assert count == sum("slab:UDP" in line for line in lines)


@pytest.mark.parametrize(
    ("record", "shown"),
    [
        ((8, b"\x1b[2J \\\xff\n", 0), r"slab:\x1b[2J\x20\x5c\xff\x0a"),
        ((8, b"n" * 32, 6), f"slab:{'n' * 31} [truncated,merged]"),
        ((99, b"", 0x10001), "type99 [raced,0x10000]"),
    ],
    ids=["control codes", "no NUL", "from the future"],
)
def test_whatever_a_file_holds_is_shown_as_text(perf, files, record, shown):
    original = (files / "id.data").read_bytes()
    forged = original.replace(SLAB_UDP + bytes(4), struct.pack("I32sI", *record))
    (files / "forged.data").write_bytes(forged)
    assert {answer for _, answer in answers(perf, "forged.data")["socket"]} == {shown}


def socket_details(perf, file):
    lines = perf("script", "-i", file, "-F", "event,addrinfo").splitlines()
    [details] = {line.partition("slab:UDP ")[2].strip() for line in lines if "socket" in line}
    return details


@pytest.mark.parametrize("file", [*SEVERAL_EVENTS, "everything.data"])
def test_the_details_and_the_site_are_in_the_recording(perf, file):
    wanted = r"kind=object offset=0 size=\d+ node=0 site=\S*net/core/sock\.c:\d+:sk_prot_alloc"
    assert re.fullmatch(wanted, socket_details(perf, file))


def stored_sites(perf, file):
    header = perf("report", "--stdio", "--header", "-i", file)
    return [int(count) for count in re.findall(r"# allocation sites: (\d+)", header)]


def test_the_whole_table_is_stored_even_in_a_pipe(perf, files):
    table = (files / "sites").read_text()
    assert len(table) > 0xFFFF
    assert stored_sites(perf, "id.data") == [table.count("\n")]
    assert stored_sites(perf, "pipe.data")[-1] == table.count("\n")
    assert stored_sites(perf, "plain.data") == []


def test_a_module_that_is_loaded_during_the_recording_is_in_the_table(files):
    assert b"[addrinfo_fixture]\n" in (files / "module.data").read_bytes()
    assert b"[addrinfo_fixture]\n" not in (files / "id.data").read_bytes()


@pytest.mark.parametrize(
    ("damage", "shown"),
    [
        ((b":sk_prot_alloc\n", b":\x1b[2J rot_all\xff\n"), r":\\x1b\[2J\\x20rot_all\\xff"),
        ((b" net/core/sock.c", b"_net/core/sock.c"), r"site=#\d+"),
    ],
    ids=["control codes", "not in the table"],
)
def test_a_damaged_table_gives_text_or_the_handle(perf, files, damage, shown):
    (files / "forged.data").write_bytes((files / "id.data").read_bytes().replace(*damage))
    assert re.search(f"{shown}$", socket_details(perf, "forged.data"))


def test_a_file_without_the_records_names_the_missing_flag(perf):
    error = perf("script", "-i", "plain.data", "-F", "+addrinfo", succeeds=False)
    assert "perf record --addr-info" in error


def test_so_does_a_pipe_without_them(perf, files):
    piped = (files / "plain-pipe.data").read_bytes()
    error = perf("report", "-i", "-", "-s", "addr_name", stdin=piped, succeeds=False)
    assert "perf record --addr-info" in error


@pytest.mark.parametrize(
    ("refusal", "words"),
    [
        ("unloaded", "run 'modprobe perf_addrinfo'"),
        ("unprivileged", "needs permission to profile the kernel"),
        ("lockdown", "kernel lockdown forbids"),
    ],
)
def test_a_refusal_is_explained(files, refusal, words):
    assert words in (files / refusal).read_text()


@pytest.mark.parametrize(("suite", "cases"), [("Sample parsing", 1), ("Data address info", 4)])
def test_perfs_own_tests_of_the_records_pass(built, suite, cases):
    command = [built / "bin/perf", "test", suite]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert len(re.findall(r": Ok$", done.stderr, re.MULTILINE)) == cases, done.stderr
