# SPDX-License-Identifier: GPL-2.0
"""One table defines the types, kinds and flags, and every copy is what it gives."""

import pytest
from workbench import cache, kinds, source
from workbench.console import Failure


@pytest.fixture(scope="module")
def linux():
    with cache.locked():
        return source.prepare().directory


def stale(groups, linux):
    return [file for file, text in kinds.copies(groups, linux).items() if file.read_text() != text]


def test_no_copy_is_stale(linux):
    assert stale(kinds.load(), linux) == [], "run scripts/kinds"


def test_a_new_kind_reaches_every_copy(linux, tmp_path):
    text = kinds.TABLE.read_text().replace(
        "\n\nflag", "\ndma_buffer | | For DMA | linear |\n\nflag"
    )
    # As an editor on Windows would save it.
    (tmp_path / "kinds.txt").write_text(text, encoding="utf-8-sig", newline="\r\n")
    groups = kinds.load(tmp_path / "kinds.txt")
    copies = kinds.copies(groups, linux)
    assert len(stale(groups, linux)) == len(copies) == 8
    assert "DmaBuffer = 33" in copies[cache.PROJECT / "rust/abi/kinds.rs"]
    assert "_KIND_DMA_BUFFER\t\t= 33,\n" in copies[linux / "include/uapi/linux/perf_event.h"]


def test_a_short_row_is_named(tmp_path):
    (tmp_path / "kinds.txt").write_text("type | note | meaning\nslab | A slab\n")
    with pytest.raises(Failure, match="'slab' needs a plain name and 3 cells"):
        kinds.load(tmp_path / "kinds.txt")
