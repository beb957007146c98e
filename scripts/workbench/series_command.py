# SPDX-License-Identifier: GPL-2.0
"""The command line of scripts/series, which is what `make series` runs."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from pathlib import Path

from . import build_root, cache, sandbox, source
from .console import Failure, say
from .series import generate, outbox, sender


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/series",
        description="Writes the cover letters and the patches for the mailing lists. "
        "It sends nothing. LINUX=<tree> in the environment makes them for your own kernel tree.",
    )
    parser.add_argument("directory", metavar="DIR", help="where to write them")
    parser.add_argument("--name", help="of the sender (default: git's user.name)")
    parser.add_argument("--email", help="of the sender (default: git's user.email)")
    arguments = parser.parse_args()

    who = sender.Sender(
        arguments.name or sender.configured("user.name"),
        arguments.email or sender.configured("user.email"),
    )
    if not sandbox.is_inside():
        directory = sandbox.host_path(os.path.expanduser(arguments.directory))
        sys.argv[1:] = [str(directory), f"--name={who.name}", f"--email={who.email}"]
    else:
        directory = sandbox.host_path(arguments.directory)
    try:
        sandbox.mounted(directory).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Failure(f"cannot make {directory}: {error.strerror}") from error
    sandbox.enter(build_root.ensure, [directory])

    with cache.locked():
        base, _ = source.base()
    with tempfile.TemporaryDirectory() as work:
        generate.write_mails(base, who, Path(work))
        try:
            outbox.deliver(Path(work), sandbox.mounted(directory))
        except OSError as error:
            raise Failure(f"cannot write to {directory}: {error.strerror}") from error
    say(f"Wrote the first posting from {who} to {directory}.")
    say("Each patch in fixes/ can be sent alone, and follow-ups/ has the later postings.")
    say("Nothing was sent. They have no Signed-off-by: only you can add that, after review.")
    return 0
