# SPDX-License-Identifier: GPL-2.0
"""What a newcomer meets first: `make run`, a program of their own, and an unpatched kernel."""

import re
import subprocess
from pathlib import Path

import pytest
from workbench import tally

WATCH_A_SOCKET_AND_A_GLOBAL = """
    exec <>/dev/udp/127.0.0.1/9
    "$1" $(awk '$3 == "0100007F:0009" { print $(NF - 1) }' /proc/net/udp) \
         $(awk '$3 == "jiffies_64" { print $1 }' /proc/kallsyms)
"""


def test_make_run_ends_in_the_table_of_hot_fields(vm):
    dry_run = ["make", "--dry-run", "--silent", "run"]
    _, *arguments = subprocess.check_output(dry_run, text=True).splitlines()[-1].split()
    done = vm(*arguments)
    assert done.returncode == 0, done.stderr
    table = done.stdout.decode()
    assert re.match(r"[\d,]+ samples of decoded cpu-clock: [\d,]+ with no address", table)
    assert re.search(
        r"slab +struct sk_buff in skbuff_head_cache\n(.*\n)+.* struct dentry\.", table
    ), table
    assert re.search(r"struct sk_buff, filled or copied", table), table
    assert re.search(r" stacks .*\n.* (buffers|scalar variables) ", table), table
    assert "__preempt_count" not in table and "slab_nomerge" not in arguments


def test_a_program_that_knows_only_the_layout_reads_the_right_answers(vm, tmp_path):
    program = tmp_path / "outside_reader"
    source = Path(__file__).with_name("outside_reader.c")
    subprocess.run(["cc", "-Wall", "-Werror", "-o", program, source], check=True)
    command = ["bash", "-ec", WATCH_A_SOCKET_AND_A_GLOBAL, "bash", program]
    done = vm("--append", "slab_nomerge", "--share", tmp_path, "--", *command)
    assert done.stdout == b"8 'UDP' 0\n4 '' 0\n", done.stderr


needs_unpatched_host = pytest.mark.skipif(
    not Path("/proc/sys/kernel/perf_event_paranoid").exists()
    or not Path("/proc/kallsyms").exists()
    or b"perf_addrinfo_prepare" in Path("/proc/kallsyms").read_bytes(),
    reason="needs a host whose kernel has perf events and is unpatched",
)


@needs_unpatched_host
def test_the_kselftests_skip_on_a_kernel_without_the_feature(built):
    done = subprocess.run(
        [built / "kselftests/run_kselftest.sh"], capture_output=True, text=True, check=True
    )
    result = tally.of_kselftests(done.stdout)
    assert result.skipped > 0 and (result.passed, result.failed) == (0, 0)


@needs_unpatched_host
def test_perf_says_that_a_kernel_lacks_the_feature(built):
    record = [built / "bin/perf", "record", "-e", "page-faults:u", "-o", "/dev/null"]
    if subprocess.run([*record, "true"], capture_output=True, check=False).returncode:
        pytest.skip("the host does not let this user open perf events")
    done = subprocess.run([*record, "--addr-info", "true"], capture_output=True, check=False)
    assert done.returncode != 0 and b"kernel does not support --addr-info" in done.stderr


def test_a_cpu_that_first_comes_up_after_the_module_has_its_irq_stack_named(vm):
    script = """
        echo 1 >/sys/devices/system/cpu/cpu1/online
        cd "$(dirname "$(command -v run_kselftest.sh)")"
        perf_addrinfo/cpus -r cpus.an_interrupt_runs_on_its_cpus_irq_stack
    """
    done = vm("--append", "maxcpus=1", "--", "sh", "-ec", script)
    assert done.returncode == 0 and b"pass:1 fail:0" in done.stdout, done.stdout
