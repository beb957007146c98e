#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Says in one sentence why the module cannot be built against the kernel in $1, if it cannot.
kdir=$1
config=$kdir/.config
rustc=${RUSTC:-rustc}

fail() {
	echo "error: $*." >&2
	exit 1
}

[ -f "$config" ] || config=$kdir/include/config/auto.conf
[ -f "$config" ] ||
	fail "$kdir is not a kernel build: set KDIR to the directory that holds its .config"
grep -qx CONFIG_RUST=y "$config" ||
	fail "the kernel in $kdir has no Rust support: rebuild it with CONFIG_RUST=y"
grep -qx CONFIG_PERF_EVENTS_ADDRINFO=y "$config" ||
	fail "the kernel in $kdir lacks the addrinfo hook:" \
		"apply patches/ and rebuild it with CONFIG_PERF_EVENTS_ADDRINFO=y"

wanted=$(sed -n 's/^CONFIG_RUSTC_VERSION_TEXT="\{0,1\}\([^"]*\).*/\1/p' "$config")
found=$("$rustc" --version 2>/dev/null) || found="not installed"
[ "$found" = "$wanted" ] ||
	fail "the kernel in $kdir was built by $wanted, but '$rustc' is $found:" \
		"set RUSTC to that compiler, or rebuild the kernel with this one"

[ -f "$kdir/rust/libkernel.rmeta" ] ||
	fail "$kdir lacks rust/libkernel.rmeta: set KDIR to the tree that the kernel was built in"
command -v "${BINDGEN:-bindgen}" >/dev/null ||
	fail "bindgen is missing: install it, or set BINDGEN to the one that built the kernel"
