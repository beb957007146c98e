# SPDX-License-Identifier: GPL-2.0
"""Keeps a patched copy of the kernel source, in which only what changed gets a new mtime."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from . import cache, host, sandbox
from .console import Failure, capture, run_logged

# The series, not a point release: Debian replaces those.
PACKAGE = "linux-source-7.3"
PATCHES = cache.PROJECT / "patches"
# Comparing contents and dropping times means that a file that is changed back is rebuilt too.
RSYNC = ["rsync", "--recursive", "--links", "--executability", "--checksum"]


def series() -> list[Path]:
    return sorted(PATCHES.glob("*.patch"))


def touched_by(patch: Path) -> list[str]:
    listing = capture("git", "apply", "--numstat", patch, cwd=Path("/"))
    return [row.split("\t")[2] for row in listing.splitlines()]


def has_series(tree: Path) -> bool:
    return (tree / "include/linux/perf_addrinfo.h").exists()


def base() -> tuple[Path, str]:
    """The tree that the patches apply to, and a key that changes when it does."""
    if user_tree := sandbox.user_tree():
        tree = sandbox.mounted(user_tree)
        listing = capture(
            "find", tree, "-name", ".git", "-prune", "-o", "-printf", r"%P %s %T@ %i\n"
        )
        return tree, cache.digest(listing)

    step = cache.Step(cache.location() / PACKAGE, PACKAGE)
    if step.is_stale():
        with step.running(), tempfile.TemporaryDirectory() as work:
            capture("dpkg-deb", "--extract", host.download_package(PACKAGE, Path(work)), work)
            tree = cache.empty_directory(step.directory)
            unpack = ["tar", "-xf", f"{work}/usr/src/{PACKAGE}.tar.xz", "--strip-components=1"]
            unpack += ["--no-same-owner"]
            run_logged("Unpacking the kernel source", unpack, cache.log("unpack"), cwd=tree)
    return step.directory, cache.digest(step.directory / "Makefile")


def prepare() -> cache.Step:
    tree, key = base()
    patches = [] if has_series(tree) else series()
    step = cache.Step(cache.location() / "linux", key, *patches)
    if step.is_stale():
        with step.running():
            copy_patched(tree, patches, step.directory)
    return step


def prepare_variant(name: str, patches: Sequence[Path]) -> cache.Step:
    """The patched tree with more patches, in a directory of its own."""
    patched = prepare()
    step = cache.Step(cache.location() / f"linux-{name}", patched.key, *patches)
    if step.is_stale():
        with step.running():
            copy_patched(patched.directory, patches, step.directory)
    return step


def prepare_unpatched() -> cache.Step:
    tree, key = base()
    if has_series(tree):
        raise Failure("LINUX= names a tree that has the patches: give one without to compare them")
    step = cache.Step(cache.location() / "linux-unpatched", key)
    if step.is_stale():
        with step.running():
            copy_patched(tree, [], step.directory)
    return step


def copy_patched(tree: Path, patches: Sequence[Path], destination: Path) -> None:
    with tempfile.TemporaryDirectory() as work:
        staged = Path(work, "staged")
        touched = _apply_to_copies(tree, patches, staged)
        filters = Path(work, "filters")
        # "-" leaves a patched file alone on both sides; "H" hides the rest from the sender only.
        rules = [f"- /{name}" for name in touched if (staged / name).exists()]
        hidden = [name for name in touched if not (staged / name).exists()]
        rules += [f"H /{name}" for name in [*hidden, *unwanted_files(tree)]]
        filters.write_text("\n".join(rules))
        copy = [*RSYNC, "--delete", f"--filter=merge {filters}", f"{tree}/", f"{destination}/"]
        run_logged("Patching the kernel source", copy, cache.log("source"))
        capture(*RSYNC, f"{staged}/", f"{destination}/")


def unwanted_files(tree: Path) -> list[str]:
    """Kbuild refuses a separate output directory for a tree that was built in place."""
    if not (tree / ".config").exists() and not (tree / "include/config").exists():
        return [".git"]
    with tempfile.TemporaryDirectory() as repository:
        capture("git", "init", "--bare", repository)
        ignored = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]
        ignored += [f"--exclude={rule}" for rule in _top_level_rules(tree)]
        listing = capture("git", f"--git-dir={repository}", "--work-tree=.", *ignored, cwd=tree)
    return [".git", *filter(None, listing.split("\0"))]


def _top_level_rules(tree: Path) -> list[str]:
    """Debian ends the .gitignore with "/*". These override it with what the other lines say."""
    ignore = tree / ".gitignore"
    rules = ["!/*"]
    for line in ignore.read_text().splitlines() if ignore.exists() else []:
        negation, pattern = ("!", line[1:]) if line.startswith("!") else ("", line)
        if pattern and pattern != "/*" and not line.startswith("#"):
            rules.append(f"{negation}/{pattern.removeprefix('/')}")
    # It is ignored but tracked, and CLIPPY=1 reads it.
    return [*rules, "!/.clippy.toml"]


def _apply_to_copies(tree: Path, patches: Iterable[Path], staged: Path) -> list[str]:
    staged.mkdir()
    touched: list[str] = []
    for patch in patches:
        for name in touched_by(patch):
            if name not in touched:
                touched.append(name)
                if (tree / name).exists():
                    (staged / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(tree / name, staged / name)
        try:
            capture("git", "apply", patch, cwd=staged)
        except Failure as failure:
            raise Failure(
                f"{patch.name} does not apply; the series is made for {PACKAGE}.\n{failure}"
            ) from failure
    return touched
