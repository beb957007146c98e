// SPDX-License-Identifier: GPL-2.0
/*
 * The physical address and the page sizes are right beside both records.
 */
#include "detail.h"
#include "user_memory.h"

#define BITS (BOTH_RECORDS | PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_DATA_PAGE_SIZE | \
	      PERF_SAMPLE_CODE_PAGE_SIZE)

struct sample {
	struct answer answer;
	__u64 physical, data_page_size, code_page_size;
};

FIXTURE(page_sizes) {};
FIXTURE_SETUP(page_sizes) { SKIP_UNLESS_SUPPORTED(); }
FIXTURE_TEARDOWN(page_sizes) {}

static struct sample next_sample(struct __test_metadata *_metadata, struct event *event)
{
	struct raw_sample raw;
	struct sample sample;

	ASSERT_TRUE(event_next_sample(event, &raw));
	ASSERT_EQ(sizeof(raw.header) + sizeof(sample), raw.header.size);
	memcpy(&sample, raw.words, sizeof(sample));
	event_close(event);
	return sample;
}

/* Runs code in the page that reads data in it, so that both sizes are that page's. */
static void expect_user_page(struct __test_metadata *_metadata, char *page, __u64 size)
{
	const __u8 code[] = READER_CODE;
	char *data = page + size - 77;
	struct sample sample;
	struct event event;

	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	ASSERT_EQ(0, mprotect(page, size, PROT_READ | PROT_WRITE | PROT_EXEC));
	ASSERT_EQ(0, event_open(&event, watchpoint_attr((uintptr_t)data, BITS)));
	((void (*)(char *))page)(data);

	sample = next_sample(_metadata, &event);
	expect_answer(_metadata, sample.answer, KIND(USER, USER));
	EXPECT_EQ(physical_address(_metadata, data), sample.physical);
	EXPECT_EQ(size, sample.data_page_size);
	EXPECT_EQ(size, sample.code_page_size);
}

TEST_F(page_sizes, a_small_user_page)
{
	expect_user_page(_metadata, small_page(), getpagesize());
}

TEST_F(page_sizes, a_transparent_huge_page)
{
	char *page = transparent_huge_page();

	if (!page)
		SKIP(return, "no transparent huge page is to be had");
	expect_user_page(_metadata, page, HUGE_SIZE);
}

TEST_F(page_sizes, a_hugetlb_page)
{
	char *page = hugetlb_page(_metadata);

	if (!page)
		SKIP(return, "no hugetlb page is to be had");
	expect_user_page(_metadata, page, HUGE_SIZE);
}

static struct sample touch(struct __test_metadata *_metadata, __u64 addr)
{
	struct event event;

	ASSERT_EQ(0, event_open(&event, watchpoint_attr(addr, BITS)));
	ASSERT_EQ(0, call_fixture(FIXTURE_TOUCH, addr));
	return next_sample(_metadata, &event);
}

TEST_F(page_sizes, a_slab_object)
{
	struct region object = get_region(_metadata, FIXTURE_SLAB_OBJECT, 64, "fixture_sizes");
	__u64 map = linear_origin(_metadata);
	struct sample sample = touch(_metadata, object.first + 9);

	expect_answer(_metadata, sample.answer,
		      KIND(SLAB, OBJECT, .name = "fixture_sizes", .offset = 9, .size = 64));
	EXPECT_EQ(object.first + 9 - map, sample.physical);
	if (PERF_KNOWS_KERNEL_PAGE_SIZES)
		EXPECT_EQ(object.facts.mapping_size, sample.data_page_size);
}

TEST_F(page_sizes, small_and_huge_vmalloc)
{
	struct region small = get_region(_metadata, FIXTURE_VMALLOC, 2 * HUGE_SIZE, "");
	struct region huge = get_region(_metadata, FIXTURE_VMALLOC_HUGE, 2 * HUGE_SIZE, "");
	struct sample sample = touch(_metadata, small.last);

	expect_answer(_metadata, sample.answer, KIND(VMALLOC, VMALLOC));
	/* perf gives none for vmalloc, with or without the records. */
	EXPECT_EQ(0, sample.physical);

	if (!PERF_KNOWS_KERNEL_PAGE_SIZES)
		SKIP(return, "here perf does not know the size of the kernel's pages");
	EXPECT_EQ(getpagesize(), sample.data_page_size);
	if (huge.facts.mapping_size != HUGE_SIZE)
		SKIP(return, "vmalloc did not use huge pages");
	sample = touch(_metadata, huge.last);
	expect_answer(_metadata, sample.answer, KIND(VMALLOC, VMALLOC));
	EXPECT_EQ(HUGE_SIZE, sample.data_page_size);
}

TEST_HARNESS_MAIN
