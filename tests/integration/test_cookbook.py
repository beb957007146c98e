# SPDX-License-Identifier: GPL-2.0
"""Runs the console blocks of docs/use.md, in order, and looks for the output that it shows."""

import re

import pytest
from workbench import cache

PAGE = (cache.PROJECT / "docs/use.md").read_text()
SECTIONS = re.findall(r"^##+ (.*)\n((?:(?!##+ ).*\n)*)", PAGE, re.MULTILINE)
RECIPES = [(name, text) for name, text in SECTIONS if "```console" in text]


@pytest.fixture(scope="module")
def boot_options():
    return ["--kvm-or-icount"]


def shape(line):
    """Counts, addresses and line numbers differ from run to run."""
    return re.sub(r"0x[0-9a-f]+|\b[0-9a-f]{16}\b|\d+([.,]\d+)*", "N", " ".join(line.split()))


def commands_and_output(recipe):
    text = "".join(re.findall(r"^```console\n(.*?)^```", recipe, re.MULTILINE | re.DOTALL))
    command = re.compile(r"^\$ ((?:.*\\\n)*.*\n)", re.MULTILINE)
    output = [
        line for line in command.sub("", text).splitlines() if line.strip() not in ("", "...")
    ]
    return "".join(command.findall(text)), output


@pytest.mark.long
@pytest.mark.parametrize("recipe", [text for _, text in RECIPES], ids=[name for name, _ in RECIPES])
def test_a_recipe_prints_what_the_page_shows(guest, recipe):
    commands, wanted = commands_and_output(recipe)
    # Off a terminal, perf would take its input and output for the data file.
    done = guest(f"ln -sfn $PWD/examples /tmp; cd /tmp; exec </dev/null >out; {commands}")
    assert done.returncode == 0, done.stderr
    output = guest("cat /tmp/out").stdout
    printed = {shape(line) for line in output.splitlines()}
    assert wanted and [line for line in wanted if shape(line) not in printed] == [], output


def test_every_bpftrace_example_is_in_a_recipe():
    examples = {path.name for path in cache.PROJECT.glob("examples/*.bt")}
    assert set(re.findall(r"^\$ bpftrace examples/(\S+)", PAGE, re.MULTILINE)) == examples
