# SPDX-License-Identifier: GPL-2.0
"""The layout bugs of tests/layout/undo-fixes.patch are found, and only where they are."""

import json
import subprocess
from pathlib import Path

import pytest
from workbench import cache, profiles, snapshot, two_cpus

# The workload and its seconds, the struct, the field that is written, and those that it disturbs.
BUGS = [
    ("pread:1", "file", "f_ref", {"f_mode", "f_op", "f_inode", "f_flags"}),
    ("udp:4", "sock", "sk_forward_alloc", {"sk_tsflags"}),
    # Charges come in batches, so this counter draws only a few samples a second.
    ("faults:25", "page_counter", "usage", {"parent"}),
]
EACH = pytest.mark.parametrize(("load", "struct", "written", "disturbed"), BUGS)


def record(directory, profile):
    """Leaves a recording of each workload, and the kernel's vmlinux."""
    directory.mkdir()
    command = [cache.PROJECT / "scripts/vm", "--profile", profile, "--kvm-or-icount", "--share"]
    command += [two_cpus.build(directory), "--", two_cpus.SOURCES / "record", directory, "20000"]
    subprocess.run([*command, *(load for load, *_ in BUGS)], stdin=subprocess.DEVNULL, check=True)
    vmlinux = cache.location() / "profiles" / profile / "kernel/objects/vmlinux"
    (directory / "vmlinux").symlink_to(vmlinux)


@pytest.fixture(scope="module")
def addrinfo(tmp_path_factory):
    """Runs the command among the recordings, which are in a directory for each profile."""
    top = tmp_path_factory.mktemp("bugs")
    for profile in "unfixed", "default":
        record(top / profile, profile)
    with snapshot.take(profiles.load("default")) as built:

        def run(*arguments):
            recordings = (Path(word) for word in arguments if word.endswith(".data"))
            kernels = [f"-k{path.with_name('vmlinux')}" for path in recordings]
            command = [built / "bin/addrinfo", *arguments, *kernels, "--json"]
            output = subprocess.check_output(command, cwd=top, text=True)
            return [json.loads(line) for line in output.splitlines()]

        yield run


def recording(profile, load):
    return f"{profile}/{load.partition(':')[0]}.data"


def members(finding):
    return {field["label"].rpartition(".")[2] for field in finding["fields"]}


@EACH
def test_the_fields_are_found_and_parted(addrinfo, load, struct, written, disturbed):
    [advice] = addrinfo("report", recording("unfixed", load), "--struct", struct, "--advise")
    assert any({written, *disturbed} <= members(step["finding"]) for step in advice["steps"][:3])
    lines = {name: one["new_offset"] // 64 for one in advice["members"] for name in one["names"]}
    assert lines[written] not in {lines[name] for name in disturbed}


@EACH
def test_the_fixed_kernel_lacks_the_finding(addrinfo, load, struct, written, disturbed):
    [advice] = addrinfo("report", recording("default", load), "--struct", struct, "--advise")
    findings = addrinfo("report", recording("default", load), "--sharing")
    assert not any(written in members(one) and disturbed & members(one) for one in findings)
    assert advice["samples"] > 0


def test_diff_shows_the_cure(addrinfo):
    rows = addrinfo("diff", recording("unfixed", "pread"), recording("default", "pread"))
    states = {tuple(row["labels"]): row["state"] for row in rows if "state" in row}
    assert states["struct file.f_mode", "struct file.f_ref"] == "gone"
    assert states["struct file.f_ref",] == "remains"
