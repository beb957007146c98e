# SPDX-License-Identifier: GPL-2.0
"""What people expect of any command: help, man pages, completions, pipes and progress."""

import os
import re
import shlex
import subprocess

import pytest
from perf_data import Sample, write
from terminal import Terminal

SUBCOMMANDS = ["top", "locks", "sample", "report", "diff", "lookup"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("habits")
    write(directory / "perf.data", [Sample(4096, 1, 4)])
    return directory


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_the_help_has_examples_whose_options_exist(addrinfo, name):
    examples = addrinfo(name, "--help").stdout.partition("\nExamples:\n")[2]
    commands = re.findall(r"(?m)^  addrinfo (.*?)(?:   .*)?$", examples)
    assert commands
    for command in commands:
        words = shlex.split(command.partition(" -- ")[0])
        assert "Usage:" in addrinfo(*words, "--help").stdout


def test_each_man_page_is_valid_and_has_every_option(addrinfo, tmp_path):
    addrinfo("manual", tmp_path)
    subprocess.run(["mandoc", "-Tlint", "-Werror", *tmp_path.iterdir()], check=True)
    for name in SUBCOMMANDS:
        page = subprocess.check_output(["mandoc", "-Tascii", tmp_path / f"addrinfo-{name}.1"])
        text = re.sub(r".\x08", "", page.decode())
        options = set(re.findall(r"(?m)^ +(?:-\w, )?(--[\w-]+)", addrinfo(name, "--help").stdout))
        assert options and options <= set(re.findall(r"--[\w-]+", text)) and "EXAMPLES" in text


def test_bash_completes_an_option(addrinfo):
    complete = "COMP_WORDS=(addrinfo report --sha); COMP_CWORD=2; _addrinfo addrinfo --sha report"
    script = f'{addrinfo("completions", "bash").stdout}\n{complete}; echo "${{COMPREPLY[@]}}"'
    assert subprocess.check_output(["bash"], input=script, text=True) == "--sharing\n"
    for shell in "zsh", "fish":
        assert "sharing" in addrinfo("completions", shell).stdout


@pytest.mark.parametrize(
    "command",
    [
        *(f"report {view}" for view in ("", "--json", "--html", "--folded", "--pprof")),
        "diff perf.data perf.data",
        "completions bash",
        "manual",
        "--help",
    ],
)
def test_a_closed_pipe_is_quiet(built, files, command):
    reader, writer = os.pipe()
    os.close(reader)
    words = [built / "bin/addrinfo", *command.split()]
    done = subprocess.run(words, cwd=files, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 0 and not re.search("pipe|panic", done.stderr), done.stderr


def test_a_long_file_shows_its_progress_on_a_terminal_only(addrinfo, built, files, tmp_path):
    data = (files / "perf.data").read_bytes()
    start, size = (int.from_bytes(data[at : at + 8], "little") for at in (40, 48))
    # With no size in its header, it is read to its end.
    samples = data[start : start + size] * ((210 << 20) // size)
    (tmp_path / "perf.data").write_bytes(data[:48] + bytes(8) + data[56:start] + samples)
    with Terminal([built / "bin/addrinfo", "report"], tmp_path) as terminal:
        terminal.expect(r"reading .* of 210")
        assert terminal.status() == 0
    assert "reading" not in addrinfo("report", tmp_path / "perf.data").stderr
    (tmp_path / "perf.data").unlink()
