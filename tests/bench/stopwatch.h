/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The user's side of the stopwatch. Any failure ends the program.
 */
#ifndef ADDRINFO_BENCH_STOPWATCH_H
#define ADDRINFO_BENCH_STOPWATCH_H

#include <err.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>

#include "kernel/stopwatch_uapi.h"

static inline long must(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

struct ring {
	int event;
	void *pages;
};

int stopwatch_fd(void);
struct ring open_ring(struct perf_event_attr attr);
void close_ring(struct ring ring);
/* It has what 'perf record -d' asks for and these bits, and never fires by itself. */
int open_event(__u64 more_bits, bool decode);

void run_laps(enum stopwatch_subject subject, int event, struct lap *laps, size_t count);
struct lap median_lap(enum stopwatch_subject subject, int event, __u64 addr);

#endif
