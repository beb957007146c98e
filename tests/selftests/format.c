// SPDX-License-Identifier: GPL-2.0
/*
 * The record is where the format says, whatever else the event asks for.
 */
#include "harness.h"

#define CACHE		"fixture_format"
#define RECORD_WORDS	5
#define STACK_BYTES	64

/* All but WEIGHT_STRUCT, which excludes WEIGHT. A watchpoint has no branch stack. */
#define OTHER_BITS \
	((PERF_SAMPLE_ADDRINFO - 1) & ~(PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_BRANCH_STACK))
#define BEFORE_THE_RECORD \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_ADDR)

FIXTURE(format) {};
FIXTURE_SETUP(format) { SKIP_UNLESS_SUPPORTED(); }
FIXTURE_TEARDOWN(format) {}

static struct region new_object(struct __test_metadata *_metadata)
{
	return get_region(_metadata, FIXTURE_SLAB_OBJECT, 64, CACHE);
}

static struct perf_event_attr watchpoint_with(__u64 addr, __u64 bits)
{
	struct perf_event_attr attr = watchpoint_attr(addr, bits);

	attr.sample_regs_user = bits & PERF_SAMPLE_REGS_USER ? 1 : 0;
	attr.sample_regs_intr = bits & PERF_SAMPLE_REGS_INTR ? 1 : 0;
	attr.sample_stack_user = bits & PERF_SAMPLE_STACK_USER ? STACK_BYTES : 0;
	return attr;
}

/* Takes one sample of a watchpoint, and returns the id of its event. */
static __u64 sample_once(struct __test_metadata *_metadata, __u64 addr, __u64 bits,
			 struct raw_sample *sample)
{
	struct event event;
	__u64 id;

	ASSERT_EQ(0, event_open(&event, watchpoint_with(addr, bits))) TH_LOG("bits %#llx", bits);
	ASSERT_EQ(0, ioctl(event.fd, PERF_EVENT_IOC_ID, &id));
	ASSERT_EQ(0, call_fixture(FIXTURE_TOUCH, addr));
	ASSERT_TRUE(event_next_sample(&event, sample));
	event_close(&event);
	return id;
}

/* The record follows the place of addr, precedes id, and adds 40 bytes to the sample. */
static void expect_in_place(struct __test_metadata *_metadata, __u64 addr, __u64 bits)
{
	int place = __builtin_popcountll(bits & BEFORE_THE_RECORD);
	struct raw_sample samples[2], *with = &samples[1];
	__u64 id = 0;

	/* From one call site, so that the call chains are equally long. */
	for (int i = 0; i < 2; i++) {
		asm("" : "+r"(i));
		id = sample_once(_metadata, addr, bits | i * PERF_SAMPLE_ADDRINFO, &samples[i]);
	}

	EXPECT_EQ(samples[0].header.size + 40, with->header.size) TH_LOG("bits %#llx", bits);
	expect_record(_metadata, addr, (void *)&with->words[place], IS(SLAB, CACHE));
	if (bits & PERF_SAMPLE_ADDR)
		EXPECT_EQ(addr, with->words[place - 1]);
	if (bits & PERF_SAMPLE_ID)
		EXPECT_EQ(id, with->words[place + RECORD_WORDS]);
}

static __u64 supported(__u64 addr, __u64 bits)
{
	if (event_try_open(watchpoint_with(addr, PERF_SAMPLE_CGROUP)))
		return bits & ~PERF_SAMPLE_CGROUP;
	return bits;
}

TEST_F(format, the_record_needs_no_other_bit)
{
	expect_in_place(_metadata, new_object(_metadata).first, 0);
}

TEST_F(format, the_record_is_in_place_beside_each_other_bit)
{
	__u64 addr = new_object(_metadata).first;

	for (__u64 bit = 1; bit < PERF_SAMPLE_ADDRINFO; bit <<= 1) {
		if (bit != PERF_SAMPLE_BRANCH_STACK)
			expect_in_place(_metadata, addr, supported(addr, bit));
	}
}

TEST_F(format, the_record_is_in_place_beside_all_other_bits)
{
	__u64 addr = new_object(_metadata).first;

	expect_in_place(_metadata, addr, supported(addr, OTHER_BITS));
}

TEST_F(format, the_detail_follows_the_record_and_precedes_the_id)
{
	__u64 addr = new_object(_metadata).first + 24;
	__u64 bits = supported(addr, OTHER_BITS | BOTH_RECORDS);
	int place = __builtin_popcountll(BEFORE_THE_RECORD);
	struct raw_sample sample;
	__u64 id = sample_once(_metadata, addr, bits, &sample);
	const __u64 *detail = &sample.words[place + RECORD_WORDS];

	expect_record(_metadata, addr, (void *)&sample.words[place], IS(SLAB, CACHE));
	/* By number, as a program without the header would read it. */
	EXPECT_EQ(0, memcmp(detail, &(__u16){ 30 }, sizeof(__u16)));
	EXPECT_EQ(24, detail[2]);
	EXPECT_EQ(64, detail[3]);
	EXPECT_EQ(id, detail[RECORD_WORDS]);
}

TEST_F(format, an_event_with_no_address_gives_invalid)
{
	struct answer answer;
	struct event event;
	int samples = 0;

	ASSERT_EQ(0, event_open(&event,
				software_attr(PERF_COUNT_SW_CONTEXT_SWITCHES, ADDR_AND_INFO)));
	for (int i = 0; i < 3; i++)
		usleep(20000);
	for (; event_next_answer(&event, &answer); samples++) {
		EXPECT_EQ(0, answer.addr);
		expect_record(_metadata, 0, &answer.info, IS(INVALID));
	}
	EXPECT_LT(0, samples);
}

TEST_F(format, each_event_of_a_group_has_its_own_answer)
{
	__u64 slab = new_object(_metadata).first;
	__u64 other = get_region(_metadata, FIXTURE_VMALLOC, 1, "").first;
	struct perf_event_attr attr = watchpoint_attr(slab, ADDR_AND_INFO);
	struct event leader, member;
	struct answer answer;

	attr.disabled = 1;
	ASSERT_EQ(0, event_open(&leader, attr));
	attr = watchpoint_attr(other, ADDR_AND_INFO);
	ASSERT_EQ(0, event_open_on(&member, attr, 0, -1, leader.fd));
	ASSERT_EQ(0, ioctl(leader.fd, PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP));
	ASSERT_EQ(0, call_fixture(FIXTURE_TOUCH, slab));
	ASSERT_EQ(0, call_fixture(FIXTURE_TOUCH, other));

	ASSERT_TRUE(event_next_answer(&leader, &answer));
	expect_record(_metadata, slab, &answer.info, IS(SLAB, CACHE));
	ASSERT_TRUE(event_next_answer(&member, &answer));
	expect_record(_metadata, other, &answer.info, IS(VMALLOC));
}

/* The kernel prepares one sample for all the events on a page fault. */
TEST_F(format, events_that_share_a_sample_each_get_their_own_bits)
{
	const __u64 bits[] = {
		PERF_SAMPLE_ADDR, ADDR_AND_INFO, BOTH_RECORDS, PERF_SAMPLE_ADDRINFO,
		PERF_SAMPLE_ADDR,
	};
	struct event events[ARRAY_SIZE(bits)];
	struct raw_sample sample;
	__u64 addr;

	for (size_t i = 0; i < ARRAY_SIZE(bits); i++)
		ASSERT_EQ(0, event_open(&events[i], page_fault_attr(bits[i])));
	addr = fault_in_a_page(_metadata);

	for (size_t i = 0; i < ARRAY_SIZE(bits); i++) {
		bool has_addr = bits[i] & PERF_SAMPLE_ADDR;
		bool has_record = bits[i] & PERF_SAMPLE_ADDRINFO;
		bool has_detail = bits[i] & PERF_SAMPLE_ADDRINFO_DETAIL;
		bool seen = false;

		while (event_next_sample(&events[i], &sample)) {
			const struct perf_addrinfo_detail user = { PERF_ADDRINFO_KIND_USER };

			EXPECT_EQ(8 + 8 * has_addr + 40 * (has_record + has_detail),
				  sample.header.size);
			if (has_detail)
				EXPECT_EQ(0, memcmp(&user, &sample.words[1 + RECORD_WORDS], 40));
			if (has_record)
				expect_record(_metadata, 0, (void *)&sample.words[has_addr],
					      IS(USER));
			seen |= !has_addr || sample.words[0] == addr;
		}
		EXPECT_TRUE(seen);
	}
}

TEST_F(format, detail_and_decoding_need_the_record)
{
	struct perf_event_attr attr = software_attr(PERF_COUNT_SW_CPU_CLOCK, PERF_SAMPLE_ADDR);

	attr.addr_decode = 1;
	EXPECT_EQ(-EINVAL, event_try_open(attr));
	EXPECT_EQ(-EINVAL, event_try_open(page_fault_attr(PERF_SAMPLE_ADDRINFO_DETAIL)));
}

TEST_HARNESS_MAIN
