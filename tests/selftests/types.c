// SPDX-License-Identifier: GPL-2.0
/*
 * Each type is given to the first and the last byte of its memory, and not to
 * the bytes beyond.
 */
#include <glob.h>

#include "harness.h"

#define MAX_ERRNO 4095
#define OUTSIDE_THE_IMAGE (IMAGE_IS_IN_VMALLOC ? IS(VMALLOC) : IS(KERNEL))
#define MEMORY_BLOCKS "/sys/devices/system/memory/"

FIXTURE(types) {};
FIXTURE_SETUP(types) { SKIP_UNLESS_SUPPORTED(); }
FIXTURE_TEARDOWN(types) {}

/* For an address that is in no range, and may be below the kernel half. */
static void expect_nothing_at(struct __test_metadata *_metadata, __u64 addr)
{
	__u64 half = find_region(_metadata, FIXTURE_USER_SPACE).last + 1;

	expect_asked(_metadata, addr, addr < -half ? IS(INVALID) : IS(KERNEL));
}

TEST_F(types, values_that_are_not_pointers_are_invalid)
{
	const __u64 values[] = {
		0, 1, 16 /* ZERO_SIZE_PTR */, getpagesize() - 1,
		0xdead000000000100 /* LIST_POISON1 */, 0x6b6b6b6b6b6b6b6b /* POISON_FREE */,
		-MAX_ERRNO, -ENOMEM, -1,
	};

	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		expect_asked(_metadata, values[i], IS(INVALID));
	expect_asked(_metadata, -MAX_ERRNO - 1, IS(KERNEL));
}

TEST_F(types, the_hole_between_the_halves_follows_the_paging_levels)
{
	__u64 half = find_region(_metadata, FIXTURE_USER_SPACE).last + 1;

	TH_LOG("each half has %d bits", __builtin_ctzll(half));
	expect_asked(_metadata, getpagesize(), IS(USER));
	expect_asked(_metadata, half - 1, IS(USER));
	expect_asked(_metadata, half, IS(INVALID));
	expect_asked(_metadata, -half - 1, IS(INVALID));
	/* On arm64 the linear map starts there. */
	EXPECT_NE(PERF_ADDRINFO_INVALID, ask(_metadata, -half).type);
}

TEST_F(types, a_page_fault_is_user)
{
	struct answer answer;
	struct event event;
	bool seen = false;
	__u64 addr;

	NEEDS_PATCHES("page faults cannot be sampled");
	ASSERT_EQ(0, event_open(&event, page_fault_attr(ADDR_AND_INFO)));
	addr = fault_in_a_page(_metadata);
	while (event_next_answer(&event, &answer)) {
		expect_record(_metadata, answer.addr, &answer.info, IS(USER));
		seen |= answer.addr == addr;
	}
	EXPECT_TRUE(seen);
}

TEST_F(types, page_descriptors_are_kernel)
{
	expect_both_ends(_metadata, find_region(_metadata, FIXTURE_PAGE_DESCRIPTOR), IS(KERNEL));
}

TEST_F(types, pages_and_large_kmalloc_are_linear)
{
	expect_both_ends(_metadata, get_region(_metadata, FIXTURE_FOLIO, 1, ""), IS(LINEAR));
	expect_both_ends(_metadata, get_region(_metadata, FIXTURE_FOLIO, 2 << 20, ""), IS(LINEAR));
	expect_both_ends(_metadata, get_region(_metadata, FIXTURE_KMALLOC, 300000, ""), IS(LINEAR));
}

TEST_F(types, the_linear_map_ends_with_memory)
{
	struct region map = find_region(_metadata, FIXTURE_LINEAR_MAP);
	__u32 last = ask(_metadata, map.last).type;

	expect_nothing_at(_metadata, map.first - 1);
	expect_asked(_metadata, map.first, IS(LINEAR));
	EXPECT_TRUE(last == PERF_ADDRINFO_LINEAR || last == PERF_ADDRINFO_SLAB);
	expect_asked(_metadata, map.last + 1, IS(KERNEL));
	expect_asked(_metadata, map.last + (1ULL << 40), IS(KERNEL));
}

TEST_F(types, offline_memory_is_kernel)
{
	__u64 map = linear_origin(_metadata);
	FILE *file = fopen(MEMORY_BLOCKS "block_size_bytes", "r");
	__u64 size;
	glob_t states;

	if (!file)
		SKIP(return, "this kernel has no memory hotplug");
	ASSERT_EQ(1, fscanf(file, "%llx", &size));
	ASSERT_EQ(0, glob(MEMORY_BLOCKS "memory*/state", 0, NULL, &states));

	for (size_t i = 0; i < states.gl_pathc; i++) {
		const char *state = states.gl_pathv[i];
		__u64 index = atoll(state + strlen(MEMORY_BLOCKS "memory"));

		if (!write_text(state, "offline"))
			continue;
		expect_asked(_metadata, map + index * size, IS(KERNEL));
		expect_asked(_metadata, map + (index + 1) * size - 1, IS(KERNEL));
		ASSERT_TRUE(write_text(state, "online"));
		EXPECT_NE(PERF_ADDRINFO_KERNEL, ask(_metadata, map + index * size).type);
		return;
	}
	SKIP(return, "no memory block can go offline: on x86, boot with movablecore=");
}

TEST_F(types, the_image_is_text)
{
	static const char * const parts[][2] = {
		{ "_text", "_etext" },
		{ "__start_rodata", "__end_rodata" },
		{ "_sdata", "_edata" },
		{ "__bss_start", "_end" },
	};

	NEEDS_PATCHES("the image ends with the bss");
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		expect_asked(_metadata, symbol(_metadata, parts[i][0]), IS(TEXT));
		expect_asked(_metadata, symbol(_metadata, parts[i][1]) - 1, IS(TEXT));
	}
	expect_watched(_metadata, symbol(_metadata, "linux_banner"), IS(TEXT));
	expect_asked(_metadata, symbol(_metadata, "_text") - 1, OUTSIDE_THE_IMAGE);
	expect_asked(_metadata, symbol(_metadata, "_end"), OUTSIDE_THE_IMAGE);
}

TEST_F(types, freed_parts_of_the_image_are_not_text)
{
	__u64 init = symbol(_metadata, "__init_begin"), end = symbol(_metadata, "__init_end");
	__u64 rodata = symbol(_metadata, "__start_rodata");

	NEEDS_PATCHES("the tables around them are not text either");
	expect_asked(_metadata, init - 1, IS(TEXT));
	expect_asked(_metadata, init, OUTSIDE_THE_IMAGE);
	expect_asked(_metadata, end - 1, OUTSIDE_THE_IMAGE);
	expect_asked(_metadata, end, IS(TEXT));
	if (rodata > symbol(_metadata, "_etext"))
		expect_asked(_metadata, rodata - 1, OUTSIDE_THE_IMAGE);
}

TEST_F(types, the_vmalloc_area_is_vmalloc)
{
	struct region area = find_region(_metadata, FIXTURE_VMALLOC_AREA);

	expect_both_ends(_metadata, get_region(_metadata, FIXTURE_VMALLOC, 99999, ""), IS(VMALLOC));
	expect_asked(_metadata, area.first - 1, IS(KERNEL));
	expect_asked(_metadata, area.first, IS(VMALLOC));
	expect_asked(_metadata, area.last, IS(VMALLOC));
	expect_asked(_metadata, area.last + 1, IS(KERNEL));
}

TEST_F(types, a_stack_is_own_only_to_its_task)
{
	struct region stack = find_region(_metadata, FIXTURE_CALLER_STACK);
	int status;

	expect_watched(_metadata, stack.first, IS(OWN_STACK));
	/* No watchpoint here: x86 copies pt_regs to this end as it enters #DB, for ever. */
	expect_asked(_metadata, stack.last, IS(OWN_STACK));
	EXPECT_NE(PERF_ADDRINFO_OWN_STACK, ask(_metadata, stack.first - 1).type);
	EXPECT_NE(PERF_ADDRINFO_OWN_STACK, ask(_metadata, stack.last + 1).type);

	if (!fork())
		_exit(ask(_metadata, stack.last).type);
	ASSERT_LT(0, wait(&status));
	/* Which of the two depends on CONFIG_VMAP_STACK. */
	EXPECT_TRUE(status == W_EXITCODE(PERF_ADDRINFO_VMALLOC, 0) ||
		    status == W_EXITCODE(PERF_ADDRINFO_LINEAR, 0));
}

TEST_F(types, the_unused_part_of_the_module_area_is_vmalloc)
{
	struct region area = find_region(_metadata, FIXTURE_MODULE_AREA);

	expect_asked(_metadata, area.first - 1, IS(KERNEL));
	EXPECT_NE(PERF_ADDRINFO_KERNEL, ask(_metadata, area.first).type);
	expect_asked(_metadata, area.last, IS(VMALLOC));
	expect_asked(_metadata, area.last + 1, IS(KERNEL));
}

TEST_F(types, every_page_of_a_large_slab_is_slab)
{
	struct region slab = get_region(_metadata, FIXTURE_WHOLE_SLAB, 5000, "fixture_large");

	ASSERT_LT(getpagesize(), slab.last - slab.first);
	for (__u64 page = slab.first; page < slab.last; page += getpagesize()) {
		expect_watched(_metadata, page, IS(SLAB, "fixture_large"));
		expect_watched(_metadata, page + getpagesize() - 1, IS(SLAB, "fixture_large"));
	}
}

TEST_HARNESS_MAIN
