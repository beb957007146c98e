# SPDX-License-Identifier: GPL-2.0
"""Fits the module's C to the kernel's own bindings, helpers and trace headers."""

from __future__ import annotations

import re

from .places import BINDINGS, HELPERS, TRACE_DEFINITION, TRACE_EVENT
from .rules import Files, rewrite

COLUMNS = 100
TAB = 8
INCLUDE_EVENT = "#include <trace/events/addrinfo.h>\n"
HELPER_PROTOTYPE = r"^\w[^\n(]*\baddrinfo_helper_\w+\([^;{]*\);\n"
HELPER_DEFINITION = r"^(\w[^\n(]*)\baddrinfo_helper_(\w+)\(([^;{]*)\)\n(?={)"


def port(files: Files) -> None:
    _port_bindings(files)
    _port_tracepoint(files)
    rewrite(files, f"{HELPERS}/*", r'^#include "helpers\.h"\n\n', "")
    rewrite(files, f"{HELPERS}/*", r'"(\w+)_helpers\.h"', r'"../../bindings/addrinfo/\1.h"')
    rewrite(files, f"{HELPERS}/*", HELPER_DEFINITION, _as_rust_helper)


def _port_bindings(files: Files) -> None:
    common = f"{BINDINGS}/common.h"
    rewrite(files, common, r"The input to bindgen\..*", "What kernel::addrinfo needs of bindgen.")
    rewrite(files, common, r'"\.\./uapi/(\w+\.h)"', r"<uapi/linux/\1>")
    rewrite(files, common, r'^#include "helpers\.h"\n', "")
    rewrite(files, common, r'"arch/(\w+)_helpers\.h"', r'"\1.h"')
    # bindgen reads the helpers themselves.
    rewrite(files, f"{BINDINGS}/*", rf"({HELPER_PROTOTYPE})+\n", "")


def _port_tracepoint(files: Files) -> None:
    """The definition is built into the kernel, and the function that fires it is a helper."""
    rewrite(files, TRACE_EVENT, r'"trace_names\.h"', "<trace/misc/addrinfo.h>")
    rewrite(files, TRACE_EVENT, r"^#undef TRACE_INCLUDE_PATH\n(#define TRACE_INCLUDE_.*\n)+", "")
    rewrite(files, "include/trace/misc/*", r"trace_event\.h defines", "The event defines")

    rewrite(files, TRACE_DEFINITION, r'^#include <linux/sched\.h>\n\n#include "helpers\.h"\n', "")
    export = "\nEXPORT_TRACEPOINT_SYMBOL_GPL(sample);\n"
    rewrite(files, TRACE_DEFINITION, r'^#include "trace_event\.h"\n(?s:.*)', INCLUDE_EVENT + export)
    rewrite(
        files,
        f"{HELPERS}/trace.c",
        r'^/\*\n(?s:.*)#include "trace_event\.h"\n',
        f"\n#include <linux/sched.h>\n{INCLUDE_EVENT}",
    )


def _as_rust_helper(definition: re.Match[str]) -> str:
    result, name = f"__rust_helper {definition[1]}", f"rust_helper_addrinfo_{definition[2]}("
    parameters = " ".join(definition[3].split()) + ")"
    if len(result + name + parameters) <= COLUMNS:
        return f"{result}{name}{parameters}\n"

    tabs, spaces = divmod(len(name), TAB)
    # Not at the commas of a parameter that is itself a function.
    first, *others = re.split(r"(?<=,) (?![^(]*\),)", parameters)
    lines = [name + first]
    for parameter in others:
        if len(f"{lines[-1]} {parameter}".expandtabs(TAB)) <= COLUMNS:
            lines[-1] += f" {parameter}"
        else:
            lines.append("\t" * tabs + " " * spaces + parameter)
    return "\n".join([result.rstrip(), *lines, ""])
