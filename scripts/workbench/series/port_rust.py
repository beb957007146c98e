# SPDX-License-Identifier: GPL-2.0
"""Turns the one crate of the module into a part of the kernel crate and a driver."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from ..console import Failure, capture
from .places import ABSTRACTIONS, CRATE_ROOT, MODULE, TRACE_EVENT
from .rules import Files, rewrite, select

IN_KERNEL_CRATE = f"{ABSTRACTIONS}/*.rs"
IN_MODULE = f"{MODULE}/*.rs"
ROOT = f"{ABSTRACTIONS}/mod.rs"
PRIVATE_MODULE = re.compile(r'^(?:#\[path = "(.*)"\]\n)?mod (\w+);', re.MULTILINE)
INTRODUCTION = """\
//! Says what an address is, from any context, NMI included.
//!
//! Nothing here takes a lock or a reference to look at memory. A view borrows from an RCU read-side
//! critical section, and what it gives out is a copy of what was true a moment ago.
"""
# The kernel's bindings put the name of an enum before each of its values.
ENUMS = {
    "include/uapi/linux/perf_event.h": r"perf_addrinfo_\w+",
    "include/linux/memory.h": "memory_block_state",
    "include/linux/percpu_notifier.h": "pcpu_chunk_action",
}


def port(files: Files, read_header: Callable[[str], str]) -> None:
    _part_the_crates(files)
    _publish(files)
    _use_the_kernels_bindings(files, read_header)
    _link_to_headers(files)
    rewrite(files, IN_MODULE, r"^//! `make bench` .*\n", "")
    _reroute_imports(files)


def _part_the_crates(files: Files) -> None:
    rewrite(files, CRATE_ROOT, r"^#\[expect\(unsafe_code\)\]\n.*\nmod abstractions;\n", "")
    rewrite(files, CRATE_ROOT, r"deny\(unsafe_code\)", "forbid(unsafe_code)")
    lints = re.search(r"^//.*\n#!\[deny\(\n[^)]*\)\]\n", files[CRATE_ROOT], re.MULTILINE)
    if not lints:
        raise Failure("src/addrinfo.rs no longer denies a list of lints: change port_rust.py")
    rewrite(files, ROOT, r"(^//!.*\n)+", f"{INTRODUCTION}\n{lints[0]}")
    rewrite(files, ROOT, r"^mod bindings;\n", "")


def _publish(files: Files) -> None:
    """What the module could see becomes `pub`, unless it is in a private file."""
    paths = select(files, IN_KERNEL_CRATE)
    private = {
        str(PurePosixPath(path).with_name(file or f"{name}.rs"))
        for path in paths
        for file, name in PRIVATE_MODULE.findall(files[path])
    }
    for path in set(paths) - private:
        files[path] = files[path].replace("pub(crate)", "pub")


def _use_the_kernels_bindings(files: Files, read_header: Callable[[str], str]) -> None:
    rewrite(files, IN_KERNEL_CRATE, r"\baddrinfo_helper_", "addrinfo_")
    for header, name in ENUMS.items():
        enums = re.findall(rf"^enum ({name}) {{(.*?)^}}", read_header(header), re.M | re.S)
        if not enums:
            raise Failure(f"{header} has no enum {name}: change port_rust.py")
        for enum, body in enums:
            values = "|".join(re.findall(r"^\t([A-Z]\w+)", body, re.MULTILINE))
            rewrite(files, IN_KERNEL_CRATE, rf"(?<!`)\b({values})\b", rf"{enum}_\1")


def _link_to_headers(files: Files) -> None:
    def as_links(line: re.Match[str]) -> str:
        first, *others = paths = re.findall("`(.*?)`", line[2])
        if not others:
            return f"{line[1]} [`{first}`](srctree/{first})"
        return line[1] + "".join(f"\n//! - [`{Path(path).name}`](srctree/{path})" for path in paths)

    rewrite(files, IN_KERNEL_CRATE, r"`trace_event\.h` of this module", f"`{TRACE_EVENT}`")
    rewrite(files, IN_KERNEL_CRATE, r"`uapi/(\w+\.h)` of this module", r"`include/uapi/linux/\1`")
    rewrite(files, IN_KERNEL_CRATE, r"^(//! C headers?:) (.*)$", as_links)


def _reroute_imports(files: Files) -> None:
    """Takes the imports apart, changes their paths, and lays them out as the kernel does."""
    _rustfmt(files, "imports_granularity=Item")
    rewrite(files, IN_MODULE, r"\buse (crate::)?abstractions::", "use kernel::addrinfo::")
    rewrite(files, IN_KERNEL_CRATE, r"^( *use) ((super::)+bindings\b)", r"\1 crate::bindings")
    rewrite(files, IN_KERNEL_CRATE, r"^( *use) kernel::", r"\1 crate::")
    _rustfmt(files, "imports_granularity=Crate", "imports_layout=Vertical")
    rewrite(
        files, IN_KERNEL_CRATE, r"^( *)bindings,\n *bindings::(\w+),", r"\1bindings::{self, \2},"
    )
    rewrite(files, IN_KERNEL_CRATE, r"^( *)bindings,\n *bindings::{", r"\1bindings::{self,")
    _rustfmt(files, "imports_layout=Vertical")
    # An empty comment keeps rustfmt from joining the lines again.
    rewrite(
        files,
        "*.rs",
        r"^ *use [^;]*;",
        lambda use: re.sub(r"([\w*]),(?=\n *})|(}),(?=\n *})", r"\1\2, //", use[0]),
    )
    _rustfmt(files)


def _rustfmt(files: Files, *settings: str) -> None:
    with tempfile.TemporaryDirectory() as work:
        copies = {path: Path(work, path) for path in select(files, "*.rs")}
        for path, copy in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(files[path])
        config = ",".join(["skip_children=true", *settings])
        capture("rustfmt", "--edition=2021", f"--config={config}", *copies.values())
        files.update({path: copy.read_text() for path, copy in copies.items()})
