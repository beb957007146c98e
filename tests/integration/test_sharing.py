# SPDX-License-Identifier: GPL-2.0
"""What `--sharing` and `diff` make of samples whose true story is known, since it is made up."""

import random
import re
from dataclasses import replace

import pytest
import toy_structs
from perf_data import CREDITED, HITM_LOAD, L1_LOAD, LOST, READ, WRITE
from terminal import Terminal
from toy_structs import (
    BOTH,
    COUNT,
    KERNEL,
    MODE,
    PARENT,
    SEM,
    SOURCE,
    USES,
    WINDOW,
    access,
    as_task,
    idle,
    instruction,
    other_work,
    read,
    save,
    write,
)  # fmt: skip

FIGHT = [write(0, USES), read(1, MODE)]
FALSE = ("false", "struct conn.uses", "struct conn.mode")
NO_SNOOP = 0x02 << 19


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return toy_structs.build(tmp_path_factory.mktemp("toy"))


@pytest.fixture
def judged(addrinfo, files):
    def run(samples, *options):
        save(files / "perf.data", samples)
        return addrinfo.rows("report", *KERNEL, "--sharing", *options)

    return run


def verdicts(findings):
    return [(one["sharing"], *(field["label"] for field in one["fields"])) for one in findings]


def text(addrinfo):
    return addrinfo("report", *KERNEL, "--sharing").stdout


def mixed(samples, seed=1):
    return random.Random(seed).sample(samples, len(samples))


@pytest.mark.parametrize("seed", range(5))
def test_cpus_that_use_a_line_at_once_share_it_whatever_the_order(judged, seed):
    [finding] = judged(mixed(FIGHT * 100, seed))
    assert verdicts([finding]) == [FALSE]
    assert (finding["contended"], finding["share"], finding["confidence"]) == (100, 0.5, "high")


def test_a_wide_exchange_overlaps_a_narrow_read_inside_it(judged):
    exchange, count = access(0, BOTH, READ | WRITE), read(1, COUNT, width=4)
    assert [one["sharing"] for one in judged([exchange, count] * 20)] == ["true"]
    assert [one["sharing"] for one in judged([replace(exchange, width=4), count] * 20)] == ["false"]


def test_the_words_of_a_lock_that_is_shared_are_one_thing(judged):
    count, owner = SEM, SEM + 8
    findings = judged([write(0, count), write(1, count), read(1, owner)] * 30)
    assert verdicts(findings) == [("true", "struct conn.sem.count", "struct conn.sem.owner")]


def test_a_stray_access_is_no_victim(judged):
    assert verdicts(judged([read(1, PARENT), *FIGHT * 30])) == [FALSE]


def test_readers_alone_and_one_cpu_alone_share_nothing(judged):
    assert judged([read(0, USES), read(1, MODE)] * 50) == []
    assert judged([write(0, USES), read(0, MODE), other_work(1)] * 50) == []


def test_a_reader_beside_a_shared_counter_counts_for_its_own_samples(judged):
    findings = judged(mixed([write(0, USES)] * 90 + [write(1, USES)] * 80 + [read(1, MODE)] * 30))
    assert [(one["sharing"], one["contended"]) for one in findings] == [("false", 30), ("true", 80)]


@pytest.mark.parametrize(("turns", "length"), [(4, 100), (4, 3), (200, 10)])
@pytest.mark.parametrize("is_other_busy", [False, True])
def test_cpus_that_take_turns_share_nothing(judged, turns, length, is_other_busy):
    def turn(cpu):
        other = other_work(1 - cpu, task=99) if is_other_busy else idle(1 - cpu)
        return [write(cpu, USES), read(cpu, MODE), other] * length

    samples = [one for number in range(turns) for one in turn(number % 2)]
    assert judged(samples) == []


def test_a_line_that_is_shared_only_for_a_while_is_found(judged):
    alone = [[write(cpu, USES), other_work(1 - cpu)] * 2000 for cpu in (0, 1)]
    assert FALSE in verdicts(judged(alone[0] + mixed(FIGHT * 100) + alone[1]))


def test_one_task_shares_nothing_with_itself_even_if_its_id_is_hidden(judged, addrinfo):
    wandering = [one for sample in FIGHT * 400 for one in (sample, idle(1 - sample.by_cpu))]
    for task in 7, 0:
        assert judged(as_task(task, wandering)) == []
        assert "1 that CPUs had in turns" in text(addrinfo)


def test_hidden_tasks_that_run_at_once_do_share_though_less_surely(judged):
    [finding] = judged(as_task(0, FIGHT * 100))
    assert (verdicts([finding]), finding["confidence"]) == ([FALSE], "medium")


def test_slots_that_are_reused_are_left_out_and_a_lasting_neighbour_is_not(judged, files, addrinfo):
    birth = instruction(files, "new_conn", r"\(%rax\)")
    samples = [write(0, USES, place=slot, ip=birth) for slot in range(1, 20)]
    for slot in range(1, 30):
        samples += [write(0, USES, place=slot), read(1, MODE, place=slot)] * 8
    assert judged(mixed(samples)) == []
    assert "29 in objects that are freed and reused" in text(addrinfo)

    [finding] = judged(mixed(samples + FIGHT * 200))
    assert (finding["line"], finding["contended"]) == (hex(toy_structs.FIRST), 200)


def test_objects_with_few_samples_each_add_up_unless_each_is_only_handed_on(judged):
    def of_object(place, offsets):
        return [
            replace(FIGHT[at // 8], addr=toy_structs.FIRST + 192 * place + at) for at in offsets
        ]

    [finding] = judged([one for place in range(50) for one in of_object(place, [0, 8, 0, 8])])
    assert (finding["contended"], len(finding["more_lines"])) == (100, 49)
    assert judged([one for place in range(50) for one in of_object(place, [0, 0, 8, 8])]) == []


def test_too_few_samples_are_not_taken_for_no_sharing(judged, addrinfo):
    assert judged(FIGHT * 2) == []
    assert re.search("Too few samples.*\n.* 1 with too few samples to tell", text(addrinfo))
    assert judged([read(0, USES), read(1, MODE)] * 500) == []
    assert "No sharing shows in 1,000 samples" in text(addrinfo)


def test_the_hardware_has_the_last_word(judged, addrinfo):
    def with_loads(source, times):
        return [write(0, USES), read(1, MODE, source=source)] * times

    assert [one["confidence"] for one in judged(with_loads(0, 10))] == ["medium"]
    [finding] = judged(with_loads(HITM_LOAD, 10))
    assert (finding["confidence"], finding["transfers"]) == ("high", 10)
    # So it is with two threads of one core.
    assert judged(with_loads(L1_LOAD | NO_SNOOP, 100)) == []
    assert "1 that the hardware never saw move" in text(addrinfo)


def test_transfers_stand_in_for_busy_cpus_but_do_not_make_turns_sharing(judged):
    def sparsely(load):
        return [write(0, USES), idle(1), idle(0), load, idle(0), idle(1)] * 20

    transfer = read(1, MODE, source=HITM_LOAD)
    assert judged(sparsely(read(1, MODE))) == []
    assert verdicts(judged(sparsely(transfer))) == [FALSE]
    assert judged(([write(0, USES)] * 50 + [transfer] * 50) * 2) == []


def test_a_larger_line_takes_in_the_next(judged, addrinfo):
    samples = [write(0, USES), read(1, WINDOW)] * 50
    assert judged(samples) == []
    expected = [("false", "struct conn.uses", "struct conn.window")]
    assert verdicts(judged(samples, "--line-size", "128")) == expected
    assert "power of two" in addrinfo("report", "--sharing", "--line-size", "100", status=2).stderr


def test_the_code_gives_the_store_and_the_object_that_no_sample_has(judged, files):
    load = instruction(files, "charge", r"\(%rdi\),%rax")
    step = instruction(files, "charge", r"0x10\(%rdi\)")

    def charge(cpu):
        return [read(cpu, USES, ip=load), other_work(cpu, ip=step, flags=CREDITED | READ | LOST)]

    false, true = judged((charge(0) + charge(1)) * 30)
    uses, parent = false["fields"]
    assert (uses["field"], uses["writes"], uses["implied_writes"]) == ("struct conn.uses", 0, 60)
    assert (parent["offset"], parent["reads"], true["sharing"]) == (PARENT, 60, "true")


def test_a_store_that_only_some_runs_make_is_not_implied(judged, files):
    load = instruction(files, "maybe_use", r"0x8\(%rdi\)")
    assert judged([read(0, MODE, ip=load), read(1, MODE, ip=load)] * 50) == []


def test_each_field_has_its_function_and_its_source_line(judged, files):
    store = instruction(files, "set_uses", r"\(%rdi\)")
    [finding] = judged([write(0, USES, ip=store), read(1, MODE)] * 20)
    [code] = finding["fields"][0]["code"]
    line = 1 + SOURCE.read_text().splitlines().index("\tconn->uses = 1;")
    assert code["function"] == "set_uses" and code["source"].endswith(f"toy_structs.c:{line}")


def test_the_page_and_the_screen_have_the_findings(judged, addrinfo, built, files):
    judged(FIGHT * 20)
    headline = "False sharing in struct conn: uses is written beside mode"
    assert headline in addrinfo("report", *KERNEL, "--html").stdout
    with Terminal([built / "bin/addrinfo", "report", *KERNEL, "--tui"], files) as screen:
        screen.expect_screen("s sharing")
        screen.press("s")
        screen.expect_screen(headline)
        screen.press("s")
        screen.expect_screen("hottest in struct conn")


@pytest.fixture
def compared(addrinfo, files):
    def run(before, after):
        paths = save(files / "before", mixed(before)), save(files / "after", mixed(after))
        rows = addrinfo.rows("diff", *paths, *KERNEL)
        return {row["label"]: row for row in rows if "label" in row}, rows[-1]

    return run


CALM = [read(0, MODE), read(1, MODE), write(0, WINDOW), other_work(1)]
MIX = FIGHT + CALM * 4


def test_diff_sees_no_change_in_a_longer_recording_of_the_same(compared):
    fields, sharing = compared(MIX * 50, MIX * 500)
    assert all(row["within_noise"] for row in fields.values())
    assert (sharing["state"], sharing["within_noise"]) == ("remains", True)


def test_diff_says_gone_only_if_it_would_have_been_seen(compared):
    fields, sharing = compared(MIX * 100, CALM * 400)
    assert sharing["state"] == "gone" and not fields["struct conn.uses"]["within_noise"]
    assert compared(MIX * 100, CALM * 5)[1]["state"] == "unsure"
    assert compared(CALM * 5, MIX * 100)[1]["state"] == "unsure"


def test_diff_gives_the_start_of_a_field_whichever_byte_was_hit(compared):
    fields, _ = compared([read(0, MODE + 5, width=1)], [read(0, MODE)])
    assert [fields["struct conn.mode"][side]["offset"] for side in ("before", "after")] == [
        MODE
    ] * 2
