# SPDX-License-Identifier: GPL-2.0
"""Checks the types that are inferred on a real kernel against what the tool is not told.

The truth is the DWARF, and what each allocation site allocates. The tool passes a sample's site
on, and takes no type from it.
"""

import pytest
from dwarf_check import disagreements
from perf_data import LOST, MERGED, rewrite_slab_samples
from workbench import bench_fields, cache
from workbench.bench_fields import WORKLOADS, rows_in, total

LINES = (cache.PROJECT / "tests/fields/sites.txt").read_text().splitlines()
TRUTH = {words[0]: words[1:] for words in map(str.split, LINES) if words and words[0] != "#"}


@pytest.fixture(scope="module")
def vmlinux(built):
    return next(built.glob("lib/modules/*/build/vmlinux"))


@pytest.fixture
def files(tmp_path):
    return tmp_path


@pytest.fixture
def record(vm, files):
    def run(workloads, *options):
        command = bench_fields.command("record", files, workloads, seconds=1)
        done = vm("--kvm-or-icount", "--cpus", "1", *options, "--share", files, "--", *command)
        assert done.returncode == 0, done.stderr.decode()

    return run


@pytest.fixture
def rows_with(addrinfo, files, vmlinux):
    """Reads recordings in which `change` has rewritten each slab sample's name and flags."""

    def read(workloads, change):
        for name in workloads:
            rewrite_slab_samples(files / f"{name}.data", files / "changed.data", change)
            yield from addrinfo.rows("report", "changed.data", "--vmlinux", vmlinux)

    return lambda *arguments: list(read(*arguments))


def check(rows, vmlinux, least_checked):
    named = [row for row in rows if "struct" in row or "buffer" in row]
    for row in named:
        truth = TRUTH.get(row.get("site", "").rpartition(":")[2])
        if truth and row["type"] == "slab":
            row["truth"] = truth
    checked = [row for row in named if "truth" in row]
    in_slabs = total(row for row in rows if row["type"] == "slab")
    print(f"{total(checked)} of {in_slabs} samples in slabs are checked against their sites")
    assert total(checked) >= least_checked * in_slabs
    planted = {**next(row for row in checked if "field" in row), "truth": ["pid_namespace"]}
    assert len(wrong := disagreements([*named, planted], vmlinux)) == 1, wrong


def as_lost(name, flags):
    return name, flags | LOST


def as_merged(name, flags):
    return (name, flags) if b"kmalloc" in name else (name[:30][::-1] + b"~", flags | MERGED)


@pytest.mark.parametrize(
    "workloads",
    [("tcp",), pytest.param(WORKLOADS + bench_fields.MORE_WORKLOADS, marks=pytest.mark.long)],
    ids=["tcp", "all"],
)
def test_no_field_is_wrong_with_a_default_boot(record, files, rows_with, vmlinux, workloads):
    record(workloads)
    check([row for name in workloads for row in rows_in(files / f"{name}.json")], vmlinux, 0.7)
    check(rows_with(workloads, as_lost), vmlinux, 0.5)


@pytest.mark.long
def test_no_field_is_wrong_when_the_names_of_unmerged_caches_are_hidden(record, rows_with, vmlinux):
    workloads = WORKLOADS + bench_fields.MORE_WORKLOADS
    record(workloads, "--append", "slab_nomerge")
    rows = rows_with(workloads, as_merged)
    assert not any(row.get("from") == "cache" for row in rows)
    check(rows, vmlinux, 0.6)
