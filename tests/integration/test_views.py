# SPDX-License-Identifier: GPL-2.0
"""Each view of `addrinfo report`, on made-up PEBS samples, so that every figure is known."""

import re
import signal
from functools import partial

import pytest
from browser import Browser
from perf_data import HITM_LOAD, L1_LOAD, L1_STORE, Sample, write
from pprof import go_tool_pprof
from terminal import Terminal

FIRST, SECOND = 0xFFFF888003A1C0C0, 0xFFFF888003A1C180
NONE, SLAB, LINEAR, RACED, MERGED = 0, 8, 3, 1, 4
KERNEL_PAGE, OBJECT, METADATA = 20, 30, 31
HOSTILE = [b"<script>alert(1)</script>", b"\x1b]0;x\x07\x1b[2J", b"a;b 7\nc", b'\xff"><img src=x>']
ESCAPED = [
    "<script>alert(1)</script>",
    r"\u{1b}]0;x\u{7}\u{1b}[2J",
    r"a;b 7\nc",
    r'\xff"><img src=x>',
]
REPORT = ["report", "pebs.data", "--vmlinux", "vmlinux"]


def in_dentry(start, offset, source, weight, node=0):
    where = {"offset": offset, "size": 192, "node": node}
    return Sample(start + offset, SLAB, OBJECT, b"dentry", **where, source=source, weight=weight)


SAMPLES = [
    *[in_dentry(FIRST, 4, HITM_LOAD, 300, node=0)] * 6,
    *[in_dentry(SECOND, 4, L1_LOAD, 20, node=0)] * 2,
    *[in_dentry(FIRST, 0, L1_STORE, 0, node=1)] * 4,
    *[Sample(0, NONE, NONE, source=0, weight=0)] * 3,
    Sample(FIRST + 0x1000, LINEAR, KERNEL_PAGE, flags=RACED),
    *(Sample(FIRST + 0x2000, SLAB, OBJECT, name, offset=0, size=8, site=1) for name in HOSTILE),
]


@pytest.fixture(scope="module")
def files(built, tmp_path_factory):
    directory = tmp_path_factory.mktemp("views")
    for name, order in ("pebs.data", "<"), ("big.data", ">"):
        write(directory / name, SAMPLES, order=order, sites=b"1 </pre><b>\x1b[5m.c:1:f\n")
    (directory / "vmlinux").symlink_to(next(built.glob("lib/modules/*/build/vmlinux")))
    return directory


@pytest.fixture
def terminal(built, files):
    return lambda **options: Terminal([built / "bin/addrinfo", *REPORT, "--tui"], files, **options)


@pytest.mark.parametrize("file", ["pebs.data", "big.data"])
def test_memory_events_give_direction_latency_transfers_and_the_remote_share(addrinfo, file):
    rows = addrinfo.rows("report", file, "--vmlinux", "vmlinux")
    keys = ["field", "samples", "reads", "writes", "latency", "transfers", "remote", "cpus"]
    assert [[row.get(key) for key in keys] for row in rows[:2]] == [
        ["struct dentry.d_seq", 8, 8, 0, (6 * 300 + 2 * 20) / 8, 6, 0, [0, 1]],
        ["struct dentry.d_flags", 4, 0, 4, None, None, 4, [0, 1]],
    ]


def test_the_table_adds_the_fields_up_and_counts_what_has_no_name(addrinfo):
    lines = [" ".join(line.split()) for line in addrinfo(*REPORT).stdout.splitlines()]
    assert lines[0].startswith("20 samples of ")
    assert lines[0].endswith(": 3 with no address, 1 raced, 0 lost")
    assert lines[3].startswith("share samples reads writes CPUs remote latency transfers type")
    assert lines[4] == "60.0% 12 8 4 2 33% 230 75% slab struct dentry"
    assert lines[5].startswith("40.0% 8 8 0 2 0% 230 75% struct dentry.d_seq")


@pytest.mark.parametrize(
    ("cache_name", "flags", "size", "site", "expected"),
    [
        ("dentry", 0, 192, None, {"field": "struct dentry.d_flags"}),
        ("dentry", 0, 256, None, {}),
        ("dentry", MERGED, 192, None, {}),
        ("kmalloc-192", 0, 192, None, {}),
        ("kmalloc-192", 0, 192, 1, {}),
        ("pid", MERGED, 192, 1, {}),
    ],
)
def test_a_type_is_given_only_where_it_is_certain(
    addrinfo, tmp_path, cache_name, flags, size, site, expected
):
    sample = Sample(FIRST, SLAB, OBJECT, cache_name.encode(), flags, offset=0, size=size, site=site)
    write(tmp_path / "one.data", [sample], sites=b"1 fs/dcache.c:10:__d_alloc\n")
    [row] = addrinfo.rows("report", tmp_path / "one.data", "--vmlinux", "vmlinux")
    assert {key: row[key] for key in row.keys() & {"field", "candidates"}} == expected


def test_the_metadata_of_a_cache_is_no_part_of_its_struct(addrinfo, tmp_path):
    tail = Sample(FIRST + 0xF00, SLAB, METADATA, b"dentry")
    write(tmp_path / "tail.data", [in_dentry(FIRST, 0, L1_LOAD, 20)] * 2 + [tail])
    report = ["report", tmp_path / "tail.data", "--vmlinux", "vmlinux"]
    assert [(row["kind"], row.get("field")) for row in addrinfo.rows(*report)] == [
        ("object", "struct dentry.d_flags"),
        ("metadata", None),
    ]
    assert "aligned, 2 samples" in addrinfo(*report, "--struct", "dentry").stdout


def test_a_flexible_array_goes_on_unless_something_else_follows_it(addrinfo, tmp_path):
    samples = [Sample(FIRST, SLAB, OBJECT, b"proc_dir_entry", offset=248, size=256)] * 2
    samples += [Sample(FIRST, SLAB, OBJECT, b"pid", offset=1016, size=1024)]
    write(tmp_path / "two.data", samples)
    entry, pid = addrinfo.rows("report", tmp_path / "two.data", "--vmlinux", "vmlinux")
    assert "field" not in entry and pid["field"].startswith("struct pid.numbers[")


@pytest.mark.parametrize("view", ["--all", "--json", "--folded", "--html", "--sharing"])
def test_no_name_brings_a_control_character_into_an_output(addrinfo, view):
    done = addrinfo(*REPORT, view)
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", done.stdout + done.stderr)


def test_hostile_names_are_there_as_text(addrinfo):
    table = addrinfo(*REPORT).stdout
    assert [name for name in ESCAPED if name not in table] == []
    names = {row.get("name") for row in addrinfo.rows(*REPORT)}
    assert {name.decode(errors="backslashreplace") for name in HOSTILE} <= names


def test_folded_stacks_go_from_the_data_to_the_function(addrinfo):
    stacks = dict(line.rsplit(" ", 1) for line in addrinfo(*REPORT, "--folded").stdout.splitlines())
    assert stacks["slab;dentry;struct dentry.d_seq;[unknown]"] == "8"
    assert sum(map(int, stacks.values())) == len(SAMPLES)
    assert {stack.count(";") for stack in stacks if stack.startswith("slab;")} == {3}


def test_go_tool_pprof_reads_the_labels_and_the_counts(addrinfo, tmp_path):
    addrinfo(*REPORT, "--pprof", tmp_path / "profile.pb.gz")
    pprof = partial(go_tool_pprof, tmp_path / "profile.pb.gz")
    tags = pprof("-tags")
    for count, label in (16, "slab"), (12, "dentry"), (8, "struct dentry.d_seq"), (1, ESCAPED[1]):
        assert re.search(rf"(?m) {count}(\.0)? \(.*\): {re.escape(label)}$", tags), tags
    assert "for 4, 100% of 4 total" in pprof(
        "-top", "-sample_index=writes", "-tagfocus=name=dentry"
    )


def test_the_page_needs_nothing_else_and_shows_the_data_and_the_layout(addrinfo, tmp_path):
    page = tmp_path / "page.html"
    addrinfo(*REPORT, "--html", "-o", page)
    with Browser(page) as browser:

        def each(selector, value):
            return browser.evaluate(
                f"[...document.querySelectorAll('{selector}')].map(e => {value})"
            )

        heights = dict(each(".box", "[e.title.split(':')[0], e.offsetHeight]"))
        twice = heights["struct dentry.d_seq"] / heights["struct dentry.d_flags"]
        assert twice == pytest.approx(2, rel=0.05)

        colours = dict(each(".bytes *", "[e.title.split(' ')[0], e.style.backgroundColor]"))
        (red, _, blue), (more_red, _, less_blue) = (
            map(int, re.findall(r"\d+", colours[field])[:3]) for field in ("d_seq", "d_flags")
        )
        assert blue > red and more_red > less_blue and colours["d_parent"] == ""

        text = browser.evaluate("document.body.textContent")
        assert [name for name in ESCAPED if name not in text] == []
        assert each("script, img", "e.outerHTML") == []
        assert browser.console() == [] and browser.requests() == [page.as_uri()]


def test_an_embedded_struct_is_opened_up_if_it_has_samples(addrinfo, tmp_path):
    where = {"offset": 0, "size": 512}
    write(
        tmp_path / "one.data",
        [Sample(FIRST, SLAB, OBJECT, b"skbuff_fclone_cache", flags=0, **where)],
    )
    report = [
        "report",
        tmp_path / "one.data",
        "--vmlinux",
        "vmlinux",
        "--struct",
        "sk_buff_fclones",
    ]
    report += ["--type", "skbuff_fclone_cache=sk_buff_fclones"]
    first, second, _ = addrinfo.rows(*report)
    assert (first["samples"], second["samples"]) == (1, 0) and "members" not in second
    assert (first["members"][0]["field"], first["members"][0]["samples"]) == (
        "struct sk_buff_fclones.skb1.next",
        1,
    )
    assert re.search(
        r"100.0% .* struct sk_buff skb1;\n(.*\n)+.*100.0% .*  struct sk_buff \*next;",
        addrinfo(*report).stdout,
    )


def test_the_terminal_view_also_goes_by_type_and_name(terminal):
    with terminal(size=(24, 110)) as screen:
        screen.expect_screen("q quit")
        screen.press("t")
        screen.expect_screen(r"80.0% +16 .* slab")
        screen.press("\r")
        screen.expect_screen(r"all > slab (?s:.*)60.0% +12 .* dentry")
        screen.press("t")
        screen.expect_screen(r"data *\n *60.0% +12 .* struct dentry")


def test_the_terminal_view_drills_from_struct_to_field_to_functions_and_objects(terminal):
    with terminal(size=(24, 110)) as screen:
        screen.expect_screen(r"3 with no address, 1 raced, 0 lost(?s:.*)60.0% +12 .* struct dentry")
        for name in ESCAPED:
            screen.expect_screen(re.escape(name))
        screen.press("\r")
        screen.expect_screen(r"all > struct dentry (?s:.*) 8 +8 +0 +2 +0% +230 +75% +struct dentry")
        screen.press("o")
        screen.expect_screen(rf"d_seq (?s:.*) 6 .* 300 .* {FIRST:#x} *\n.* 2 .* 20 .* {SECOND:#x}")
        screen.press("\x1b[D\x1b[B\r")
        screen.expect_screen(r"dentry > struct dentry.d_flags .*\n.* function *\n 20.0% +4 +0 +4 ")
        screen.press("q")
        assert screen.status() == 0 and screen.is_restored()
        assert b"\x1b]0;" not in screen.transcript


@pytest.mark.parametrize("ending", ["\x03", signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_the_terminal_is_restored_however_it_ends(terminal, ending):
    with terminal() as screen:
        screen.expect_screen("q quit")
        assert not screen.is_restored()
        screen.press(ending) if isinstance(ending, str) else screen.signal(ending)
        assert screen.status() == 0 and screen.is_restored()


@pytest.mark.parametrize("size", [(1, 1), (3, 20)])
def test_a_tiny_terminal_does_no_harm(terminal, size):
    with terminal(size=size) as screen:
        screen.expect(r"\S")
        screen.press("\r\r\roq")
        assert screen.status() == 0


@pytest.mark.parametrize(("value", "has_colour"), [("", True), ("1", False)])
def test_no_color_is_obeyed(terminal, value, has_colour):
    with terminal(variables={"NO_COLOR": value}) as screen:
        screen.expect_screen("q quit")
        cells = [cell for line in screen.screen.buffer.values() for cell in line.values()]
        assert any(cell.fg != "default" for cell in cells) == has_colour
