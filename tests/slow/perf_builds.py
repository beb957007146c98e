# SPDX-License-Identifier: GPL-2.0
"""perf with and without the patches, to be compared."""

from workbench import cache, products, source

# The sanitizer makes GCC warn about code that the patches do not touch.
SANITIZED = ["EXTRA_CFLAGS=-fsanitize=address -DREFCNT_CHECKING=1", "DEBUG=1", "WERROR=0"]


def build(*, patched, sanitized=False):
    """Returns the program, and the directory of its source."""
    name = "perf" + ("" if patched else "-unpatched") + ("-asan" if sanitized else "")
    with cache.locked():
        tree = source.prepare() if patched else source.prepare_unpatched()
        step = products.build_perf(tree, name, *(SANITIZED if sanitized else []))
    return step.directory / "out/bin/perf", tree.directory / "tools/perf"
