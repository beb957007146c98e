# SPDX-License-Identifier: GPL-2.0
"""What drgn's own classifier says, in the form of facts."""

import functools

import drgn
from drgn.helpers.common.memory import IdentifiedSymbol, identify_address_all
from drgn.helpers.linux import common, mm
from physical import arch, prog


def _as_fact(address, identity):
    if isinstance(identity, common.IdentifiedSlabObject):
        info = identity.slab_object_info
        fact = {"type": "slab", "name": info.slab_cache.name.string_().decode()[:31]}
        # drgn counts red zones and padding as part of an object, and the slab's tail as one more.
        offset = arch.untagged(address) - arch.untagged(info.address)
        start = mm.page_to_virt(drgn.cast("struct page *", info.slab)).value_()
        slots_end = start + (info.slab.objects * info.slab_cache.size).value_()
        if 0 <= offset < info.slab_cache.object_size and address < slots_end:
            return {**fact, "kind": "object", "offset": offset}
        return {**fact, "kind": "metadata"}
    if isinstance(identity, common.IdentifiedPage):
        offset = address - identity.page.value_()
        return {"kind": "vmemmap", "pfn": identity.pfn, "offset": offset}
    if isinstance(identity, (common.IdentifiedTaskStack, common.IdentifiedVmap)):
        return {"type": {"vmalloc", "own_stack", "module", "text"}}
    if isinstance(identity, IdentifiedSymbol):
        return {"type": {"text", "module"}}
    return {}


def _identify(addresses):
    cache, facts = {}, {}
    for address in addresses:
        try:
            identities = list(identify_address_all(prog, address, cache=cache))
        except drgn.FaultError:
            continue
        for identity in identities:
            if fact := _as_fact(address, identity):
                facts[address] = {**fact, **facts.get(address, {})}
    return facts


def again(addresses):
    return [functools.partial(_identify, [address]) for address in addresses]
