# SPDX-License-Identifier: GPL-2.0
"""Access to the VM and to what was built for it. These tests run inside the build root."""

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
