# SPDX-License-Identifier: GPL-2.0
"""What the kselftests and the oracle leave out on arm64: the decoder's reference, and the tools."""

import json
import subprocess

import pytest
from workbench import cache, lint, products, profiles, snapshot, tally

REGISTERS = ",".join([*(f"x{number}" for number in range(30)), "lr", "sp", "pc"])
PROFILE_THE_WORKLOAD = f"""
    perf record --addr-decode -e cycles:k -c 400000 --sample-cpu --intr-regs={REGISTERS} \\
        --quiet --no-buildid -o /tmp/data examples/workload.sh
    perf script -i /tmp/data -F cpu,addr,addrinfo,iregs
"""
PROFILE_A_FIND = """
    mkdir -p /tmp/tree/{1..20}/{1..20}
    echo /tmp/tree/{1..20}/{1..20}/{1..20} | xargs touch
    addrinfo top --json -F 10000 -- find /tmp/tree /tmp/tree /tmp/tree /tmp/tree -size +1G
"""
RECORD_THE_SHARING = """
    echo 0 >/sys/module/kfence/parameters/sample_interval
    modprobe addrinfo_sharing
    perf record --addr-decode -e cpu-clock:k -F 500 -a --quiet -o /tmp/data sleep 4
    addrinfo report --json --sharing /tmp/data
    addrinfo report --json /tmp/data
"""
WITH_TAGS = ["--qemu=-machine mte=on", "--append", "kasan.stacktrace=off"]


@pytest.fixture(scope="module")
def built():
    with snapshot.take(profiles.load("arm64")) as directory:
        yield directory


@pytest.fixture(scope="module")
def oracle():
    build = [*lint.cargo("build", "decoder"), "--quiet", "--example=decoder-oracle"]
    subprocess.run(build, check=True)

    def run(*arguments, stdin=None):
        command = [lint.TEST_CRATE_TARGET / "debug/examples/decoder-oracle", *arguments]
        result = json.loads(subprocess.check_output(command, input=stdin, text=True))
        print(result)
        return result

    return run


def in_guest(script, *options):
    command = [cache.PROJECT / "scripts/vm", "--profile", "arm64", *options]
    command += ["--", "bash", "-ec", script]
    return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True)


def rows_of(output):
    return [json.loads(line) for line in output.splitlines()]


def test_every_instruction_of_the_kernel_and_its_modules(oracle, built):
    files = [*built.glob("lib/modules/*/build/vmlinux"), *built.glob("lib/**/*.ko")]
    assert {"vmlinux", "perf_addrinfo.ko"} <= {file.name for file in files}
    result = oracle("image", *files)
    assert result["wrong"] == 0
    assert result["decoded"] >= 0.999 * result["accesses"] > 100_000


def test_the_instruction_before_each_place_in_the_kernel(oracle, built):
    result = oracle("before", *built.glob("lib/modules/*/build/vmlinux"))
    assert result["wrong"] == 0
    assert result["one_way"]["answered"] >= 0.99 * result["one_way"]["places"] > 1_000_000


def test_the_samples_that_the_pmu_takes_in_nmi(oracle, built):
    samples = in_guest(PROFILE_THE_WORKLOAD, "--icount", "--append", "nokaslr")
    (vmlinux,) = built.glob("lib/modules/*/build/vmlinux")
    result = oracle("samples", "--vmlinux", vmlinux, stdin=samples)
    assert result["wrong"] == 0
    # The reference also counts an access before a place that jumps lead to.
    assert result["decoded"] >= 0.9 * result["accesses"] > 100


def test_the_kselftests_that_need_icount():
    output = in_guest("run_kselftest.sh -t perf_addrinfo:decode_loop", "--icount")
    print(output)
    result = tally.of_kselftests(output)
    assert (result.failed, result.skipped) == (0, 0) and result.passed


def test_top_shows_the_fields_of_dentries_in_a_find():
    rows = rows_of(in_guest(PROFILE_A_FIND, "--icount"))
    dentries = [row for row in rows if row.get("name") == "dentry" and row["kind"] != "metadata"]
    print(sum(row["samples"] for row in dentries), "of", sum(row["samples"] for row in rows))
    assert len({row["field"] for row in dentries}) >= 3
    assert all(row["field"].startswith("struct dentry.") for row in dentries)


@pytest.mark.parametrize("options", [[], WITH_TAGS], ids=["plain", "tags"])
def test_report_finds_neighbours_that_share_a_line_whatever_their_tags(options):
    rows = rows_of(in_guest(RECORD_THE_SHARING, *options))
    lines = {
        (row["sharing"], *sorted({access["field"] for access in row["accesses"]}))
        for row in rows
        if "sharing" in row and "sharing_" in row["accesses"][0].get("field", "")
    }
    assert lines == {
        ("false", "struct sharing_pair.read", "struct sharing_pair.written"),
        ("false", "struct sharing_neighbour.count"),
        ("true", "struct sharing_counter.value"),
    }
    ours = [row for row in rows if row.get("field", "").startswith("struct sharing_")]
    functions = {each["function"] for row in ours for each in row["functions"]}
    assert functions == {"sharing_work [addrinfo_sharing]"}


def test_the_modules_are_clean_under_clippy_and_extra_warnings():
    profile = profiles.load("arm64")
    with cache.locked():
        for name, command in lint.module_linters(
            products.build_all(profile).kernel_objects, profile
        ):
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            assert (done.returncode, done.stdout + done.stderr) == (0, ""), name
