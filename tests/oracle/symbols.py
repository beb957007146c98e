# SPDX-License-Identifier: GPL-2.0
"""Facts about the kernel image, modules and per-CPU data, from the ELF symbol tables."""

import bisect
import collections
import itertools
import random

from drgn import SymbolKind
from drgn.helpers.linux import cpumask, module, slab
from physical import IS_STOCK, arch, node_of, prog, type_by_range

IMAGE_SYMBOLS = 5000
MODULE_KINDS = {
    "MOD_TEXT": "code",
    "MOD_DATA": "data",
    "MOD_RODATA": "rodata",
    "MOD_RO_AFTER_INIT": "rodata",
}
CPU_OFFSETS = {
    cpu: prog["__per_cpu_offset"][cpu].value_() for cpu in cpumask.for_each_possible_cpu()
}


def _between(start, end):
    return range(prog.symbol(start).address, prog.symbol(end).address)


IMAGE = {
    "code": _between("_text", "_etext"),
    "rodata": _between("__start_rodata", "__end_rodata"),
    "data": _between("_sdata", "_edata"),
    "bss": _between("__bss_start", "__bss_stop"),
}
INIT = _between("__init_begin", "__init_end")
PERCPU = _between("__per_cpu_start", "__per_cpu_end")
ALL = prog.symbols()
SIZED = [symbol for symbol in ALL if symbol.size]
STARTS = sorted({symbol.address for symbol in ALL})


def _kallsyms():
    """For each address its names there, and whose they are. kallsyms leaves some symbols out."""
    names = collections.defaultdict(set)
    with open("/proc/kallsyms") as listing:
        for line in listing:
            address, _, name, *owner = line.split()
            names[int(address, 16)].add((name, "".join(owner).strip("[]")))
    return names


KALLSYMS = _kallsyms()
NAMES = collections.defaultdict(set)
for _symbol in ALL:
    # An empty variable has the address of whatever comes after it.
    # Nor are arm64's $x and $d names of anything.
    if (_symbol.size or _symbol.kind != SymbolKind.OBJECT) and _symbol.name[:1] != "$":
        NAMES[_symbol.address].add(_symbol.name)


def _inside(symbols, owner="", *, only_start=False):
    """Addresses in symbols, with the keys that name them. Any alias will do."""
    for symbol in symbols:
        if (symbol.name, owner) not in KALLSYMS.get(symbol.address, ()):
            continue
        # Assembly has symbols inside of symbols, and there the inner one is as true.
        following = STARTS[bisect.bisect_right(STARTS, symbol.address) % len(STARTS)]
        size = min(symbol.size, (following - symbol.address) % (1 << 64))
        for offset in {0} if only_start else {0, random.randrange(size), size - 1}:
            yield symbol.address + offset, {"symbol": NAMES[symbol.address], "offset": offset}


def _fixed(facts):
    return [lambda: facts]


def image():
    """The start of every symbol, and the inside of some."""
    facts = {}
    in_full = {symbol.address for symbol in random.sample(SIZED, IMAGE_SYMBOLS)}
    for symbol in SIZED:
        if symbol.address in INIT:
            facts[symbol.address] = {**arch.FREED_IMAGE, "symbol": None}
        for kind in (kind for kind, section in IMAGE.items() if symbol.address in section):
            for address, keys in _inside([symbol], only_start=symbol.address not in in_full):
                facts[address] = {"type": "text", "kind": kind, "node": node_of(address), **keys}
    return _fixed(facts)


def between_symbols():
    """String constants and padding, which must not be taken for the symbol before them."""
    by_start = sorted((symbol.address, symbol.address + symbol.size) for symbol in SIZED)
    covered_until = list(itertools.accumulate((end for _, end in by_start), max))
    # A linker section that has no symbols inside goes by the mark for its start.
    allowed = {None, *(symbol.name for symbol in ALL if symbol.name.startswith("__start_"))}
    # The linker script makes room for it, so its symbol has no size.
    first_stack = range(
        start := prog["init_task"].stack.value_(), start + prog["THREAD_SIZE"].value_()
    )
    facts = {}
    for kind in "rodata", "data", "bss":
        for address in random.sample(IMAGE[kind], 2000):
            last = bisect.bisect_right(by_start, (address + 1,)) - 1
            if IS_STOCK and address in first_stack:
                facts[address] = {"type": "text", "kind": kind, "symbol": {None, "init_stack"}}
            elif covered_until[last] <= address and address not in NAMES:
                facts[address] = {"type": "text", "kind": kind, "symbol": allowed}
    return _fixed(facts)


def modules():
    facts = {}
    for loaded in module.for_each_module():
        name = loaded.name.string_().decode()
        for index, kind in MODULE_KINDS.items():
            memory = loaded.mem[prog[index]]
            region = range(memory.base.value_(), memory.base.value_() + memory.size.value_())
            fact = {"type": "module", "kind": kind, "name": name[:31]}
            symbols = [symbol for symbol in SIZED if symbol.address in region]
            for address, keys in *((a, {}) for a in region[::64]), *_inside(symbols, name):
                facts[address] = {**fact, "node": node_of(address), **keys}
    return _fixed(facts)


def _copies(pointer, keys):
    for cpu, offset in CPU_OFFSETS.items():
        address = (pointer + offset) % (1 << 64)
        place = {"type": type_by_range(address), "kind": "percpu", "node": node_of(address)}
        yield address, {**place, "cpu": cpu, **keys}


def static_percpu():
    areas = {"": PERCPU}
    for loaded in module.for_each_module():
        start = loaded.percpu.value_()
        areas[loaded.name.string_().decode()] = range(start, start + loaded.percpu_size.value_())

    facts = {}
    for owner, area in areas.items():
        for pointer, keys in _inside([s for s in SIZED if s.address in area], owner):
            facts.update(_copies(pointer, {**keys, "module": owner or None}))
    return _fixed(facts)


def dynamic_percpu():
    pointers = [cache.cpu_sheaves.value_() for cache in slab.for_each_slab_cache(prog)]
    nameless = {"symbol": None, "offset": None}
    if IS_STOCK:
        # Any offset is that in the page or the area.
        nameless = {"symbol": None, "kind": {"reserved", "vmalloc"}, "cpu": None}
    return _fixed({a: fact for p in pointers if p for a, fact in _copies(p, nameless)})
