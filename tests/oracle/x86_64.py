# SPDX-License-Identifier: GPL-2.0
"""What the oracle has to know of x86-64."""

import drgn
from drgn.helpers.linux.percpu import per_cpu

prog = drgn.get_default_prog()
VMALLOC = prog["vmalloc_base"].value_()
# For an address in the init sections.
FREED_IMAGE = {"type": "kernel", "kind": "other"}
# Of the page tables.
TOP_SHIFT = prog["pgdir_shift"].value_()


def untagged(pointer):
    return int(pointer)


def is_plain_vmalloc(start):
    """Modules and generated code have an area of their own, above the image."""
    return start < prog.symbol("_text").address


def irq_stack(cpu):
    top = per_cpu(prog["hardirq_stack_ptr"], cpu).value_() + 8
    return range(top - drgn.sizeof(prog.type("struct irq_stack")), top)


def exception_stacks(cpu):
    stacks = per_cpu(prog["cea_exception_stacks"], cpu)
    used = stacks.DF_stack, stacks.NMI_stack, stacks.DB_stack, stacks.MCE_stack
    return [range(stack.address_, stack.address_ + len(stack)) for stack in used]
