// SPDX-License-Identifier: GPL-2.0
/*
 * What only the patches can name gets a coarser answer that is still true.
 */
#include "../detail.h"

FIXTURE(coarse) {};
FIXTURE_SETUP(coarse) { SKIP_UNLESS_SUPPORTED(); }
FIXTURE_TEARDOWN(coarse) {}

static void expect_section(struct __test_metadata *_metadata, const char *start, const char *end,
			   struct wanted wanted)
{
	__u64 first = symbol(_metadata, start), last = symbol(_metadata, end) - 1;

	wanted.size = last + 1 - first;
	wanted.offset = 0;
	expect_kind(_metadata, first, wanted);
	wanted.offset = last - first;
	expect_kind(_metadata, last, wanted);
}

TEST_F(coarse, the_image_has_four_sections)
{
	expect_section(_metadata, "_text", "_etext", KIND(TEXT, CODE));
	expect_section(_metadata, "__start_rodata", "__end_rodata", KIND(TEXT, RODATA));
	expect_section(_metadata, "_sdata", "_edata", KIND(TEXT, DATA));
	expect_section(_metadata, "__bss_start", "__bss_stop", KIND(TEXT, BSS));
}

TEST_F(coarse, what_lies_between_them_is_other)
{
	const __u64 addrs[] = {
		symbol(_metadata, "_text") - 1, symbol(_metadata, "_etext"),
		symbol(_metadata, "_edata"), symbol(_metadata, "start_kernel"),
		symbol(_metadata, "__bss_start") - 1, symbol(_metadata, "__bss_stop"),
	};

	for (size_t i = 0; i < ARRAY_SIZE(addrs); i++)
		expect_kind(_metadata, addrs[i], KIND(KERNEL, OTHER));
}

TEST_F(coarse, an_irq_stack_is_vmalloc)
{
	expect_kind(_metadata, find_region(_metadata, FIXTURE_IRQ_STACK_FRAME).first,
		    KIND(VMALLOC, VMALLOC));
}

TEST_F(coarse, a_later_chunk_of_per_cpu_memory_is_vmalloc)
{
	expect_watched_kind(_metadata,
			    get_region(_metadata, FIXTURE_DYNAMIC_PERCPU, 32768, "").first,
			    KIND(VMALLOC, VMALLOC));
}

TEST_F(coarse, a_kfence_object_is_only_a_page)
{
	struct region object = {};
	int err = try_get_region(&object, FIXTURE_KFENCE_OBJECT, 64, "fixture_kfence");

	if (err == -EOPNOTSUPP)
		SKIP(return, "KFENCE is off, or has no free object");
	ASSERT_EQ(0, err);
	expect_both_ends(_metadata, object, IS(LINEAR));
}

TEST_F(coarse, the_table_of_sites_is_empty)
{
	char byte;

	EXPECT_EQ(0, read(open_device(_metadata), &byte, 1));
}

TEST_HARNESS_MAIN
