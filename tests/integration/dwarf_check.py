# SPDX-License-Identifier: GPL-2.0
"""Runs dwarf.py, which needs the Python that has drgn."""

import json
import subprocess
from pathlib import Path

from workbench import build_root


def disagreements(rows, vmlinux):
    """Modules have DWARF of their own, so their variables are left out."""
    own = [row for row in rows if row["type"] != "module" and "module" not in row]
    command = [f"{build_root.VENV}/bin/python", Path(__file__).with_name("dwarf.py"), vmlinux]
    done = subprocess.run(command, input=json.dumps(own), text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()
