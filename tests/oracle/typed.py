# SPDX-License-Identifier: GPL-2.0
"""Facts about the fields of objects that drgn reaches through typed pointers."""

import functools
import os
import re
import socket

import drgn
from drgn.helpers.linux import fs, mm, net, percpu, pid
from physical import IS_STOCK, arch, prog
from slabs import KFENCE, has_own_cache

# A lookup has no instruction to go by, so in a merged cache a route needs the user's word.
ASSERTIONS = [] if IS_STOCK else ["--type", "dst_alloc=rtable"]


def _members(pointer, *, is_asserted=False):
    # An object that KFENCE happens to take has no site, which its type may depend on.
    if pointer.value_() in KFENCE:
        return {}
    if not is_asserted and not has_own_cache(pointer):
        return {pointer.value_(): {"field": None}}
    facts, whole = {}, pointer[0].type_.unqualified()
    for member in whole.members:
        is_empty = not member.type.is_complete() or not drgn.sizeof(member.type)
        if member.name and not member.bit_field_size and not is_empty:
            field = re.compile(rf"{whole.type_name()}\.{member.name}([.\[].*)?")
            facts[pointer.value_() + member.offset] = {
                "field": field,
                "asserted": is_asserted or None,
            }
    return facts


def objects(connected):
    """`connected` is a UDP socket with a route."""
    task = pid.find_task(prog, os.getpid())
    sock = net.SOCKET_I(fs.fget(task, connected.fileno()).f_inode).sk
    pointers = [
        prog["init_net"].address_of_(),
        prog["init_net"].loopback_dev,
        prog["root_mem_cgroup"],
        task,
        task.mm,
        task.files,
        task.signal,
        task.mm.exe_file,
        task.fs.pwd.dentry,
        task.fs.pwd.dentry.d_sb,
        percpu.per_cpu(prog["runqueues"], 1).address_of_(),
        mm.virt_to_page(prog, arch.untagged(task)),
    ]
    route = drgn.cast("struct rtable *", sock.sk_dst_cache)
    subjects = [functools.partial(_members, pointer.read_()) for pointer in pointers]
    if IS_STOCK:
        return subjects
    return [*subjects, functools.partial(_members, route.read_(), is_asserted=True)]


def connected_socket():
    udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    udp.connect(("127.0.0.1", 9))
    return udp
