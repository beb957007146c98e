// SPDX-License-Identifier: GPL-2.0
/*
 * A program that is built against unpatched headers, and knows nothing but the
 * 40 bytes in docs/reference.md.
 *
 * For each address in its arguments it waits for a watchpoint to fire, while it
 * writes to its standard input, and prints the type, name and flags.
 */
#include <err.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct sample {
	struct perf_event_header header;
	__u64 addr;
	__u32 type;
	char name[32];
	__u32 flags;
	__u64 period;
};

static void watch(__u64 addr)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_BREAKPOINT,
		.bp_type = HW_BREAKPOINT_RW,
		.bp_addr = addr,
		.bp_len = HW_BREAKPOINT_LEN_1,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_ADDR | 1 << 25 | PERF_SAMPLE_PERIOD,
	};
	int fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	struct perf_event_mmap_page *ring;
	const struct sample *sample;

	if (fd < 0)
		err(1, "perf_event_open");
	ring = mmap(NULL, 2 * getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring == MAP_FAILED)
		err(1, "mmap");

	alarm(60);
	while (!__atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE))
		(void)!write(STDIN_FILENO, "x", 1);

	sample = (void *)ring + ring->data_offset;
	if (sample->header.size != sizeof(*sample) || sample->addr != addr || sample->period != 1)
		errx(1, "the sample is not laid out as documented");
	printf("%u '%s' %u\n", sample->type, sample->name, sample->flags);
	munmap(ring, 2 * getpagesize());
	close(fd);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		watch(strtoull(argv[i], NULL, 16));
	return 0;
}
