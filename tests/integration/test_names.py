# SPDX-License-Identifier: GPL-2.0
"""The UAPI header defines the types, flags and kinds. The command and the manual must agree.

The module and perf are checked against it as they compile.
"""

import re

import pytest
from workbench import cache, source


def defined(enum, prefix):
    """The names in an enum of the header, in order, as tools spell them."""
    patch = next(p for p in source.series() if "+++ b/include/uapi/" in p.read_text()).read_text()
    body = re.search(rf"\+enum {enum} {{(.*?)}};", patch, re.DOTALL)[1]
    return [name.lower() for name in re.findall(rf"{prefix}(\w+)\s*=", body)]


@pytest.mark.parametrize(
    ("table", "enum", "prefix"),
    [
        ("TYPES", "perf_addrinfo_type", "PERF_ADDRINFO_"),
        ("FLAGS", "perf_addrinfo_flag", "PERF_ADDRINFO_FLAG_"),
        ("KINDS", "perf_addrinfo_kind", "PERF_ADDRINFO_KIND_"),
    ],
)
def test_the_command_has_the_names_in_order(table, enum, prefix):
    code = (cache.PROJECT / "tools/src/record.rs").read_text()
    listed = re.search(rf"const {table}: .*? = &\[(.*?)\];", code, re.DOTALL)[1]
    assert re.findall(r'"(\w+)"', listed) == defined(enum, prefix) != []


def test_the_tracepoint_has_every_name():
    table = (cache.PROJECT / "rust/trace_names.h").read_text()
    enums = [("type", ""), ("kind", "KIND_"), ("flag", "FLAG_")]
    wanted = [
        (f"{prefix}{name.upper()}", name)
        for enum, prefix in enums
        for name in defined(f"perf_addrinfo_{enum}", f"PERF_ADDRINFO_{prefix}")
    ]
    assert re.findall(r'\(PERF_ADDRINFO_(\w+), "(\w+)"\)', table) == wanted


def test_the_manual_has_each_kind_with_its_number():
    manual = (cache.PROJECT / "docs/kinds.md").read_text()
    rows = {(int(number), kind) for kind, number in re.findall(r"`(\w+)` \((\d+)\)", manual)}
    assert rows == set(enumerate(defined("perf_addrinfo_kind", "PERF_ADDRINFO_KIND_")))
