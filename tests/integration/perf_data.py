# SPDX-License-Identifier: GPL-2.0
"""Writes the perf.data files that this machine cannot record: memory events, and big-endian.

The layout is from perf.data-file-format.txt and docs/sample-format.md.
"""

import struct
from dataclasses import dataclass

KERNEL_TEXT = 0xFFFFFFFF81000000
IP, TID, TIME, ADDR, CPU, PERIOD, WEIGHT, DATA_SRC = (1 << n for n in (0, 1, 2, 3, 7, 8, 14, 15))
RECORDS = 1 << 25 | 1 << 26
HOSTNAME, ARCH, NRCPUS, NUMA_TOPOLOGY, SITES = 3, 6, 7, 14, 35
# A load that hit in the L3, in a line that another core had modified.
HITM_LOAD = 0x02 | (0x40 | 0x02) << 5 | 0x10 << 19
L1_LOAD, L1_STORE = (operation | (0x08 | 0x02) << 5 for operation in (0x02, 0x04))


@dataclass
class Sample:
    addr: int
    type: int
    kind: int
    name: bytes = b""
    flags: int = 0
    # The valid ones must be given.
    offset: int = None
    size: int = None
    cpu: int = None
    node: int = None
    site: int = None
    source: int = HITM_LOAD
    weight: int = 100

    def records(self, order):
        fields = [self.offset, self.size, self.cpu, self.node, self.site]
        valid = sum(1 << bit for bit, value in enumerate(fields) if value is not None)
        offset, size, cpu, node, site = (value or 0 for value in fields)
        first = struct.pack(f"{order}I32sI", self.type, self.name, self.flags)
        return first + struct.pack(
            f"{order}HHI I4x 3Q", self.kind, node, valid, cpu, offset, size, site
        )


def write(path, samples, *, order="<", sites=b"", with_records=True, cut=0, more_bits=0):
    """The samples alternate between two CPUs of node 0. Each loses its last `cut` bytes."""

    def pack(layout, *values):
        return struct.pack(order + layout, *values)

    def string(text):
        return pack("I", len(text) + 1) + text + b"\0"

    data = bytearray()
    for index, sample in enumerate(samples):
        body = pack("QIIQQ", KERNEL_TEXT + 16, 1, 1, index + 1, sample.addr)
        body += sample.records(order) if with_records else b""
        body += pack("I4x3Q", index % 2, 1, sample.weight, sample.source)
        body = body[: len(body) - cut]
        data += pack("IHH", 9, 1, 8 + len(body)) + body

    sample_type = IP | TID | TIME | ADDR | CPU | PERIOD | WEIGHT | DATA_SRC | more_bits
    attr = pack("II3Q32x", 4, 64, 0x1CD, 1, sample_type | (RECORDS if with_records else 0))
    attr += pack("2Q", 0, 0)
    features = {
        HOSTNAME: string(b"synthesized"),
        ARCH: string(b"x86_64" if order == "<" else b"ppc64"),
        NRCPUS: pack("II", 2, 2),
        NUMA_TOPOLOGY: pack("II2Q", 1, 0, 1 << 20, 1 << 20) + string(b"0-1"),
        SITES: string(sites),
    }

    header_size = 104
    data_at = header_size + len(attr)
    header = pack("3Q", 0x32454C4946524550, header_size, len(attr))
    header += pack("6Q", header_size, len(attr), data_at, len(data), 0, 0)
    header += pack("Q24x", sum(1 << number for number in features))
    table, at = b"", data_at + len(data) + 16 * len(features)
    for feature in features.values():
        table += pack("2Q", at, len(feature))
        at += len(feature)
    path.write_bytes(header + attr + data + table + b"".join(features.values()))
