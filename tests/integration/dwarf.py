# SPDX-License-Identifier: GPL-2.0
"""Run by drgn's Python: checks rows of addrinfo against the DWARF of a vmlinux.

The rows come as a JSON list on standard input. It prints a line for each that is wrong. A row may
have `truth`, a list of what its object may really be, in the words of tests/fields/sites.txt.
"""

import functools
import json
import re
import sys

import drgn

prog = drgn.Program(drgn.host_platform)
prog.extra_module("vmlinux", create=True).try_file(sys.argv[1], force=True)

HEADERS = {"ethhdr", "iphdr", "tcphdr", "udphdr"}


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


@functools.cache
def named(name):
    return prog.type(name)


def layers(ty, offset):
    """Each type that holds the byte, with the offset in that."""
    ty = bare(ty)
    yield ty, offset
    if ty.kind == drgn.TypeKind.ARRAY and (size := drgn.sizeof(ty.type)):
        yield from layers(ty.type, offset % size)
    elif ty.kind in (drgn.TypeKind.STRUCT, drgn.TypeKind.UNION):
        for place, member in enumerate(ty.members, 1):
            within, inner = offset - member.bit_offset // 8, bare(member.type)
            is_open = inner.kind == drgn.TypeKind.ARRAY and not inner.length
            size = 0 if is_open else drgn.sizeof(inner)
            if 0 <= within < size or (within >= 0 and is_open and place == len(ty.members)):
                yield from layers(inner, within)


def holds(whole, row):
    """Whether an object or a variable of this type has what the row says where it says."""
    found = list(layers(whole, row["offset"]))
    if "struct" not in row:
        return any(ty.kind == drgn.TypeKind.INT and ty.size == 1 for ty, _ in found)
    inner, offset = bare(named(row["struct"])), row.get("struct_offset", row["offset"])
    structs = [(ty.tag, ty.size, at) for ty, at in found if ty.kind == inner.kind]
    # A control block is cast to the struct of whoever owns it.
    is_storage = any(ty.type_name() == "char [48]" for ty, _ in found)
    if "[]" in row.get("field", ""):
        return any((tag, size) == (inner.tag, inner.size) for tag, size, _ in structs)
    return (inner.tag, inner.size, offset) in structs or is_storage


def is_true(truth, row):
    if truth == "bytes":
        return "struct" not in row
    if truth == "packet":
        info = named("struct skb_shared_info")
        within = row["offset"] - (row["size"] - drgn.sizeof(info))
        if within >= 0:
            return holds(info, {**row, "struct_offset": row.get("struct_offset"), "offset": within})
        return row.get("struct", "struct iphdr").removeprefix("struct ") in HEADERS
    whole = named("struct " + truth.removesuffix("[]"))
    return holds(prog.array_type(whole, None) if truth.endswith("[]") else whole, row)


def check(row):
    if "truth" in row:
        assert any(is_true(truth, row) for truth in row["truth"]), f"it is in {row['truth']}"
    if "field" not in row or "[]" in row["field"]:
        return
    name, dot, path = row["field"].partition(".")
    ty, offset = named(name), row.get("struct_offset", row.get("offset"))
    if "symbol" in row and "namesake" not in row:
        declared = prog[row["symbol"]].type_
        assert holds(declared, row), f"it is a {declared.type_name()}"
    elif "size" in row:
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
        where = f"{row.get('symbol') or row.get('name')}+{row.get('offset')}"
        functions = [each["function"] for each in row.get("functions", [])]
        print(f"{row.get('field') or row.get('struct')} for {where} in {functions}: {error}")
