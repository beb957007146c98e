# SPDX-License-Identifier: GPL-2.0
"""Follows the calls in a built module, on into the kernel, with the stack depth at each.

The depths are those of the kernel's own ORC tables, which objtool works out for the unwinder.
"""

import re
from bisect import bisect_right
from dataclasses import dataclass, field

from workbench.console import capture

PANIC = re.compile(r"panic|unwrap_failed|expect_failed|_fail$|rust_begin_unwind|helper_BUG")
PADDING = re.compile(r"^int3|nop|^xchg %ax,%ax")
NOT_FOLLOWED = {
    "__fentry__": "the kernel patches these calls out",
    "preempt_schedule_thunk": "a sample is taken in an RCU read-side section, with preemption off",
    "addrinfo_helper_trace_sample": "a tracepoint calls whatever has been attached to it",
    "addrinfo_helper_trace_answer": "likewise",
    "ktime_get_mono_fast_ns": "the kernel's clock for NMIs, which calls its source by pointer",
    ".altinstr_aux": "a test of a CPU feature, which jumps straight back",
}
KNOWN_TRAPS = {
    "page_peek_alloc_tag": "put_page_tag_ref() warns of a null handle, and this one was just set",
}
SYMBOL = re.compile(r"^([0-9a-f]+) .{6}F (\S+)\t([0-9a-f]+) +(?:\.hidden )?(\S+)$", re.MULTILINE)
ORC_ENTRY = re.compile(r"^(?:(\S+)\+)?([0-9a-f]+):.* sp: *(\S+)", re.MULTILINE)
INSTRUCTION = re.compile(
    r"^ *([0-9a-f]+):\t(?:notrack |cs )?(\S+) *(.*)(?:\n\t+([0-9a-f]+): R_\w+\t(\S+))?",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Function:
    section: str
    start: int
    end: int
    name: str
    binary: "Binary" = field(repr=False)


class Binary:
    def __init__(self, path, objtool):
        self.path = path
        self.functions = [
            Function(section, int(start, 16), int(start, 16) + int(size, 16), name, self)
            for start, section, size, name in SYMBOL.findall(capture("objdump", "-t", path))
            if not name.startswith(("__pfx_", "__cfi_"))
        ]
        self.by_name = {function.name: function for function in self.functions}
        aux = re.search(r" \.altinstr_aux +(\w+) +(\w+)", capture("objdump", "-h", path))
        size, start = (int(word, 16) for word in aux.groups()) if aux else (0, 0)
        # In a module a branch to another section has a relocation instead.
        self.feature_tests = range(start, start + size) if start else range(0)
        entries = ORC_ENTRY.findall(capture(objtool, "--dump=orc", path))
        # An entry that only ends a range sorts before the one that starts the next.
        self.orc = sorted((s or ".text", int(a, 16), "und" not in sp, sp) for s, a, sp in entries)

    def function_at(self, section, address):
        return next(
            f for f in self.functions if f.section == section and f.start <= address < f.end
        )

    def depth_at(self, section, address):
        """The bytes on the stack, counting the return address."""
        place = self.orc[bisect_right(self.orc, (section, address, True, "~")) - 1][-1]
        assert place.startswith("sp+"), f"no fixed stack depth at {section}+{address:#x}: {place}"
        return int(place[3:])


class CallGraph:
    def __init__(self, module, kernel_objects, *, has_vmlinux=True):
        """Without the kernel's code, `called` collects the names of what is called there."""
        objtool = kernel_objects / "tools/objtool/objtool"
        self.module = Binary(module, objtool)
        self.kernel = Binary(kernel_objects / "vmlinux", objtool) if has_vmlinux else None
        self.called = set()
        self.not_followed = dict(NOT_FOLLOWED)

    def explore(self, function, callers=()):
        """Returns the deepest stack, the path that has it, and all paths to a panic or a trap."""
        path = (*callers, function.name)
        if PANIC.search(function.name):
            return 0, path, [path]
        deepest, deepest_path, traps = 0, path, []
        for address, mnemonic, target in self._instructions(function):
            depth = function.binary.depth_at(function.section, address)
            if depth > deepest:
                deepest, deepest_path = depth, path
            if mnemonic.startswith("ud") and function.name not in KNOWN_TRAPS:
                traps.append((*path, mnemonic))
            callee, entry = target or (function, None)
            if not target or (callee == function and mnemonic != "call"):
                continue
            if mnemonic != "call":
                # A jump hands over the frame: to a tail call, or to and from a cold part.
                depth -= callee.binary.depth_at(callee.section, entry)
                if callee.name in path and not depth:
                    continue
            assert callee.name not in path, f"recursion: {path}"
            below, below_path, below_traps = self.explore(callee, path)
            traps += below_traps
            if depth + below > deepest:
                deepest, deepest_path = depth + below, below_path
        return deepest, deepest_path, traps

    def _instructions(self, function):
        bounds = [f"--start-address={function.start}", f"--stop-address={function.end}"]
        disassemble = ["objdump", "-d", "--no-show-raw-insn", "-j", function.section, *bounds]
        disassemble += ["--reloc"] if function.binary is self.module else []
        listing = capture(*disassemble, function.binary.path)
        for address, mnemonic, operand, _, symbol in INSTRUCTION.findall(listing):
            target = None
            if operand.startswith("*"):
                # A table in .rodata, indexed by a register, is a switch within the function.
                is_switch = mnemonic == "jmp" and re.match(r"\*-?0x[0-9a-f]+\(,%\w+,8\)", operand)
                assert is_switch, f"cannot follow '{mnemonic} {operand}' in {function.name}"
            elif mnemonic == "call" or mnemonic.startswith("j"):
                target = self._target(function, operand, symbol)
            if not PADDING.search(f"{mnemonic} {operand}"):
                yield int(address, 16), mnemonic, target

    def _target(self, function, operand, symbol):
        """The function that a branch leads to, and where in it."""
        binary = function.binary
        if not symbol:
            section, address = function.section, int(operand.split()[0], 16)
            if address in binary.feature_tests:
                return None
            callee = binary.function_at(section, address)
            return None if callee.name in self.not_followed else (callee, address)

        name, addend = re.fullmatch(r"(.+?)([-+]0x[0-9a-f]+)?", symbol).groups("0")
        # A relocation counts from the end of its four bytes.
        offset = int(addend, 16) + 4
        if name in self.not_followed:
            return None
        if name.startswith("."):
            return binary.function_at(name, offset), offset
        if not self.kernel and name not in binary.by_name:
            self.called.add(name)
            return None
        callee = binary.by_name.get(name) or self.kernel.by_name[name]
        return callee, callee.start + offset
