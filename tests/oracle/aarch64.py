# SPDX-License-Identifier: GPL-2.0
"""What the oracle has to know of arm64. x86_64.py explains the names."""

import drgn
from drgn.helpers.linux import mm
from drgn.helpers.linux.percpu import per_cpu

prog = drgn.get_default_prog()
_INFO = dict(line.split("=", 1) for line in prog["VMCOREINFO"].string_().decode().splitlines())
_BITS = 64 - int(_INFO["NUMBER(TCR_EL1_T1SZ)"], 0)
_PAGE_SHIFT = prog["PAGE_SHIFT"].value_()

_FOR_MODULES = "execmem_", "alloc_mod_tags_mem"

VMALLOC = int(_INFO["NUMBER(MODULES_VADDR)"], 0)
FREED_IMAGE = {"type": "vmalloc", "kind": "unmapped"}
TOP_SHIFT = max(range(_PAGE_SHIFT, _BITS, _PAGE_SHIFT - 3))


def untagged(pointer):
    return int(pointer) | 0xFF << 56 if pointer else 0


def irq_stack(cpu):
    start = per_cpu(prog["irq_stack_ptr"], cpu).value_()
    return range(start, start + prog["THREAD_SIZE"].value_())


def exception_stacks(_cpu):
    """The overflow stack is among the static per-CPU variables."""
    return []


def is_plain_vmalloc(start):
    """Modules, their tags and generated code lie among the rest. Who allocated them tells."""
    area = mm.find_vmap_area(start)
    if not area or not area.vm:
        return False
    callers = [symbol.name for symbol in prog.symbols(area.vm.caller.value_())]
    stacks = [irq_stack(cpu).start for cpu in range(prog["nr_cpu_ids"])]
    return start not in stacks and not any(name.startswith(_FOR_MODULES) for name in callers)
