#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Shows which kernel data a command touches, with the timer alone. 'make run' runs it in the VM.
#   examples/profile.sh [COMMAND...]
set -euo pipefail

here=$(dirname "$0")
data=$(mktemp -d)
trap 'rm -r "$data"' EXIT
[[ $# -gt 0 ]] || set -- "$here/workload.sh"
if ! type -P "$1" >/dev/null; then
	echo "$0: $1: command not found" >&2
	exit 127
fi

record=(perf record --addr-decode -e cpu-clock:k)
echo "${record[*]} -- $*"
# A command that fails, as find does on any unreadable directory, still has a profile.
"${record[@]}" --quiet --no-buildid -o "$data/perf.data" -- "$@" >&2 || [[ -s $data/perf.data ]]
perf script -i "$data/perf.data" -F addrinfo | "$here/summarise.py"

if grep -q 'QEMU TCG' /proc/cpuinfo; then
	echo
	echo 'This CPU is emulated. Without --icount it is interrupted only between basic blocks.'
fi
