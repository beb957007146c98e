# SPDX-License-Identifier: GPL-2.0
"""Rewrites text by rules that fail when they no longer match."""

from __future__ import annotations

import re
from collections.abc import Callable
from fnmatch import fnmatchcase

from ..console import Failure

# The text of each file, by its path in the kernel tree.
Files = dict[str, str]


def select(files: Files, pattern: str) -> list[str]:
    """Here a `*` matches slashes too."""
    return [path for path in files if fnmatchcase(path, pattern)]


def rewrite(files: Files, where: str, old: str, new: str | Callable[[re.Match[str]], str]) -> None:
    """Replaces a regular expression, which must occur in some file that `where` selects."""
    total = 0
    for path in select(files, where):
        files[path], count = re.subn(old, new, files[path], flags=re.MULTILINE)
        total += count
    if not total:
        raise Failure(
            f"nothing in {where} matches '{old}' any more: "
            "change that rule in scripts/workbench/series"
        )
