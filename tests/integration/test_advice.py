# SPDX-License-Identifier: GPL-2.0
"""What `--advise` proposes for made-up samples, and whether the compiler agrees."""

import random
import re
import subprocess

import pytest
import toy_kernel
import toy_structs
from toy_structs import (
    FIRST,
    KERNEL,
    LIMIT,
    MODE,
    PARENT,
    SEEN,
    SEM,
    SENT,
    USES,
    WINDOW,
    read,
    save,
    write,
)  # fmt: skip

COUNTER = [write(0, USES), write(1, USES)]
SETTINGS = [read(cpu, offset) for offset in (MODE, PARENT) for cpu in (0, 1)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return toy_structs.build(tmp_path_factory.mktemp("toy"))


@pytest.fixture
def advise(addrinfo, files):
    def run(samples, name="conn", *options):
        save(files / "perf.data", samples)
        command = ["report", *(options or KERNEL), "--struct", name, "--advise"]
        [advice] = addrinfo.rows(*command)
        return advice | {"text": addrinfo(*command).stdout}

    return run


def by_name(advice, key):
    return {name: member[key] for member in advice["members"] for name in member["names"]}


def test_the_counter_moves_to_a_line_that_nobody_reads(advise):
    advice = advise((COUNTER + SETTINGS + [read(0, WINDOW), read(1, WINDOW)]) * 50)
    [step] = advice["steps"]
    assert (step["move"], step["away_from"]) == (["uses"], ["mode", "parent"])
    lines = {name: offset // 64 for name, offset in by_name(advice, "new_offset").items()}
    assert lines["uses"] not in {lines[name] for name in ("mode", "parent", "window")}
    assert advice["after"] == advice["before"] == {"size": 192, "holes": 0, "lines": 3}


def test_what_is_written_never_moves_into_a_group_for_reading(advise):
    offsets = by_name(advise((COUNTER + SETTINGS + [read(0, LIMIT)]) * 50), "new_offset")
    begin, end = (offsets[f"__cacheline_group_{edge}__conn_read_rx"] for edge in ("begin", "end"))
    assert not begin <= offsets["uses"] < end


def test_a_member_is_never_moved_away_from_itself(advise):
    samples = [write(0, WINDOW)] * 3 + [write(0, SEM), read(1, SEM + 8)]
    [step] = advise(samples * 50)["steps"]
    assert {*step["move"]} ^ {*step["away_from"]} == {"window", "sem"}


def test_each_member_has_its_class(advise):
    classes = by_name(advise((COUNTER + SETTINGS + [write(0, SENT)]) * 50), "class")
    assert [classes[name] for name in ("uses", "mode", "stats", "cold")] == [
        "contended",
        "read-mostly",
        "written by one CPU",
        "not seen",
    ]


def test_the_text_fits_a_commit_message(advise):
    lines = advise((COUNTER + SETTINGS) * 50)["text"].splitlines()
    assert re.search(
        r"1\. Move uses after .*, away from mode and parent\.", " ".join(" ".join(lines).split())
    )
    # git would drop the first sort of line, and all that follows the second.
    assert all(len(line) <= 75 and not line.startswith(("#", "---")) for line in lines)


def test_a_good_layout_is_fine_unless_there_are_too_few_samples_to_say(advise):
    apart = [*SETTINGS, write(0, SENT), write(1, SENT)]
    advice = advise(apart * 50)
    assert (advice["verdict"], advice["steps"]) == ("fine", []) and " is fine " in advice["text"]
    assert by_name(advice, "offset") == by_name(advice, "new_offset")
    assert advise(apart * 3)["verdict"] == "too few samples"


def test_sharing_in_an_embedded_struct_is_cured_there(advise):
    samples = [write(0, SENT), read(1, LIMIT)] * 50
    assert "Change struct stats" in advise(samples)["steps"][0]["advice"]
    [step] = advise(samples, "stats")["steps"]
    assert {*step["move"], *step["away_from"]} == {"sent", "limit"}


def test_neighbouring_objects_are_cured_by_alignment(advise):
    first, second = {"start": FIRST + 8}, {"start": FIRST + 200}
    [step] = advise([write(0, 184, **first), read(1, MODE, **second)] * 50)["steps"]
    assert "SLAB_HWCACHE_ALIGN" in step["advice"] and "move" not in step


def test_struct_shows_the_groups_and_what_is_written_in_one_for_reading(addrinfo, files):
    save(files / "perf.data", [read(0, WINDOW), write(0, SEEN), write(0, USES)] * 20)
    command = ["report", *KERNEL, "--struct", "conn"]
    rows = addrinfo.rows(*command)
    grouped = {row["field"]: "misplaced" in row for row in rows if "group" in row and row["size"]}
    assert grouped == {"struct conn.window": False, "struct conn.seen": True}
    assert re.search(
        r"group conn_read_rx .*\n.*window;\n.*seen; .*written", addrinfo(*command).stdout
    )


KINDS = [
    "char {};",
    "short {};",
    "int {};",
    "long {};",
    "char {}[5];",
    "unsigned {0}:3, {0}_more:30;",
    "unsigned char {}:2;",
    "union {{ int {0}; char {0}_bytes[6]; }};",
    "struct {{ short a; long b; }} {};",
    "struct {{ char a; int b; }} __attribute__((packed)) {};",
]


def random_struct(chance):
    """Its first two members are the ones that fight."""
    members = {"hot": "int hot;", "calm": "short calm;"}
    members |= {f"m{n}": chance.choice(KINDS).format(f"m{n}") for n in range(chance.randrange(30))}
    return members | ({"tail": "long tail[];"} if chance.random() < 0.3 else {})


def compiled(directory, declarations, names):
    """The size of the struct, and the offset of each name that is no bit field."""
    values = ["sizeof(struct s)", *(f"__builtin_offsetof(struct s, {name})" for name in names)]
    prints = "".join(f'__builtin_printf("%zu ", {value});' for value in values)
    source = f"struct s {{ {' '.join(declarations)} }}; int main(void) {{ {prints} }}"
    subprocess.run(["gcc", "-xc", "-", "-o", directory / "s"], input=source, text=True, check=True)
    size, *offsets = map(int, subprocess.check_output([directory / "s"]).split())
    return size, dict(zip(names, offsets))


def test_the_proposed_layout_is_what_the_compiler_makes_of_the_proposed_order(advise, tmp_path):
    chance = random.Random(23)
    structs = [random_struct(chance) for _ in range(12)]
    source = (f"struct s{n} {{ {' '.join(one.values())} }} v{n};" for n, one in enumerate(structs))
    (tmp_path / "structs.c").write_text("\n".join(source) + "void f(void) {}")
    toy_kernel.build(tmp_path, "x86-64 gcc", tmp_path / "structs.c")

    for number, members in enumerate(structs):
        where = {"cache": b"pool", "size": 1024, "width": 2}
        options = ["--vmlinux", tmp_path / "vmlinux", "--type", f"pool=s{number}"]
        advice = advise([write(0, 0, **where), read(1, 4, **where)] * 50, f"s{number}", *options)
        [step] = advice["steps"]
        if "align" in step:
            first = step["move"][0]
            members[first] = members[first].replace(";", " __attribute__((aligned(64)));")
        offsets = by_name(advice, "new_offset")
        order = [name for name in offsets if name in members]
        plain = [name for name in order if ":" not in members[name]]
        assert sorted(order) == sorted(members)
        size, real = compiled(tmp_path, [members[name] for name in order], plain)
        assert (size, real) == (advice["after"]["size"], {name: offsets[name] for name in plain})
        assert real["hot"] // 64 != real["calm"] // 64
