# SPDX-License-Identifier: GPL-2.0
"""Builds tests/fields/toy_kernel.c and its module as files that addrinfo takes for a kernel's."""

import subprocess

from perf_data import KERNEL_TEXT
from workbench import cache

SOURCES = cache.PROJECT / "tests/fields"
MODULE_TEXT = KERNEL_TEXT + 0x100000
COMPILERS = {
    "x86-64 gcc": ["gcc", "-mcmodel=kernel", "-mno-red-zone"],
    "x86-64 clang": ["clang", "-mcmodel=kernel", "-mno-red-zone"],
    "arm64 clang": ["clang", "--target=aarch64-linux-gnu"],
}
# The script makes two variables, so that they have neither a type nor a size.
LAYOUT = f"""
SECTIONS {{
    . = {KERNEL_TEXT:#x};
    .text : {{
        _text = .; _stext = .;
        __lock_text_start = .; *(.text.lock) __lock_text_end = .;
        *(.text*) _etext = .;
    }}
    . = ALIGN(4096);
    .data : {{
        _sdata = .;
        . += 64; first_device = .;
        . += 128; unlisted = .;
        . += 128; *(.data*) *(.bss*)
        _edata = .;
    }}
    _end = .;
    /DISCARD/ : {{ *(.eh_frame) }}
}}
"""


def build(directory, compiler, source=SOURCES / "toy_kernel.c"):
    """Leaves vmlinux, toy.ko and kallsyms, and returns the address of each symbol."""

    def run(*command):
        return subprocess.check_output(command, cwd=directory, text=True)

    options = ["-O2", "-g", "-c", "-fno-pic", "-fno-stack-protector", "-mgeneral-regs-only"]
    for file, output in (source, "kernel.o"), (SOURCES / "toy_module.c", "toy.ko"):
        run(*COMPILERS[compiler], *options, file, "-o", output)
    (directory / "layout").write_text(LAYOUT)
    run("ld.lld", "--script=layout", "--entry=_stext", "--no-relax", "kernel.o", "-o", "vmlinux")
    btf = ["pahole", "--btf_features=default,global_var"]
    run(*btf, "--btf_encode_detached=btf", "vmlinux")
    run("llvm-objcopy", "--add-section=.BTF=btf", "vmlinux")
    run(*btf, "--btf_encode_detached=module_btf", "--btf_base=btf", "toy.ko")
    run("llvm-objcopy", "--add-section=.BTF=module_btf", "toy.ko")
    listing = run("llvm-nm", "vmlinux")
    (directory / "kallsyms").write_text(listing)
    return {name: int(address, 16) for address, _, name in map(str.split, listing.splitlines())}
