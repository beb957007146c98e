#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Runs in the guest: leaves in $1 what several tools say of the fixture's workload.
set -eu
workload=$(dirname "$(command -v run_kselftest.sh)")/perf_addrinfo/workload

if [[ $1 == under-bpftrace ]]; then
	# Plain emulation gives dentries only a few samples in a second.
	walk="timeout 10 sh -c 'while :; do find /sys -ignore_readdir_race -size +1000G; done'; true"
	perf record --quiet --no-buildid --addr-decode --data-page-size -e cpu-clock:k -ag -F 2000 \
		-o both.data -- sh -c "$workload 1 >objects; $walk"
	cat /proc/"$PPID"/fdinfo/* >bpf-descriptors
	exit
fi

cd "$1"
modprobe addrinfo_fixture
cat /proc/kallsyms >kallsyms

# Each CPU has keys of its own: bpftrace loses a count when two make the same key at once.
# shellcheck disable=SC2016
bpftrace -f json -o bpftrace.json -c "/bin/bash $0 under-bpftrace" -e '
	tracepoint:addrinfo:sample { @all[args.cpu] = count(); }
	tracepoint:addrinfo:sample /args.type == 8/ { @caches[args.name, args.cpu] = count(); }
	tracepoint:addrinfo:sample /strncmp(args.name, "fixture_", 8) == 0/ {
		$offset = (uint64)args.offset;
		@objects[args.name, args.vaddr - $offset, args.paddr - $offset] = count();
	}'

# A timer may well miss a whole section, so a global in each of rodata, data and bss is watched.
watchpoints=$(awk '$3 ~ /^(linux_proc_banner|max_threads|total_forks)$/ {
	printf "%smem:0x%s/1:rw", n++ ? "," : "", $1 }' kallsyms)
# So is the copy that CPU 0 has of a per-CPU variable.
percpu=$(drgn -e 'print(hex(per_cpu(prog["process_counts"], 0).address_))')
perf record --quiet --no-buildid --addr-info -c 1 -e "$watchpoints,mem:$percpu/1:rw" \
	-o globals.data -- taskset -c 0 sh -c 'cat /proc/version; true' >/dev/null
for file in both.data globals.data; do
	perf script --kallsyms /proc/kallsyms -i $file -G -F addr,addrinfo
done >script-with-kcore

bpftrace -f json -o faults.json \
	-c "$(command -v perf) record -q --no-buildid --addr-info -e page-faults -c 1 -o faults.data true" \
	-e 'rawtracepoint:sample { @raw[arg3, cpu] = count(); } t:addrinfo:sample { @cooked = count(); }'

# The fixture's sites are not known when perf top starts. It quits once it has shown one.
rmmod addrinfo_fixture
mkfifo /tmp/keys
LINES=30 COLUMNS=200 perf top --stdio -d 1 -F 500 -s addr_name,addr_site,data_page_size \
	</tmp/keys >screens &
exec 3>/tmp/keys
until grep -q 'Addr Site\|N/A' screens; do sleep 0.5; done
modprobe addrinfo_fixture
for _ in {1..30}; do
	grep -q fixture_first screens || "$workload" 1 >/dev/null
done
echo q >&3
wait

# On AMD, perf mem uses any PMU that is called ibs_op. This one is the software clock.
if grep -q AuthenticAMD /proc/cpuinfo; then
	pmus=/sys/bus/event_source/devices
	mount -t tmpfs tmpfs $pmus
	mkdir $pmus/ibs_op
	echo 1 >$pmus/ibs_op/type
	perf mem --addr-info record --no-buildid -o mem.data true
	perf c2c record --addr-info -- --no-buildid -o c2c.data true
fi
