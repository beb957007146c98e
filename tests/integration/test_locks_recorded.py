# SPDX-License-Identifier: GPL-2.0
"""What `addrinfo locks` makes of recordings of made-up waits."""

from dataclasses import replace

import pytest
import toy_structs
from perf_data import MERGED, write_waits
from pprof import go_tool_pprof
from terminal import Terminal
from toy_structs import FIRST, KERNEL, MODE, SEM, SIZE, access, instruction, read, save

SPIN, READER, WRITER, LOST = 1, 2, 4, 1 << 32
CALL_SIZE = 5


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return toy_structs.build(tmp_path_factory.mktemp("toy"))


@pytest.fixture
def lock(files):
    """The semaphore of a connection, which lock_conn() waits for."""
    inside = instruction(files, "down_write", "ret")
    back = instruction(files, "lock_conn", "call") + CALL_SIZE
    return replace(access(0, SEM, 0, width=0), flags=0, frames=(inside, back))


@pytest.fixture
def recorded(files, lock):
    second = replace(lock, addr=lock.addr + SIZE)
    rows = [(lock, WRITER, 3, 9000, 5000), (second, READER, 1, 3000, 3000), (lock, LOST, 7, 0, 0)]
    write_waits(files / "perf.data", [*rows, (lock, WRITER, 2, 6000, 4000)])
    return ["locks", "perf.data", *KERNEL]


def test_waits_are_added_up_by_field_then_by_object_and_by_caller(addrinfo, recorded):
    [row] = addrinfo.rows(*recorded)
    keys = "field", "lock", "waits", "wait_ns", "mean_ns", "max_ns"
    assert [row[key] for key in keys] == ["struct conn.sem", "rwsem", 6, 18000, 3000, 5000]
    objects = [(int(one["addr"], 16) - FIRST, one["wait_ns"]) for one in row["objects"]]
    assert objects == [(SEM, 15000), (SIZE + SEM, 3000)]
    callers = [(one["function"], one["mode"], one["waits"]) for one in row["callers"]]
    assert callers == [("lock_conn", "write", 5), ("lock_conn", "read", 1)]


def test_every_output_has_the_waits(addrinfo, recorded, built, files):
    lines = [" ".join(line.split()) for line in addrinfo(*recorded).stdout.splitlines()]
    assert lines[0] == "6 waits for locks, 18.0 us in all, 7 lost"
    assert lines[3] == "100.0% 6 18.0 us 3.00 us 5.00 us rwsem struct conn.sem"
    assert addrinfo(*recorded, "--folded").stdout == "slab;conn;struct conn.sem;lock_conn 18000\n"
    assert "struct conn.sem: 6 waits, 18.0 us" in addrinfo(*recorded, "--html").stdout
    addrinfo(*recorded, "--pprof", "-o", "profile")
    assert "18us" in go_tool_pprof(files / "profile", "-top")
    with Terminal([built / "bin/addrinfo", *recorded, "--tui"], files) as screen:
        screen.expect_screen(r"18\.0 us .* struct conn\.sem")
        screen.press("o")
        screen.expect_screen(f"{FIRST + SEM:#x} in conn")


@pytest.mark.parametrize("cache", [b"kmalloc-192", b"other"])
def test_the_caller_says_whose_lock_it_is_where_the_cache_cannot(addrinfo, files, lock, cache):
    anonymous = replace(lock, name=cache, flags=MERGED * (cache == b"other"))
    for waiter, field in (anonymous, "struct conn.sem"), (replace(anonymous, frames=(1,)), None):
        write_waits(files / "perf.data", [(waiter, WRITER, 1, 1, 1)])
        assert [row.get("field") for row in addrinfo.rows("locks", "perf.data", *KERNEL)] == [field]


def test_a_member_that_is_no_such_lock_gets_no_name(addrinfo, files, lock):
    write_waits(files / "perf.data", [(replace(lock, frames=(1,)), SPIN, 1, 1, 1)])
    [row] = addrinfo.rows("locks", "-i", "perf.data", *KERNEL)
    assert (row.get("field"), row["name"], row["offset"]) == (None, "conn", SEM)


def test_what_cannot_work_is_refused_with_its_cause(addrinfo, recorded, files):
    assert "do not go with a recording" in addrinfo(*recorded, "-d", "1", status=1).stderr
    save(files / "perf.data", [read(0, MODE)])
    assert "-e addrinfo:lock_waits -- addrinfo locks" in addrinfo(*recorded, status=1).stderr
