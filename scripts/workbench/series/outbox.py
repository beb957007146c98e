# SPDX-License-Identifier: GPL-2.0
"""Replaces the last series in a directory, and leaves alone whatever else is there."""

from __future__ import annotations

import shutil
from pathlib import Path

from .. import cache
from ..console import Failure

# The digest of each file as it was written, which covers its name too.
RECORD = ".series"


def deliver(made: Path, directory: Path) -> None:
    """Copies the mails under `made` to the same places under `directory`."""
    record = directory / RECORD
    written = record.read_text(errors="replace").split() if record.exists() else []
    mails = {directory / mail.relative_to(made): mail for mail in sorted(made.rglob("*.patch"))}
    # Only these are looked into, since `directory` may have a whole kernel tree in it.
    places = {directory, *(place.parent for place in mails)}
    present = {path for place in places for path in place.glob("*.patch")}
    ours = {path for path in present if cache.digest(path) in written}
    if in_the_way := [place for place in mails if place in present - ours]:
        raise Failure(
            f"{in_the_way[0].relative_to(directory)} was changed, or is not from 'make series': "
            "move it away, or set SERIES_DIR to another directory"
        )

    digests = [cache.digest(mail) for mail in mails.values()]
    # Both series are on record while the one replaces the other.
    record.write_text("\n".join([*written, *digests]) + "\n")
    for path in ours:
        path.unlink()
    for place, mail in mails.items():
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(mail, place)
    record.write_text("\n".join(digests) + "\n")
