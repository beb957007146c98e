# SPDX-License-Identifier: GPL-2.0
"""The cache that all checkouts share: where it is, who may write, and what is up to date."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .console import Failure, capture, say

PROJECT = Path(__file__).resolve().parents[2]


def location() -> Path:
    chosen = os.environ.get("PERF_ADDRINFO_CACHE")
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "perf-addrinfo"
    path = Path(chosen or default).expanduser().resolve()
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Failure(f"cannot make the cache: {error}; set PERF_ADDRINFO_CACHE") from error
    return path


def log(name: str) -> Path:
    return location() / "logs" / f"{name}.log"


@contextmanager
def locked(name: str = "build") -> Iterator[None]:
    """Admits one process at a time. The kernel drops the lock however that process ends."""
    with (location() / f"{name}.lock").open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("Waiting for another run that is using the cache ...")
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def digest(*inputs: str | Path) -> str:
    """Hashes strings, and the names and contents of files, but not where or how old they are."""
    result = hashlib.sha256()
    for item in inputs:
        if isinstance(item, str):
            result.update(item.encode() + b"\0")
            continue
        for file in sorted(item.rglob("*")) if item.is_dir() else [item]:
            if file.is_file():
                result.update(os.fsencode(file.relative_to(item.parent)) + b"\0")
                result.update(hashlib.sha256(file.read_bytes()).digest())
    return result.hexdigest()[:16]


def empty_directory(path: Path) -> Path:
    if path.exists():
        shutil.rmtree(path)
    path.mkdir(parents=True)
    return path


class Step:
    """A directory that counts only once it has been finished for exactly these inputs.

    The caller holds the lock.
    """

    def __init__(self, directory: Path, *inputs: str | Path) -> None:
        self.directory = directory
        self.key = digest(*inputs)
        self._finished = directory.with_name(f"{directory.name}.finished")
        self._started = directory.with_name(f"{directory.name}.started")

    def is_stale(self) -> bool:
        return not (
            self.directory.is_dir()
            and self._finished.exists()
            and self._finished.read_text() == self.key
        )

    @contextmanager
    def running(self) -> Iterator[None]:
        self.directory.mkdir(parents=True, exist_ok=True)
        self._finished.unlink(missing_ok=True)
        if self._started.exists():
            self._discard_interrupted_work()
        self._started.touch()
        try:
            yield
        except Failure:
            self._started.unlink()
            raise
        capture("sync", "--file-system", self.directory)
        self._started.unlink()
        self._finished.write_text(self.key)

    def _discard_interrupted_work(self) -> None:
        """make would take a half-written object for a fresh one. ccache refills the gap."""
        since = self._started.stat().st_mtime_ns
        for parent, _, names in os.walk(self.directory):
            for name in names:
                path = Path(parent, name)
                if path.lstat().st_ctime_ns >= since:
                    path.unlink()
