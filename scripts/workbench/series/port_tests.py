# SPDX-License-Identifier: GPL-2.0
"""Fits the kselftests and their modules to the kernel's own Makefiles."""

from __future__ import annotations

from .places import FIXTURE, SELFTESTS
from .rules import Files, rewrite


def port(files: Files) -> None:
    makefile = f"{SELFTESTS}/Makefile"
    rewrite(files, makefile, r"^# Builds the kselftests(?s:.*?)^selftests := .*\n", "")
    rewrite(
        files,
        makefile,
        r"-Werror -isystem \S+ -I\$\(UAPI\) -I\.\./fixture",
        f"$(KHDR_INCLUDES) -I$(top_srcdir)/{FIXTURE}",
    )
    rewrite(files, makefile, r" \$\(UAPI\)/\*\.h", "")
    rewrite(files, makefile, r"\.\./fixture/", f"../../../../{FIXTURE}/")
    rewrite(files, makefile, r"\$\(selftests\)/lib\.mk", "../lib.mk")
    rewrite(files, makefile, r"\n\.PHONY: install_with_runner\n(?s:.*)", "")
    rewrite(
        files,
        f"{SELFTESTS}/*.h",
        r'^(#include "\w+\.h"\n)#include "(perf_addrinfo_lookup\.h)"\n',
        r"#include <linux/\2>\n\n\1",
    )
