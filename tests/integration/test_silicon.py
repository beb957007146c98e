# SPDX-License-Identifier: GPL-2.0
"""scripts/silicon as people type it. Whether its shares are right is for `make bench` to show."""

import re
import subprocess

import pytest
from workbench import bench_silicon, cache


@pytest.fixture(scope="module")
def silicon():
    def run(*command):
        done = subprocess.run(
            [cache.PROJECT / "scripts/silicon", *command],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        if "cannot open a timer" in done.stderr:
            pytest.skip("the host does not let this user open perf events")
        return done

    # The first run may have the build to announce.
    run("busybox", "true")
    return run


@pytest.fixture(scope="module")
def loops(tmp_path_factory):
    return bench_silicon.build_loops(tmp_path_factory.mktemp("loops"))


def test_each_sample_is_a_line_and_the_programs_output_is_apart(silicon, loops):
    done = silicon(loops, "asm: load a key", "slow", "200")
    assert done.returncode == 0, done.stderr
    start, end, _, _ = done.stderr.split()
    lines = done.stdout.splitlines()
    assert all(re.fullmatch("0x[0-9a-f]+|lost|none", line) for line in lines)

    addresses = (int(line, 16) for line in lines if line.startswith("0x"))
    nodes = range(int(start, 16), int(end, 16))
    # The loop's other load from a node overwrites its own address.
    assert {address % 64 for address in addresses if address in nodes} == {8}


def test_a_load_that_overwrites_its_address_is_lost(silicon, loops):
    assert "lost" in silicon(loops, "asm: overwrite the base", "slow", "200").stdout.split()


def test_options_and_the_status_belong_to_the_program(silicon):
    done = silicon("busybox", "sh", "-c", "echo $0; exit 3", "--help")
    assert (done.returncode, done.stderr) == (3, "--help\n")


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        ("/usr/bin/true", "link it with -static"),
        ("/no/such/program", "No such file"),
        ("/etc/passwd", "Permission denied"),
    ],
)
def test_a_program_that_cannot_be_sampled_is_named(silicon, program, cause):
    done = silicon(program)
    assert (done.returncode, done.stdout) == (125, "")
    assert program in done.stderr and cause in done.stderr
