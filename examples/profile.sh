#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Records real kernel activity and shows what the addresses were. 'make run' runs it in the VM.
set -euo pipefail

data=$(mktemp)
trap 'rm -f "$data" "$data.old"' EXIT

# show TITLE EVENT MORE-FIELDS COMMAND: counts the samples of COMMAND, and prints the top two.
show() {
	printf '\n%s: perf record --addr-info -e %s\n' "$1" "$2"
	perf record --addr-info --quiet --no-buildid -c 1 -e "$2" -o "$data" -- bash -c "$4"
	perf script -i "$data" -F "addr,addrinfo$3" | sort | uniq -c | sort -rn | sed -n 's/ *$//; 1,2p'
}

exec 3<>/dev/udp/127.0.0.1/9
socket=$(awk '$3 == "0100007F:0009" { print $(NF - 1) }' /proc/net/udp)
show 'A live socket' "mem:0x$socket" ,ip,sym 'for i in {1..20}; do echo >&3; done 2>/dev/null; true'

global=$(awk '$3 == "nr_threads" { print $1 }' /proc/kallsyms)
show 'A kernel global, nr_threads' "mem:0x$global" ,ip,sym 'for i in {1..10}; do /bin/true; done'

show 'The page faults of a process' page-faults '' 'exec /bin/true'

printf '\nAny address, with no sample: addrinfo lookup\n'
addrinfo lookup --cpu $(($(nproc) - 1)) "$socket+104" "$global" runqueues+64 dead000000000122
