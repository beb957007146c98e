// SPDX-License-Identifier: GPL-2.0
/*
 * The user's side of the stopwatch.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "stopwatch.h"

#define LAPS		101
#define RING_BYTES	((1 + 64) * getpagesize())

int stopwatch_fd(void)
{
	static int fd;

	if (!fd)
		fd = must(open("/dev/" STOPWATCH_NAME, O_RDWR), STOPWATCH_NAME);
	return fd;
}

/* A ring that is mapped read-only overwrites itself, so it is never full. */
struct ring open_ring(struct perf_event_attr attr)
{
	struct ring ring;

	attr.size = sizeof(attr);
	ring.event = must(syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0), "perf_event_open");
	ring.pages = mmap(NULL, RING_BYTES, PROT_READ, MAP_SHARED, ring.event, 0);
	if (ring.pages == MAP_FAILED)
		err(1, "mmap");
	return ring;
}

void close_ring(struct ring ring)
{
	munmap(ring.pages, RING_BYTES);
	close(ring.event);
}

int open_event(__u64 more_bits, bool decode)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = 1ULL << 60,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_ADDR | more_bits,
#ifdef PERF_ADDRINFO_NAME_LEN
		.addr_decode = decode,
#endif
	};

	return open_ring(attr).event;
}

void run_laps(enum stopwatch_subject subject, int event, struct lap *laps, size_t count)
{
	struct stopwatch_run run = { subject, event, (uintptr_t)laps, count };

	must(ioctl(stopwatch_fd(), STOPWATCH_RUN, &run), "STOPWATCH_RUN");
}

static int by_ticks(const void *left, const void *right)
{
	const struct lap *a = left, *b = right;

	return (a->ticks > b->ticks) - (a->ticks < b->ticks);
}

struct lap median_lap(enum stopwatch_subject subject, int event, __u64 addr)
{
	struct lap laps[LAPS];

	for (int i = 0; i < LAPS; i++)
		laps[i] = (struct lap) { .addr = addr };
	run_laps(subject, event, laps, LAPS);
	qsort(laps, LAPS, sizeof(laps[0]), by_ticks);
	return laps[LAPS / 2];
}
