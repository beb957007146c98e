// SPDX-License-Identifier: GPL-2.0
/*
 * A watchpoint on what the classifier reads takes a sample in the middle of a
 * sample, and both are right. The torture test nests NMIs in samples too.
 */
#include "harness.h"

#define CACHE "nesting"

FIXTURE(nesting) {
	struct region object;
};

FIXTURE_SETUP(nesting)
{
	SKIP_UNLESS_SUPPORTED();
	self->object = get_region(_metadata, FIXTURE_SLAB_OBJECT, 64, CACHE);
}

FIXTURE_TEARDOWN(nesting) {}

/* Built in, its code is known by its symbols: Rust's hold the name of their crate. */
static bool is_the_classifiers(struct __test_metadata *_metadata, __u64 ip)
{
	char line[1024];
	__u64 start, nearest = 0;
	bool is_its = false;
	FILE *kallsyms;

	if (!is_built_in())
		return !strcmp("perf_addrinfo", ask(_metadata, ip).name);

	kallsyms = fopen("/proc/kallsyms", "r");
	ASSERT_NE(NULL, kallsyms);
	while (fgets(line, sizeof(line), kallsyms)) {
		start = strtoull(line, NULL, 16);
		if (start > nearest && start <= ip) {
			nearest = start;
			is_its = strstr(line, " _R") && strstr(line, "addrinfo");
		}
	}
	fclose(kallsyms);
	return is_its;
}

/* Has the object classified in a way that takes `command`. Returns the nested samples. */
static int sample_under_watch(struct __test_metadata *_metadata, struct region object,
			      unsigned long command, __u64 watched, struct expected expected)
{
	struct perf_event_attr outer = command == FIXTURE_EMIT ? fixture_pmu_attr(_metadata) :
								 watchpoint_attr(object.first, 0);
	struct { __u64 ip; struct answer answer; } nested;
	struct answer answer;
	struct event event;
	int count = 0;

	outer.sample_type = BOTH_RECORDS;
	ASSERT_EQ(0, event_open(&event, watchpoint_attr(watched, PERF_SAMPLE_IP | BOTH_RECORDS)));
	answer = first_answer(_metadata, outer, command, object.first);
	ASSERT_EQ(0, ioctl(event.fd, PERF_EVENT_IOC_DISABLE, 0));
	expect_record(_metadata, object.first, &answer.info, IS(SLAB, CACHE));
	EXPECT_EQ(64, answer.detail.size);

	while (event_next_body(&event, &nested, sizeof(nested))) {
		expect_record(_metadata, watched, &nested.answer.info, expected);
		count += is_the_classifiers(_metadata, nested.ip);
	}
	event_close(&event);
	return count;
}

static void expect_nesting(struct __test_metadata *_metadata, struct region object, __u64 watched,
			   struct expected expected)
{
	EXPECT_LT(0, sample_under_watch(_metadata, object, FIXTURE_EMIT, watched, expected));
	/* Within a watchpoint's own sample, x86 switches watchpoints off. */
	EXPECT_EQ(0, sample_under_watch(_metadata, object, FIXTURE_TOUCH, watched, expected));
}

TEST_F(nesting, a_watchpoint_on_the_page_descriptor)
{
	expect_nesting(_metadata, self->object, self->object.facts.link, IS(KERNEL));
}

/* This also shows that the module's hash is the allocator's. */
TEST_F(nesting, a_watchpoint_on_the_counter_that_validates_the_slab)
{
	expect_nesting(_metadata, self->object, self->object.facts.counter, IS(TEXT));
}

TEST_F(nesting, a_watchpoint_on_the_label)
{
	expect_nesting(_metadata, self->object, self->object.facts.label, IS(SLAB, "kmem_cache"));
}

TEST_F(nesting, a_watchpoint_on_what_every_slab_sample_reads)
{
	expect_nesting(_metadata, self->object, symbol(_metadata, "kmem_cache_label_offset"),
		       IS(TEXT));
}

TEST_HARNESS_MAIN
