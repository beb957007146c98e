# SPDX-License-Identifier: GPL-2.0
"""A git repository that has only those of the kernel's files that the series changes."""

from __future__ import annotations

import shutil
from collections.abc import Iterable
from pathlib import Path

from ..console import Failure, capture
from .plan import Made
from .sender import Sender

TRAILER = "Assisted-by: LLM"


class Repository:
    def __init__(self, directory: Path, base: Path, names: Iterable[str], sender: Sender) -> None:
        self._directory, self._sender = directory, sender
        directory.mkdir()
        for name in names:
            if (base / name).exists():
                (directory / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(base / name, directory / name)
        self._git("init", "--initial-branch=main")
        self._commit("The base")
        self._git("tag", "base")

    def start(self, needed: list[Path | Made]) -> None:
        """Goes back to the base, and adds the patches that the next mails will build on."""
        self._git("reset", "--hard", "base")
        for patch in needed:
            self.add(patch)
        self._git("tag", "--force", "start")

    def add(self, patch: Path | Made) -> None:
        if isinstance(patch, Made):
            self._make(patch)
            return
        try:
            self._git("am", patch)
        except Failure as failure:
            raise Failure(f"{patch.name} does not apply to this kernel.\n{failure}") from failure
        self._git("commit", "--amend", "--no-edit", "--reset-author", "--cleanup=verbatim")

    def write_mails(self, cover: str, first_number: int, destination: Path) -> list[Path]:
        """The first paragraph of `cover` is its subject. With no cover there is one patch."""
        # The commits' ids mean nothing outside this repository.
        options = ["--zero-commit", "--no-signature", "--abbrev=12"]
        options += [f"--start-number={first_number}", "--numbered" if cover else "--no-numbered"]
        if cover:
            description = self._directory / ".git/cover"
            description.write_text(cover)
            options += ["--cover-letter", "--cover-from-description=subject"]
            options += [f"--description-file={description}"]
        before = set(destination.glob("*.patch"))
        self._git("format-patch", *options, "-o", destination, "start")
        return sorted(set(destination.glob("*.patch")) - before)

    def _make(self, patch: Made) -> None:
        for place, file in patch.files.items():
            (self._directory / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, self._directory / place)
        for name, edit in patch.edits.items():
            file = self._directory / name
            if not file.exists():
                raise Failure(f"the kernel has no {name}: the series is made for Linux 7.3")
            file.write_text(edit.apply(name, file.read_text(), str(self._sender)))
        self._commit(patch.message)

    def _commit(self, message: str) -> None:
        self._git("add", "--all", "--force")
        self._git("commit", f"--message={message.strip()}\n\n{TRAILER}")

    def _git(self, *words: str | Path) -> str:
        who = ["-c", f"user.name={self._sender.name}", "-c", f"user.email={self._sender.email}"]
        where = ["--git-dir=.git", "--work-tree=.", "-c", "maintenance.auto=false"]
        return capture("git", *who, *where, *words, cwd=self._directory)
