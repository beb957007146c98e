# SPDX-License-Identifier: GPL-2.0
"""Facts about stacks, vmalloc areas and page descriptors."""

import functools
import os
import random

import drgn
from drgn.helpers.linux import cpumask, mm, module, pid
from physical import IS_STOCK, NODES, PAGE, arch, frame_of, node_of, node_of_frame, prog

STACK_SIZE = prog["THREAD_SIZE"].value_()


def _across(start, size, step, fact):
    offsets = [*range(0, size, step), size - 1]
    return {
        start + offset: {
            **fact,
            "offset": offset,
            "size": size,
            "node": node_of_frame(frame_of(start + offset)),
        }
        for offset in offsets
    }


def _read_stack(number, asker):
    task = pid.find_task(number)
    if not task or not task.stack:
        return {}
    if number == asker:
        fact = {"type": "own_stack", "kind": "task_stack"}
    else:
        fact = {"type": "vmalloc", "kind": "vmalloc"}
    return _across(task.stack.value_(), STACK_SIZE, 1000, fact)


def task_stacks(asker):
    numbers = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    return [functools.partial(_read_stack, number, asker) for number in numbers]


def _read_cpu_stacks(cpu):
    stack = arch.irq_stack(cpu)
    fact = {"type": "vmalloc", "kind": "irq_stack", "cpu": cpu}
    facts = _across(stack.start, len(stack), 100, fact)
    if IS_STOCK:
        facts = {address: {"type": "vmalloc", "kind": "vmalloc", "cpu": None} for address in facts}

    fact = {"type": "kernel", "kind": "exception_stack", "cpu": cpu}
    for stack in arch.exception_stacks(cpu):
        facts |= _across(stack.start, len(stack), 100, fact)
        facts[stack.start - 1] = {"type": "kernel", "kind": "entry_area", "cpu": cpu}
    return facts


def cpu_stacks():
    return [functools.partial(_read_cpu_stacks, cpu) for cpu in cpumask.for_each_online_cpu()]


def _in_module(code):
    """What follows the name of a function there."""
    for loaded in module.for_each_module():
        text = loaded.mem[prog["MOD_TEXT"]]
        if 0 <= code - text.base.value_() < text.size.value_():
            return f"[{loaded.name.string_().decode()}]"
    return ""


def _read_area(start, asker_stack):
    area = mm.find_vmap_area(start)
    if not area or not area.vm or not area.vm.nr_pages or start == asker_stack:
        return {}
    size = area.vm.size.value_() - PAGE
    caller = area.vm.caller.value_()
    owners = {symbol.name + _in_module(caller) for symbol in prog.symbols(caller)}
    facts = _across(start, size, 3001, {"type": "vmalloc", "kind": "vmalloc", "owner": owners})
    facts[start + size] = {"type": "vmalloc", "kind": "unmapped", "owner": None}
    return facts


def vmalloc_areas(asker):
    starts = [area.va_start.value_() for area in mm.for_each_vmap_area()]
    asker_stack = pid.find_task(asker).stack.value_()
    return [
        functools.partial(_read_area, start, asker_stack)
        for start in starts
        if arch.is_plain_vmalloc(start)
    ]


def _read_descriptors(frames):
    size = drgn.sizeof(prog.type("struct page"))
    facts = {}
    for frame in frames:
        address = mm.pfn_to_page(frame).value_() + frame % size
        # The hole below 4 GiB has no descriptors.
        if node_of(address) is None:
            facts[address] = {"type": "kernel", "kind": "other"}
            continue
        place = {"type": "kernel", "kind": "vmemmap", "node": node_of(address)}
        facts[address] = {**place, "pfn": frame, "offset": frame % size, "size": size}
    return facts


def descriptors():
    frames = [frame for span in NODES.values() for frame in random.sample(span, 1500)]
    return [functools.partial(_read_descriptors, frames)]
