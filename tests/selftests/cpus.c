// SPDX-License-Identifier: GPL-2.0
/*
 * Memory that belongs to one CPU says which.
 */
#include "detail.h"

/* Moves to the next CPU that is online, or returns -1 after the last. */
static int next_cpu(int cpu)
{
	while (++cpu < CPU_SETSIZE) {
		if (move_to_cpu(cpu))
			return cpu;
	}
	return -1;
}

FIXTURE(cpus) {};
FIXTURE_SETUP(cpus) { SKIP_UNLESS_SUPPORTED(); }
FIXTURE_TEARDOWN(cpus) {}

static void expect_variable(struct __test_metadata *_metadata, __u32 source, const char *name)
{
	__u64 offset = symbol(_metadata, name) - symbol(_metadata, "__per_cpu_start");

	for (int cpu = next_cpu(-1); cpu >= 0; cpu = next_cpu(cpu)) {
		struct region copy = find_region(_metadata, source);
		struct wanted wanted = percpu_at(_metadata, copy.first, cpu);

		wanted.offset = offset;
		expect_kind(_metadata, copy.first, wanted);
		wanted.offset += copy.last - copy.first;
		expect_watched_kind(_metadata, copy.last, wanted);
	}
}

TEST_F(cpus, a_static_variable_has_the_offset_of_its_symbol)
{
	expect_variable(_metadata, FIXTURE_KERNEL_PERCPU, "kstat");
}

TEST_F(cpus, so_has_that_of_a_module)
{
	expect_variable(_metadata, FIXTURE_MODULE_PERCPU, "fixture_counters");
}

static void expect_dynamic(struct __test_metadata *_metadata, struct region copy, int cpu)
{
	expect_watched_kind(_metadata, copy.first, percpu_at(_metadata, copy.first, cpu));
	expect_watched_kind(_metadata, copy.last, percpu_at(_metadata, copy.last, cpu));
}

TEST_F(cpus, dynamic_memory_has_a_cpu_and_no_offset_as_chunks_come_and_go)
{
	NEEDS_PATCHES("only static variables have a CPU");
	for (int size = 8; size <= 32768; size *= 8) {
		for (int cpu = next_cpu(-1); cpu >= 0; cpu = next_cpu(cpu)) {
			struct region copy;

			copy = get_region(_metadata, FIXTURE_DYNAMIC_PERCPU, size, "");
			expect_dynamic(_metadata, copy, cpu);
			close(copy.fd);
		}
	}
}

TEST_F(cpus, a_chunk_from_before_the_classifier_is_known)
{
	int cpu = stay_on_cpu(_metadata);
	struct region copy = get_region(_metadata, FIXTURE_DYNAMIC_PERCPU, 32768, "");

	NEEDS_PATCHES("only static variables have a CPU");
	SKIP_IF_BUILT_IN();
	ASSERT_EQ(0, system("rmmod perf_addrinfo && modprobe perf_addrinfo"));
	expect_dynamic(_metadata, copy, cpu);
}

TEST_F(cpus, an_interrupt_runs_on_its_cpus_irq_stack)
{
	NEEDS_PATCHES("an IRQ stack is only vmalloc");
	for (int cpu = next_cpu(-1); cpu >= 0; cpu = next_cpu(cpu)) {
		__u64 frame = find_region(_metadata, FIXTURE_IRQ_STACK_FRAME).first;
		struct perf_addrinfo_detail got = looked_up(_metadata, frame).detail;
		struct wanted wanted = KIND(VMALLOC, IRQ_STACK, .cpu = cpu, .size = got.size);

		if (got.kind == PERF_ADDRINFO_KIND_PERCPU)
			SKIP(return, "without VMAP_STACK it is a per-CPU variable");
		wanted.offset = ANY;
		expect_kind(_metadata, frame, wanted);

		/* The guard page shows where it ends. */
		wanted.offset = 0;
		expect_watched_kind(_metadata, frame - got.offset, wanted);
		wanted.offset = got.size - 1;
		expect_kind(_metadata, frame - got.offset + got.size - 1, wanted);
		EXPECT_NE(got.kind, looked_up(_metadata, frame - got.offset - 1).detail.kind);
		expect_kind(_metadata, frame - got.offset + got.size, KIND(VMALLOC, UNMAPPED));
	}
}

TEST_F(cpus, the_stack_that_the_tss_has_for_nmis_is_an_exception_stack)
{
	for (int cpu = next_cpu(-1); cpu >= 0; cpu = next_cpu(cpu)) {
		struct wanted guard = KIND(KERNEL, ENTRY_AREA, .cpu = cpu, .offset = ANY,
					   .size = ANY, .node = ABSENT);
		struct region stack = {};
		int err = try_get_region(&stack, FIXTURE_NMI_STACK, 0, "");
		__u64 size = stack.facts.size;

		if (err == -EOPNOTSUPP)
			SKIP(return, "only x86 without FRED has stacks in a TSS");
		ASSERT_EQ(0, err);
		expect_kind(_metadata, stack.first,
			    KIND(KERNEL, EXCEPTION_STACK, .cpu = cpu, .offset = 0, .size = size));
		expect_kind(_metadata, stack.last, KIND(KERNEL, EXCEPTION_STACK, .cpu = cpu,
							.offset = size - 1, .size = size));
		expect_kind(_metadata, stack.first - 1, guard);
		expect_kind(_metadata, stack.last + 1, guard);
	}
}

TEST_F(cpus, the_descriptor_tables_are_in_the_entry_area)
{
	struct region table;

	if (try_get_region(&table, FIXTURE_GDT, 0, "") == -EOPNOTSUPP)
		SKIP(return, "only x86 has an entry area");
	for (int cpu = next_cpu(-1); cpu >= 0; cpu = next_cpu(cpu))
		expect_kind(_metadata, find_region(_metadata, FIXTURE_GDT).first,
			    KIND(KERNEL, ENTRY_AREA, .cpu = cpu, .offset = 0, .size = ANY));
	expect_kind(_metadata, find_region(_metadata, FIXTURE_IDT).last, KIND(KERNEL, ENTRY_AREA));
}

TEST_F(cpus, a_slot_of_the_fixmap_without_ram_is_on_no_node)
{
	expect_kind(_metadata, find_region(_metadata, FIXTURE_FIXMAP).first,
		    KIND(KERNEL, FIXMAP, .node = ABSENT));
}

TEST_HARNESS_MAIN
