// SPDX-License-Identifier: GPL-2.0
/*
 * Text that is cut short, absent or on its way out does the decoder no harm.
 */
#include "decode.h"

#define CACHE		"fixture_text"

static const __u8 store[] = STORE_CODE;

FIXTURE(decode_text) {};
FIXTURE_SETUP(decode_text) { SKIP_UNLESS_SUPPORTED(); }
FIXTURE_TEARDOWN(decode_text) {}

static struct decoded overflow(struct __test_metadata *_metadata, struct event *event,
			       struct fixture_interrupt regs)
{
	struct decoded sample;

	ASSERT_EQ(0, call_fixture(FIXTURE_INTERRUPT, (uintptr_t)&regs));
	ASSERT_TRUE(next_decoded(event, &sample));
	return sample;
}

static struct decoded interrupt_with(struct __test_metadata *_metadata, struct perf_event_attr attr,
				     struct fixture_interrupt regs)
{
	struct decoded sample;
	struct event event;

	ASSERT_EQ(0, event_open(&event, attr));
	sample = overflow(_metadata, &event, regs);
	event_close(&event);
	return sample;
}

static struct decoded interrupt(struct __test_metadata *_metadata, struct fixture_interrupt regs)
{
	return interrupt_with(_metadata, core_pmu_attr(_metadata), regs);
}

/* The first 'size' bytes of a store that is under way, with an unmapped page after them. */
static struct fixture_interrupt storing_to(__u64 addr, size_t size)
{
	struct fixture_interrupt regs = { .base = addr, .code_size = size };

	memcpy(regs.code, store, sizeof(store));
	return regs;
}

TEST_F(decode_text, an_instruction_before_an_unmapped_page_is_decoded_if_it_is_whole)
{
	struct region object = get_region(_metadata, FIXTURE_SLAB_OBJECT, 64, CACHE);
	struct wanted wanted = KIND(SLAB, OBJECT, .name = CACHE, .offset = 40, .size = 64);

	for (size_t size = 1; size <= 16; size++) {
		struct decoded sample = interrupt(_metadata, storing_to(object.first + 40, size));

		if (size < sizeof(store) || size % INSTRUCTION_ALIGNMENT)
			expect_no_address(_metadata, sample);
		else
			expect_answer(_metadata, sample.answer, decoded_as(WRITES, wanted));
	}
}

TEST_F(decode_text, the_physical_address_and_the_page_size_follow)
{
	struct region object = get_region(_metadata, FIXTURE_SLAB_OBJECT, 64, CACHE);
	struct decoded sample = interrupt(_metadata, storing_to(object.last, 16));

	NEEDS_PATCHES("no event has the records");
	EXPECT_EQ(object.last, sample.answer.addr);
	EXPECT_EQ(object.last - linear_origin(_metadata), sample.physical);
	if (PERF_KNOWS_KERNEL_PAGE_SIZES)
		EXPECT_EQ(object.facts.mapping_size, sample.page_size);
}

TEST_F(decode_text, an_access_that_faults_is_still_an_access)
{
	struct decoded null = interrupt(_metadata, storing_to(0, 16));
	struct decoded poison = interrupt(_metadata, storing_to(0xdead000000000122, 16));

	expect_answer(_metadata, null.answer, decoded_as(WRITES, KIND(INVALID, NULL)));
	expect_answer(_metadata, poison.answer, decoded_as(WRITES, KIND(INVALID, NON_CANONICAL)));
}

/*
 * iret pops from the espfix area when user space has a 16-bit stack. The tables
 * of that area are read-only, and KASLR puts them in one of its 512 GiB.
 */
TEST_F(decode_text, the_page_size_of_an_espfix_stack_is_looked_up_in_finite_time)
{
	struct region table;
	struct event event;

	NEEDS_PATCHES("no event has the records");
	if (try_get_region(&table, FIXTURE_GDT, 0, "") == -EOPNOTSUPP)
		SKIP(return, "only x86 has an espfix area");

	ASSERT_EQ(0, event_open(&event, core_pmu_attr(_metadata)));
	for (__u64 gib = 0; gib < 512; gib++) {
		__u64 addr = 0xffffff0000000000 + (gib << 30);

		expect_answer(_metadata, overflow(_metadata, &event, storing_to(addr, 16)).answer,
			      decoded_as(WRITES, KIND(KERNEL, OTHER)));
	}
	event_close(&event);
}

TEST_F(decode_text, a_user_only_event_that_skids_into_the_kernel_is_not_decoded)
{
	struct perf_event_attr attr = core_pmu_attr(_metadata);

	attr.exclude_kernel = 1;
	expect_no_address(_metadata, interrupt_with(_metadata, attr, storing_to(4096, 16)));
}

TEST_F(decode_text, the_mode_decides_and_not_the_ip)
{
	struct fixture_interrupt regs = storing_to(getpagesize(), 16);

	expect_answer(_metadata, interrupt(_metadata, regs).answer,
		      decoded_as(WRITES, KIND(USER, USER)));
	regs.user_mode = 1;
	expect_no_address(_metadata, interrupt(_metadata, regs));
}

TEST_F(decode_text, an_ip_that_is_unmapped_or_not_the_kernels_text_is_not_followed)
{
	const __u64 ips[] = {
		0, -1, 1ULL << 63, (uintptr_t)store,
		find_region(_metadata, FIXTURE_MODULE_AREA).last,
		symbol(_metadata, "empty_zero_page"),
	};

	for (size_t i = 0; i < ARRAY_SIZE(ips); i++) {
		struct fixture_interrupt regs = { .ip = ips[i], .base = getpagesize() };

		expect_no_address(_metadata, interrupt(_metadata, regs));
	}
}

TEST_F(decode_text, a_module_is_decoded_as_it_loads_and_unloads)
{
	struct perf_event_attr attr = timer_attr(PERF_COUNT_SW_CPU_CLOCK);
	struct region area = find_region(_metadata, FIXTURE_MODULE_AREA);
	int cpu = stay_on_cpu(_metadata), named[2] = {};
	struct expected wanted = LONG_MODULE_CUT;
	__u64 last_ip = 0;

	wanted.flags |= CREDITED | DECODED | READS | WRITES;
	attr.inherit = 1;
	attr.exclude_user = 1;
	attr.sample_period *= 4;
	for (int i = 0; i < 6; i++) {
		struct decoded sample;
		struct event event;

		ASSERT_EQ(0, event_open_on(&event, attr, 0, cpu, -1));
		ASSERT_EQ(0, system(i % 2 ? "rmmod " LONG_MODULE :
					    "modprobe " LONG_MODULE " linger=1"));
		while (next_decoded(&event, &sample)) {
			const struct perf_addrinfo *info = &sample.answer.info;

			if (sample.ip < area.first || info->type != PERF_ADDRINFO_MODULE ||
			    !(info->flags & WRITES))
				continue;
			expect_record(_metadata, sample.answer.addr, info, wanted);
			named[i % 2]++;
			last_ip = sample.ip;
		}
		event_close(&event);
	}
	EXPECT_LT(0, named[0]);
	ASSERT_LT(0, named[1]);

	/* By now that text is unmapped, or filled with breakpoints. */
	expect_no_address(_metadata,
			  interrupt(_metadata, (struct fixture_interrupt){ .ip = last_ip }));
}

TEST_HARNESS_MAIN
