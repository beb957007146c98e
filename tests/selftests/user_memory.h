/* SPDX-License-Identifier: GPL-2.0 */
/*
 * User memory of each kind, and where it is in physical memory.
 */
#ifndef ADDRINFO_USER_MEMORY_H
#define ADDRINFO_USER_MEMORY_H

#include "harness.h"

#define HUGE_SIZE	(2UL << 20)
#define PAGEMAP_PFN	((1ULL << 55) - 1)
#define HUGETLB_POOL	"/sys/kernel/mm/hugepages/hugepages-2048kB/nr_overcommit_hugepages"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE	25
#endif

static inline __u64 physical_address(struct __test_metadata *_metadata, const void *addr)
{
	int pagemap = open("/proc/self/pagemap", O_RDONLY);
	__u64 page = (uintptr_t)addr / getpagesize(), entry;

	ASSERT_EQ(sizeof(entry), pread(pagemap, &entry, sizeof(entry), page * sizeof(entry)));
	close(pagemap);
	ASSERT_NE(0, entry & PAGEMAP_PFN);
	return (entry & PAGEMAP_PFN) * getpagesize() + (uintptr_t)addr % getpagesize();
}

/* These return NULL if the kernel cannot provide such memory. */
static inline char *map_and_touch(size_t size, int flags, int fd)
{
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);

	return memory == MAP_FAILED ? NULL : memset(memory, 1, size);
}

static inline char *small_page(void)
{
	return map_and_touch(getpagesize(), MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

static inline char *transparent_huge_page(void)
{
	char *room = map_and_touch(2 * HUGE_SIZE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	char *page = room + -(uintptr_t)room % HUGE_SIZE;

	return room && !madvise(page, HUGE_SIZE, MADV_COLLAPSE) ? page : NULL;
}

static inline char *hugetlb_page(struct __test_metadata *_metadata)
{
	char setting[32], *page;
	long before;

	if (access(HUGETLB_POOL, W_OK))
		return NULL;

	before = read_number(_metadata, HUGETLB_POOL);
	snprintf(setting, sizeof(setting), "%ld", before + 1);
	ASSERT_TRUE(write_text(HUGETLB_POOL, setting));
	page = map_and_touch(HUGE_SIZE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1);
	snprintf(setting, sizeof(setting), "%ld", before);
	ASSERT_TRUE(write_text(HUGETLB_POOL, setting));
	return page;
}

#endif
