/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Requests for counters, and a way to see whether any counter is running.
 */
#ifndef ADDRINFO_REQUESTS_H
#define ADDRINFO_REQUESTS_H

#include <linux/hw_breakpoint.h>

#include "../detail.h"
#include "counter.h"

#define FLAG(name)	PERF_ADDRINFO_COUNTER_##name
#define SAMPLE_ID	"/sys/kernel/tracing/events/addrinfo/sample/id"
/* A timer takes 100 samples in this time. */
#define WHILE_US	100000

static inline struct perf_addrinfo_counter timer_on(pid_t pid, int cpu)
{
	return (struct perf_addrinfo_counter) {
		.type = PERF_TYPE_SOFTWARE,
		.flags = FLAG(FREQ) | FLAG(ADDR_DECODE),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = 1000,
		.pid = pid,
		.cpu = cpu,
	};
}

static inline struct perf_addrinfo_counter watchpoint_on(__u64 addr, pid_t pid, int cpu)
{
	return (struct perf_addrinfo_counter) {
		.type = PERF_TYPE_BREAKPOINT,
		.config1 = addr,
		.config2 = HW_BREAKPOINT_LEN_1,
		.sample_period = 1,
		.bp_type = HW_BREAKPOINT_RW,
		.pid = pid,
		.cpu = cpu,
	};
}

/* Counts the firings of addrinfo:sample for these tasks, with their children, or on this CPU. */
static inline int start_counting(struct __test_metadata *_metadata, pid_t pid, int cpu)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_TRACEPOINT,
		.config = read_number(_metadata, SAMPLE_ID),
		.inherit = pid != -1,
	};
	int fd = perf_event_open(&attr, pid, cpu, -1);

	ASSERT_LE(0, fd);
	return fd;
}

static inline __u64 stop_counting(struct __test_metadata *_metadata, int fd)
{
	__u64 count;

	ASSERT_EQ(sizeof(count), read(fd, &count, sizeof(count)));
	close(fd);
	return count;
}

static inline __u64 samples_in_a_while(struct __test_metadata *_metadata, int cpu)
{
	int fd = start_counting(_metadata, -1, cpu);

	usleep(WHILE_US);
	return stop_counting(_metadata, fd);
}

#endif
