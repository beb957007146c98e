#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Runs in the guest: leaves recordings and perf's refusals in $1, for test_perf.py to read.
set -eu
cd "$1"

record() {
	perf record --quiet --no-buildid --count 1 --output "$@"
}

refusal() {
	local file=$1
	shift
	if "$@" record --addr-info -e page-faults:u -o /dev/null true 2>"$file"; then
		exit 1
	fi
}

# A socket that KFENCE happens to take has no site.
echo 0 >/sys/module/kfence/parameters/sample_interval
exec 3<>/dev/udp/127.0.0.1/9
socket=$(awk '$3 == "0100007F:0009" { print $(NF - 1) }' /proc/net/udp)
echo "$socket" >socket
events=(-e "mem:0x$socket/4:rw/name=socket/" -e page-faults -e context-switches)
load=(sh -c 'echo >&3 2>/dev/null; sleep 0.1')

record id.data --addr-info "${events[@]}" "${load[@]}"
record identifier.data --addr-info --sample-identifier "${events[@]}" "${load[@]}"
record everything.data --addr-info -agz --data --phys-data --data-page-size --weight \
	-e "mem:0x$socket/4:rw/name=socket/" "${load[@]}"
record - --addr-info "${events[@]}" "${load[@]}" >pipe.data
record plain.data -e page-faults true
record - -e page-faults true >plain-pipe.data
cat /dev/perf_addrinfo >sites
record module.data --addr-info -e page-faults modprobe addrinfo_fixture

refusal unprivileged setpriv --reuid 65534 --clear-groups --regid 65534 perf
rmmod perf_addrinfo
refusal unloaded perf
modprobe perf_addrinfo
# This cannot be undone, so it comes last.
echo confidentiality >/sys/kernel/security/lockdown
refusal lockdown perf
