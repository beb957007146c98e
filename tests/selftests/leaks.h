/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finds memory that was not given back, with whichever tools the kernel has.
 */
#ifndef ADDRINFO_LEAKS_H
#define ADDRINFO_LEAKS_H

#include "harness.h"

#define KMEMLEAK "/sys/kernel/debug/kmemleak"
/* kmemleak passes over what is younger than this. */
#define KMEMLEAK_MIN_AGE_SECONDS 5

/* All of Rust allocates through its helpers, and perf_addrinfo is the only Rust that runs. */
static inline long rust_allocations(void)
{
	FILE *sites = fopen("/proc/allocinfo", "r");
	long total = 0, count;
	char line[512];

	while (sites && fgets(line, sizeof(line), sites)) {
		if (strstr(line, "rust/helpers/") && sscanf(line, "%*d %ld", &count) == 1)
			total += count;
	}
	if (sites)
		fclose(sites);
	return total;
}

static inline void expect_no_leak(struct __test_metadata *_metadata, long rust_allocations_before)
{
	char report[4096] = "";
	int fd;

	/* Old tables wait for a grace period. */
	for (int i = 0; i < 50 && rust_allocations() > rust_allocations_before; i++)
		usleep(100000);
	EXPECT_GE(rust_allocations_before, rust_allocations());

	fd = open(KMEMLEAK, O_RDONLY);
	if (fd < 0)
		return;

	sleep(KMEMLEAK_MIN_AGE_SECONDS);
	/* It reports only what two scans have found unchanged. */
	EXPECT_TRUE(write_text(KMEMLEAK, "scan") && write_text(KMEMLEAK, "scan"));
	EXPECT_EQ(0, read(fd, report, sizeof(report) - 1)) TH_LOG("%s", report);
	close(fd);
}

#endif
