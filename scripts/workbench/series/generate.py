# SPDX-License-Identifier: GPL-2.0
"""Commits patches/ and the project's sources in order, and writes the commits out as mails."""

from __future__ import annotations

import tempfile
from pathlib import Path

from .. import cache, source
from ..cache import PROJECT
from ..console import Failure
from . import cover, places, plan, port_c, port_rust, port_tests, staging, without_stock
from .repository import Repository
from .rules import Files
from .sender import Sender

# For a series that is only built.
NOBODY = Sender("workbench", "workbench@example.org")


def write_mails(base: Path, sender: Sender, destination: Path) -> list[Path]:
    """The cover letter, and then the patches. `destination` is empty."""
    if source.has_series(base):
        raise Failure("the tree that LINUX names has the patches already: give one without")
    planned = plan.load(places.sources())
    letter = cover.write(base)
    touched = {patch: source.touched_by(patch) for patch in source.series()}
    for_tools = [patch for patch, names in touched.items() if names[0].startswith("tools/")]
    existing = {name for names in touched.values() for name in names}
    existing |= {edit.file for patch in planned for edit in patch.edits}

    with tempfile.TemporaryDirectory() as work:
        repository = Repository(Path(work, "linux"), base, existing, sender)
        for patch in touched:
            if patch not in for_tools:
                repository.apply(patch)
        _commit_sources(repository, planned, sender)
        for patch in for_tools:
            repository.apply(patch)
        return repository.write_mails(letter, destination)


def prepare_tree() -> cache.Step:
    """The kernel's source with the whole series applied. The caller holds the cache's lock."""
    base, key = source.base()
    inputs = [places.GLUE, Path(__file__).parent, source.PATCHES]
    inputs += [PROJECT / name for name in places.sources()]
    step = cache.Step(cache.location() / "linux-series", key, *inputs)
    if step.is_stale():
        with step.running(), tempfile.TemporaryDirectory() as work:
            _cover, *patches = write_mails(base, NOBODY, Path(work))
            source.copy_patched(base, patches, step.directory)
    return step


def _commit_sources(repository: Repository, planned: list[plan.Patch], sender: Sender) -> None:
    final: Files = {
        place: (PROJECT / name).read_text()
        for patch in planned
        for name in patch.sources
        for place in places.of(name)
    }
    without_stock.remove(final)
    port_rust.port(final, repository.read)
    port_c.port(final)
    port_tests.port(final)

    arrived: set[str] = set()
    for patch in planned:
        arrived.update(place for name in patch.sources for place in places.of(name))
        files = staging.stage(final, arrived)
        for edit in patch.edits:
            files[edit.file] = edit.apply(
                files.get(edit.file) or repository.read(edit.file), str(sender)
            )
        repository.commit(patch.message, files)
