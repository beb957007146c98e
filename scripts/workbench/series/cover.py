# SPDX-License-Identifier: GPL-2.0
"""Fills in a cover letter with the output and the figures that the manual has."""

from __future__ import annotations

import re
import subprocess
from pathlib import Path

from .. import sandbox, source
from ..cache import PROJECT
from ..console import Failure
from .plan import GLUE, Posting

INDENT = "  "


def write(posting: Posting, base: Path) -> str:
    """`{{table PAGE#HEADING}}` and `{{console PAGE#HEADING}}` quote the first such block there."""

    def quote(match: re.Match[str]) -> str:
        lines = QUOTERS[match[1]](_section(match[2], match[3]))
        if not lines:
            raise Failure(f"docs/{match[2]} has no {match[1]} under '{match[3]}' for the cover")
        return "\n".join((INDENT + line).rstrip() for line in lines)

    _licence, _, template = (GLUE / posting.cover).read_text().partition("\n")
    text = re.sub(r"{{(table|console) (\S+)#(.*)}}", quote, template.lstrip())
    text = text.replace("{{base}}", _describe(base, is_alone=not posting.needs))
    # git declares the cover's character set only if a commit needs one.
    if odd := re.search(r".*({{|[^\x00-\x7f]).*", text):
        raise Failure(f"the cover letter has a placeholder left, or is not ASCII: {odd[0]}")
    return text


def _section(page: str, heading: str) -> str:
    text = (PROJECT / "docs" / page).read_text()
    found = re.search(rf"^##+ {re.escape(heading)}\n(.*?)(?=^##+ |\Z)", text, re.M | re.S)
    return found[1] if found else ""


def _console(section: str) -> list[str]:
    block = re.search(r"^```console\n(.*?)^```", section, re.M | re.S)
    return block[1].splitlines() if block else []


def _table(section: str) -> list[str]:
    """In columns of plain text, without the project's own targets."""
    block = re.search(r"(^\|.*\n)+", section, re.MULTILINE)
    if not block:
        return []
    head, _rule, *body = (line.replace("`", "").split("|")[1:-1] for line in block[0].splitlines())
    columns = [[cell.strip() for cell in column] for column in zip(head, *body)]
    labels, *figures = (column for column in columns if column[0] != "target")
    padded = [[cell.ljust(max(map(len, labels))) for cell in labels]]
    padded += [[cell.rjust(max(map(len, column))) for cell in column] for column in figures]
    return ["  ".join(row) for row in zip(*padded)]


QUOTERS = {"console": _console, "table": _table}


def _describe(base: Path, *, is_alone: bool) -> str:
    fields = r"^(?:VERSION|PATCHLEVEL|SUBLEVEL|EXTRAVERSION) = *(.*)$"
    *numbers, extra = re.findall(fields, (base / "Makefile").read_text(), re.MULTILINE)
    version = f"The series applies to Linux {'.'.join(numbers)}{extra}"
    if not is_alone:
        return f"{version}, on top of what is named above."
    if not sandbox.user_tree():
        return f"{version}, as Debian's {source.PACKAGE} has it."
    git = ["git", "-c", "safe.directory=*", f"--git-dir={base}/.git", "rev-parse", "HEAD"]
    head = subprocess.run(git, capture_output=True, text=True, check=False)
    return f"{version}." + ("" if head.returncode else f"\n\nbase-commit: {head.stdout.strip()}")
