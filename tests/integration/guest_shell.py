# SPDX-License-Identifier: GPL-2.0
"""Runs in the guest: takes shell commands, one JSON object on each line, and reports on each."""

import json
import subprocess
import sys

for line in sys.stdin:
    request = json.loads(line)
    command, text = ["bash", "-c", request["script"]], request["input"].encode("latin-1")
    done = subprocess.run(command, input=text, capture_output=True, check=False)
    output, errors = done.stdout.decode("latin-1"), done.stderr.decode("latin-1")
    print(json.dumps([done.returncode, output, errors]), flush=True)
