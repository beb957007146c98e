# SPDX-License-Identifier: GPL-2.0
"""Writes the types, kinds and flags of uapi/kinds.txt in each language that needs them."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .cache import PROJECT
from .console import Failure, say

TABLE = PROJECT / "uapi/kinds.txt"
TAB = 8
RUST_HEAD = """\
// SPDX-License-Identifier: GPL-2.0

//! The types, kinds and flags of the records. `scripts/kinds` writes this from `uapi/kinds.txt`.
"""
# What each list is in Rust, and what that is for.
RUST_ITEMS = {
    "type": ("enum Type: u32", "What an address is."),
    "kind": ("enum Kind: u16", "Refines the type of an address."),
    "flag": ("struct Flags: u32", "What qualifies an answer."),
}


@dataclass(frozen=True)
class Value:
    group: str
    number: int
    cells: dict[str, str]

    @property
    def name(self) -> str:
        return self.cells[self.group]

    @property
    def in_c(self) -> str:
        infix = "" if self.group == "type" else f"{self.group}_"
        return f"perf_addrinfo_{infix}{self.name}".upper()

    @property
    def in_rust(self) -> str:
        return self.name.upper() if self.group == "flag" else self.name.title().replace("_", "")


Groups = dict[str, list[Value]]
Lines = Callable[[list[Value]], Iterator[str]]


def load(table: Path = TABLE) -> Groups:
    text = re.sub(r"(?m)^#.*\n", "", table.read_text(encoding="utf-8-sig"))
    groups: Groups = {}
    for paragraph in re.split(r"\n\s*\n", text.strip()):
        head, *rows = ([c.strip() for c in line.split("|")] for line in paragraph.splitlines())
        for number, row in enumerate(rows):
            if len(row) != len(head) or not re.fullmatch("[a-z][a-z0-9_]*", row[0]):
                raise Failure(f"{table.name}: '{row[0]}' needs a plain name and {len(head)} cells")
            groups.setdefault(head[0], []).append(Value(head[0], number, dict(zip(head, row))))
    return groups


def _tabbed(text: str, column: int) -> str:
    return "\t" + text + "\t" * -((len(text) + TAB - column) // TAB)


def _c_enum(values: list[Value]) -> Iterator[str]:
    for value in values:
        number = f"{value.number:{len(str(len(values) - 1))}}"
        number = f"1U << {value.number}" if value.group == "flag" else number
        note = f" /* {value.cells['note']} */" if value.cells["note"] else ""
        yield f"{_tabbed(value.in_c, 6 * TAB)}= {number},{note}"


def _perf_names(values: list[Value]) -> Iterator[str]:
    column = max(len(value.in_c) + 2 for value in values) // TAB * TAB + 2 * TAB
    for value in values:
        index = "\t" if value.group == "flag" else _tabbed(f"[{value.in_c}]", column) + "= "
        yield f'{index}"{value.name}",'


def _trace_names(values: list[Value]) -> Iterator[str]:
    *others, last = values
    yield from (f'\tNAME({value.in_c}, "{value.name}") \\' for value in others)
    yield f'\tLAST({last.in_c}, "{last.name}"))'


def _markdown(values: list[Value]) -> Iterator[str]:
    group = values[0].group
    columns = [column for column in values[0].cells if column not in (group, "note")]
    rows = [["bit" if group == "flag" else "number", group, *columns], ["---"] * (len(columns) + 2)]
    rows += [[str(v.number), f"`{v.name}`", *(v.cells[c] for c in columns)] for v in values]
    return (f"| {' | '.join(row)} |".replace("|  |", "| |") for row in rows)


def _rust(groups: Groups, visibility: str) -> str:
    """The parent module defines the two macros."""
    text = RUST_HEAD
    for group, (item, purpose) in RUST_ITEMS.items():
        text += f"\n{'flags' if group == 'flag' else 'named'}! {{\n"
        text += f"    /// {purpose}\n    {visibility} {item} {{\n"
        for value in groups[group]:
            text += f"        /// {value.cells['meaning']}.\n"
            text += f'        {value.in_rust} = {value.number} => "{value.name}",\n'
        text += "    }\n}\n"
    return text


def _filled(file: Path, groups: Groups, opening: str, lines: Lines) -> str:
    """Replaces the list that follows each opening line, which is a format for the group's name."""
    text = file.read_text()
    for group, values in groups.items():
        before, found, after = text.partition(opening.format(group, group.upper()))
        if not found:
            raise Failure(f"{file} has no list of {group}s to replace")
        _old, rest = re.split(r"(?m)^(?![\t|])", after, maxsplit=1)
        text = before + found + "".join(f"{line}\n" for line in lines(values)) + rest
    return text


def copies(groups: Groups, linux: Path | None) -> dict[Path, str]:
    """What each file should hold, in the project and in a patched kernel tree."""
    enum = ("enum perf_addrinfo_{0} {{\n", _c_enum)
    lists: dict[Path, tuple[str, Lines]] = {
        PROJECT / "uapi/perf_addrinfo_records.h": enum,
        PROJECT / "rust/perf/trace_names.h": ("ADDRINFO_{1}S ADDRINFO_LIST( \\\n", _trace_names),
        PROJECT / "docs/reference.md": ("<!-- generated: {0}s -->\n", _markdown),
    }
    if linux:
        lists[linux / "include/uapi/linux/perf_event.h"] = enum
        lists[linux / "tools/include/uapi/linux/perf_event.h"] = enum
        lists[linux / "tools/perf/util/addrinfo.c"] = ("addrinfo_{0}_names[] = {{\n", _perf_names)
    return {
        PROJECT / "rust/abi/kinds.rs": _rust(groups, "pub(crate)"),
        PROJECT / "tools/src/abi/kinds.rs": _rust(groups, "pub"),
        **{file: _filled(file, groups, *how) for file, how in lists.items()},
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/kinds", description=__doc__)
    parser.add_argument(
        "linux", metavar="DIR", nargs="?", type=Path, help="from 'scripts/patches edit'"
    )
    try:
        for file, text in copies(load(), parser.parse_args().linux).items():
            if not file.exists() or file.read_text() != text:
                file.write_text(text)
                say(f"Wrote {file}.")
    except OSError as error:
        raise Failure(f"{error.filename}: {error.strerror}") from error
    return 0
