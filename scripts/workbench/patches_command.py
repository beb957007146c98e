# SPDX-License-Identifier: GPL-2.0
"""The command line of scripts/patches."""

from __future__ import annotations

import argparse
import shutil
import tempfile
from pathlib import Path

from . import build_root, cache, sandbox, source
from .console import Failure, capture, run_logged, say

BASE_TAG = "perf-addrinfo-base"
# The base commit is thrown away, and the patches carry their own authors.
GIT = ["git", "-c", "user.name=workbench", "-c", "user.email=", "-c", "safe.directory=*"]
GIT += ["-c", "gc.auto=0", "-c", "core.compression=1"]


def edit(tree: Path) -> None:
    with cache.locked():
        base, _ = source.base()
        if source.has_series(base):
            raise Failure("the tree that LINUX names has the patches already: unset LINUX")
        source.copy_patched(base, [], tree)
    capture(*GIT, "init", "--initial-branch=main", cwd=tree)
    add = [*GIT, "add", "--all", "--force"]
    run_logged("Committing the unpatched source", add, cache.log("patches"), cwd=tree)
    capture(*GIT, "commit", "--quiet", "--message", source.PACKAGE, cwd=tree)
    capture(*GIT, "tag", BASE_TAG, cwd=tree)
    capture(*GIT, "am", *source.series(), cwd=tree)


def export(tree: Path, destination: Path) -> int:
    if not (tree / ".git").is_dir() or not capture(*GIT, "tag", "--list", BASE_TAG, cwd=tree):
        raise Failure(f"the tree has no tag {BASE_TAG}: make it with 'scripts/patches edit'")
    if any((tree / ".git" / name).exists() for name in ("rebase-merge", "rebase-apply")):
        raise Failure("the tree is in the middle of a rebase or of 'git am': finish that first")
    if changed := capture(*GIT, "status", "--short", cwd=tree):
        raise Failure(f"commit these first, or the series would lack them:\n{changed}")

    with tempfile.TemporaryDirectory() as work:
        # Nothing that would change in every patch when one of them changes.
        stable = ["--zero-commit", "--no-signature", "--no-numbered", "--abbrev=12", "--no-renames"]
        capture(*GIT, "format-patch", *stable, "-o", work, BASE_TAG, cwd=tree)
        new = sorted(path.name for path in Path(work).iterdir())
        if not new:
            raise Failure(f"the tree has no commit after {BASE_TAG}")
        for name in new:
            shutil.copyfile(Path(work, name), destination / name)
    for old in destination.glob("*.patch"):
        if old.name not in new:
            old.unlink()
    return len(new)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/patches",
        description="'edit' makes DIR a git tree with one commit for each patch. "
        "Change them with git, then 'export' writes them back to patches/.",
    )
    parser.add_argument("action", choices=["edit", "export"])
    parser.add_argument("directory", metavar="DIR")
    arguments = parser.parse_args()

    directory = sandbox.host_path(arguments.directory)
    if arguments.action == "edit" and not sandbox.mounted(directory).exists():
        directory.mkdir(parents=True)
    sandbox.require_directory(directory, arguments.action)
    tree = sandbox.mounted(directory)
    if arguments.action == "edit" and any(tree.iterdir()):
        raise Failure(f"{directory} is not empty")
    sandbox.enter(build_root.ensure, [directory])

    if arguments.action == "edit":
        edit(tree)
        say(f"Change the commits in {directory}, then run 'scripts/patches export {directory}'.")
    else:
        say(f"Wrote {export(tree, source.PATCHES)} patches.")
    return 0
