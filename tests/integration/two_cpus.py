# SPDX-License-Identifier: GPL-2.0
"""Builds tests/layout/two_cpus.c, and records its workloads in a guest."""

import subprocess

from workbench import cache

SOURCES = cache.PROJECT / "tests/layout"
RATE = 20_000


def build(directory):
    command = ["gcc", "-O2", "-Wall", "-Werror", "-static", "-pthread", SOURCES / "two_cpus.c"]
    subprocess.run([*command, "-o", directory / "two_cpus"], check=True)
    return directory


def record(directory, profile, *workloads):
    """Leaves NAME.data for each NAME:SECONDS, and the kernel's vmlinux."""
    directory.mkdir(exist_ok=True)
    command = [cache.PROJECT / "scripts/vm", "--profile", profile, "--kvm-or-icount"]
    command += ["--share", build(directory), "--", SOURCES / "record", directory, str(RATE)]
    subprocess.run([*command, *workloads], stdin=subprocess.DEVNULL, check=True)
    vmlinux = cache.location() / "profiles" / profile / "kernel/objects/vmlinux"
    (directory / "vmlinux").symlink_to(vmlinux)
    return directory
