# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Reads the kernel build in $1, for the scripts that source this.
kdir=${1%/}
config=$kdir/.config
[ -f "$config" ] || config=$kdir/include/config/auto.conf

fail() {
	echo "error: $*." >&2
	exit 1
}

[ -f "$config" ] ||
	fail "$kdir is not a kernel build: install the kernel's headers," \
		"or set KDIR to the directory that holds its .config"

is_set() {
	grep -qx "CONFIG_$1=y" "$config"
}

setting() {
	sed -n "s/^CONFIG_$1=\"\{0,1\}\([^\"]*\).*/\1/p" "$config"
}

# The string that $2 stands for in the generated header $1.
defined() {
	sed -n "s/^#define $2 \"\(.*\)\"/\1/p" "$kdir/include/generated/$1" 2>/dev/null || true
}

# shellcheck disable=SC2034
release=$(defined utsrelease.h UTS_RELEASE)

# Succeeds if the C compiler finds the header $1.
has_header() {
	echo "#include <$1>" | ${HOSTCC:-gcc} -E - >/dev/null 2>&1
}

# Prints the first of the programs after $1 whose --version is $1.
first_with_version() {
	text=$1
	shift
	for program; do
		[ "$("$program" --version 2>/dev/null)" != "$text" ] || { echo "$program" && return; }
	done
	return 1
}

version_of() {
	"$1" --version 2>/dev/null || echo "not installed"
}

# `sudo make install` has to find the tools that `make` found.
users_home() {
	getent passwd "${SUDO_USER:-}" 2>/dev/null | cut -d: -f6 | grep . || echo "${HOME:-}"
}

# One rustc cannot read the metadata of another, even of the same version from another builder.
find_rustc() {
	wanted=$(setting RUSTC_VERSION_TEXT)
	number=$(echo "$wanted" | cut -d' ' -f2)
	set -- rustc /usr/bin/rustc "rustc-${number%.*}" "rustc-$number" \
		/usr/lib/rust-*/bin/rustc "${RUSTUP_HOME:-$(users_home)/.rustup}"/toolchains/*/bin/rustc
	[ -z "${RUSTC:-}" ] || set -- "$RUSTC"
	first_with_version "$wanted" "$@" && return

	case $wanted in
	*"source tarball)")
		cure="'apt install rustc=$number\\* libstd-rust-dev=$number\\* rust-src=$number\\*'"
		;;
	*") ("*) cure="your distribution's rustc $number" ;;
	*) cure="'rustup toolchain install $number -c rust-src'" ;;
	esac
	fail "the kernel in $kdir was built by $wanted, but '$1' is $(version_of "$1"):" \
		"set RUSTC to that compiler, or install it with $cure"
}

# Prints the bindgen that built the kernel. Another may give the kernel's types other names.
find_bindgen() {
	wanted=$(setting BINDGEN_VERSION_TEXT)
	number=$(echo "$wanted" | cut -d' ' -f2)
	set -- bindgen /usr/bin/bindgen "bindgen-${number%.*}" "$(users_home)/.cargo/bin/bindgen"
	[ -z "${BINDGEN:-}" ] || set -- "$BINDGEN"
	first_with_version "$wanted" "$@" ||
		fail "the kernel in $kdir was built with $wanted, but '$1' is $(version_of "$1"):" \
			"set BINDGEN to that one, or install it with 'apt install bindgen=$number\\*'" \
			"or 'cargo install --locked bindgen-cli@$number'"
}
