# SPDX-License-Identifier: GPL-2.0
"""The patched perf records in the guest. Its files are read here, as on another machine."""

import re
import struct
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

SEVERAL_EVENTS = ["id.data", "identifier.data", "pipe.data"]
SLAB_UDP = struct.pack("I32s", 8, b"UDP")


@pytest.fixture(scope="module")
def files(vm, tmp_path_factory):
    directory = tmp_path_factory.mktemp("recordings")
    script = Path(__file__).with_name("record.sh")
    done = vm("--append", "slab_nomerge", "--share", directory, "--", script, directory)
    assert done.returncode == 0, done.stderr.decode()
    return directory


@pytest.fixture
def perf(built, files):
    def run(*arguments, succeeds=True):
        command = [built / "bin/perf", "--buildid-dir", files / "ids", *arguments]
        done = subprocess.run(
            command, cwd=files, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
        assert (done.returncode == 0) == succeeds, done.stderr.decode()
        return (done.stdout if succeeds else done.stderr).decode()

    return run


def answers(perf, file):
    """For each event, its addresses and what they were."""
    found = defaultdict(set)
    for line in perf("script", "-i", file, "-F", "event,addr,addrinfo").splitlines():
        event, address, answer = line.split(maxsplit=2)
        found[event.rstrip(":")].add((address, answer.strip()))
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
    assert added.replace("slab:UDP", "").split() == usual.split()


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


def test_report_counts_every_sample(perf):
    samples = len(perf("script", "-i", "id.data", "-F", "addrinfo").splitlines())
    rows = perf("report", "--stdio", "-q", "-i", "id.data", "-F", "sample,comm").splitlines()
    assert sum(int(row.split()[0]) for row in rows if row.strip()) == samples > 0


@pytest.mark.parametrize(
    ("record", "shown"),
    [
        ((8, b"\x1b[2J \\\xff\n", 0), r"slab:\x1b[2J\x20\x5c\xff\x0a"),
        ((8, b"n" * 32, 6), f"slab:{'n' * 31} [truncated,merged]"),
        ((99, b"", 0x101), "type99 [raced,0x100]"),
    ],
    ids=["control codes", "no NUL", "from the future"],
)
def test_whatever_a_file_holds_is_shown_as_text(perf, files, record, shown):
    original = (files / "id.data").read_bytes()
    forged = original.replace(SLAB_UDP + bytes(4), struct.pack("I32sI", *record))
    (files / "forged.data").write_bytes(forged)
    assert {answer for _, answer in answers(perf, "forged.data")["socket"]} == {shown}


def test_a_file_without_the_records_names_the_missing_flag(perf):
    error = perf("script", "-i", "plain.data", "-F", "+addrinfo", succeeds=False)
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


def test_perfs_own_parsing_test_passes(built):
    command = [built / "bin/perf", "test", "--dont-fork", "Sample parsing"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert re.search(r"Sample parsing +: Ok", done.stderr)
