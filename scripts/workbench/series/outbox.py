# SPDX-License-Identifier: GPL-2.0
"""Replaces the last series in a directory, and leaves alone whatever else is there."""

from __future__ import annotations

import shutil
from pathlib import Path

from .. import cache
from ..console import Failure

# The digest of each file as it was written, which covers its name too.
RECORD = ".series"


def deliver(mails: list[Path], directory: Path) -> None:
    record = directory / RECORD
    written = record.read_text(errors="replace").split() if record.exists() else []
    present = {path.name: path for path in directory.glob("*.patch")}
    ours = [name for name, path in present.items() if cache.digest(path) in written]
    if in_the_way := [mail.name for mail in mails if mail.name in present.keys() - ours]:
        raise Failure(
            f"{in_the_way[0]} was changed, or is not from 'make series': "
            "move it away, or set SERIES_DIR to another directory"
        )

    digests = [cache.digest(mail) for mail in mails]
    # Both series are on record while the one replaces the other.
    record.write_text("\n".join([*written, *digests]) + "\n")
    for name in ours:
        present[name].unlink()
    for mail in mails:
        shutil.copyfile(mail, directory / mail.name)
    record.write_text("\n".join(digests) + "\n")
