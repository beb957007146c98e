# SPDX-License-Identifier: GPL-2.0
"""No case of `perf test` that passes without the patches fails with them.

They run on the host, whose kernel decides how many can run at all. Emulated, they take hours.
"""

import os
import re
import subprocess
from collections import Counter

import perf_builds

RESULT = re.compile(r"^ *([\d.]+): (.*?) *: (Ok|Skip|FAILED)", re.MULTILINE)


def perf_test(build, directory, *numbers):
    """The number and the result of each case, by name."""
    perf, source = build
    # The shell tests are found from here, and call perf by its name.
    directory.mkdir(exist_ok=True)
    if not (directory / "tests").exists():
        (directory / "tests").symlink_to(source / "tests")
    environment = {**os.environ, "PATH": f"{perf.parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        [perf, "test", *numbers],
        cwd=directory,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    found = RESULT.findall(done.stderr.decode(errors="replace"))
    return {name: (number.partition(".")[0], result) for number, name, result in found}


def test_what_passed_still_passes(tmp_path):
    unpatched, patched = (perf_builds.build(patched=each) for each in (False, True))
    before = perf_test(unpatched, tmp_path / "before")
    after = perf_test(patched, tmp_path / "after")
    for results in before, after:
        print(Counter(result for _, result in results.values()))

    def broken():
        passed = (name for name, (_, result) in before.items() if result == "Ok")
        return {name: after[name][0] for name in passed if after[name][1] != "Ok"}

    # Some cases depend on timing, and perf runs them side by side.
    for name, number in broken().items():
        print(f"once more, alone: {name}")
        after |= perf_test(patched, tmp_path / "after", number)
    assert not broken()
    assert sum(result == "Ok" for _, result in before.values()) > 50
