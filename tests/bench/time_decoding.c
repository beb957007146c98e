// SPDX-License-Identifier: GPL-2.0
/*
 * Times the crediting of a sample at each instruction: a sample that is decoded,
 * less one that is given the same address. Also measures the index of the text,
 * which the first decoding event has made.
 *
 * usage: time_decoding TEXT-ADDRESS < file of 32-bit offsets from that
 */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "stopwatch.h"

#define BATCH		4096
#define MOST_TICKS	4095

static long long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* kvmalloc() may take from either of these. */
static long kernel_heap_kib(void)
{
	FILE *meminfo = fopen("/proc/meminfo", "r");
	long kib, total = 0;
	char line[128];

	if (!meminfo)
		err(1, "/proc/meminfo");
	while (fgets(line, sizeof(line), meminfo)) {
		if (sscanf(line, "VmallocUsed: %ld", &kib) == 1 ||
		    sscanf(line, "SUnreclaim: %ld", &kib) == 1)
			total += kib;
	}
	fclose(meminfo);
	return total;
}

static int open_first_decoding_event(void)
{
	long before = kernel_heap_kib();
	long long start = now_ns();
	int event = open_event(PERF_SAMPLE_ADDRINFO, true);

	printf("index ns\t%lld\n", now_ns() - start);
	printf("index KiB\t%ld\n", kernel_heap_kib() - before);
	return event;
}

/* The cost that this share of the places does not exceed. */
static int quantile(const long *places_by_cost, long places, double share)
{
	long seen = 0;
	int cost = -1;

	while (seen < share * places)
		seen += places_by_cost[++cost];
	return cost;
}

int main(int argc, char **argv)
{
	int given = open_event(PERF_SAMPLE_ADDRINFO, false);
	int decoding = open_first_decoding_event();
	__u64 text = argc == 2 ? strtoull(argv[1], NULL, 16) : 0;
	long places = 0, accesses = 0, ticks = 0, access_ticks = 0;
	static struct lap decoded[BATCH], plain[BATCH];
	static long places_by_cost[MOST_TICKS + 1];
	static __u32 offsets[BATCH];
	size_t count;

	while ((count = fread(offsets, sizeof(offsets[0]), BATCH, stdin))) {
		for (size_t i = 0; i < count; i++)
			decoded[i] = (struct lap) { .ip = text + offsets[i] };
		run_laps(TIME_SAMPLE, decoding, decoded, count);
		for (size_t i = 0; i < count; i++)
			plain[i] = decoded[i];
		run_laps(TIME_SAMPLE, given, plain, count);

		for (size_t i = 0; i < count; i++) {
			long cost = decoded[i].ticks - plain[i].ticks;
			bool is_access = decoded[i].flags & PERF_ADDRINFO_FLAG_CREDITED;

			if (cost < 0 || cost > MOST_TICKS)
				errx(1, "%ld instructions at %#llx", cost, decoded[i].ip);
			places_by_cost[cost]++;
			places++;
			ticks += cost;
			accesses += is_access;
			access_ticks += is_access ? cost : 0;
		}
	}
	if (!accesses)
		errx(1, "no access was credited");

	printf("places\t%ld\nmean\t%.0f\n", places, (double)ticks / places);
	printf("accesses\t%ld\naccess mean\t%.0f\n", accesses, (double)access_ticks / accesses);
	printf("99%%\t%d\n", quantile(places_by_cost, places, 0.99));
	printf("most\t%d\n", quantile(places_by_cost, places, 1));
	return 0;
}
