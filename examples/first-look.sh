#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Records real kernel activity and shows what the addresses were. 'make run' runs it in the VM.
set -euo pipefail

data=$(mktemp)
trap 'rm -f "$data" "$data.old"' EXIT

# show TITLE EVENT COMMAND: prints the first few kinds of sample that COMMAND causes.
show() {
	printf '\n%s (perf record --addr-info -e %s)\n' "$1" "$2"
	perf record --addr-info --quiet --no-buildid -c 1 -e "$2" -o "$data" -- bash -c "$3"
	perf script -i "$data" -F addr,addrinfo,ip,sym | sort -s -k1,1 | uniq -c | sort -srn |
		sed -n 1,3p
}

# With this, /proc shows root the true addresses.
sysctl -q kernel.kptr_restrict=1

exec 3<>/dev/udp/127.0.0.1/9
socket=$(awk '$3 == "0100007F:0009" { print $(NF - 1) }' /proc/net/udp)
show 'A live socket' "mem:0x$socket" 'for i in {1..20}; do echo >&3; done 2>/dev/null; true'

global=$(awk '$3 == "nr_threads" { print $1 }' /proc/kallsyms)
show 'A kernel global, nr_threads' "mem:0x$global" 'for i in {1..10}; do /bin/true; done'

show 'The page faults of a process' page-faults 'exec /bin/true'
