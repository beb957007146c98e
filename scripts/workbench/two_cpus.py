# SPDX-License-Identifier: GPL-2.0
"""Builds tests/layout/two_cpus.c, whose workloads make CPUs contend."""

from __future__ import annotations

from pathlib import Path

from .cache import PROJECT
from .console import capture

SOURCES = PROJECT / "tests/layout"


def build(directory: Path) -> Path:
    options = ["-O2", "-Wall", "-Werror", "-static", "-pthread"]
    capture("gcc", *options, SOURCES / "two_cpus.c", "-o", directory / "two_cpus")
    return directory
