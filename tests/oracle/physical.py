# SPDX-License-Identifier: GPL-2.0
"""Where memory is, by the page tables and the nodes' spans, and not by a page's flags."""

import functools
import importlib
import platform

import drgn
from drgn.helpers.linux import mm, mmzone

arch = importlib.import_module(platform.machine())
prog = drgn.get_default_prog()
# Without the patches some answers are coarser, and must then be just that.
IS_STOCK = not prog.symbols("perf_addrinfo_prepare")
PAGE = prog["PAGE_SIZE"].value_()
INIT_MM = prog["init_mm"].address_of_()
NODES = {
    node.node_id.value_(): range(
        node.node_start_pfn.value_(), (node.node_start_pfn + node.node_spanned_pages).value_()
    )
    for node in mmzone.for_each_online_pgdat()
}
_FIRST_FRAME = NODES[min(NODES)].start
# Where physical address 0 is, or would be if it had memory.
LINEAR = mm.pfn_to_virt(_FIRST_FRAME).value_() - _FIRST_FRAME * PAGE


def node_of_frame(frame):
    if frame is None:
        return None
    return next((node for node, span in NODES.items() if frame in span), None)


def frame_of(address):
    """None if the address is not mapped."""
    try:
        return mm.follow_pfn(INIT_MM, address).value_()
    except drgn.FaultError:
        return None


def node_of(address):
    """For memory that stays where it is."""
    return _node_of_page(address & -PAGE)


@functools.cache
def _node_of_page(address):
    return node_of_frame(frame_of(address))


def type_by_range(address):
    return "linear" if LINEAR <= address < arch.VMALLOC else "vmalloc"
