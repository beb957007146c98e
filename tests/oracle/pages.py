# SPDX-License-Identifier: GPL-2.0
"""Facts about pages, each found through its owner and not through its own descriptor."""

import contextlib
import ctypes
import functools
import itertools
import mmap
import os
from pathlib import Path

import drgn
from drgn.helpers.linux import fs, mm, mmzone, pid
from drgn.helpers.linux.list import list_for_each_entry
from drgn.helpers.linux.xarray import xa_for_each, xa_is_value
from physical import LINEAR, PAGE, arch, node_of_frame, prog

ENTRIES = PAGE // 8
HUGE = PAGE * ENTRIES
MAP_HUGETLB = 0x40000
HUGETLB_POOL = Path("/proc/sys/vm/nr_hugepages")
MADV_COLLAPSE = 25
MYSELF = pid.find_task(os.getpid())
_kept = []


def _folio_facts(frame, size, kind):
    """The folio of this size that has the frame in it."""
    start = LINEAR + (frame * PAGE & -size)
    fact = {"type": "linear", "kind": kind, "size": size, "node": node_of_frame(frame)}
    offsets = [0, size - 1, *range(77, size, 5 * PAGE)]
    return {start + offset: {**fact, "offset": offset} for offset in offsets}


def _page_facts(page, kind):
    size = mm.page_size(mm.compound_head(page)).value_()
    return _folio_facts(mm.page_to_pfn(page).value_(), size, kind)


def _map(size, flags=0):
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE | flags)
    memory.write(bytes([1]) * size)
    _kept.append(memory)
    return memory, ctypes.addressof(ctypes.c_char.from_buffer(memory))


def _read_mapped(address, kind):
    try:
        return _page_facts(mm.follow_page(MYSELF.mm, address), kind)
    except drgn.FaultError:
        # The kernel unmaps a page while it moves it.
        return {}


def _mapped(address, kind):
    return functools.partial(_read_mapped, address, kind)


def anonymous():
    _, small = _map(400 * PAGE)
    memory, start = _map(2 * HUGE)
    memory.madvise(MADV_COLLAPSE, -start % HUGE, HUGE)
    addresses = [*range(small, small + 400 * PAGE, PAGE), start + -start % HUGE]
    return [_mapped(address, "anon") for address in addresses]


def hugetlb():
    HUGETLB_POOL.write_text("2")
    _, start = _map(2 * HUGE, MAP_HUGETLB)
    return [_mapped(start + offset, "hugetlb") for offset in (0, HUGE)]


def _read_file(descriptor):
    facts = {}
    pages = fs.fget(MYSELF, descriptor).f_mapping.i_pages.address_of_()
    for _, entry in itertools.islice(xa_for_each(pages), 400):
        if not xa_is_value(entry):
            facts |= _page_facts(drgn.cast("struct page *", entry), "page_cache")
    return facts


def page_cache():
    in_memory = os.memfd_create("oracle")
    os.write(in_memory, bytes(400 * PAGE))
    return [
        functools.partial(_read_file, descriptor)
        for descriptor in (in_memory, os.open("/proc/self/exe", os.O_RDONLY))
    ]


def _read_page_tables(task):
    """From the top-level table down to the one that maps the task's code."""
    address, table = task.mm.start_code.value_(), arch.untagged(task.mm.pgd)
    facts = {}
    for shift in range(arch.TOP_SHIFT, 11, 1 - ENTRIES.bit_length()):
        # A small top-level table comes from a slab.
        if not mm.PageSlab(mm.compound_head(mm.virt_to_page(table))):
            facts |= _page_facts(mm.virt_to_page(table), "page_table")
        entry = prog.read_word(table + 8 * ((address >> shift) % ENTRIES))
        if not entry & 1:
            break
        table = LINEAR + (entry & -PAGE) % (1 << 48)
    return facts


def page_tables():
    tasks = [task for task in pid.for_each_task() if task.mm]
    return [functools.partial(_read_page_tables, task) for task in tasks]


def _read_free_list(head, order):
    facts = {}
    # The list may change under us, and then lead anywhere.
    with contextlib.suppress(drgn.FaultError):
        for page in itertools.islice(list_for_each_entry("struct page", head, "buddy_list"), 8):
            facts |= _folio_facts(mm.page_to_pfn(page).value_(), PAGE << order, "free")
    return facts


def free_blocks():
    return [
        functools.partial(_read_free_list, head.address_of_(), order)
        for node in mmzone.for_each_online_pgdat()
        for zone in node.node_zones
        if zone.present_pages
        for order, area in enumerate(zone.free_area)
        for head in area.free_list
    ]


def _read_boot_structures():
    structures = {
        f"pglist_data[{node.node_id.value_()}]": (node.value_(), drgn.sizeof(node[0]))
        for node in mmzone.for_each_online_pgdat()
    }
    for name, bits in ("dentry", 32 - prog["d_hash_shift"]), ("inode", prog["i_hash_shift"]):
        table = prog[f"{name}_hashtable"]
        structures[f"{name}_hashtable"] = (
            arch.untagged(table),
            drgn.sizeof(table[0]) << bits.value_(),
        )

    facts = {}
    for name, (start, size) in structures.items():
        for offset in *range(0, size, size // 100), size - 1:
            facts[start + offset] = {"structure": name, "offset": offset, "size": size}
    return facts


def boot_structures():
    return [_read_boot_structures]
