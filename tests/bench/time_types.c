// SPDX-License-Identifier: GPL-2.0
/*
 * Times what the classifier that is loaded, and the BPF peer, add to a sample
 * of each type of address.
 *
 * usage: time_types BPF-OBJECT BSS-ADDRESS [MORE-CACHES MORE-MODULES]
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "filler.h"
#include "fixture_uapi.h"
#include "stopwatch.h"

static int plain_event, record_event, detail_event = -1, bpf_event;
static struct bpf_object *bpf_peer;

/* The region lasts as long as the process. */
static struct fixture_region hold(__u32 source, __u64 size, const char *name)
{
	struct fixture_region region = { .source = source, .size = size };
	int fixture = must(open("/dev/" FIXTURE_NAME, O_RDWR), FIXTURE_NAME);

	snprintf(region.name, sizeof(region.name), "%s", name);
	must(ioctl(fixture, FIXTURE_GET_REGION, &region), "FIXTURE_GET_REGION");
	return region;
}

static void add_caches_and_modules(int caches, int modules)
{
	struct rlimit files = { caches + 100, caches + 100 };
	char name[32];

	must(setrlimit(RLIMIT_NOFILE, &files), "setrlimit");
	for (int i = 0; i < caches; i++) {
		snprintf(name, sizeof(name), "another-%d", i);
		hold(FIXTURE_SLAB_OBJECT, 64, name);
	}
	for (int i = 0; i < modules; i++)
		must(load_filler(i), "loading a module");
}

/* Returns the address of the program's code. */
static __u64 attach_bpf_peer(const char *path)
{
	__u64 code = 0;
	struct bpf_prog_info info = { .nr_jited_ksyms = 1, .jited_ksyms = (uintptr_t)&code };
	__u32 size = sizeof(info);
	int program;

	bpf_peer = bpf_object__open(path);
	must(bpf_peer ? bpf_object__load(bpf_peer) : -1, path);
	program = bpf_program__fd(bpf_object__next_program(bpf_peer, NULL));
	must(ioctl(bpf_event, PERF_EVENT_IOC_SET_BPF, program), "PERF_EVENT_IOC_SET_BPF");
	must(bpf_prog_get_info_by_fd(program, &info, &size), "bpf_prog_get_info_by_fd");
	return code;
}

/* Prints the answer too, so that a quick wrong one does not pass. */
static void time_address(const char *row, __u64 addr)
{
	long long plain = median_lap(TIME_SAMPLE, plain_event, addr).ticks;
	struct lap lap = median_lap(TIME_SAMPLE, record_event, addr);
	char name[32];
	int first = 0;

	printf("record/%s\t%lld\n", row, (long long)lap.ticks - plain);
	printf("answer/%s\t%u %s\n", row, lap.type, lap.name);
	if (detail_event < 0)
		return;

	printf("both/%s\t%lld\n", row,
	       (long long)median_lap(TIME_SAMPLE, detail_event, addr).ticks - plain);
	if (lap.type != PERF_ADDRINFO_SLAB)
		return;

	printf("bpf/%s\t%lld\n", row,
	       (long long)median_lap(TIME_SAMPLE, bpf_event, addr).ticks - plain);
	must(bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(bpf_peer, ".bss"), &first, name),
	     "reading the BPF program's answer");
	printf("bpf answer/%s\t%u %s\n", row, lap.type, name);
}

int main(int argc, char **argv)
{
	struct fixture_region slab, pages;
	__u64 dentry, generated;

	if (argc != 3 && argc != 5)
		errx(2, "usage: time_types BPF-OBJECT BSS-ADDRESS [MORE-CACHES MORE-MODULES]");
	if (argc == 5)
		add_caches_and_modules(atoi(argv[3]), atoi(argv[4]));

	plain_event = open_event(0, false);
	record_event = open_event(PERF_SAMPLE_ADDRINFO, false);
	bpf_event = open_event(0, false);
	/* The C peer has no second record. */
	if (!access("/sys/module/perf_addrinfo", F_OK))
		detail_event = open_event(PERF_SAMPLE_ADDRINFO | PERF_SAMPLE_ADDRINFO_DETAIL,
					  false);
	generated = attach_bpf_peer(argv[1]);

	/* The peers pay for each byte of a name, and these are shorter than most. */
	must(ioctl(stopwatch_fd(), STOPWATCH_GET_DENTRY, &dentry), "STOPWATCH_GET_DENTRY");
	time_address("slab: a dentry", dentry);
	slab = hold(FIXTURE_WHOLE_SLAB, 2048, "2k_tail");
	time_address("slab: last page of a large slab", slab.start + slab.size - 2048);
	slab = hold(FIXTURE_SLAB_OBJECT, 64, "mod_inode");
	time_address("slab: allocated by a module", slab.start);

	time_address("invalid", 0);
	time_address("user", (uintptr_t)&dentry);
	time_address("own_stack", hold(FIXTURE_CALLER_STACK, 0, "").start);
	time_address("text: bss", strtoull(argv[2], NULL, 16));
	time_address("vmalloc", hold(FIXTURE_VMALLOC, 4096, "").start);
	time_address("kernel: a struct page", hold(FIXTURE_PAGE_DESCRIPTOR, 0, "").start);
	time_address("linear", hold(FIXTURE_FOLIO, 4096, "").start);
	time_address("module", hold(FIXTURE_MODULE_DATA, 0, "").start);
	time_address("module: generated code", generated);
	time_address("per-CPU", hold(FIXTURE_KERNEL_PERCPU, 0, "").start);
	time_address("vmalloc: IRQ stack", hold(FIXTURE_IRQ_STACK_FRAME, 0, "").start);
	pages = hold(FIXTURE_FOLIO, 64 << 10, "");
	time_address("linear: end of a large folio", pages.start + pages.size - 1);
	time_address("linear: page table", hold(FIXTURE_CALLER_PAGE_TABLE, 0, "").start);
	time_address("linear: reserved", hold(FIXTURE_IMAGE_ALIAS, 0, "").start);
	pages = hold(FIXTURE_FREED_FOLIO, 4 << 20, "");
	time_address("linear: end of a large free block", pages.start + pages.size - 1);
	time_address("linear: just freed", hold(FIXTURE_FREED_FOLIO, 4096, "").start);
	time_address("per-CPU: of a module", hold(FIXTURE_MODULE_PERCPU, 0, "").start);
	time_address("per-CPU: allocated", hold(FIXTURE_DYNAMIC_PERCPU, 64, "").start);
	time_address("kernel: NMI stack", hold(FIXTURE_NMI_STACK, 0, "").start);
	time_address("kernel: fixmap", hold(FIXTURE_FIXMAP, 0, "").start);
	return 0;
}
