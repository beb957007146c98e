# SPDX-License-Identifier: GPL-2.0
"""Gives each run its own copy of the products, so that a rebuild cannot change a running guest."""

from __future__ import annotations

import fcntl
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from . import cache, products
from .console import capture
from .profiles import Profile


@contextmanager
def take(profile: Profile) -> Iterator[Path]:
    """Builds what is stale. The cache is locked only until the copy is made."""
    runs = cache.location() / "runs"
    with ExitStack() as cleanup:
        with cache.locked():
            outputs = products.build_all(profile).outputs
            runs.mkdir(exist_ok=True)
            _delete_abandoned(runs)
            directory = Path(tempfile.mkdtemp(dir=runs))
            directory.chmod(0o755)
            fcntl.flock(cleanup.enter_context((directory / "owner").open("w")), fcntl.LOCK_EX)
            cleanup.callback(shutil.rmtree, directory)
            # Links are enough: a step replaces its output files, and never rewrites them.
            capture("cp", "--archive", "--link", *(f"{out}/." for out in outputs), directory)
        capture("depmod", "--basedir", directory, module_directory(directory).name)
        yield directory


def module_directory(snapshot: Path) -> Path:
    return next((snapshot / "lib/modules").iterdir())


def _delete_abandoned(runs: Path) -> None:
    for directory in runs.iterdir():
        try:
            with (directory / "owner").open("w") as owner:
                fcntl.flock(owner, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(directory, ignore_errors=True)
        except (BlockingIOError, FileNotFoundError):
            continue
