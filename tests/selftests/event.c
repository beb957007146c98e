// SPDX-License-Identifier: GPL-2.0
/*
 * Opens perf events and reads samples from their ring buffers.
 */
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "event.h"
#ifdef ADDRINFO_STOCK
#include "stock/counter.h"
#endif

#define RING_BYTES ((1 + 64) * getpagesize())

struct perf_event_attr software_attr(__u64 config, __u64 sample_type)
{
	return (struct perf_event_attr) {
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = config,
		.sample_period = 1,
		.sample_type = sample_type,
	};
}

struct perf_event_attr watchpoint_attr(__u64 addr, __u64 sample_type)
{
	struct perf_event_attr attr = software_attr(0, sample_type);

	attr.type = PERF_TYPE_BREAKPOINT;
	attr.bp_type = HW_BREAKPOINT_RW;
	attr.bp_addr = addr;
	attr.bp_len = HW_BREAKPOINT_LEN_1;
	return attr;
}

int perf_event_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group)
{
	bool watches_the_kernel = attr->type == PERF_TYPE_BREAKPOINT && (__s64)attr->bp_addr < 0;
	cpu_set_t only;
	int fd;

	if (watches_the_kernel && !TASKS_CAN_WATCH_THE_KERNEL) {
		pid = -1;
		cpu = sched_getcpu();
		CPU_ZERO(&only);
		CPU_SET(cpu, &only);
		if (sched_setaffinity(0, sizeof(only), &only))
			return -errno;
	}
#ifdef ADDRINFO_STOCK
	if (attr->sample_type & PERF_SAMPLE_ADDRINFO)
		return counter_open(attr, pid, cpu);
#endif
	fd = syscall(SYS_perf_event_open, attr, pid, cpu, group, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int event_open_on(struct event *event, struct perf_event_attr attr, pid_t pid, int cpu, int group)
{
	int err;

	event->fd = perf_event_open(&attr, pid, cpu, group);
	if (event->fd < 0)
		return event->fd;

	event->ring = mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, event->fd, 0);
	if (event->ring != MAP_FAILED)
		return 0;

	err = -errno;
	close(event->fd);
	return err;
}

int event_open(struct event *event, struct perf_event_attr attr)
{
	return event_open_on(event, attr, 0, -1, -1);
}

int event_try_open(struct perf_event_attr attr)
{
	int fd = perf_event_open(&attr, 0, -1, -1);

#ifdef ADDRINFO_STOCK
	counter_close(fd);
#endif
	return fd < 0 ? fd : close(fd);
}

void event_close(struct event *event)
{
#ifdef ADDRINFO_STOCK
	counter_close(event->fd);
#endif
	munmap(event->ring, RING_BYTES);
	close(event->fd);
}

static void copy_from_tail(struct perf_event_mmap_page *ring, void *to, size_t size)
{
	const char *data = (char *)ring + ring->data_offset;

	for (size_t i = 0; i < size; i++)
		((char *)to)[i] = data[(ring->data_tail + i) % ring->data_size];
}

bool event_next_sample(struct event *event, struct raw_sample *sample)
{
	struct perf_event_mmap_page *ring = event->ring;

	while (ring->data_tail != __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE)) {
		copy_from_tail(ring, &sample->header, sizeof(sample->header));
		if (!sample->header.size || sample->header.size > sizeof(*sample))
			abort();
		copy_from_tail(ring, sample, sample->header.size);
		__atomic_store_n(&ring->data_tail, ring->data_tail + sample->header.size,
				 __ATOMIC_RELEASE);
#ifdef ADDRINFO_STOCK
		if (!counter_translate(event->fd, sample))
			continue;
#endif
		if (sample->header.type == PERF_RECORD_SAMPLE)
			return true;
	}
	return false;
}

bool event_next_body(struct event *event, void *body, size_t size)
{
	struct raw_sample sample;

	if (!event_next_sample(event, &sample))
		return false;

	memcpy(body, sample.words, size);
	return true;
}

bool event_next_answer(struct event *event, struct answer *answer)
{
	return event_next_body(event, answer, sizeof(*answer));
}
