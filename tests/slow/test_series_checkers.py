# SPDX-License-Identifier: GPL-2.0
"""The kernel's own checkers have nothing new to say about the series."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from subprocess import run as run_unchecked

import pytest
import tomllib
from series_tree import Build, run
from workbench.series import plan

MOST_ADDED_LINES = 400
DOCUMENT = "Documentation/admin-guide/perf-addrinfo.rst"
UAPI_HEADERS = ("linux/perf_event.h", "linux/perf_addrinfo_lookup.h", "linux/perf_addrinfo_locks.h")
SPARSE = "sparse -include {directory}/missing.h"
# Debian's sparse lacks the first, and Kbuild would then skip it. A comma drops qualifiers too.
# It cannot evaluate the second, which every MODULE_INFO() has in an assertion.
MISSING_FROM_SPARSE = """\
#define __typeof_unqual__(x) __typeof__(((void)0, *(__typeof__(x) *)0))
#define __builtin_strlen(s) (sizeof(s) - 1)
"""


def test_checkpatch_has_no_error_and_each_warning_has_a_reason(tree, patches, tmp_path):
    def complaints(mail):
        command = [tree.path / "scripts/checkpatch.pl", "--strict", "--no-signoff", "--terse"]
        command += ["--showfile", "--show-types", "--no-summary", "--color=never"]
        # It keeps a file where it runs.
        directory = tmp_path / mail.stem
        directory.mkdir()
        done = run_unchecked([*command, mail], cwd=directory, capture_output=True, text=True)
        assert not done.stderr and bool(done.returncode) == bool(done.stdout)
        return done.stdout.splitlines()

    tree.check_out(tree.tip)
    with ThreadPoolExecutor(2) as pool:
        lines = [line for found in pool.map(complaints, patches) for line in found]
    reasons = tomllib.loads((plan.GLUE / "checkpatch.toml").read_text())
    used, unexplained = Counter(), []
    for line in lines:
        file, level, kind = re.match(r"(.*?):\d+: (\w+):(\w+):", line).groups()
        patterns = [pattern for pattern in reasons.get(kind, ()) if fnmatchcase(file, pattern)]
        used.update((kind, pattern) for pattern in patterns)
        if level == "ERROR" or not patterns:
            unexplained.append(line)
    print(dict(used))
    assert not unexplained, "\n".join(unexplained)
    assert set(used) == {(kind, pattern) for kind in reasons for pattern in reasons[kind]}


def test_existing_c_files_gain_few_lines(tree):
    which = ["--", "*.c", "*.h", ":!tools/perf"]
    rows = tree.git("diff", "--numstat", "--diff-filter=M", "base", tree.tip, *which).splitlines()
    added = Counter()
    for count, _removed, name in map(str.split, rows):
        added["copies in tools/" if name.startswith("tools/") else name[-2:]] += int(count)
    print(dict(added))
    assert 0 < added[".c"] + added[".h"] <= MOST_ADDED_LINES


def test_maintainers_names_files_that_exist(tree):
    tree.check_out(tree.tip)
    entry = tree.git("diff", "base", tree.tip, "--", "MAINTAINERS")
    patterns = re.findall(r"^\+F:\t(.*)$", entry, re.MULTILINE)
    assert patterns and all(any(tree.path.glob(pattern)) for pattern in patterns)


def sparse_says(build, files):
    (build.tree.top / "missing.h").write_text(MISSING_FROM_SPARSE)
    there = [name for name in files if (build.tree.path / name).exists()]
    objects, output = build.compile(
        there, "C=2", f"CHECK={SPARSE.format(directory=build.tree.top)}"
    )
    assert objects and "not available or not up to date" not in output
    return output


def findings(output):
    """Counted without their line numbers, which the series moves."""
    lines = set(re.findall(r"^(\S+?):(\d+:\d+): ((?:warning|error): .*)$", output, re.MULTILINE))
    return Counter((file, message) for file, _, message in lines)


@pytest.mark.parametrize("architecture", ["x86_64", "arm64"])
def test_sparse_reports_nothing_new(tree, architecture):
    build, files = Build(tree, arm64=architecture == "arm64"), tree.touched()
    existing = tree.git("diff", "--name-only", "--diff-filter=M", "base", tree.tip).split()
    before = tree.once(lambda: sparse_says(build, existing), "base", build.wanted, *existing)
    after = tree.once(lambda: sparse_says(build, files), tree.tip, build.wanted)
    print(f"{findings(before).total()} findings before, and {findings(after).total()} after")
    assert not findings(after) - findings(before)


def test_sparse_does_see_a_fault(tree):
    tree.check_out(tree.tip)
    name = "kernel/events/addrinfo.c"
    with (tree.path / name).open("a") as file:
        file.write("static int __used planted(int __user *p) { return *p; }\n")
    found = findings(sparse_says(Build(tree), [name]))
    tree.check_out(tree.tip)
    assert found[str(tree.path / name), "warning: dereference of noderef expression"] == 1


def test_rustfmt_has_nothing_to_change(tree):
    build = Build(tree)
    assert not tree.once(lambda: build.configure() and build.make("rustfmtcheck"), tree.tip)


def test_the_page_builds_without_a_warning(tree, tmp_path):
    tree.check_out(tree.tip)
    # With the one page that it refers to by a label.
    for name in DOCUMENT, "Documentation/admin-guide/perf-security.rst":
        (tmp_path / name.rpartition("/")[2]).write_text((tree.path / name).read_text())
    (tmp_path / "index.rst").write_text(".. toctree::\n   :glob:\n\n   perf-*\n")
    run("sphinx-build", "-q", "-W", "-n", "-C", tmp_path, tmp_path / "html")
    assert "PERF_SAMPLE_ADDRINFO" in (tmp_path / "html/perf-addrinfo.html").read_text()
    named = re.findall(
        r"\b(?:Documentation|include)/[\w/-]+\.\w+", (tree.path / DOCUMENT).read_text()
    )
    assert named and all((tree.path / name).exists() for name in named)


@pytest.mark.parametrize("header", UAPI_HEADERS)
def test_a_uapi_header_compiles_alone_to_one_layout(tree, tmp_path, header):
    build = Build(tree)
    tree.check_out(tree.tip)
    build.configure()
    build.make("headers")
    (tmp_path / "alone.c").write_text(f"#include <{header}>\n")

    def layout(bits):
        compiler = ["gcc", f"-m{bits}", "-std=c90", "-Wall", "-Wextra", "-Werror", "-nostdinc"]
        compiler += [f"-I{build.directory}/usr/include", "-g", "-fno-eliminate-unused-debug-types"]
        run(*compiler, "-c", "alone.c", cwd=tmp_path)
        structs = run("pahole", "--prefix_filter=perf_addrinfo", "alone.o", cwd=tmp_path)
        structs += run("pahole", "--prefix_filter=perf_event_attr", "alone.o", cwd=tmp_path)
        assert "struct perf_addrinfo_detail {" in structs and "addr_decode" in structs
        assert "bytes hole" not in structs and "padding:" not in structs
        # Each member has its offset and its size in a comment, and each struct its size.
        return re.findall(r"/\* +(\d+[\d: ]*) \*/|size: (\d+)", structs)

    assert layout(32) == layout(64) != []
