# SPDX-License-Identifier: GPL-2.0
"""Under AddressSanitizer and reference counting, the new keys cause no error and no new leak."""

import re
import subprocess

import perf_builds
import pytest
from workbench import cache

KEYS = "addr_type,addr_kind,addr_name,addr_offset,addr_node,addr_site,addr_flags,sym"
# For the unpatched perf, which has files without the records. They collapse as the new ones do.
OLD_KEYS = "comm,dso,cpu,sym"
RECORD = """
    cat /proc/kallsyms >kallsyms
    for file in first second; do
        perf record -q --no-buildid --addr-decode -gd -e cpu-clock:k -o new-$file "$@"
        perf record -q --no-buildid -gd -e cpu-clock:k -o old-$file "$@"
        set -- perf bench sched messaging --group 1 --nr_loops 100
    done
"""
# With -d 1 the entries decay, and are freed, many times in the minute. That counts from the first
# row, for which a busy host can keep the sanitizer waiting longer. A screen of the usual height
# would hold only the first branch of a hierarchy, which is the samples without an address.
TOP = r"""
    while find /sys -name none; do :; done &
    first_row='until grep -qs "\.[0-9][0-9]%" /tmp/screens; do sleep 1; done'
    (timeout 600 sh -c "$first_row"; sleep 60; echo q) |
        "$@" --stdio -E 500 -d 1 -F 200 -e cpu-clock:k >/tmp/screens
    status=$?; cat /tmp/screens; exit $status
"""


@pytest.fixture(scope="module")
def programs():
    return [perf_builds.build(patched=each, sanitized=True)[0] for each in (True, False)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("recordings")
    script = f"cd {directory}; {RECORD}"
    # Under plain emulation so few samples have an address that all of them may miss the stack.
    options = ["--kvm-or-icount", "--share", directory]
    done = in_guest(*options, "--", "sh", "-ec", script, "sh", "find", "/sys")
    assert done.returncode == 0, done.stderr
    return directory


def run(*command, **options):
    options |= {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    return subprocess.run(command, check=False, **options)


def in_guest(*arguments):
    return run(cache.PROJECT / "scripts/vm", *arguments)


def leaks(done):
    """Each leak, as the innermost functions of the stack that allocated it."""
    complaints = re.findall(r"ERROR: \w+Sanitizer.*|.*Assertion.*|.*refcount.*", done.stderr)
    assert set(complaints) <= {"ERROR: LeakSanitizer: detected memory leaks"}, done.stderr
    assert complaints or done.returncode == 0, done.stderr
    reports = re.split(r"(?:Direct|Indirect) leak of", done.stderr)[1:]
    return {tuple(re.findall(r"#\d+ \S+ in (\S+)", report)[:4]) for report in reports}


def expect_no_new_leak(new, old):
    assert "[task_stack]" in new.stdout or "task_struct+" in new.stdout, new.stderr
    print(f"kinds of leak: {len(leaks(new))} with the patches, {len(leaks(old))} without")
    assert leaks(new) <= leaks(old)


@pytest.mark.parametrize(
    "command",
    [
        "report --stdio -g none --no-children -s {keys} -i {age}-first",
        "report --stdio -g none --hierarchy -s {keys} -i {age}-first",
        "report --stdio -g --hierarchy -s {keys} -i {age}-first",
        "report --stdio -g --children -s {keys} -i {age}-first",
        "report --stdio -g none --mem-mode -s symbol_daddr,dcacheline -i {age}-first",
        "diff -s {keys} {age}-first {age}-second",
    ],
)
def test_reading_a_file(programs, files, command):
    new, old = (
        run(perf, *command.format(keys=keys, age=age).split(), "--kallsyms=kallsyms", cwd=files)
        for perf, keys, age in zip(programs, (KEYS, OLD_KEYS), ("new", "old"))
    )
    expect_no_new_leak(new, old)


@pytest.mark.parametrize("options", [["-g"], ["--hierarchy"]], ids=str)
def test_a_minute_of_top(programs, options):
    new, old = (
        in_guest("--", "sh", "-c", TOP, "sh", perf, "top", "-s", keys, *options)
        for perf, keys in zip(programs, (KEYS, OLD_KEYS))
    )
    assert new.stdout.count("PerfTop:") > 10
    expect_no_new_leak(new, old)
