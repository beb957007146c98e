# SPDX-License-Identifier: GPL-2.0
"""What is sampled, on both back ends: as CPUs come and go, in a process, in a cgroup, how often.

A poke writes once to a variable that nothing else writes to, so a watchpoint counts the pokes.
"""

import re

import pytest
from shared_guest import boot, rows_of
from workbench import two_cpus
from workbench.bench_locks import LOCKS

LIMIT = "/proc/sys/kernel/perf_event_max_sample_rate"
CGROUPS = "/sys/fs/cgroup"
PRELUDE = f"""
    poke() {{ for _ in $(seq $1); do echo 0 >/proc/sys/kernel/printk_delay; done; }}
    cpu1() {{ echo $1 >/sys/devices/system/cpu/cpu1/online; }}
    within() {{ (echo 0 >{CGROUPS}/$1/cgroup.procs; shift; "$@"); }}
    # Works on CPU 1 until ftrace has seen a sample from there.
    await_cpu1() {{
        taskset -pc 1 $$ >/dev/null
        local trace=/sys/kernel/tracing/per_cpu/cpu1/trace
        echo >$trace
        until poke 1; grep -q vaddr $trace; do ((SECONDS < 40)) || exit 9; done
    }}
    export -f poke cpu1 within await_cpu1
    pokes="-e mem:$(cat /tmp/poked)/4:w"
"""


@pytest.fixture(
    scope="module", params=["default", pytest.param("stock-bare", marks=pytest.mark.long)]
)
def guest(request, built, tmp_path_factory):
    shared = two_cpus.build(tmp_path_factory.mktemp("workloads"))
    with boot("--profile", request.param, "--share", shared) as run:
        setup = f"""
            set -e
            cp {shared}/two_cpus /tmp
            awk '$3 == "printk_delay_msec" {{ print $1 }}' /proc/kallsyms >/tmp/poked
            mkfifo /tmp/go
            mkdir -p {CGROUPS}/box/chosen/below {CGROUPS}/box/beside
            mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing
            echo 16 >/sys/kernel/tracing/buffer_size_kb
            echo 1 >/sys/kernel/tracing/events/addrinfo/sample/enable
        """
        assert run(setup).stderr == ""
        yield lambda script: run(PRELUDE + script)


def pokes_in(done):
    [row] = rows_of(done)
    assert row["symbol"] == "printk_delay_msec"
    return row


# The tool is stopped meanwhile, so it never sees that the CPU is away.
CYCLE = "kill -STOP $PPID; cpu1 0; cpu1 1; kill -CONT $PPID"
CHANGES = {"cycled": (":", CYCLE), "new": ("cpu1 0", "cpu1 1")}


@pytest.mark.long
@pytest.mark.parametrize(
    ("change", "target"),
    [
        *((change, target) for change in CHANGES for target in ("-a", "")),
        ("cycled", "-C 1"),
        ("cycled", "--cgroup /"),
    ],
)
def test_a_cpu_that_comes_online_is_sampled(guest, change, target):
    before, during = CHANGES[change]
    work = f"{during}; await_cpu1; for _ in 1 2 3 4 5; do sleep 0.1; poke 1; done"
    row = pokes_in(guest(f"{before}; addrinfo top --json $pokes {target} -- bash -c '{work}'"))
    assert row["cpus"] == [1] and row["samples"] <= 6


@pytest.mark.long
@pytest.mark.parametrize("change", CHANGES)
def test_sample_takes_up_such_a_cpu_too(guest, change):
    before, during = CHANGES[change]
    done = guest(f"{before}; addrinfo sample -a -F 200 -- bash -c '{during}; await_cpu1'")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.long
def test_a_task_that_is_renamed_on_such_a_cpu_has_its_new_name(guest):
    pokes = "for _ in 1 2 3 4 5; do sleep 0.3; poke 1; done"
    work = f"{CYCLE}; await_cpu1; sleep 1; printf renamed >/proc/$$/comm; {pokes}"
    rows = rows_of(guest(f"addrinfo top --json --by comm $pokes -a -- bash -c '{work}'"))
    assert sum(row["samples"] for row in rows if row.get("comm") == "renamed") in range(1, 6)


@pytest.mark.long
def test_sample_follows_cpus_and_processes_where_debian_forbids_perf(guest):
    if "stock kernel" not in guest("addrinfo doctor").stdout:
        pytest.skip("only the module's own counters work without perf")
    script = f"""
        usual=$(sysctl -n kernel.perf_event_paranoid); sysctl -q kernel.perf_event_paranoid=3
        sample="setpriv --bounding-set -sys_admin addrinfo sample -F 200"
        $sample -a -- bash -c '{CYCLE}; await_cpu1'; echo $?
        rm -f /tmp/done
        sh -c 'read go </tmp/go; (sleep 8; touch /tmp/done) & sleep 5' >/dev/null 2>&1 &
        $sample -p $! -- sh -c 'echo >/tmp/go; sleep 100; exit 9' && test -e /tmp/done; echo $?
        sysctl -q kernel.perf_event_paranoid=$usual
    """
    done = guest(script)
    assert done.stdout == "0\n0\n", done.stderr


def test_locks_watches_a_cpu_that_comes_online(guest):
    done = guest("cpu1 0; addrinfo locks --json -a -- bash -c 'cpu1 1; /tmp/two_cpus mmap 1'")
    [row] = (row for row in rows_of(done) if row.get("field") == LOCKS["mmap"])
    assert row["waits"] > 0


@pytest.mark.parametrize("command", ["top --json $pokes", "sample", "locks"])
def test_a_process_is_followed_until_all_that_it_started_has_ended(guest, command):
    script = f"""
        rm -f /tmp/done
        python3 tests/integration/outliving.py >/dev/null 2>&1 &
        addrinfo {command} -p $! -- sh -c 'echo >/tmp/go; sleep 100; exit 9' && test -e /tmp/done
    """
    done = guest(script)
    assert done.returncode == 0, done.stderr
    if "--json" in command:
        assert pokes_in(done)["samples"] == 3 + 4


def under_limit(guest, command):
    """The kernel's limit is 250 Hz from where `command` says $lower."""
    script = f"""
        usual=$(cat {LIMIT}); export lower="sysctl -q kernel.perf_event_max_sample_rate=250"
        {command}
        echo $usual >{LIMIT}
    """
    done = guest(script)
    return done.stdout + done.stderr


def test_the_header_has_a_rate_that_was_cut_at_the_start(guest):
    text = under_limit(guest, "$lower; addrinfo top -F 2000 -- true")
    assert "\nRate: 250 Hz instead of 2,000, the kernel's limit" in text


def test_the_header_has_a_rate_that_was_cut_later_and_the_throttling(guest):
    busy = "dd if=/dev/zero of=/dev/null bs=1M count=1000 status=none"
    text = under_limit(guest, f"addrinfo top -F 2000 -- sh -c '$lower; {busy}'")
    assert "\nRate: 2,000 Hz, and later 250 Hz, the kernel's limit" in text
    assert re.search(r"\nThrottled: the kernel paused sampling [1-9]", text)


@pytest.mark.long
def test_a_recording_has_the_rate_in_force_and_the_throttling(guest):
    busy = "dd if=/dev/zero of=/dev/null bs=1M count=500 status=none"
    script = f"$lower; addrinfo record -o /tmp/cut -F 2000 -- {busy}; addrinfo report /tmp/cut"
    text = under_limit(guest, script)
    assert "\nRate: 250 Hz" in text and "\nThrottled: " in text
    script = f"addrinfo record -o /tmp/cut -- sh -c '$lower; {busy}'; addrinfo report /tmp/cut"
    assert "\nRate: 2,000 Hz, and later 250 Hz" in under_limit(guest, script)


def test_sample_says_so_if_its_rate_is_cut(guest):
    text = under_limit(guest, "$lower; addrinfo sample -F 2000 -d 0.5")
    assert text.count("Rate: 250 Hz instead of 2,000") == 1


@pytest.mark.parametrize("profile", ["default", pytest.param("stock-bare", marks=pytest.mark.long)])
def test_coarse_timers_give_the_rate_of_the_tick_and_a_warning(built, profile):
    with boot("--profile", profile, "--append", "highres=off") as guest:
        for command in "top -d 0.2", "sample -d 0.2":
            done = guest(f"addrinfo {command} 2>&1")
            # Both kernels have CONFIG_HZ=250.
            assert "Rate: 250 Hz instead of 2,000, the most that the event allows" in done.stdout
            assert done.stdout.count("without highres=off") == 1
        assert "without highres=off" in guest("addrinfo doctor").stderr
        assert "highres" not in guest("addrinfo top -e page-faults -- true").stderr


def test_a_rate_that_is_allowed_is_given_as_it_is(guest):
    text = guest("addrinfo top -F 50 -- sleep 0.2 2>&1").stdout
    assert "\nRate: 50 Hz\n" in text and "Throttled" not in text and "highres" not in text


@pytest.mark.parametrize(
    "typed",
    [
        f"{CGROUPS}/box/chosen/",
        "/box/chosen",
        "box/chosen",
        '"$(within box/chosen cat /proc/self/cgroup)"',
    ],
)
def test_a_cgroup_has_its_own_samples_and_those_below_it(guest, typed):
    work = "within box/chosen poke 1; within box/chosen/below poke 2"
    work += "; within box/beside poke 4; poke 8"
    done = guest(f"addrinfo top --json $pokes --cgroup {typed} -- bash -c '{work}'")
    assert pokes_in(done)["samples"] == 1 + 2


def test_of_two_busy_cgroups_only_the_chosen_one_shows(guest):
    def functions(cgroup):
        # A fixed amount of work would end, on a fast machine, before it had drawn enough samples.
        drain = "timeout 2 dd of=/dev/null"
        work = f"within box/chosen/below {drain} if=/dev/zero bs=1 &"
        work += f" within box/beside {drain} if=/dev/urandom bs=1M; wait"
        rows = rows_of(guest(f"addrinfo top --json --cgroup {cgroup} -- bash -c '{work}'"))
        return {each["function"] for row in rows for each in row["functions"]}

    chosen, beside = functions("box/chosen"), functions("box/beside")
    readers = {"read_zero", "get_random_bytes_user"}
    assert (chosen & readers, beside & readers) == ({"read_zero"}, {"get_random_bytes_user"})


def test_sample_fires_the_tracepoint_only_for_the_cgroup(guest):
    work = "within box/chosen poke 3; within box/beside poke 4"
    script = f"""
        echo >/sys/kernel/tracing/trace
        addrinfo sample $pokes --cgroup box/chosen -- bash -c '{work}'
        grep -c vaddr /sys/kernel/tracing/trace
    """
    assert guest(script).stdout == "3\n"


@pytest.mark.parametrize(("cgroup", "is_seen"), [("chosen", True), ("beside", False)])
def test_locks_has_only_the_waits_of_the_cgroup(guest, cgroup, is_seen):
    work = "within box/chosen/below /tmp/two_cpus mmap 1"
    rows = rows_of(guest(f"addrinfo locks --json --cgroup box/{cgroup} -- bash -c '{work}'"))
    assert (LOCKS["mmap"] in {row.get("field") for row in rows}) == is_seen


def test_the_run_ends_with_its_cgroup(guest):
    work = f"rmdir {CGROUPS}/brief; sleep 100; exit 9"
    done = guest(f"mkdir {CGROUPS}/brief; addrinfo sample --cgroup brief -- sh -c '{work}'")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("box/nonesuch", f"there is no cgroup box/nonesuch in {CGROUPS}"),
        ("/tmp", "there is no cgroup /tmp"),
        ("''", "--cgroup is empty"),
    ],
)
def test_what_is_no_cgroup_is_refused(guest, typed, message):
    done = guest(f"addrinfo top --cgroup {typed}")
    assert done.returncode == 1 and message in done.stderr
