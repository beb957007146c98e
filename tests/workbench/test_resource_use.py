# SPDX-License-Identifier: GPL-2.0
"""The benchmark's figure for memory is the measured command's own."""

import sys

import pytest
from workbench import resource_use
from workbench.console import Failure


def test_the_peak_is_the_commands_however_large_the_caller_is():
    ballast = b"x" * (256 << 20)
    _, peak = resource_use.measure([sys.executable, "-c", "n = 64 << 20; b'x' * n"])
    assert 64 <= peak < 128 < len(ballast) >> 20


def test_a_command_that_fails_gives_no_figure():
    with pytest.raises(Failure, match="/bin/false failed"):
        resource_use.measure(["/bin/false"])
