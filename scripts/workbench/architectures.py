# SPDX-License-Identifier: GPL-2.0
"""What building and emulating a guest takes on each architecture."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    # As Kbuild and Debian call it.
    name: str
    # As `uname -m`, the compilers and QEMU do.
    machine: str
    image: str
    # QEMU's model of the CPU, and what else it needs to emulate the machine.
    cpu: str
    emulation: tuple[str, ...] = ()

    @property
    def is_foreign(self) -> bool:
        return self is not X86_64

    @property
    def triplet(self) -> str:
        return f"{self.machine}-linux-gnu"

    @property
    def rust_target(self) -> str:
        return f"{self.machine}-unknown-linux-gnu"

    @property
    def kbuild(self) -> list[str]:
        return [f"ARCH={self.name}", f"CROSS_COMPILE={self.triplet}-"] if self.is_foreign else []


X86_64 = Architecture("x86_64", "x86_64", "arch/x86/boot/bzImage", cpu="max")
# Pointer authentication is slow to emulate. Pseudo-NMIs need the newer interrupt controller.
ARM64 = Architecture(
    "arm64", "aarch64", "arch/arm64/boot/Image", "max,pauth=off", ("-machine", "gic-version=3")
)
ALL = {architecture.name: architecture for architecture in (X86_64, ARM64)}
