# SPDX-License-Identifier: GPL-2.0
"""Takes out of the shared files what is there for a kernel without the patches."""

from __future__ import annotations

import re

from ..console import Failure
from .rules import Files, rewrite

# Such conditionals are never nested.
LINES = r"(?:(?!#else|#endif).*\n)*"


def remove(files: Files) -> None:
    rewrite(files, "*.rs", r"^#\[cfg\(stock\)\]\n.*;\n", "")
    rewrite(files, "*.rs", r"^ *#\[(cfg\(not\(stock\)\)|cfg_attr\(stock, .*\))\]\n", "")
    rewrite(files, "*.rs", r"^use (\w+::(\w+)) as DeviceFile;((?s:.*))DeviceFile", r"use \1;\3\2")
    rewrite(files, "*.rs", r" For a kernel without the patches, .*", "")

    rewrite(files, "*.[ch]", r"^(\t|#define )NEEDS_PATCHES\(.*\n", "")
    rewrite(
        files, "*.[ch]", rf"^#ifdef ADDRINFO_STOCK\n{LINES}(?:#else\n({LINES}))?#endif\n", r"\1"
    )
    rewrite(files, "*.[ch]", rf"^#ifndef ADDRINFO_STOCK\n({LINES})#endif\n", r"\1")
    rewrite(files, "*.h", r'^\n#include "perf_addrinfo_records\.h"\n', "")
    rewrite(files, "*Makefile", r"^\nifn?def \w+\ninclude .*stock/.*\nendif\n", "")

    for path, text in files.items():
        if left := re.search(r"(?i).*(\b|_)stock\b.*", text):
            raise Failure(f"{path} would be mailed with '{left[0]}': change without_stock.py")
