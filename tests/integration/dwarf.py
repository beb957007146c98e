# SPDX-License-Identifier: GPL-2.0
"""Run by drgn's Python: checks rows of addrinfo against the DWARF of a vmlinux.

The rows come as a JSON list on standard input. It prints a line for each that is wrong.
"""

import json
import re
import sys

import drgn

prog = drgn.Program(drgn.host_platform)
prog.extra_module("vmlinux", create=True).try_file(sys.argv[1], force=True)


def alternatives(path):
    """Expands the braces, innermost first."""
    choice = re.search(r"\{([^{}]*)\}", path)
    if not choice:
        return {path}
    before, after = path[: choice.start()], path[choice.end() :]
    return {each for one in choice[1].split("|") for each in alternatives(before + one + after)}


def bare(ty):
    while ty.kind == drgn.TypeKind.TYPEDEF:
        ty = ty.type
    return ty


def bytes_of(ty, path):
    bit, bits = 0, None
    for name, index in re.findall(r"\.(\w+)|\[(\d+)\]", path):
        if name:
            member = bare(ty).member(name)
            ty, bit, bits = member.type, bit + member.bit_offset, member.bit_field_size
        else:
            # BTF has an array of arrays as one long array.
            ty, length = bare(ty), 1
            while ty.kind == drgn.TypeKind.ARRAY:
                ty, length = ty.type, length * (ty.length or 0)
            assert not length or int(index) < length, "it is out of bounds"
            bit += 8 * int(index) * drgn.sizeof(ty)
    return range(bit // 8, (bit + (bits or 8 * drgn.sizeof(ty)) + 7) // 8)


def check(row):
    name, dot, path = row["field"].partition(".")
    ty, offset = prog.type(name), row["offset"]
    if "symbol" in row:
        declared = prog[row["symbol"]].type_
        while bare(declared).kind == drgn.TypeKind.ARRAY:
            declared = bare(declared).type
            offset %= drgn.sizeof(declared)
        ty, named = bare(declared), bare(ty)
        assert (ty.tag, ty.size) == (named.tag, named.size), f"it is a {declared.type_name()}"
    else:
        # A trailing array may be cut short, as that of struct kmem_cache is.
        last = bare(ty).members[-1]
        is_array = bare(last.type).kind == drgn.TypeKind.ARRAY
        assert (last.offset if is_array else drgn.sizeof(ty)) <= row["size"], "it does not fit"
    for one in alternatives(path):
        place = bytes_of(ty, dot + one)
        assert offset in place, f"{one} is at {place}"


for row in json.load(sys.stdin):
    try:
        check(row)
    except (AssertionError, LookupError) as error:
        print(f"{row['field']} for {row.get('symbol') or row.get('name')}+{row['offset']}: {error}")
