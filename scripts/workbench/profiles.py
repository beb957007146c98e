# SPDX-License-Identifier: GPL-2.0
"""Reads virtme-ng.toml."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .cache import PROJECT
from .console import Failure

FILE = PROJECT / "virtme-ng.toml"


@dataclass(frozen=True)
class Boot:
    append: str = ""
    nodes: int = 1
    oracle: bool = True


@dataclass(frozen=True)
class Profile:
    name: str
    config: list[str]
    cpus: int
    memory: str
    append: str
    test_boots: list[Boot]

    def wanted_config(self) -> str:
        try:
            return "".join((PROJECT / fragment).read_text() + "\n" for fragment in self.config)
        except OSError as error:
            raise Failure(f"profile '{self.name}' names a bad config fragment: {error}") from error


def load_all(file: Path = FILE) -> dict[str, Profile]:
    import tomllib  # Only the build root is sure to have it.

    try:
        tables = tomllib.loads(file.read_text(encoding="utf-8-sig"))["profile"]
        for table in tables.values():
            table["test_boots"] = [Boot(**boot) for boot in table["test_boots"]]
        return {name: Profile(name=name, **table) for name, table in tables.items()}
    except (tomllib.TOMLDecodeError, KeyError, TypeError) as error:
        raise Failure(f"{file.name} is not valid: {error}") from error


def load(name: str) -> Profile:
    profiles = load_all()
    if name not in profiles:
        raise Failure(f"no profile '{name}' in {FILE.name}, which has: {', '.join(profiles)}")
    return profiles[name]
