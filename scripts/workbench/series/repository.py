# SPDX-License-Identifier: GPL-2.0
"""A git repository that has only those of the kernel's files that the series changes."""

from __future__ import annotations

import shutil
from collections.abc import Iterable
from pathlib import Path

from ..console import Failure, capture
from .rules import Files
from .sender import Sender

TRAILER = "Assisted-by: LLM"


class Repository:
    def __init__(self, directory: Path, base: Path, names: Iterable[str], sender: Sender) -> None:
        self._directory, self._base, self._sender = directory, base, sender
        directory.mkdir()
        for name in names:
            if (base / name).exists():
                (directory / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(base / name, directory / name)
        self._git("init", "--initial-branch=main")
        self.commit("The base", {})
        self._git("tag", "base")

    def read(self, name: str) -> str:
        for top in self._directory, self._base:
            if (top / name).exists():
                return (top / name).read_text()
        raise Failure(f"the kernel has no {name}: the series is made for Linux 7.3")

    def apply(self, patch: Path) -> None:
        try:
            self._git("am", patch)
        except Failure as failure:
            raise Failure(f"{patch.name} does not apply to this kernel.\n{failure}") from failure
        self._git("commit", "--amend", "--no-edit", "--reset-author", "--cleanup=verbatim")

    def commit(self, message: str, files: Files) -> None:
        for name, text in files.items():
            (self._directory / name).parent.mkdir(parents=True, exist_ok=True)
            (self._directory / name).write_text(text)
        self._git("add", "--all", "--force")
        self._git("commit", f"--message={message.strip()}\n\n{TRAILER}")

    def write_mails(self, cover: str, destination: Path) -> list[Path]:
        """The first paragraph of `cover` is its subject."""
        description = self._directory / ".git/cover"
        description.write_text(cover)
        options = ["--cover-letter", "--cover-from-description=subject"]
        # The commits' ids mean nothing outside this repository.
        options += [f"--description-file={description}", "--zero-commit", "--no-signature"]
        self._git("format-patch", *options, "--abbrev=12", "-o", destination, "base")
        return sorted(destination.iterdir())

    def _git(self, *words: str | Path) -> str:
        who = ["-c", f"user.name={self._sender.name}", "-c", f"user.email={self._sender.email}"]
        where = ["--git-dir=.git", "--work-tree=.", "-c", "maintenance.auto=false"]
        return capture("git", *who, *where, *words, cwd=self._directory)
