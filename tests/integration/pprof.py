# SPDX-License-Identifier: GPL-2.0
"""Reads a profile with pprof itself."""

import os
import subprocess

from workbench import cache


def go_tool_pprof(profile, *options):
    command = ["go", "tool", "pprof", *options, profile]
    environment = {**os.environ, "GOCACHE": str(cache.location() / "go"), "GOPROXY": "off"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout
