# SPDX-License-Identifier: GPL-2.0
"""What perf shows for samples that are made up here, so that every value is known."""

import json
import random
import re

import pytest
from perf_data import Sample, write
from terminal import Terminal

LINE = 0xFFFF888003A1C0C0
SITE = "fs/dcache.c:1:__d_alloc"
NASTY, ESCAPED = b"\x1b[2J \xff" + b"n" * 26, r"\x1b[2J\x20\xff" + "n" * 25
SAMPLES = [
    *[Sample(LINE + 8, 8, 30, b"dentry", flags=4, offset=8, size=192, node=1, site=7)] * 6,
    *[Sample(LINE + 24, 8, 30, b"dentry", offset=24, size=192, node=0, site=8)] * 5,
    *[Sample(LINE + 0x1000, 3, 12, offset=192, size=4096)] * 4,
    # One address, which changed hands.
    *[Sample(LINE + 0x2000, 8, 30, b"filp", offset=0)] * 3,
    *[Sample(LINE + 0x2000, 8, 30, NASTY, offset=0)] * 2,
    Sample(LINE + 0x3000, 99, 999, cpu=3),
]
KEYS = ["addr_type", "addr_kind", "addr_name", "addr_offset", "addr_node", "addr_site"]
ROWS = {
    ("slab", "object", "dentry", "8", "1", SITE): 6,
    ("slab", "object", "dentry", "24", "0", "#8"): 5,
    ("linear", "page_cache", "[page_cache]", "192", "N/A", "N/A"): 4,
    ("slab", "object", "filp", "0", "N/A", "N/A"): 3,
    ("slab", "object", ESCAPED, "0", "N/A", "N/A"): 2,
    ("type99", "type99", "[type99]", "N/A", "N/A", "N/A"): 1,
}
DENTRY = {"type": "slab", "kind": "object", "name": "dentry", "size": 192}
DICTIONARIES = [
    *[{**DENTRY, "offset": 8, "node": 1, "site": SITE, "flags": ["merged"]}] * 6,
    *[{**DENTRY, "offset": 24, "node": 0, "site": "#8"}] * 5,
    *[{"type": "linear", "kind": "page_cache", "offset": 192, "size": 4096}] * 4,
    *[{"type": "slab", "kind": "object", "name": "filp", "offset": 0}] * 3,
    *[{"type": "slab", "kind": "object", "name": ESCAPED, "offset": 0}] * 2,
    {"type": "type99", "cpu": 3},
]
READERS = [
    "script -F +addrinfo -i {}",
    f"report --stdio -s {','.join(KEYS)},addr_flags -i {{}}",
    f"report --stdio --hierarchy -s {','.join(KEYS)} -i {{}}",
    "report -D -i {}",
    "mem report --stdio --addr-info -i {}",
    "mem report -D --addr-info -i {}",
    "c2c report --stdio --addr-info -i {}",
    "diff -s addr_name,addr_site little.data {}",
]
either_byte_order = pytest.mark.parametrize("file", ["little.data", "big.data"])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("synthesized")
    for name, order in ("little.data", "<"), ("big.data", ">"):
        write(directory / name, SAMPLES, order=order, sites=f"7 {SITE}\n".encode())
    write(directory / "plain.data", SAMPLES, with_records=False)
    return directory


def table(text):
    return [line.split() for line in text.splitlines() if line.strip() and line[0] != "#"]


@either_byte_order
def test_each_sort_key_has_its_column(perf, file):
    assert perf.report(file, ",".join(KEYS)) == ROWS


def test_a_hierarchy_adds_up(perf):
    text = perf("report", "--stdio", "-nH", "-s", "addr_name,addr_offset", "-i", "little.data")
    wanted = ["11 dentry", "6 8", "5 24", "4 [page_cache]", "4 192", "3 filp", "3 0"]
    assert [" ".join(row[1:]) for row in table(text)][:7] == wanted


def test_diff_pairs_sites_by_name_and_keeps_what_one_file_lacks(perf, files):
    later = [Sample(LINE, 8, 30, b"dentry", site=70), *[Sample(LINE, 8, 30, b"inode")] * 3]
    write(files / "later.data", later, sites=f"70 {SITE}\n".encode())
    rows = table(perf("diff", "-s", "addr_name,addr_site", "little.data", "later.data"))
    assert ["28.57%", "-3.57%", "dentry", SITE] in rows
    assert ["+75.00%", "inode", "N/A"] in rows
    assert ["14.29%", "filp", "N/A"] in rows


@either_byte_order
def test_json_has_the_fields(perf, files, file):
    perf("data", "convert", "--force", "--to-json", "out.json", "-i", file)
    samples = json.loads((files / "out.json").read_text(encoding="ascii"))["samples"]
    assert [sample["addrinfo"] for sample in samples] == DICTIONARIES
    assert [sample["addr"] for sample in samples] == [hex(sample.addr) for sample in SAMPLES]


def test_python_has_the_same_fields_if_there_are_records(perf, files):
    script = "import json\ndef process_event(e): print(json.dumps(e['sample'].get('addrinfo')))"
    (files / "show.py").write_text(script)
    for file, wanted in ("little.data", DICTIONARIES), ("plain.data", [None] * len(SAMPLES)):
        lines = perf("script", "-s", "show.py", "-i", file).splitlines()
        assert [json.loads(line) for line in lines] == wanted


@either_byte_order
def test_the_raw_dump_shows_the_records(perf, file):
    wanted = f"addrinfo: slab:dentry [merged] kind=object offset=8 size=192 node=1 site={SITE}\n"
    assert perf("report", "-D", "-i", file).count(wanted) == 6


def test_mem_names_what_was_a_bare_address(perf):
    def rows(file, key):
        text = perf("mem", "report", "--stdio", "-i", file, "-s", key)
        return [
            (int(row[1]), " ".join(word for word in row[3:] if word != "-")) for row in table(text)
        ]

    assert rows("little.data", "symbol_daddr")[:5] == [
        (6, "dentry+0x8"),
        (5, "dentry+0x18"),
        (4, f"{LINE + 0x1000:#x} [page_cache]"),
        (3, "filp+0x0"),
        (2, f"{ESCAPED}+0x0"),
    ]
    assert rows("little.data", "dcacheline")[:3] == [
        (11, f"{LINE:#x} dentry"),
        (4, f"{LINE + 0x1000:#x} [page_cache]"),
        (3, f"{LINE + 0x2000:#x} filp"),
    ]
    assert rows("plain.data", "symbol_daddr")[0] == (6, f"{LINE + 8:#x}")


def test_mems_option_adds_columns(perf):
    words = ["mem", "report", "--addr-info", "-i", "little.data"]
    assert table(perf(*words, "--stdio", "-s", "tlb"))[0][-2:] == ["slab", "dentry"]
    assert table(perf(*words, "-D", "-x", " "))[0][3:5] == [f"{LINE + 8:#x}", "dentry+0x8"]
    assert "+dentry.0x8+" in perf(*words, "-D", "-x", "+")


def test_c2c_names_each_line_and_each_offset(perf):
    text = perf("c2c", "report", "--stdio", "-i", "little.data")
    lines = re.findall(r"^ +\d +(0x\w+) +N/A +0 +(\S+) +\S+% +(\d+)", text, re.MULTILINE)
    assert lines[:3] == [
        (f"{LINE:#x}", "dentry", "11"),
        (f"{LINE + 0x2000:#x}", "[various]", "5"),
        (f"{LINE + 0x1000:#x}", "[page_cache]", "4"),
    ]
    offsets = re.findall(r"% +(0x\w+) +N/A +0 +(\S+)", text)
    assert offsets[:2] == [("0x8", "dentry+0x8"), ("0x18", "dentry+0x18")]
    assert "Name" not in perf("c2c", "report", "--stdio", "-i", "plain.data")


@pytest.mark.parametrize(
    ("command", "steps"),
    [
        (
            "report -s addr_name,addr_offset,addr_site",
            [("", rf"28.57% +dentry +8 +{SITE}(?s:.*)9.52% +{re.escape(ESCAPED)} +0")],
        ),
        ("report -H -s addr_name,addr_offset", [("", "52.38% +dentry"), ("E", "23.81% +24")]),
        ("mem report -s symbol_daddr", [("", r"28.57% +6 +\S+ dentry\+0x8")]),
        ("c2c report", [("", rf"{LINE:#x} +N/A +0 +dentry"), ("d", r"0x18 .* dentry\+0x18")]),
    ],
)
def test_the_browsers_show_the_names(built, files, command, steps):
    perf = [built / "bin/perf", "--buildid-dir", files / "ids"]
    with Terminal([*perf, *command.split(), "-i", "little.data"], files) as terminal:
        if not command.startswith("c2c"):
            # perf warns that the file has no map of the kernel.
            terminal.expect("Press any key")
            terminal.press(" ")
        for keys, wanted in steps:
            terminal.press(keys)
            terminal.expect(wanted)
        terminal.press("qq")
        assert terminal.status() == 0


@pytest.mark.parametrize("command", READERS)
def test_no_name_reaches_the_terminal_raw(perf, command):
    output = perf(*command.format("little.data").split())
    assert output.isascii() and "\x1b" not in output
    assert ESCAPED in output or "[various]" in output


@pytest.mark.parametrize(
    "command",
    [*(c for c in READERS if c != "report -D -i {}"), *(f"report -F {k} -i {{}}" for k in KEYS)],
)
def test_a_file_without_the_records_names_the_missing_flag(perf, command):
    error = perf(*command.format("plain.data").split(), succeeds=False)
    assert "perf record --addr-info" in error


def test_a_truncated_record_is_an_error(perf, files):
    write(files / "cut.data", SAMPLES, cut=64)
    assert "can't parse SAMPLE" in perf("script", "-i", "cut.data", succeeds=False)
    assert not table(perf("report", "--stdio", "-s", "addr_name", "-i", "cut.data"))


@pytest.mark.parametrize("command", READERS)
def test_records_of_random_bytes_come_out_as_text(perf, files, command):
    draw = random.Random(1)

    def sample():
        fields = ("offset", 64), ("size", 64), ("cpu", 32), ("node", 16), ("site", 64)
        valid = {name: draw.getrandbits(bits) for name, bits in fields if draw.random() < 0.5}
        name, flags = draw.randbytes(draw.choice([0, 3, 32])), draw.getrandbits(32)
        return Sample(
            draw.getrandbits(64), draw.randrange(11), draw.randrange(35), name, flags, **valid
        )

    write(files / "random.data", [sample() for _ in range(500)])
    output = perf(*command.format("random.data").split())
    assert re.fullmatch(r"[ -~\n\t]+", output)
