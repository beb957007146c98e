// SPDX-License-Identifier: GPL-2.0
/*
 * Each byte of a slab is at its offset in an object, or else is metadata.
 */
#include "detail.h"

#define CACHE "fixture_slots"

FIXTURE(slabs) {};
FIXTURE_SETUP(slabs) { SKIP_UNLESS_SUPPORTED(); }
FIXTURE_TEARDOWN(slabs) {}

static long cache_attribute(struct __test_metadata *_metadata, const char *name)
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/kernel/slab/" CACHE "/%s", name);
	return read_number(_metadata, path);
}

/* The allocator gave us one object, and sysfs says how many there are and how far apart. */
static void expect_every_byte(struct __test_metadata *_metadata, __u32 size, __u32 align)
{
	static struct perf_addrinfo_answer answers[PERF_ADDRINFO_LOOKUP_MAX];
	static __u64 addrs[PERF_ADDRINFO_LOOKUP_MAX];
	struct fixture_region request = { FIXTURE_WHOLE_SLAB, CACHE, .align = align, .size = size };
	struct region slab = request_region(_metadata, request);
	long stride = cache_attribute(_metadata, "slab_size");
	long objects = cache_attribute(_metadata, "objs_per_slab");
	__u64 object = slab.facts.object;
	int bytes = slab.facts.size;

	ASSERT_GE(ARRAY_SIZE(addrs), bytes);
	for (int i = 0; i < bytes; i++)
		addrs[i] = slab.first + i;
	ASSERT_EQ(bytes, look_up(open_device(_metadata), addrs, answers, bytes));

	while (object - stride >= slab.first)
		object -= stride;
	for (int i = 0; i < bytes && __test_passed(_metadata); i++) {
		struct answer got = { addrs[i], answers[i].info, answers[i].detail };
		struct wanted wanted = KIND(SLAB, METADATA, .name = CACHE);

		if (objects && addrs[i] >= object)
			wanted = KIND(SLAB, OBJECT, .name = CACHE, .offset = addrs[i] - object,
				      .size = size);
		expect_answer(_metadata, got, wanted);
		if (addrs[i] == object + size - 1) {
			object += stride;
			objects -= !!objects;
		}
	}
	EXPECT_EQ(0, objects);
	close(slab.fd);
}

TEST_F(slabs, objects_that_fill_the_slab)
{
	expect_every_byte(_metadata, 64, 0);
}

TEST_F(slabs, padding_is_metadata)
{
	expect_every_byte(_metadata, 13, 0);
	expect_every_byte(_metadata, 72, 128);
}

TEST_F(slabs, the_unused_tail_is_metadata)
{
	expect_every_byte(_metadata, 1096, 0);
	expect_every_byte(_metadata, 5000, 0);
}

TEST_F(slabs, an_object_in_a_sample)
{
	expect_whole(_metadata, get_region(_metadata, FIXTURE_SLAB_OBJECT, 5000, CACHE),
		     KIND(SLAB, OBJECT, .name = CACHE));
}

TEST_F(slabs, a_merged_cache_has_the_larger_size)
{
	/* No cache of the kernel's is likely to have this size. */
	struct region first = get_region(_metadata, FIXTURE_MERGEABLE_OBJECT, 12337, "fixture_a");
	struct region second = get_region(_metadata, FIXTURE_MERGEABLE_OBJECT, 12344, "fixture_b");
	struct answer last = watched(_metadata, second.last);

	TH_LOG("the caches are %s", first.facts.cache == second.facts.cache ? "one" : "two");
	EXPECT_EQ(PERF_ADDRINFO_KIND_OBJECT, last.detail.kind);
	EXPECT_EQ(12343, last.detail.offset);
	EXPECT_EQ(12344, last.detail.size);
}

TEST_F(slabs, a_kfence_object_is_found_at_either_end_of_its_page)
{
	bool seen_left = false, seen_right = false;

	NEEDS_PATCHES("KFENCE objects have no name");
	/* KFENCE tosses a coin. */
	for (int i = 0; i < 40 && !(seen_left && seen_right); i++) {
		struct region object = {};
		int err = try_get_region(&object, FIXTURE_KFENCE_OBJECT, 100, CACHE);
		bool is_left = object.first % getpagesize() == 0;

		if (err == -EOPNOTSUPP)
			SKIP(return, "KFENCE is off, or has no free object");
		ASSERT_EQ(0, err);
		expect_whole(_metadata, object, KIND(SLAB, KFENCE, .name = CACHE));
		expect_kind(_metadata, is_left ? object.last + 1 : object.first - 1,
			    KIND(SLAB, METADATA, .name = CACHE));
		close(object.fd);
		seen_left |= is_left;
		seen_right |= !is_left;
	}
	EXPECT_TRUE(seen_left && seen_right);
}

TEST_HARNESS_MAIN
