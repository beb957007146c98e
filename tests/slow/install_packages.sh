#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# mmdebstrap's hook: installs Debian's kernel and the packages in the root $1, then purges them.
# Beside itself it finds packages/ and the command that installs them, and leaves root.tar, the
# root as installed, and results.tar, for test_packages.py to judge.
set -eu
root=$1
work=$(dirname "$0")
results=$root/tmp/results

inside() {
	env -u APT_CONFIG -u TMPDIR chroot "$root" sh -ec "cd /tmp; $*"
}

# Keeps what a command says, and shows it too.
record() {
	{ inside "$2" 2>&1 || touch "$results/failed"; } | tee "$results/$1"
	[ ! -e "$results/failed" ]
}

list_files() {
	record "$1" "find / -xdev -path /tmp -prune -o -print" >/dev/null
}

mkdir "$results"
cp -r "$work/packages" "$root/tmp"
echo 'APT::Get::Assume-Yes "true";' >"$root/etc/apt/apt.conf.d/yes"
sed -n '1s/ trixie / trixie-backports /p' "$root/etc/apt/sources.list" \
	>"$root/etc/apt/sources.list.d/backports.list"
inside apt-get update
release=$(inside apt-cache pkgnames linux-binary-7.3. | grep '[0-9]-amd64$' | sort -V | tail -n 1)
release=${release#linux-binary-}
# What linux-image-amd64 would bring, but for the initramfs.
inside apt-get install "linux-binary-$release" "linux-modules-$release" "linux-headers-$release"
# The headers of a kernel from before the last upgrade, whose source is gone.
older=7.3.0+older-amd64
inside "cp -a /usr/src/linux-headers-$release /usr/src/older; cd /usr/src/older/include/generated
	sed -i 's/$release/$older/; s/Debian 7[^\"]*/Debian 7.3.0-1/' utsrelease.h package.h
	mkdir /lib/modules/$older; ln -s /usr/src/older /lib/modules/$older/build"
list_files before

started=$(date +%s)
record install "$(cat "$work/command") || { sed 's/^/E: /' /var/lib/dkms/*/*/build/make.log; false; }"
echo $(($(date +%s) - started)) >"$results/seconds"
record status "dkms status"
record signer "modinfo -k $release -F signer perf_addrinfo"
record build "cat /var/lib/dkms/perf-addrinfo/*/$release/*/log/make.log"
record size "du -sm /var/cache/perf-addrinfo-dkms"
# The root's toolchain and sources are of no use to the guest.
tar -cf "$work/root.tar" -C "$root" --anchored --exclude='./dev/*' --exclude='./proc/*' \
	--exclude='./sys/*' --exclude='./tmp/*' --exclude='./var/cache/*' --exclude='./usr/src/*' \
	--exclude='./usr/lib/llvm-*' --exclude='./usr/lib/rustlib' \
	--exclude="./usr/lib/modules/$older" .

record kernel-hook "/etc/kernel/header_postinst.d/dkms $older"

# As when a kernel's source arrives after its headers.
inside "dkms unbuild \$(dkms status | cut -d, -f1) -k $release"
inside apt-get reinstall linux-source-7.3
record status-after-source "dkms status"

# The cure that the guide gives for a failed build.
inside "dkms unbuild \$(dkms status | cut -d, -f1) -k $release"
inside dpkg-reconfigure perf-addrinfo-dkms
record status-after-reconfigure "dkms status"

inside apt-get reinstall './packages/perf-addrinfo-dkms_*.deb'
record status-after-upgrade "dkms status"
record build-after-upgrade "cat /var/lib/dkms/perf-addrinfo/*/$release/*/log/make.log"

inside apt-get purge perf-addrinfo-dkms addrinfo
list_files purged
record modules "cat /lib/modules/$release/modules.dep" >/dev/null
inside apt-get autopurge -o APT::AutoRemove::RecommendsImportant=false \
	-o APT::AutoRemove::SuggestsImportant=false
list_files after
tar -cf "$work/results.tar" -C "$results" .
chmod a+r "$work/root.tar" "$work/results.tar"
