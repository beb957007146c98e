// SPDX-License-Identifier: GPL-2.0
/*
 * Times the crediting of a sample at each instruction: a sample that is decoded,
 * less one that is given the same address. Also measures the index of the text,
 * which the first decoding event has made.
 *
 * usage: time_decoding TEXT-ADDRESS MODULE-TEXT-ADDRESS MODULE-TEXT-SIZE < OFFSETS
 *
 * The offsets are of 32 bits, from the first address. In the module, each byte is tried.
 */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

#include "filler.h"
#include "stopwatch.h"

#define BATCH		4096
/* The cost depends on the registers, so each place is tried with several random states. */
#define STATES		4
/* As many as a distribution loads on a laptop */
#define MODULES		200
/* Carry, parity, half carry, zero, sign and overflow */
#define FREE_FLAGS	0x8d5

struct costs {
	long samples, ticks, accesses, access_ticks, most;
};

static int given, decoding;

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

static void time_places(struct costs *costs, __u64 text, const __u32 *offsets, size_t count)
{
	static struct lap decoded[BATCH], plain[BATCH];

	for (size_t i = 0; i < count; i++) {
		decoded[i] = (struct lap) {
			.ip = text + offsets[i],
			.cpu_flags = random() & FREE_FLAGS,
			.registers = random() & 1,
		};
	}
	run_laps(TIME_SAMPLE, decoding, decoded, count);
	memcpy(plain, decoded, count * sizeof(plain[0]));
	run_laps(TIME_SAMPLE, given, plain, count);

	for (size_t i = 0; i < count; i++) {
		long cost = decoded[i].ticks - plain[i].ticks;
		bool is_access = decoded[i].flags & PERF_ADDRINFO_FLAG_CREDITED;

		if (cost < 0)
			errx(1, "%ld instructions at %#llx", cost, decoded[i].ip);
		costs->most = MAX(costs->most, cost);
		costs->samples++;
		costs->ticks += cost;
		costs->accesses += is_access;
		costs->access_ticks += is_access ? cost : 0;
	}
}

static void print(const char *name, const struct costs *costs)
{
	if (!costs->accesses)
		errx(1, "no access was credited in the %s", name);
	printf("%s places\t%ld\n", name, costs->samples / STATES);
	printf("%s access mean\t%.0f\n", name, (double)costs->access_ticks / costs->accesses);
	printf("%s mean\t%.0f\n", name, (double)costs->ticks / costs->samples);
	printf("%s most\t%ld\n", name, costs->most);
}

int main(int argc, char **argv)
{
	struct costs kernel = {}, module = {};
	static __u32 offsets[BATCH];
	size_t count;

	if (argc != 4)
		errx(2, "give the kernel's text, and the address and size of a module's");
	given = open_event(PERF_SAMPLE_ADDRINFO, false);
	decoding = open_first_decoding_event();

	while ((count = fread(offsets, sizeof(offsets[0]), BATCH, stdin))) {
		for (int state = 0; state < STATES; state++)
			time_places(&kernel, strtoull(argv[1], NULL, 16), offsets, count);
	}
	print("kernel", &kernel);

	for (int i = 0; i < MODULES; i++)
		must(load_filler(i), "loading a module");
	for (__u32 offset = 0; offset < strtoul(argv[3], NULL, 0); offset++) {
		const __u32 same[STATES] = { [0 ... STATES - 1] = offset };

		time_places(&module, strtoull(argv[2], NULL, 16), same, STATES);
	}
	print("module", &module);
	return 0;
}
