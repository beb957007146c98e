# SPDX-License-Identifier: GPL-2.0
"""Commits each posting on top of what it needs, and writes the commits out as mails."""

from __future__ import annotations

import tempfile
from pathlib import Path

from .. import cache, source
from ..console import Failure
from . import cover, plan
from .plan import Made
from .repository import Repository
from .sender import Sender

# For a series that is only built.
NOBODY = Sender("workbench", "workbench@example.org")


def write_mails(base: Path, sender: Sender, destination: Path) -> list[Path]:
    """Returns them in an order in which all of the patches apply. `destination` is empty."""
    if source.has_series(base):
        raise Failure("the tree that LINUX names has the patches already: give one without")
    postings = {posting.directory: posting for posting in plan.load()}
    existing = {
        name
        for posting in postings.values()
        for patch in posting.patches
        for name in (patch.edits if isinstance(patch, Made) else source.touched_by(patch))
    }

    mails = []
    with tempfile.TemporaryDirectory() as work:
        repository = Repository(Path(work, "linux"), base, existing, sender)
        for posting in postings.values():
            needed = [patch for name in posting.needs for patch in postings[name].patches]
            letter = cover.write(posting, base) if posting.cover else ""
            groups = [posting.patches] if letter else [[patch] for patch in posting.patches]
            for number, patches in enumerate(groups, 1):
                repository.start(needed)
                for patch in patches:
                    repository.add(patch)
                mails += repository.write_mails(letter, number, destination / posting.directory)
    return mails


def patches_among(mails: list[Path]) -> list[Path]:
    return [mail for mail in mails if mail.name != "0000-cover-letter.patch"]


def prepare_tree() -> cache.Step:
    """The kernel's source with every posting applied. The caller holds the cache's lock."""
    base, key = source.base()
    made = (patch for posting in plan.load() for patch in posting.patches)
    copied = [file for patch in made if isinstance(patch, Made) for file in patch.files.values()]
    inputs = [plan.GLUE, Path(__file__).parent, source.PATCHES, *copied]
    step = cache.Step(cache.location() / "linux-series", key, *inputs)
    if step.is_stale():
        with step.running(), tempfile.TemporaryDirectory() as work:
            mails = write_mails(base, NOBODY, Path(work))
            source.copy_patched(base, patches_among(mails), step.directory)
    return step
