/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Events whose addresses are decoded, and their samples.
 */
#ifndef ADDRINFO_DECODE_H
#define ADDRINFO_DECODE_H

#include "detail.h"

#define DECODED		PERF_ADDRINFO_FLAG_DECODED
#define CREDITED	PERF_ADDRINFO_FLAG_CREDITED
#define LOST		PERF_ADDRINFO_FLAG_LOST
#define IDLE		PERF_ADDRINFO_FLAG_IDLE
#define HELD_BACK	PERF_ADDRINFO_FLAG_HELD_BACK
#define READS		PERF_ADDRINFO_FLAG_READ
#define WRITES		PERF_ADDRINFO_FLAG_WRITE

/* Slow enough for an emulated machine to get on with its work. */
#define TIMER_PERIOD_NS	250000

#define DECODING_BITS \
	(PERF_SAMPLE_IP | BOTH_RECORDS | PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_DATA_PAGE_SIZE)

struct decoded {
	__u64 ip;
	struct answer answer;
	__u64 physical, page_size;
};

static inline struct perf_event_attr timer_attr(__u64 clock)
{
	struct perf_event_attr attr = software_attr(clock, DECODING_BITS);

	attr.sample_period = TIMER_PERIOD_NS;
	attr.addr_decode = 1;
	return attr;
}

static inline struct perf_event_attr core_pmu_attr(struct __test_metadata *_metadata)
{
	struct perf_event_attr attr = timer_attr(0);

	attr.type = PMU_TYPE(FIXTURE_CORE_PMU);
	return attr;
}

static inline bool next_decoded(struct event *event, struct decoded *sample)
{
	return event_next_body(event, sample, sizeof(*sample));
}

static inline struct wanted decoded_as(__u32 direction, struct wanted wanted)
{
	wanted.flags = CREDITED | DECODED | direction;
	return wanted;
}

static inline void expect_only_flags(struct __test_metadata *_metadata, struct decoded sample,
				     __u32 flags)
{
	EXPECT_EQ(0, sample.answer.addr) TH_LOG("at ip %#llx", sample.ip);
	EXPECT_EQ(0, sample.physical);
	EXPECT_EQ(0, sample.page_size);
	expect_answer(_metadata, sample.answer, KIND(INVALID, NONE, .flags = flags));
}

static inline void expect_no_address(struct __test_metadata *_metadata, struct decoded sample)
{
	expect_only_flags(_metadata, sample, 0);
}

#endif
