# SPDX-License-Identifier: GPL-2.0
"""What the series builds works, built in and as a module.

The `kselftests` stage runs all of the selftests on the first.
"""

import shutil
import subprocess

from workbench import cache, tally


def output_of(*command, checkout=cache.PROJECT):
    words = [checkout / "scripts/vm", "--profile", "series", "--", *command]
    return subprocess.check_output(words, stdin=subprocess.DEVNULL, text=True)


def test_built_in_the_tests_that_unload_it_skip():
    output = output_of("run_kselftest.sh", "-t", "perf_addrinfo:lifetime")
    counted = tally.of_kselftests(output)
    assert (counted.passed, counted.failed) == (0, 0)
    assert counted.skipped == output.count("# SKIP perf_addrinfo is built in") > 0


def test_as_a_module_in_the_tree_it_passes_those_too(tmp_path):
    checkout = tmp_path / "checkout"
    shutil.copytree(cache.PROJECT, checkout, ignore=shutil.ignore_patterns(".git", "target"))
    config = checkout / "scripts/config/series.config"
    config.write_text(config.read_text().replace("_PERF_ADDRINFO=y", "_PERF_ADDRINFO=m"))

    output = output_of("run_kselftest.sh", checkout=checkout)
    counted = tally.of_kselftests(output)
    print(counted)
    assert counted.passed and not counted.failed and "is built in" not in output, output
