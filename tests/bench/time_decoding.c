// SPDX-License-Identifier: GPL-2.0
/*
 * Times the decoding of instructions: a sample that decodes one, less a sample
 * that is given the same address.
 *
 * usage: time_decoding TEXT-ADDRESS < file of 32-bit offsets from that
 */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>

#include "stopwatch.h"

#define BATCH 4096

int main(int argc, char **argv)
{
	int decoding = open_event(PERF_SAMPLE_ADDRINFO, true);
	int given = open_event(PERF_SAMPLE_ADDRINFO, false);
	__u64 text = argc == 2 ? strtoull(argv[1], NULL, 16) : 0;
	long long ticks = 0, accesses = 0;
	static struct lap laps[BATCH];
	static __u32 offsets[BATCH];
	size_t count;

	while ((count = fread(offsets, sizeof(offsets[0]), BATCH, stdin))) {
		size_t decoded = 0;

		for (size_t i = 0; i < count; i++)
			laps[i] = (struct lap) { .ip = text + offsets[i] };
		run_laps(TIME_SAMPLE, decoding, laps, count);

		for (size_t i = 0; i < count; i++) {
			if (laps[i].flags & PERF_ADDRINFO_FLAG_DECODED) {
				ticks += laps[i].ticks;
				laps[decoded++] = laps[i];
			}
		}
		run_laps(TIME_SAMPLE, given, laps, decoded);
		for (size_t i = 0; i < decoded; i++)
			ticks -= laps[i].ticks;
		accesses += decoded;
	}
	if (!accesses)
		errx(1, "no instruction was decoded");

	printf("accesses\t%lld\nmean\t%.1f\n", accesses, (double)ticks / accesses);
	return 0;
}
