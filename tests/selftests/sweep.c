// SPDX-License-Identifier: GPL-2.0
/*
 * A million addresses, at random and around every boundary that can be found,
 * get well-formed answers. Whoever runs this checks that the log stays clean.
 */
#include "detail.h"

#define ADDRESSES	1000000
#define BATCH		10000
#define NEAR		16
#define K(name)		(1ULL << PERF_ADDRINFO_KIND_##name)

static const __u64 kinds_of_type[] = {
	[PERF_ADDRINFO_INVALID]	  = K(NULL) | K(NON_CANONICAL) | K(ERR_PTR),
	[PERF_ADDRINFO_USER]	  = K(USER),
	[PERF_ADDRINFO_KERNEL]	  = K(VMEMMAP) | K(EXCEPTION_STACK) | K(ENTRY_AREA) | K(FIXMAP) |
				    K(KASAN_SHADOW) | K(OTHER),
	[PERF_ADDRINFO_LINEAR]	  = K(PAGE_CACHE) | K(ANON) | K(PAGE_TABLE) | K(LARGE_KMALLOC) |
				    K(HUGETLB) | K(FREE) | K(RESERVED) | K(PERCPU) | K(KERNEL_PAGE),
	[PERF_ADDRINFO_TEXT]	  = K(CODE) | K(RODATA) | K(DATA) | K(BSS),
	[PERF_ADDRINFO_VMALLOC]	  = K(VMALLOC) | K(IRQ_STACK) | K(PERCPU) | K(UNMAPPED),
	[PERF_ADDRINFO_OWN_STACK] = K(TASK_STACK),
	[PERF_ADDRINFO_MODULE]	  = K(CODE) | K(RODATA) | K(DATA) | K(GENERATED),
	[PERF_ADDRINFO_SLAB]	  = K(OBJECT) | K(METADATA) | K(KFENCE),
};

struct sweep {
	int device;
	int asked, boundaries, raced;
	__u64 kinds_seen;
};

FIXTURE(sweep) {};
FIXTURE_SETUP(sweep) { SKIP_UNLESS_SUPPORTED(); }
FIXTURE_TEARDOWN(sweep) {}

static __u64 random64(void)
{
	return (__u64)mrand48() << 32 | (__u32)mrand48();
}

/* Returns the kind of the first. */
static int check(struct __test_metadata *_metadata, struct sweep *sweep, const __u64 *addrs,
		 int count)
{
	static struct perf_addrinfo_answer answers[BATCH];

	ASSERT_EQ(count, look_up(sweep->device, addrs, answers, count));
	for (int i = 0; i < count; i++) {
		const struct perf_addrinfo_detail *detail = &answers[i].detail;
		const struct perf_addrinfo *info = &answers[i].info;
		bool is_named = info->type == PERF_ADDRINFO_SLAB ||
				(info->type == PERF_ADDRINFO_MODULE &&
				 detail->kind != PERF_ADDRINFO_KIND_GENERATED);

		ASSERT_TRUE(info->type < ARRAY_SIZE(kinds_of_type) &&
			    kinds_of_type[info->type] & 1ULL << detail->kind &&
			    is_named == !!info->name[0] &&
			    (!(detail->valid & PERF_ADDRINFO_HAS_SIZE) ||
			     detail->offset < detail->size))
			TH_LOG("%#llx: type %u kind %u '%s' offset %llu size %llu", addrs[i],
			       info->type, detail->kind, info->name, detail->offset, detail->size);
		sweep->kinds_seen |= 1ULL << detail->kind;
		sweep->raced += info->flags & PERF_ADDRINFO_FLAG_RACED;
	}
	sweep->asked += count;
	return answers[0].detail.kind;
}

static void check_around(struct __test_metadata *_metadata, struct sweep *sweep, __u64 addr)
{
	__u64 addrs[2 * NEAR + 2] = { addr - getpagesize(), addr + getpagesize() };

	for (int i = 0; i < 2 * NEAR; i++)
		addrs[2 + i] = addr - NEAR + i;
	check(_metadata, sweep, addrs, ARRAY_SIZE(addrs));
}

/* If two addresses differ in kind, there is a boundary between them. */
static void bisect(struct __test_metadata *_metadata, struct sweep *sweep, __u64 one, __u64 other)
{
	__u64 low = one < other ? one : other, high = one < other ? other : one;
	int kind = check(_metadata, sweep, &low, 1);

	if (check(_metadata, sweep, &high, 1) == kind)
		return;
	while (high - low > 1) {
		__u64 middle = low + (high - low) / 2;

		*(check(_metadata, sweep, &middle, 1) == kind ? &low : &high) = middle;
	}
	check_around(_metadata, sweep, high);
	sweep->boundaries++;
}

TEST_F(sweep, a_million_addresses)
{
	static const char * const symbols[] = {
		"_text", "_etext", "__start_rodata", "__end_rodata", "_sdata", "__init_begin",
		"__init_end", "__bss_start", "_end",
	};
	struct region map = find_region(_metadata, FIXTURE_LINEAR_MAP);
	struct sweep sweep = { .device = open_device(_metadata) };
	static __u64 addrs[BATCH];
	__u64 marks[256];
	int nr_marks = 0;

	srand48(1);
	stay_on_cpu(_metadata);
	for (int bit = 0; bit < 64; bit++) {
		marks[nr_marks++] = 1ULL << bit;
		marks[nr_marks++] = -1ULL << bit;
	}
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
		marks[nr_marks++] = symbol(_metadata, symbols[i]);
	for (__u32 source = FIXTURE_KMALLOC; source <= FIXTURE_FIXMAP; source++) {
		struct region region = {};

		if (try_get_region(&region, source, 8192, ""))
			continue;
		marks[nr_marks++] = region.first;
		marks[nr_marks++] = region.last + 1;
	}
	for (int i = 0; i < nr_marks; i++)
		check_around(_metadata, &sweep, marks[i]);

	while (sweep.asked < ADDRESSES) {
		for (int i = 0; i < BATCH; i++) {
			__u64 mark = marks[random64() % nr_marks];
			__u64 near = mark + ((__s64)random64() >> (32 + random64() % 24));
			__u64 choices[] = {
				random64(), random64() | -1ULL << 47, random64() | -1ULL << 56,
				map.first + random64() % map.facts.size, near, near,
			};

			addrs[i] = choices[i % ARRAY_SIZE(choices)];
			if (i % 20 == 0)
				bisect(_metadata, &sweep, mark, near);
		}
		check(_metadata, &sweep, addrs, BATCH);
	}

	TH_LOG("%d addresses, %d boundaries, %d kinds, %d raced", sweep.asked, sweep.boundaries,
	       __builtin_popcountll(sweep.kinds_seen), sweep.raced);
	EXPECT_LE(20, __builtin_popcountll(sweep.kinds_seen));
}

TEST_HARNESS_MAIN
