# SPDX-License-Identifier: GPL-2.0
"""Access to the VM and to what was built for it. These tests run inside the build root."""

import json
import subprocess

import pytest
from workbench import cache, profiles, snapshot


@pytest.fixture(scope="session")
def built():
    """The directory with perf, the modules and the kselftests."""
    with snapshot.take(profiles.load("default")) as directory:
        yield directory


@pytest.fixture(scope="session")
def vm(built):
    def run(*arguments, stdin=None):
        command = [cache.PROJECT / "scripts/vm", *arguments]
        source = {"input": stdin} if stdin else {"stdin": subprocess.DEVNULL}
        return subprocess.run(command, **source, capture_output=True, check=False, timeout=900)

    return run


@pytest.fixture(scope="module")
def guest(built):
    """Runs scripts in one guest, which the tests of a file share. Bytes travel as Latin-1."""
    command = [cache.PROJECT / "scripts/vm", "--", "python3", "tests/integration/guest_shell.py"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as machine:

        def run(script, stdin=b""):
            request = {"script": script, "input": stdin.decode("latin-1")}
            machine.stdin.write(json.dumps(request).encode() + b"\n")
            machine.stdin.flush()
            return subprocess.CompletedProcess(script, *json.loads(machine.stdout.readline()))

        yield run
    assert machine.returncode == 0, "the guest's kernel complained"
