// SPDX-License-Identifier: GPL-2.0
/*
 * On a kernel without the patches, times what the module adds to the freeing of
 * a page, and what a sample of its own counters costs.
 */
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "perf_addrinfo_counter.h"
#include "stopwatch.h"

static void time_allocators(const char *state)
{
	printf("%s/kmalloc\t%llu\n", state, median_lap(TIME_KMALLOC, -1, 0).ticks);
	printf("%s/kfree\t%llu\n", state, median_lap(TIME_KFREE, -1, 0).ticks);
	printf("%s/free page\t%llu\n", state, median_lap(TIME_FREE_PAGE, -1, 0).ticks);
}

static void time_watched(const char *how, __u64 addr)
{
	printf("watchpoint/%s\t%llu\n", how, median_lap(TIME_READ, -1, addr).ticks);
}

int main(void)
{
	struct perf_addrinfo_counter counter = {
		.type = PERF_TYPE_BREAKPOINT,
		.config2 = HW_BREAKPOINT_LEN_1,
		.sample_period = 1,
		.bp_type = HW_BREAKPOINT_RW,
		.cpu = -1,
	};
	struct ring ring;
	__u64 dentry;
	int device;

	must(ioctl(stopwatch_fd(), STOPWATCH_GET_DENTRY, &dentry), "STOPWATCH_GET_DENTRY");
	time_allocators("idle");

	must(-!!system("rmmod perf_addrinfo"), "rmmod");
	time_allocators("absent");
	ring = open_ring((struct perf_event_attr) {
		.type = counter.type, .bp_type = counter.bp_type,
		.bp_addr = dentry, .bp_len = counter.config2,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_ADDR,
	});
	time_watched("perf", dentry);
	close_ring(ring);
	must(-!!system("modprobe perf_addrinfo"), "modprobe");

	counter.config1 = dentry;
	device = must(open(PERF_ADDRINFO_DEVICE, O_RDONLY), PERF_ADDRINFO_DEVICE);
	must(ioctl(device, PERF_ADDRINFO_IOC_ADD_COUNTER, &counter), "adding a counter");
	time_allocators("sampling");
	time_watched("unread", dentry);
	open_ring((struct perf_event_attr) {
		.type = PERF_TYPE_TRACEPOINT,
		.config = must(ioctl(device, PERF_ADDRINFO_IOC_TRACEPOINT), "the tracepoint's id"),
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_CPU | PERF_SAMPLE_RAW,
	});
	time_watched("read", dentry);
	return 0;
}
