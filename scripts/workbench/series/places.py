# SPDX-License-Identifier: GPL-2.0
"""Says where in the kernel tree each of the project's files goes."""

from __future__ import annotations

import re

from ..cache import PROJECT
from ..console import Failure

GLUE = PROJECT / "series"
SOURCE_DIRECTORIES = ("rust", "src", "uapi", "tests/selftests", "tests/fixture", "series/tree")

ABSTRACTIONS = "rust/kernel/addrinfo"
BINDINGS = "rust/bindings/addrinfo"
HELPERS = "rust/helpers/addrinfo"
MODULE = "drivers/perf/addrinfo"
CRATE_ROOT = f"{MODULE}/perf_addrinfo.rs"
TRACE_EVENT = "include/trace/events/addrinfo.h"
TRACE_DEFINITION = "kernel/events/addrinfo_trace.c"
FIXTURE = "lib/test_perf_addrinfo"
SELFTESTS = "tools/testing/selftests/perf_addrinfo"

# The first match counts. A file with two places is divided between them.
PLACES = {
    r"rust/bindings\.h": [f"{BINDINGS}/common.h"],
    r"rust/helpers\.c": [f"{HELPERS}/common.c"],
    r"rust/arch/(\w+)_helpers\.h": [rf"{BINDINGS}/\1.h"],
    r"rust/arch/(\w+)_helpers\.c": [rf"{HELPERS}/\1.c"],
    r"rust/trace\.c": [TRACE_DEFINITION, f"{HELPERS}/trace.c"],
    r"rust/trace_event\.h": [TRACE_EVENT],
    r"rust/trace_names\.h": ["include/trace/misc/addrinfo.h"],
    r"rust/(.+\.rs)": [rf"{ABSTRACTIONS}/\1"],
    r"src/addrinfo\.rs": [CRATE_ROOT],
    r"src/(.+\.rs)": [rf"{MODULE}/\1"],
    r"uapi/(\w+\.h)": [r"include/uapi/linux/\1"],
    r"tests/fixture/Kbuild": [f"{FIXTURE}/Makefile"],
    r"tests/fixture/(.+\.[chS])": [rf"{FIXTURE}/\1"],
    r"tests/selftests/(.+)": [rf"{SELFTESTS}/\1"],
    r"series/tree/(.+)": [r"\1"],
}
BUILT = re.compile(r".*(\.(o|ko|mod|mod\.c|cmd|d|order|symvers)|_generated\.rs)")


def sources() -> list[str]:
    """The files that some patch has to claim, without what a build in place leaves among them."""
    paths = (path for name in SOURCE_DIRECTORIES for path in (PROJECT / name).rglob("*"))
    return sorted(
        str(path.relative_to(PROJECT))
        for path in paths
        if path.is_file() and not BUILT.fullmatch(path.name)
        if not path.with_name(f"{path.name}.c").exists()
    )


def of(source: str) -> list[str]:
    for pattern, places in PLACES.items():
        if match := re.fullmatch(pattern, source):
            return [match.expand(place) for place in places]
    raise Failure(f"{source} has no place in the kernel: add one to series/places.py")
