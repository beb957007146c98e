# SPDX-License-Identifier: GPL-2.0
"""The command line of scripts/deb, which is what `make deb` runs."""

from __future__ import annotations

import argparse
import shutil

from . import build_root, cache, debs, sandbox
from .console import Failure, say


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/deb", description="Writes the Debian packages of the module and the command."
    )
    parser.add_argument("directory", metavar="DIR", help="where to write them")
    directory = sandbox.host_path(parser.parse_args().directory)
    destination = sandbox.mounted(directory)
    try:
        destination.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Failure(f"cannot make {directory}: {error.strerror}") from error
    sandbox.enter(build_root.ensure, [directory])

    with cache.locked():
        packages = debs.build()
        try:
            for package in packages:
                # Or `apt install *.deb` would be given two versions.
                for older in destination.glob(f"{package.name.partition('_')[0]}_*.deb"):
                    older.unlink()
                shutil.copy(package, destination)
                say(f"Wrote {directory / package.name}")
        except OSError as error:
            raise Failure(f"cannot write to {directory}: {error.strerror}") from error
    return 0
