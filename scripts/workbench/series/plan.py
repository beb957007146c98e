# SPDX-License-Identifier: GPL-2.0
"""Reads series/*.toml, which deal the project's files out to patches."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from ..console import Failure
from . import places

PARTS = ("abstractions.toml", "module.toml", "selftests.toml", "documentation.toml")


@dataclass(frozen=True)
class Edit:
    """Replaces text that a file has exactly once. In `new`, `{old}` stands for that text."""

    file: str
    old: str
    new: str

    def apply(self, text: str, sender: str) -> str:
        if text.count(self.old) != 1:
            raise Failure(
                f"{self.file} has {self.old!r} {text.count(self.old)} times and not once: "
                "change that edit in series/"
            )
        new = self.new.replace("{old}", self.old).replace("{sender}", sender)
        return text.replace(self.old, new)


@dataclass(frozen=True)
class Patch:
    message: str
    sources: list[str]
    edits: list[Edit]


def load(sources: list[str], directory: Path = places.GLUE) -> list[Patch]:
    """A file goes to the first pattern that matches it."""
    unclaimed = list(sources)

    def claim(patterns: list[str]) -> list[str]:
        claimed = []
        for pattern in patterns:
            found = [source for source in unclaimed if _matches(source, pattern)]
            if not found:
                raise Failure(f"series/ asks for {pattern}, but no such file is left")
            unclaimed[:] = [source for source in unclaimed if source not in found]
            claimed += found
        return claimed

    patches = []
    for name in PARTS:
        part = _read(directory / name)
        try:
            claim(list(part.get("left_out", {})))
            for table in part["patch"]:
                edits = [Edit(**edit) for edit in table.get("edit", [])]
                patches.append(Patch(table["message"], claim(table.get("sources", [])), edits))
        except (KeyError, TypeError) as error:
            raise Failure(f"series/{name} has a missing or unknown key: {error}") from error
    if unclaimed:
        raise Failure(f"no patch claims {', '.join(unclaimed)}: add that to one in series/*.toml")
    return patches


def _matches(source: str, pattern: str) -> bool:
    """As in the shell, a `*` does not match a slash."""
    return PurePosixPath("/", source).match(f"/{pattern}")


def _read(file: Path) -> dict[str, Any]:
    import tomllib  # Only the build root is sure to have it.

    try:
        return tomllib.loads(file.read_text())
    except tomllib.TOMLDecodeError as error:
        raise Failure(f"series/{file.name} is not valid: {error}") from error
