# SPDX-License-Identifier: GPL-2.0
"""The kernel's own tests of perf, breakpoints and SLUB do not notice the patches."""

import re
import subprocess

import pytest
from workbench import cache, products, profiles

COLLECTIONS = ("perf_events", "breakpoints")
RUN_SELFTESTS = """
for program in */*; do
    timeout 300 $program >/tmp/output 2>&1
    status=$?
    sed "s|^|$program |" /tmp/output
    echo "$program ok 0 exit status $status"
done
"""
RUN_KUNIT = """
modprobe slub_kunit
cd /sys/kernel/debug/kunit/slub_test && echo >run && sed 's/^ */slub /' results
"""
RESULT = re.compile(r"^(\S+) (ok|not ok) \d+ (.*)$", re.MULTILINE)


def results_in(profile, directory):
    with cache.locked():
        built = products.build_all(profiles.load(profile))
        for collection in COLLECTIONS:
            (directory / collection).mkdir(parents=True)
            make = ["make", "-s", "-C", built.source / "tools/testing/selftests" / collection]
            make += [f"OUTPUT={directory / collection}"]
            make += [f"KHDR_INCLUDES=-isystem {built.kernel_objects}/usr/include"]
            subprocess.run(make, check=True)

    script = f"cd {directory}; {RUN_SELFTESTS} {RUN_KUNIT}"
    command = [cache.PROJECT / "scripts/vm", "--profile", profile, "--share", directory]
    output = subprocess.check_output([*command, "--", "sh", "-c", script], stdin=subprocess.DEVNULL)
    return RESULT.findall(output.decode())


@pytest.fixture
def results(tmp_path):
    return {
        profile: results_in(profile, tmp_path / profile) for profile in ("unpatched", "default")
    }


def test_the_results_are_the_same(results):
    for row in results["default"]:
        print(*row)
    assert results["default"] == results["unpatched"]

    passed = [
        suite
        for suite, verdict, words in results["default"]
        if verdict == "ok" and not re.search("SKIP|exit status|^slub_test$", words)
    ]
    for suite in *COLLECTIONS, "slub":
        assert any(name.startswith(suite) for name in passed), f"nothing of {suite} passed"
