# SPDX-License-Identifier: GPL-2.0
"""The library's example reads a recording and names an address, as another program would."""

import json
import subprocess
from collections import Counter


def test_it_finds_the_hottest_fields_that_the_command_reported(built, recordings):
    reported = Counter()
    for row in map(json.loads, (recordings / "reported-there.json").read_text().splitlines()):
        reported[row.get("field")] += row["samples"]
    # It looks for the kernel in the current directory.
    command = [built / "bin/hot_fields", recordings / "workload.data"]
    output = subprocess.check_output(command, cwd=recordings / "kernel", text=True)

    event, *rows = (line.split(" ", 1) for line in output.splitlines())
    assert event == ["cpu-clock:k:"] and len(rows) == 10
    assert all(reported[field] == int(samples) for samples, field in rows), output


def test_it_names_an_address_of_the_running_kernel(fair_guest):
    done = fair_guest("hot_fields 0x$(awk '$3 == \"init_task\" { print $1 }' /proc/kallsyms)")
    assert " text init_task struct task_struct.thread_info" in done.stdout, done.stderr
