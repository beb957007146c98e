# SPDX-License-Identifier: GPL-2.0
"""The types that `addrinfo report` infers, in a toy kernel whose source says what is right."""

import gzip
import lzma
import re
import struct
import subprocess

import pytest
import toy_kernel
from perf_data import CREDITED, DECODED, LOST, MERGED, READ, SLAB, Sample, write_with_callers

OBJECT_START = 0xFFFF888003A1C000
NONE, TEXT, DATA, OBJECT = 0, 4, 23, 30
ERRORS = "struct device.errors"
# The offsets and the size of struct device.
OF_ERRORS, OF_LOCK, DEVICE_SIZE = 8, 16, 96
REPORT = ["report", "toy.data", "--vmlinux", "vmlinux"]


@pytest.fixture(scope="module", params=toy_kernel.COMPILERS)
def toy(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("toy")
    return directory, toy_kernel.build(directory, request.param)


@pytest.fixture
def files(toy):
    write_with_callers(toy[0] / "toy.data", [Sample(0, NONE, NONE)], toy_kernel.MODULE_TEXT)
    return toy[0]


def listing(addrinfo, function, *options):
    return addrinfo.rows(*REPORT, "--annotate", function, *options)


def last_access(addrinfo, function):
    """The address of the last instruction that has an operand in memory off the stack."""
    is_access = re.compile(r"^(?!lea|nop|.*\bsp\b|.*%rsp|.*x29).*[(\[]")
    lines = [line for line in listing(addrinfo, function) if is_access.match(line["instruction"])]
    return int(lines[-1]["ip"], 16)


def in_slab(ip, offset, cache=b"kmalloc-96", size=DEVICE_SIZE, start=OBJECT_START, **more):
    flags = DECODED | CREDITED | READ | more.pop("flags", 0)
    return Sample(
        start + offset, SLAB, OBJECT, cache, flags, offset, size, ip=ip + 4, insn_offset=-4, **more
    )


def rows_for(addrinfo, files, *samples):
    write_with_callers(files / "toy.data", samples, toy_kernel.MODULE_TEXT)
    return addrinfo.rows(*REPORT)


@pytest.mark.parametrize(
    ("function", "fields"),
    [
        ("of_argument", {ERRORS}),
        (
            "through_pointers",
            {"struct request.device", "struct device.driver", "struct driver.version"},
        ),
        ("of_result", {ERRORS}),
        ("from_a_stack_slot", {ERRORS}),
        ("of_a_global", {"struct table.devices[2]", ERRORS}),
        ("by_index", {"struct table.devices[]", ERRORS}),
        ("of_an_element", {"struct request.length"}),
        ("of_current", {"struct task_struct.pid"}),
        ("of_this_cpu", {"struct counters.bytes"}),
        ("in_a_loop", {ERRORS, "struct device.parent"}),
        ("after_a_branch", {ERRORS}),
        ("of_a_container", {ERRORS}),
        ("by_its_use", {ERRORS}),
        ("of_an_unlisted_global", {ERRORS}),
        ("behind_a_null_test", {"struct request.spare"}),
        ("with_no_type", set()),
        ("of_two_types", set()),
        ("used_in_another_branch", set()),
    ],
)
def test_the_code_alone_gives_the_fields_that_the_source_names(addrinfo, function, fields):
    assert {line["field"] for line in listing(addrinfo, function) if "field" in line} == fields


@pytest.mark.parametrize("pack", [bytes, lzma.compress, gzip.compress])
def test_a_module_is_read_from_its_file_as_it_is_shipped(addrinfo, files, pack):
    (files / "toy.ko.packed").write_bytes(pack((files / "toy.ko").read_bytes()))
    lines = listing(addrinfo, "in_a_module", "--module", "toy.ko.packed")
    assert {line.get("callee") for line in lines} == {None, "find_device"}
    assert [line["field"] for line in lines if "field" in line] == [ERRORS]


def test_the_kernel_is_read_from_a_boot_image(addrinfo, files):
    subprocess.run(
        ["llvm-objcopy", "--strip-all", "--keep-section=.BTF", "vmlinux", "bare"],
        cwd=files,
        check=True,
    )
    payload = lzma.compress((files / "bare").read_bytes())
    (files / "vmlinuz").write_bytes(b"MZ\0\0zimg" + struct.pack("<2I", 16, len(payload)) + payload)
    report = ["report", "toy.data", "--vmlinux", "vmlinuz", "--annotate", "of_result"]
    assert ERRORS in addrinfo(*report, "--kallsyms", "kallsyms").stdout
    assert "pass --kallsyms too" in addrinfo(*report, status=1).stderr
    (files / "vmlinuz").write_bytes((files / "vmlinuz").read_bytes()[:-200])
    assert "vmlinuz: it is damaged or cut off" in addrinfo(*report, status=1).stderr


@pytest.mark.parametrize(
    ("offset", "size", "expected"),
    [
        (OF_ERRORS, DEVICE_SIZE, {"field": ERRORS, "from": "instruction"}),
        (104, 192, {"field": ERRORS, "from": "instruction", "struct_offset": OF_ERRORS}),
        (OF_ERRORS, 64, {"conflict": True}),
        (0, DEVICE_SIZE, {"conflict": True}),
        (16, DEVICE_SIZE, {"conflict": True}),
    ],
)
def test_the_struct_has_to_fit_the_object(addrinfo, files, offset, size, expected):
    sample = in_slab(last_access(addrinfo, "of_argument"), offset, size=size)
    [row] = rows_for(addrinfo, files, sample)
    keys = {"field", "from", "struct_offset", "conflict"}
    assert {key: row[key] for key in row.keys() & keys} == expected


def test_a_cache_and_an_instruction_that_disagree_give_no_field(addrinfo, files):
    ip = last_access(addrinfo, "of_argument")
    rows = rows_for(addrinfo, files, in_slab(ip, 8, b"request", 40), in_slab(ip, 8, b"device"))
    assert {row["name"]: (row.get("field"), row.get("conflict")) for row in rows} == {
        "request": (None, True),
        "device": (ERRORS, None),
    }


def test_an_instruction_that_may_not_have_made_the_access_is_not_asked(addrinfo, files):
    sample = in_slab(last_access(addrinfo, "of_argument"), OF_ERRORS)
    sample.flags = 0
    assert "field" not in rows_for(addrinfo, files, sample)[0]


def return_address(addrinfo, caller):
    lines = listing(addrinfo, caller)
    return int(lines[1 + ["callee" in line for line in lines].index(True)]["ip"], 16)


def test_a_caller_says_whose_lock_it_is_but_only_if_it_made_that_call(addrinfo, files):
    ip = last_access(addrinfo, "take_lock")
    backs = [return_address(addrinfo, caller) for caller in ("locks_a_device", "of_a_container")]
    [true, false] = (
        rows_for(addrinfo, files, in_slab(ip, OF_LOCK, size=128, frames=(back,)))[0]
        for back in backs
    )
    assert (true["field"], true["from"]) == ("struct device.lock", "caller")
    assert false["from"] == "instruction"


def test_other_samples_speak_for_their_own_object_unless_it_has_changed_its_type(addrinfo, files):
    lock, errors, length = (
        last_access(addrinfo, name) for name in ("take_lock", "of_argument", "of_an_element")
    )

    def field_of_lock(*others):
        rows = rows_for(addrinfo, files, in_slab(lock, OF_LOCK, size=256), *others)
        return next((row["field"], row["from"]) for row in rows if row["offset"] == OF_LOCK)

    same = [in_slab(errors, OF_ERRORS, size=256)] * 3
    alone = ("struct lock.word", "instruction")
    assert field_of_lock(*same) == ("struct device.lock", "object")
    assert field_of_lock(*[in_slab(errors, 8, size=256, start=OBJECT_START + 256)] * 3) == alone
    assert field_of_lock(*same, in_slab(length, 24, size=256)) == alone


def test_characters_are_a_buffer(addrinfo, files):
    [row] = rows_for(addrinfo, files, in_slab(last_access(addrinfo, "of_a_name"), 3))
    assert row["buffer"] and "field" not in row


def test_a_load_whose_address_is_lost_has_a_field_and_counts_for_its_struct(addrinfo, files):
    lost = Sample(
        0, NONE, NONE, flags=CREDITED | LOST | READ, ip=last_access(addrinfo, "of_result")
    )
    [row] = rows_for(addrinfo, files, lost)
    assert (row["field"], row["struct_offset"], row["flags"]) == (ERRORS, OF_ERRORS, ["lost"])
    assert re.search(
        r"100.0% .* long int errors;|100.0% .* long errors;",
        addrinfo(*REPORT, "--struct", "device").stdout,
    )


def test_a_merged_cache_goes_by_its_struct_and_never_by_one_name(addrinfo, files):
    typed, untyped = (last_access(addrinfo, name) for name in ("of_argument", "with_no_type"))
    samples = [in_slab(ip, OF_ERRORS, b"request", flags=MERGED) for ip in (typed, untyped)]
    assert not any("candidates" in row for row in rows_for(addrinfo, files, *samples))
    headings = re.findall(r"slab +(.*?)(?:  |$)", addrinfo(*REPORT).stdout, re.M)
    assert sorted(headings) == ["[merged: request and others]", "struct device"]


def test_a_symbol_of_unknown_size_reaches_only_as_far_as_its_type_or_the_code_shows(
    addrinfo, files, toy
):
    symbols, indexed = toy[1], last_access(addrinfo, "of_an_unlisted_array")

    def answer(name, offset, ip=0):
        address = symbols[name] + offset
        where = {"offset": address - symbols["_sdata"], "size": 4096, "ip": ip}
        [row] = rows_for(addrinfo, files, Sample(address, TEXT, DATA, flags=DECODED, **where))
        return row.get("symbol"), row.get("field") or row.get("scalar")

    assert answer("first_device", OF_ERRORS) == ("first_device", ERRORS)
    assert answer("first_device", DEVICE_SIZE) == (None, None)
    assert answer("unlisted", 0) == answer("unlisted", 24, indexed) == ("unlisted", True)
    assert answer("unlisted", 24) == (None, None)


def test_two_statics_of_one_name_are_two_rows(addrinfo, files, toy):
    listed = (files / "kallsyms").read_text()
    (files / "twins").write_text(re.sub(r"\b(first_device|unlisted)\b", "count", listed))
    samples = [
        Sample(toy[1][name], TEXT, DATA, offset=toy[1][name] - toy[1]["_sdata"], size=4096)
        for name in ("first_device", "unlisted", "unlisted")
    ]
    write_with_callers(files / "toy.data", samples, toy_kernel.MODULE_TEXT)
    rows = addrinfo.rows(*REPORT, "--kallsyms", "twins")
    assert [(row["symbol"], row["namesake"], row["samples"]) for row in rows] == [
        ("count", 2, 2),
        ("count", 1, 1),
    ]


def test_an_annotation_has_the_share_the_field_and_the_source_of_each_instruction(addrinfo, files):
    lines = [line for line in listing(addrinfo, "through_pointers") if "field" in line]
    driver, version = (int(line["ip"], 16) for line in lines[1:])
    rows_for(addrinfo, files, *[in_slab(driver, 40)] * 3, in_slab(version, 8, b"kmalloc-16", 16))
    text = addrinfo(*REPORT, "--annotate", "through_pointers()").stdout
    assert "through_pointers: 4 samples, 100.0% of all" in text
    assert re.search(r"toy_kernel.c:\d+  return request->device->driver->version;", text)
    assert re.search(
        r"75.0% +3 .* struct device.driver\n(.*\n)?25.0% +1 .* struct driver.version", text
    )
    assert (
        "has no function nonesuch" in addrinfo(*REPORT, "--annotate", "nonesuch", status=1).stderr
    )
