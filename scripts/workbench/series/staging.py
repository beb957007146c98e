# SPDX-License-Identifier: GPL-2.0
"""Holds back the lines of a shared file that belong to a later patch, so that each builds alone."""

from __future__ import annotations

import re
from itertools import chain
from pathlib import PurePosixPath

from ..console import Failure
from .places import ABSTRACTIONS, BINDINGS, CRATE_ROOT, FIXTURE, HELPERS, MODULE, SELFTESTS
from .rules import Files, select

ALLOW_DEAD_CODE = "// The users of some items come with later patches.\n#![allow(dead_code)]\n"
MODULE_ITEM = re.compile(r"^((?:#\[.*\]\n)*)((?:pub )?mod (\w+);\n)", re.MULTILINE)
CONSTANT = re.compile(r"^const [^=]*?(\w+) =[^;]*;\n", re.MULTILINE)
EMPTY_CONDITIONAL = re.compile(r"^#if.*\n(\n|#el.*\n)*#endif\n", re.MULTILINE)
LONE_COMMENT = re.compile(r"^/\*.*\*/\n(?=\n|\Z|/\*)", re.MULTILINE)


def stage(final: Files, arrived: set[str]) -> Files:
    """The files that have arrived, as they are until the next ones do."""
    files = {path: text for path, text in final.items() if path in arrived}
    awaited = {path: text for path, text in final.items() if path not in arrived}
    rust = "".join(files[path] for path in select(files, f"{ABSTRACTIONS}/*"))
    names = set(re.findall(r"\w+", rust))
    is_last = not select(awaited, f"{ABSTRACTIONS}/*")

    for path, text in files.items():
        directory = str(PurePosixPath(path).parent)
        if path == f"{ABSTRACTIONS}/mod.rs" and not is_last:
            files[path] = _modules_so_far(text, directory, files)
        elif path == CRATE_ROOT and select(awaited, f"{MODULE}/*.rs"):
            files[path] = _modules_so_far(text.partition("\nuse ")[0], directory, files)
        elif path == f"{HELPERS}/common.c":
            files[path] = _helpers_in_use(text, names)
        elif path == f"{BINDINGS}/common.h":
            files[path] = _constants_in_use(_without_includes(text, awaited), names)
        elif path in (f"{SELFTESTS}/Makefile", f"{SELFTESTS}/.gitignore"):
            files[path] = _programs_so_far(text, files)
        elif path == f"{FIXTURE}/Makefile":
            files[path] = _kernel_modules_so_far(text, files)

    for path in f"{HELPERS}/common.c", f"{BINDINGS}/common.h":
        if is_last and (unused := _declared(final[path]) - _declared(files[path])):
            raise Failure(f"nothing in rust/ uses {', '.join(sorted(unused))}: remove that")
    return files


def _declared(text: str) -> set[str]:
    return {*CONSTANT.findall(text), *re.findall(r"rust_helper_(\w+)\(", text)}


def _modules_so_far(text: str, directory: str, files: Files) -> str:
    def if_there(item: re.Match[str]) -> str:
        attributes = item[1].splitlines(keepends=True)
        paths = {line: re.findall(r'path = "(.*?)"', line) for line in attributes}
        kept = [line for line in attributes if all(is_there(path) for path in paths[line])]
        candidates = [f"{item[3]}.rs", f"{item[3]}/mod.rs", *chain(*paths.values())]
        return "".join(kept) + item[2] if any(map(is_there, candidates)) else ""

    def is_there(path: str) -> bool:
        return f"{directory}/{path}" in files

    head, lints_end, items = text.partition("\n)]\n")
    return head + lints_end + ALLOW_DEAD_CODE + MODULE_ITEM.sub(if_there, items)


def _helpers_in_use(text: str, names: set[str]) -> str:
    # A blank line that has no indentation after it lies between two definitions.
    parts = re.split(r"\n(?=\n[^\s#])", text.rstrip("\n"))
    return "\n".join(part for part in parts if _declared(part) <= names) + "\n"


def _without_includes(text: str, awaited: Files) -> str:
    for path in awaited:
        for include in f"<{path.removeprefix('include/')}>", f'"{path.removeprefix(BINDINGS)[1:]}"':
            text = text.replace(f"#include {include}\n", "")
    return text


def _constants_in_use(text: str, names: set[str]) -> str:
    licence, _, text = text.partition("\n")
    text = CONSTANT.sub(lambda constant: constant[0] if constant[1] in names else "", text)
    for leftover in EMPTY_CONDITIONAL, LONE_COMMENT, EMPTY_CONDITIONAL:
        text = leftover.sub("", text)
    return licence + "\n" + re.sub(r"\n{3,}", "\n\n", text)


def _programs_so_far(text: str, files: Files) -> str:
    def if_there(line: re.Match[str]) -> str:
        programs = [name for name in line[2].split() if f"{SELFTESTS}/{name}.c" in files]
        return f"{line[1]}{' '.join(programs)}\n" if programs else ""

    text = re.sub(r"^(TEST_GEN_PROGS\w* [:+]= |/)(.*)\n", if_there, text, flags=re.MULTILINE)
    return re.sub(r"^ifn?eq .*\nendif\n", "", text, flags=re.MULTILINE)


def _kernel_modules_so_far(text: str, files: Files) -> str:
    """A paragraph of the Makefile arrives with the first source that it names in full."""

    def is_due(paragraph: str) -> bool:
        stems = re.findall(r"= ([\w/]+)\.o\b", paragraph)
        return any(f"{FIXTURE}/{stem}.c" in files for stem in stems)

    return "\n\n".join(filter(is_due, text.rstrip("\n").split("\n\n"))) + "\n"
