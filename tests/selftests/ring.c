// SPDX-License-Identifier: GPL-2.0
/*
 * The records survive the ring buffer's page boundaries, its end, and its being full.
 */
#include "harness.h"

/* More than the ring has room for. */
#define SAMPLES 6000

FIXTURE(ring) {};

FIXTURE_VARIANT(ring) {
	__u64 sample_type;
};

/* Each has an odd number of words, so that the page boundaries fall on every one in turn. */
FIXTURE_VARIANT_ADD(ring, one_record) { ADDR_AND_INFO };
FIXTURE_VARIANT_ADD(ring, both_records) { BOTH_RECORDS | PERF_SAMPLE_PERIOD };

FIXTURE_SETUP(ring)
{
	SKIP_UNLESS_SUPPORTED();
}

FIXTURE_TEARDOWN(ring) {}

TEST_F(ring, a_full_ring_loses_whole_samples_and_counts_them)
{
	const char *name = "a_name_that_fills_the_record_31";
	struct region object = get_region(_metadata, FIXTURE_SLAB_OBJECT, SAMPLES, name);
	struct perf_event_attr attr = fixture_pmu_attr(_metadata);
	struct { __u64 count, lost; } totals;
	struct { struct answer answer; __u64 period; } sample;
	struct event event;
	int kept = 0;

	attr.sample_type = variant->sample_type;
	attr.read_format = PERF_FORMAT_LOST;
	ASSERT_EQ(0, event_open(&event, attr));

	/* The second round starts in the middle of the ring. */
	for (int round = 1; round <= 2; round++) {
		int offset = 0;

		for (int i = 0; i < SAMPLES; i++)
			ASSERT_EQ(0, ioctl(object.fd, FIXTURE_EMIT, object.first + i));

		for (; event_next_body(&event, &sample, sizeof(sample)); offset++) {
			ASSERT_EQ(object.first + offset, sample.answer.addr);
			expect_record(_metadata, 0, &sample.answer.info, IS(SLAB, name));
			if (attr.sample_type & PERF_SAMPLE_ADDRINFO_DETAIL) {
				ASSERT_EQ(offset, sample.answer.detail.offset);
				ASSERT_EQ(SAMPLES, sample.answer.detail.size);
				ASSERT_EQ(1, sample.period);
			}
			ASSERT_TRUE(__test_passed(_metadata));
		}
		kept += offset;

		ASSERT_EQ(sizeof(totals), read(event.fd, &totals, sizeof(totals)));
		EXPECT_LT(0, offset);
		EXPECT_GT(SAMPLES, offset);
		EXPECT_EQ(round * SAMPLES, kept + totals.lost);
	}
}

TEST_HARNESS_MAIN
