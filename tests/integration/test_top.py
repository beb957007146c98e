# SPDX-License-Identifier: GPL-2.0
"""`addrinfo top` and `doctor`, in a guest with two nodes whose caches are merged as usual."""

import re
import shlex

import pytest
from shared_guest import RIVAL_WRITERS, rows_of
from terminal import Terminal
from workbench import cache

BUSY = "dd if=/dev/zero of=/dev/null bs=1"
# Under --icount a timer can fall into step with a loop as plain as that.
MESSAGES = "perf bench sched messaging --group 1 --nr_loops"
NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"


@pytest.fixture(scope="module")
def boot_options():
    return ["--nodes", "2"]


def functions(rows):
    return {each["function"] for row in rows for each in row["functions"]}


def test_a_command_keeps_its_status_and_its_output_goes_to_standard_error(guest):
    done = guest("addrinfo top -- sh -c 'echo hello; find /sys/devices -size +1G; exit 3'")
    assert done.returncode == 3 and done.stderr == "hello\n"
    headline = r"[\d,]+ samples of decoded cpu-clock: [\d,]+ with no address, \d+ raced, 0 lost"
    assert re.match(rf"{headline}\nNo address in: \w+", done.stdout), done.stdout


def test_an_idle_machine_is_reported_as_idle(guest):
    done = guest("addrinfo top --json -d 2")
    rows = rows_of(done)
    [idle] = [row for row in rows if row.get("flags") == ["idle"]]
    assert idle["samples"] > sum(row["samples"] for row in rows) / 2 and "share" not in idle
    assert float(re.search(r"Idle: ([\d.]+)% of the CPUs' time", done.stderr)[1]) > 50


def test_each_event_has_its_own_shares_and_a_clock_its_nanoseconds(guest):
    events = "-e cpu-clock,page-faults -F 500"
    rows = rows_of(guest(f"addrinfo top --json {events} -- sh -c 'timeout 1 {BUSY}; true'"))
    for event, period in ("cpu-clock", 10**9 // 500), ("page-faults", 1):
        own = [row for row in rows if row["event"] == event]
        assert sum(row["share"] for row in own) == pytest.approx(1)
        assert {row["period"] / row["samples"] for row in own} == {period}


def test_a_watchpoint_counts_each_access_with_its_direction_and_function(guest):
    watch = "mem:$(awk '$3 == \"total_forks\" { print $1 }' /proc/kallsyms)/8:w"
    forks = "sh -c 'for i in 1 2 3 4 5 6 7; do : & wait; done'"
    [row] = rows_of(guest(f"addrinfo top --json -e {watch} -- {forks}"))
    assert (row["symbol"], row["samples"], row["reads"], row["writes"]) == ("total_forks", 7, 0, 7)
    assert functions([row]) == {"copy_process"}


def test_sample_feeds_the_tracepoint_and_report_reads_that(fair_guest):
    record = "perf record -qa -e addrinfo:sample -o /tmp/traced -- addrinfo sample -F 20000 -- "
    # Only one sample in fifty is in a dentry.
    find = f"find {'/sys/devices ' * 16}-size +1G"
    rows = rows_of(fair_guest(f"{record} {find} && addrinfo report --json /tmp/traced"))
    assert any(row.get("field", "").startswith("struct dentry.") for row in rows)
    assert fair_guest("addrinfo sample -- sh -c 'echo hello; exit 3'").stdout == "hello\n"


def test_a_process_and_a_cpu_can_be_chosen(guest):
    script = f"""
        taskset -c 1 {BUSY} >/dev/null 2>&1 & busy=$!
        sleep 60 >/dev/null 2>&1 & idle=$!
        addrinfo top --json --duration 1 %s; status=$?
        kill $busy $idle; exit $status
    """
    rows = rows_of(guest(script % "-p $busy"))
    assert "vfs_read" in functions(rows) and {cpu for row in rows for cpu in row["cpus"]} == {1}
    assert "vfs_read" not in functions(rows_of(guest(script % "-p $idle")))
    rows = rows_of(guest(script % "-C 0"))
    assert {cpu for row in rows for cpu in row["cpus"]} == {0}


def test_a_module_gives_its_types_and_only_the_other_nodes_cpu_is_remote(guest):
    guest("echo 0 >/sys/module/kfence/parameters/sample_interval")
    script = "modprobe addrinfo_sharing; addrinfo top --json -d 1; rmmod addrinfo_sharing"
    rows = {row.get("field"): row for row in rows_of(guest(script))}
    counter = rows["struct sharing_counter.value"]
    assert counter["reads"] == counter["writes"] == counter["samples"] > counter["remote"] > 0
    assert functions([counter]) == {"sharing_work [addrinfo_sharing]"}
    pair = [rows[f"struct sharing_pair.{name}"] for name in ("written", "read")]
    assert [row["cpus"] for row in pair] == [[0], [1]]
    assert sorted(row["remote"] / row["samples"] for row in pair) == [0, 1]


def test_samples_that_overflow_the_ring_are_counted_as_lost(guest):
    # The faults go on while the tool is stopped.
    load = "python3 -c 'bytearray(b\"x\") * (40 << 20)'"
    script = f"""
        echo never >/sys/kernel/mm/transparent_hugepage/enabled
        load() {{ kill -STOP $PPID; {load}; kill -CONT $PPID; }}; export -f load
        addrinfo top -e page-faults -- bash -c load
    """
    headline = guest(script).stdout.partition("\n")[0].replace(",", "")
    samples, lost = map(int, re.match(r"(\d+) samples .* (\d+) lost", headline).groups())
    assert lost > 0 and 0 < samples + lost - (40 << 20) // 4096 < 5000


def test_only_the_thread_that_empties_the_rings_goes_before_other_tasks(guest):
    # The 19th field is the nice value.
    show = "sleep 1; cat /proc/$$/stat /proc/$PPID/task/*/stat | cut -d' ' -f19 >/tmp/nice"
    done = guest(f"addrinfo top -- sh -c {shlex.quote(show)} >/dev/null && cat /tmp/nice")
    command, *threads = map(int, done.stdout.split())
    assert (command, [nice for nice in threads if nice]) == (0, [-20])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("addrinfo top -- nonesuch", "nonesuch: command not found"),
        ("addrinfo top -p 999999", "there is no process 999999"),
        ("addrinfo top -C 1-5", "CPU 2 is not online: this machine has 0-1"),
        ("addrinfo top -e nonesuch", "-e nonesuch: this machine has no such event"),
        ("addrinfo top -e lock:contention_begin", "run 'addrinfo locks'"),
        ("addrinfo top --html -o /nonesuch/page.html", "cannot write /nonesuch/page.html"),
        (f"{NOBODY} $(command -v addrinfo) top", "needs CAP_PERFMON"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(guest, command, message):
    done = guest(command)
    assert (done.returncode, done.stdout) == (1, "") and message in done.stderr, done.stderr


# One child is plain. The other leaves its parent, session and environment, and ignores SIGTERM.
LITTER = """
    sleep 601 &
    (setsid env -i sh -c 'trap "" TERM; touch /tmp/ready; exec sleep 602' &)
    until [ -e /tmp/ready ]; do sleep 0.1; done
"""


@pytest.mark.parametrize(
    ("command", "ending", "patience"),
    [
        ("top", "exit", 0),
        ("sample", "kill -INT $PPID; wait", 0),
        ("locks -d 1", "wait", 0),
        ("top", "kill -KILL $PPID; wait", 60),
        ("sample", "pkill -KILL -x workload-guard", 0),
    ],
)
def test_nothing_that_it_started_is_left_and_nothing_else_is_ended(
    guest, command, ending, patience
):
    script = f"""
        rm -f /tmp/ready; cat >/tmp/litter
        sleep 600 >/dev/null 2>&1 &
        addrinfo {command} -- sh /tmp/litter >/dev/null 2>&1
        left() {{ pgrep -af '^(sleep 60[12]|sh /tmp/litter|workload-guard)'; }}
        for ((SECONDS = 0; SECONDS < {patience}; )); do left >/dev/null || break; sleep 0.1; done
        left; kill $! && echo spared
    """
    assert guest(script, (LITTER + ending).encode()).stdout == "spared\n"


def test_a_command_reads_the_terminal_and_gets_ctrl_c(guest):
    script = """
        cat >/tmp/reader; rm -f /tmp/ready
        keys() { echo typed; until [ -e /tmp/ready ]; do sleep 0.1; done; printf '\\3'; }
        keys | SHELL=/bin/sh script -qec 'exec addrinfo top --stdio -- sh /tmp/reader' /dev/null
    """
    reader = b"""
        trap '' TERM; trap 'echo "$word, interrupted"; exit' INT
        read word; touch /tmp/ready; while :; do sleep 0.1; done
    """
    done = guest(script, reader)
    assert "typed, interrupted" in done.stdout and "samples of" in done.stdout


@pytest.mark.long
def test_a_recording_has_the_rate_that_perf_was_given(guest):
    record = f"perf record -q --addr-decode -e cpu-clock %s -o /tmp/rate -- {BUSY} count=20000"
    script = f"{record} && addrinfo report /tmp/rate"
    assert "\nRate: 1,234 Hz\n" in guest(script % "-F 1234").stdout
    by_period = guest(script % "-c 1000000").stdout
    assert "samples of" in by_period and "Rate" not in by_period


def test_without_btf_there_are_still_names_and_offsets(fair_guest):
    hidden = "unshare --mount sh -c 'mount -t tmpfs none /sys/kernel/btf; %s'"
    done = fair_guest(hidden % f"addrinfo top --all -F 10000 -- {MESSAGES} 100")
    assert done.returncode == 0 and "this kernel has no BTF" in done.stderr
    assert re.search(r"slab +(task_struct|filp).*\n.* \+\d+", done.stdout), done.stdout
    assert re.search("missing +struct fields .*_BTF", fair_guest(hidden % "addrinfo doctor").stdout)


def test_doctor_says_what_is_there_and_what_to_do_about_the_rest(guest):
    done = guest("addrinfo doctor")
    assert done.returncode == 0 and re.match("ok +sampling +decoded cpu-clock", done.stdout)
    assert re.search("ok +kernel code ", done.stdout)


def test_without_the_module_both_say_to_load_it(guest):
    guest("rmmod perf_addrinfo")
    top, doctor = guest("addrinfo top"), guest("addrinfo doctor")
    guest("modprobe perf_addrinfo")
    assert top.returncode == doctor.returncode == 1
    assert "modprobe perf_addrinfo" in top.stderr and "modprobe perf_addrinfo" in doctor.stdout


@pytest.mark.long
def test_on_a_terminal_it_is_live_and_ends_in_the_table(built):
    command = ["scripts/vm", "--kvm-or-icount", "--", "addrinfo", "top", "--"]
    command += [*MESSAGES.split(), "1000000"]
    with Terminal(command, cache.PROJECT, patience=300, size=(30, 120)) as screen:
        first = screen.expect_screen(r"([1-9]\d*,\d+) samples of decoded cpu-clock")[1]
        screen.expect_screen(rf"(?<![\d,])(?!{first} )[\d,]+ samples of decoded cpu-clock")
        screen.press("G\r")
        screen.expect_screen(r"all > no address (?s:.*) vfs_read")
        screen.press("s")
        screen.expect_screen(r"(?s)sharing.*Up and Down scroll")
        screen.press("\x03")
        screen.expect(r"struct sk_buff\.")
        assert screen.status() == 0 and screen.is_restored()


def test_a_recording_of_locks_has_what_the_live_table_had(guest):
    record = "perf record -q -a -e addrinfo:lock_waits -o /tmp/waits.data --"
    live = rows_of(guest(f"{record} addrinfo locks --json -a -- sh -c '{RIVAL_WRITERS}'"))
    recorded = rows_of(guest("addrinfo locks --json /tmp/waits.data"))
    sums = [
        [sum(row[key] for row in rows) for key in ("waits", "wait_ns")] for rows in (live, recorded)
    ]
    assert sums[0] == sums[1] != [0, 0]
