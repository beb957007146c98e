#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Runs in the guest: leaves in $1 recordings of the fixture that shares cache lines, and of its cure.
set -eu
cd "$1"

# An object that KFENCE happens to take has no site.
echo 0 >/sys/module/kfence/parameters/sample_interval
for module in sharing sharing_padded; do
	modprobe addrinfo_$module
	# On a busy host, a second has only three or four samples of the least contended line.
	perf record --quiet --no-buildid-cache --addr-decode -e cpu-clock:k -a -F 1000 \
		--output $module.data -- sleep 12
	rmmod addrinfo_$module
done
