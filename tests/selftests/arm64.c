// SPDX-License-Identifier: GPL-2.0
/*
 * What only arm64 has: tags, an overflow stack, and a PMU even under emulation.
 */
#include <sys/auxv.h>

#include "decode.h"

#define CACHE			"fixture_arm64"
#define OVERFLOW_STACK_SIZE	4096

FIXTURE(arm64) {};
FIXTURE_SETUP(arm64) { SKIP_UNLESS_SUPPORTED(); }
FIXTURE_TEARDOWN(arm64) {}

static __u64 with_tag(__u64 addr, __u64 tag)
{
	return (addr & ~(0xffULL << 56)) | tag << 56;
}

TEST_F(arm64, a_user_address_is_user_with_any_tag)
{
	for (int tag = 0; tag <= 0xff; tag += 0x11) {
		expect_kind(_metadata, with_tag((uintptr_t)&tag, tag), KIND(USER, USER));
		expect_kind(_metadata, with_tag(16, tag), KIND(INVALID, NULL));
	}
}

TEST_F(arm64, the_tag_of_a_kernel_address_counts_only_if_the_cpu_would_fault_on_it)
{
	struct region object = get_region(_metadata, FIXTURE_SLAB_OBJECT, 64, CACHE);

	for (int tag = 0; tag <= 0xff; tag += 0x11) {
		__u64 addr = with_tag(object.first + 8, tag);

		/* With MTE a load can fail for the tag alone, though the address is good. */
		if (!call_fixture(FIXTURE_TOUCH, addr) || getauxval(AT_HWCAP2) & HWCAP2_MTE)
			expect_kind(_metadata, addr,
				    KIND(SLAB, OBJECT, .name = CACHE, .offset = 8, .size = 64));
		else
			expect_kind(_metadata, addr, KIND(INVALID, NON_CANONICAL));
	}
}

TEST_F(arm64, pointers_that_kasan_has_tagged)
{
	const struct { __u32 source; __u64 size; struct wanted wanted; } allocations[] = {
		{ FIXTURE_SLAB_OBJECT, 64,
		  KIND(SLAB, OBJECT, .name = CACHE, .offset = 0, .size = 64) },
		{ FIXTURE_KMALLOC, 1 << 20,
		  KIND(LINEAR, LARGE_KMALLOC, .offset = 0, .size = 1 << 20) },
		{ FIXTURE_VMALLOC, 1, KIND(VMALLOC, VMALLOC) },
	};
	int tagged = 0;

	for (size_t i = 0; i < ARRAY_SIZE(allocations); i++) {
		struct region region = get_region(_metadata, allocations[i].source,
						  allocations[i].size, CACHE);

		tagged += region.facts.pointer != region.first;
		expect_kind(_metadata, region.facts.pointer, allocations[i].wanted);
	}
	if (!tagged)
		SKIP(return, "this kernel does not tag its pointers");
}

TEST_F(arm64, an_overflow_stack_is_a_variable_of_its_cpu)
{
	__u64 stack = symbol(_metadata, "overflow_stack");
	__u64 distance = stack - symbol(_metadata, "kstat");

	for (int cpu = 0; move_to_cpu(cpu); cpu++) {
		__u64 copy = find_region(_metadata, FIXTURE_KERNEL_PERCPU).first + distance;
		struct wanted wanted = percpu_at(_metadata, copy, cpu);

		wanted.offset = stack - symbol(_metadata, "__per_cpu_start");
		expect_watched_kind(_metadata, copy, wanted);
		wanted.offset += OVERFLOW_STACK_SIZE - 1;
		expect_watched_kind(_metadata, copy + OVERFLOW_STACK_SIZE - 1, wanted);
	}
}

TEST_F(arm64, the_cycle_counter_decodes)
{
	struct region object = get_region(_metadata, FIXTURE_SLAB_OBJECT, LOOP_OBJECT_SIZE, CACHE);
	struct perf_event_attr attr = timer_attr(PERF_COUNT_HW_CPU_CYCLES);
	struct fixture_loop loop = { .rounds = 100000, .objects = { object.first, object.first } };
	const struct fixture_loop_access *store = &loop.accesses[1];
	struct decoded sample;
	struct event event;
	int err, named = 0;

	stay_on_cpu(_metadata);
	attr.type = PERF_TYPE_HARDWARE;
	err = event_open(&event, attr);
	if (err == -ENOENT || call_fixture(FIXTURE_LOOP, (uintptr_t)&loop) == -EOPNOTSUPP)
		SKIP(return, "this CPU has no PMU, or no LSE atomics");
	ASSERT_EQ(0, err);

	while (named < 100) {
		ASSERT_EQ(0, call_fixture(FIXTURE_LOOP, (uintptr_t)&loop));
		while (next_decoded(&event, &sample)) {
			if (sample.ip != store->ip + store->length)
				continue;
			expect_answer(_metadata, sample.answer,
				      decoded_as(WRITES, KIND(SLAB, OBJECT, .name = CACHE,
							      .offset = store->offset,
							      .size = LOOP_OBJECT_SIZE)));
			named++;
		}
	}
}

TEST_HARNESS_MAIN
