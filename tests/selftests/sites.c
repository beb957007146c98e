// SPDX-License-Identifier: GPL-2.0
/*
 * Memory names the line that allocated it, or else names none.
 */
#include "detail.h"

#define PROFILING "/proc/sys/vm/mem_profiling"

FIXTURE(sites) {};
FIXTURE_SETUP(sites) { SKIP_UNLESS_SUPPORTED(); }
FIXTURE_TEARDOWN(sites) {}

static bool is_profiling(struct __test_metadata *_metadata)
{
	return !access(PROFILING, F_OK) && read_number(_metadata, PROFILING);
}

/* Returns "" if the table lacks the handle. */
static const char *site_text(struct __test_metadata *_metadata, __u64 handle)
{
	FILE *table = fdopen(open_device(_metadata), "r");
	static char text[4096];
	__u64 listed;

	while (fscanf(table, "%llu %4095s", &listed, text) == 2 && listed != handle)
		continue;
	if (feof(table))
		text[0] = '\0';
	fclose(table);
	return text;
}

static void expect_no_site(struct __test_metadata *_metadata, __u64 addr)
{
	EXPECT_EQ(0, emitted(_metadata, addr).detail.valid & PERF_ADDRINFO_HAS_SITE);
}

/* Without profiling, it must be absent. */
static void expect_site(struct __test_metadata *_metadata, __u64 addr, struct region region,
			const char *function)
{
	struct perf_addrinfo_detail got = watched(_metadata, addr).detail;
	const char *text = site_text(_metadata, got.site);
	char wanted[128];

	ASSERT_EQ(is_profiling(_metadata), !!(got.valid & PERF_ADDRINFO_HAS_SITE));
	if (!is_profiling(_metadata))
		return;
	snprintf(wanted, sizeof(wanted), "allocated.c:%llu:%s[" FIXTURE_NAME "]", region.facts.line,
		 function);
	EXPECT_STREQ(wanted, basename(text));
}

static void expect_site_of(struct __test_metadata *_metadata, __u32 source, __u64 size,
			   const char *function)
{
	struct region region = get_region(_metadata, source, size, "fixture_site");

	expect_site(_metadata, region.first, region, function);
	expect_site(_metadata, region.last, region, function);
	close(region.fd);
}

TEST_F(sites, objects_of_every_size)
{
	/* The tags are in a vector, in a slab's unused tail, or in each object's padding. */
	for (int size = 8; size <= 8192; size *= 2) {
		expect_site_of(_metadata, FIXTURE_KMALLOC, size, "get_from_kmalloc");
		expect_site_of(_metadata, FIXTURE_SLAB_OBJECT, size * 3 / 2, "get_from_new_cache");
	}
}

TEST_F(sites, only_the_object_that_was_allocated_has_the_site)
{
	/* The first has room for its tag in its padding, and the second has none. */
	for (__u32 size = 96; size <= 128; size += 32) {
		struct fixture_region request = {
			FIXTURE_WHOLE_SLAB, "fixture_site", .align = 128, .size = size,
		};
		struct region slab = request_region(_metadata, request);
		__u64 object = slab.facts.object;

		expect_site(_metadata, object, slab, "get_from_new_cache");
		for (__u64 addr = slab.first; addr < slab.last; addr += 32) {
			if (addr < object || addr >= object + size)
				expect_no_site(_metadata, addr);
		}
		close(slab.fd);
	}
}

TEST_F(sites, pages_from_any_tail)
{
	expect_site_of(_metadata, FIXTURE_FOLIO, 1, "get_folio");
	expect_site_of(_metadata, FIXTURE_FOLIO, 1 << 20, "get_folio");
	expect_site_of(_metadata, FIXTURE_KMALLOC, 1 << 20, "get_from_kmalloc");
}

TEST_F(sites, vmalloc_through_its_pages)
{
	expect_site_of(_metadata, FIXTURE_VMALLOC, 99999, "fixture_allocate");
	expect_site_of(_metadata, FIXTURE_VMALLOC_HUGE, 4 << 20, "fixture_allocate");
}

TEST_F(sites, freed_memory_has_none)
{
	struct region block = get_region(_metadata, FIXTURE_FREED_FOLIO, 4 << 20, "");
	struct perf_addrinfo_detail got = looked_up(_metadata, block.first).detail;

	/* Somebody may have taken the page meanwhile, but not the fixture. */
	EXPECT_EQ(NULL, strstr(site_text(_metadata, got.site), FIXTURE_NAME));
	expect_no_site(_metadata, block.last);
}

TEST_F(sites, the_kernels_own_sites_are_in_the_table)
{
	__u64 table = find_region(_metadata, FIXTURE_CALLER_PAGE_TABLE).first;
	struct perf_addrinfo_detail got = emitted(_metadata, table).detail;
	const char *text = site_text(_metadata, got.site);

	ASSERT_EQ(is_profiling(_metadata), !!(got.valid & PERF_ADDRINFO_HAS_SITE));
	EXPECT_EQ(is_profiling(_metadata), strstr(text, "pmd_alloc") && !strchr(text, '['))
		TH_LOG("got '%s'", text);
}

TEST_F(sites, a_module_from_before_the_classifier_has_sites)
{
	SKIP_IF_BUILT_IN();
	ASSERT_EQ(0, system("rmmod perf_addrinfo && modprobe perf_addrinfo"));
	expect_site_of(_metadata, FIXTURE_FOLIO, 1, "get_folio");
}

TEST_F(sites, a_handle_is_not_reused_when_its_module_goes)
{
	struct region folio = get_region(_metadata, FIXTURE_FOLIO, 1, "");
	__u64 old = emitted(_metadata, folio.first).detail.site;

	close(folio.fd);
	ASSERT_EQ(0, system("rmmod " FIXTURE_NAME " && modprobe " FIXTURE_NAME));
	EXPECT_STREQ("", site_text(_metadata, old));
	expect_site_of(_metadata, FIXTURE_FOLIO, 1, "get_folio");
}

TEST_HARNESS_MAIN
