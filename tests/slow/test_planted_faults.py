# SPDX-License-Identifier: GPL-2.0
"""The torture test catches a classifier that lacks either of its two protections.

Each test changes a copy of the checkout. Delays in the reader widen the windows.
"""

import shutil

import pytest
from workbench import cache


def delay(microseconds):
    return f"kernel::time::delay::udelay(kernel::time::Delta::from_micros({microseconds}));"


CACHE_WORD = "        head.head().link()\n"
AROUND_THE_CACHE_WORD = (
    "rust/mm/slab/loads.rs",
    CACHE_WORD,
    f"{delay(200)} let word = {CACHE_WORD}; {delay(200)} word",
)
LABEL = "    fn cache_label(&self) -> CacheLabel {\n"
# Only these caches are destroyed.
IS_BRIEF = '(*label_of(self.cache)).name.starts_with(b"torture-brief")'
BEFORE_THE_NAME = (
    "rust/backend/patched/slab.rs",
    LABEL,
    f"{LABEL} if unsafe {{ {IS_BRIEF} }} {{ {delay(2000) * 3} }}",
)
NO_VALIDATION = ("rust/mm/slab/protocol.rs", "page.sequence(self.head) == self.sequence", "true")
NO_GRACE_PERIOD = ("patches/*-mm-slab-*.patch", "+\t\tsynchronize_rcu();\n", "+\t\tbarrier();\n")
NO_COUNTING = ("rust/backend/stock/page_frees.rs", "counter(head).map_or(0, rcu::load)", "0")
NO_CHECK_AT_LOAD = (
    "rust/backend/stock/check.rs",
    "page_frees::count(head) == before",
    "before != 0",
)


@pytest.fixture
def torture_with(kselftest, tmp_path):
    def run(changes, nmis, profile="default"):
        checkout = tmp_path / "checkout"
        shutil.copytree(cache.PROJECT, checkout, ignore=shutil.ignore_patterns(".git", "target"))
        for pattern, old, new in changes:
            (file,) = checkout.glob(pattern)
            assert file.read_text().count(old) == 1
            file.write_text(file.read_text().replace(old, new))
        return kselftest("torture", [f"ADDRINFO_NMIS={nmis}"], profile=profile, checkout=checkout)

    return run


def test_the_delays_alone_do_no_harm(torture_with):
    status, _, counts = torture_with([AROUND_THE_CACHE_WORD, BEFORE_THE_NAME], 20_000)
    assert (status, counts["wrong answers"]) == (0, 0)


@pytest.mark.parametrize(
    "changes",
    [[AROUND_THE_CACHE_WORD, NO_VALIDATION], [BEFORE_THE_NAME, NO_GRACE_PERIOD]],
    ids=["no validation", "no grace period"],
)
def test_a_missing_protection_is_caught(torture_with, changes):
    # The run ends at the first wrong answer.
    status, output, counts = torture_with(changes, 200_000)
    assert status != 0 and counts["wrong answers"] > 0
    assert "a slab that the address was not in" in output


def test_on_a_stock_kernel_the_delays_alone_do_no_harm(torture_with):
    status, _, counts = torture_with([AROUND_THE_CACHE_WORD], 10_000, "stock")
    assert (status, counts["wrong answers"]) == (0, 0)


def test_on_a_stock_kernel_not_counting_freed_pages_is_caught(torture_with):
    changes = [AROUND_THE_CACHE_WORD, NO_COUNTING, NO_CHECK_AT_LOAD]
    status, output, counts = torture_with(changes, 200_000, "stock")
    assert status != 0 and counts["wrong answers"] > 0
    assert "a slab that the address was not in" in output
