# SPDX-License-Identifier: GPL-2.0
"""The person who will send the series, and so is its author and its maintainer."""

from __future__ import annotations

import re
import subprocess
from dataclasses import dataclass

from .. import host
from ..cache import PROJECT
from ..console import Failure


@dataclass(frozen=True)
class Sender:
    name: str
    email: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[^<>]*\w[^<>]*", self.name) or not self.name.isprintable():
            raise Failure(f"{self.name!r} cannot be the name in a mail: change git's user.name")
        if not re.fullmatch(r"[^\s<>@]+@[^\s<>@]+", self.email) or not self.email.isprintable():
            raise Failure(f"{self.email!r} is not a mail address: change git's user.email")

    def __str__(self) -> str:
        """As in MAINTAINERS, which quotes a name that has punctuation."""
        if re.fullmatch(r"[\w -]+", self.name):
            return f"{self.name} <{self.email}>"
        escaped = re.sub(r'["\\]', r"\\\g<0>", self.name)
        return f'"{escaped}" <{self.email}>'


def configured(key: str) -> str:
    """Asks the host's git, since the build root has another home directory."""
    host.require_program("git", "git")
    command = ["git", "-C", str(PROJECT), "config", "--get", key]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    value = done.stdout.decode(errors="surrogateescape").strip()
    if not value:
        raise Failure(f"the series needs a sender: run 'git config --global {key} ...'")
    return value
