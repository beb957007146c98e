# SPDX-License-Identifier: GPL-2.0
"""Builds and runs the program behind scripts/silicon."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
from pathlib import Path

from . import build_root, cache, sandbox
from .cache import PROJECT, Step
from .console import run_logged

SOURCES = ["rust/code/access.rs", "src/credit", "src/decode/x86_64", "tests/silicon/src"]
SOURCES += ["tests/silicon/Cargo.toml", "tests/silicon/Cargo.lock"]
TARGET = "x86_64-unknown-linux-gnu"


def build() -> Path:
    """It is static, so that it runs outside the root, where the user's files are."""
    root = sandbox.root_name() if sandbox.is_inside() else build_root.ensure().name
    sources = [PROJECT / name for name in SOURCES]
    step = Step(cache.location() / "silicon", Path(__file__), root, *sources)
    # It has a lock of its own, so that it does not wait for a kernel.
    with cache.locked("silicon"):
        if step.is_stale():
            with step.running():
                _compile(step.directory, root)
    return step.directory / "silicon"


def _compile(directory: Path, root: str) -> None:
    enter = [] if sandbox.is_inside() else sandbox.command(cache.location() / root)
    target = sandbox.CACHE / directory.name / "target"
    cargo = ["cargo", "build", "--locked", "--example=silicon", f"--target={TARGET}"]
    cargo += ["--manifest-path=tests/silicon/Cargo.toml", f"--target-dir={target}"]
    # cargo goes by mtimes, and would take another checkout's build for this one's.
    shutil.rmtree(directory / "target" / TARGET / "debug/examples", ignore_errors=True)
    command = [*enter, "env", "RUSTFLAGS=-Ctarget-feature=+crt-static", *cargo]
    run_logged("Building the sampler", command, cache.log("silicon"))
    # Another run may be using the old one.
    (directory / "silicon").unlink(missing_ok=True)
    shutil.copy(directory / "target" / TARGET / "debug/examples/silicon", directory)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/silicon",
        description="Samples a static x86-64 program on this machine's CPU until it ends.",
        epilog="Prints a line for each sample of its first thread: the address that the module"
        " would credit, 'lost' if that is gone, or 'none'. The program's own output goes to"
        " standard error, and its exit status is this command's.",
    )
    parser.add_argument("program", metavar="PROGRAM")
    parser.add_argument("arguments", metavar="ARG", nargs="*")
    # The rest belongs to the program, whatever it looks like.
    parser.parse_args(sys.argv[1:2])
    sampler = build()
    os.execv(sampler, [str(sampler), *sys.argv[1:]])
