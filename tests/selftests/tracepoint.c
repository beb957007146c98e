// SPDX-License-Identifier: GPL-2.0
/*
 * The tracepoint addrinfo:sample, as perf and ftrace see it.
 */
#include <sys/stat.h>

#include "detail.h"
#include "user_memory.h"

#define TRACEFS		"/sys/kernel/tracing"
#define INSTANCE	TRACEFS "/instances/addrinfo_selftest"
#define CACHE		"traced"

/* The raw data of a sample of addrinfo:sample. */
struct fired {
	__u64 common, vaddr, paddr, ip;
	__u32 cpu, pid, type, kind;
	char name[32];
	__s64 offset;
	__u32 flags;
};

FIXTURE(tracepoint) {
	struct perf_event_attr attr;
	struct event reader;
	struct region object;
};

FIXTURE_SETUP(tracepoint)
{
	SKIP_UNLESS_SUPPORTED();
	if (access(TRACEFS "/events", F_OK))
		SKIP(return, "tracefs is not mounted");

	self->attr = software_attr(read_number(_metadata, TRACEFS "/events/addrinfo/sample/id"),
				   PERF_SAMPLE_RAW);
	self->attr.type = PERF_TYPE_TRACEPOINT;
	ASSERT_EQ(0, event_open(&self->reader, self->attr));
	self->object = get_region(_metadata, FIXTURE_SLAB_OBJECT, 64, CACHE);
}

FIXTURE_TEARDOWN(tracepoint)
{
	rmdir(INSTANCE);
}

static struct fired fired_once(struct __test_metadata *_metadata, struct event *reader)
{
	struct raw_sample sample;
	struct fired fired;

	ASSERT_TRUE(event_next_sample(reader, &sample));
	/* It follows its size. */
	memcpy(&fired, (char *)sample.words + sizeof(__u32), sizeof(fired));
	ASSERT_FALSE(event_next_sample(reader, &sample));
	return fired;
}

static void expect_physical(struct __test_metadata *_metadata, struct event *reader, __u64 addr,
			    __u64 physical)
{
	struct fired fired;

	ask(_metadata, addr);
	fired = fired_once(_metadata, reader);
	EXPECT_EQ(addr, fired.vaddr);
	EXPECT_EQ(physical, fired.paddr) TH_LOG("for %#llx", addr);
}

static void start_ftrace(struct __test_metadata *_metadata)
{
	ASSERT_EQ(0, mkdir(INSTANCE, 0700));
	ASSERT_TRUE(write_text(INSTANCE "/events/addrinfo/sample/enable", "1"));
}

static int count_in_ftrace(struct __test_metadata *_metadata, const char *text)
{
	FILE *trace = fopen(INSTANCE "/trace", "r");
	char line[512];
	int count = 0;

	ASSERT_NE(NULL, trace);
	while (fgets(line, sizeof(line), trace))
		count += !!strstr(line, text);
	fclose(trace);
	return count;
}

TEST_F(tracepoint, it_has_every_field_in_nmi_though_the_event_has_no_detail)
{
	const __u64 addr = self->object.first + 24;
	struct { __u64 ip; struct answer answer; } sample;
	struct event event;
	struct fired fired;
	int cpu;

	move_to_cpu(1);
	cpu = stay_on_cpu(_metadata);
	ASSERT_EQ(0, event_open(&event, watchpoint_attr(addr, PERF_SAMPLE_IP | ADDR_AND_INFO)));
	ASSERT_EQ(0, call_fixture(FIXTURE_TOUCH, addr));
	ASSERT_TRUE(event_next_body(&event, &sample, sizeof(sample)));
	expect_record(_metadata, addr, &sample.answer.info, IS(SLAB, CACHE));

	fired = fired_once(_metadata, &self->reader);
	EXPECT_EQ(addr, fired.vaddr);
	EXPECT_EQ(self->object.facts.physical + 24, fired.paddr);
	EXPECT_EQ(sample.ip, fired.ip);
	EXPECT_EQ(cpu, fired.cpu);
	EXPECT_EQ(getpid(), fired.pid);
	EXPECT_EQ(PERF_ADDRINFO_SLAB, fired.type);
	EXPECT_EQ(PERF_ADDRINFO_KIND_OBJECT, fired.kind);
	EXPECT_STREQ(CACHE, fired.name);
	EXPECT_EQ(24, fired.offset);
	EXPECT_EQ(0, fired.flags);
}

TEST_F(tracepoint, the_physical_address_is_that_of_the_fixture_or_of_pagemap)
{
	static const __u32 sources[] = {
		FIXTURE_KMALLOC, FIXTURE_FOLIO, FIXTURE_VMALLOC, FIXTURE_VMALLOC_HUGE,
		FIXTURE_CALLER_STACK, FIXTURE_IMAGE_ALIAS, FIXTURE_MODULE_DATA,
		FIXTURE_PAGE_DESCRIPTOR, FIXTURE_KERNEL_PERCPU, FIXTURE_GDT,
	};
	char *small = small_page(), *huge = transparent_huge_page();

	stay_on_cpu(_metadata);
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		struct region region = {};
		int err = try_get_region(&region, sources[i], HUGE_SIZE, "");

		if (sources[i] == FIXTURE_GDT && err == -EOPNOTSUPP)
			continue;
		ASSERT_EQ(0, err);
		/* arm64 keeps the image's data out of the linear map. */
		if (sources[i] == FIXTURE_IMAGE_ALIAS && !region.facts.physical) {
			expect_physical(_metadata, &self->reader, region.first, 0);
			continue;
		}
		ASSERT_NE(0, region.facts.physical);
		expect_physical(_metadata, &self->reader, region.first + 5,
				region.facts.physical + 5);
	}

	expect_physical(_metadata, &self->reader, (uintptr_t)small + 77,
			physical_address(_metadata, small + 77));
	if (huge)
		expect_physical(_metadata, &self->reader, (uintptr_t)huge + 0x12345,
				physical_address(_metadata, huge + 0x12345));
}

TEST_F(tracepoint, what_is_not_mapped_has_no_physical_address)
{
	void *untouched = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct region area = get_region(_metadata, FIXTURE_VMALLOC, getpagesize(), "");
	/* But for its top bits, the last is a mapped address. */
	const __u64 addrs[] = {
		0, 16, -EINVAL, (uintptr_t)untouched, area.last + 1,
		area.first & ~(1ULL << 62 | 1ULL << 55),
	};

	for (size_t i = 0; i < ARRAY_SIZE(addrs); i++)
		expect_physical(_metadata, &self->reader, addrs[i], 0);

	ask(_metadata, area.first);
	EXPECT_EQ(-1, fired_once(_metadata, &self->reader).offset);
}

TEST_F(tracepoint, it_fires_for_an_event_with_no_ring_buffer)
{
	struct perf_event_attr attr = watchpoint_attr(self->object.first, PERF_SAMPLE_ADDRINFO);

	ASSERT_LE(0, perf_event_open(&attr, 0, -1, -1));
	ASSERT_EQ(0, call_fixture(FIXTURE_TOUCH, self->object.first));
	EXPECT_EQ(self->object.first, fired_once(_metadata, &self->reader).vaddr);
}

TEST_F(tracepoint, it_is_silent_for_other_events_and_for_lookups)
{
	struct perf_event_attr attr = watchpoint_attr(self->object.first, PERF_SAMPLE_ADDR);
	struct raw_sample sample;

	first_answer(_metadata, attr, FIXTURE_TOUCH, self->object.first);
	looked_up(_metadata, self->object.first);
	EXPECT_FALSE(event_next_sample(&self->reader, &sample));
}

TEST_F(tracepoint, it_does_not_fire_for_a_sample_of_itself)
{
	struct raw_sample sample;
	struct event of_itself;

	NEEDS_PATCHES("tracepoints cannot be sampled");
	start_ftrace(_metadata);
	self->attr.sample_type = BOTH_RECORDS;
	ASSERT_EQ(0, event_open(&of_itself, self->attr));
	watched(_metadata, self->object.first);
	ask(_metadata, self->object.first);

	EXPECT_TRUE(event_next_sample(&of_itself, &sample));
	EXPECT_TRUE(event_next_sample(&of_itself, &sample));
	EXPECT_FALSE(event_next_sample(&of_itself, &sample));
	EXPECT_EQ(2, count_in_ftrace(_metadata, " sample: "));
	EXPECT_EQ(2, count_in_ftrace(_metadata, "type=slab kind=object name=" CACHE " offset=0 "));
}

TEST_F(tracepoint, a_page_fault_reaches_ftrace_but_not_perf)
{
	struct raw_sample sample;
	struct event faults;
	char text[64];

	NEEDS_PATCHES("page faults cannot be sampled");
	start_ftrace(_metadata);
	ASSERT_EQ(0, event_open(&faults, page_fault_attr(ADDR_AND_INFO)));
	snprintf(text, sizeof(text), "vaddr=%#llx paddr=0x0 ", fault_in_a_page(_metadata));
	event_close(&faults);

	EXPECT_EQ(1, count_in_ftrace(_metadata, text));
	EXPECT_FALSE(event_next_sample(&self->reader, &sample));
}

TEST_F(tracepoint, a_name_is_made_printable_for_it_alone)
{
	static const char name[] = "\033[2J\n\x9b\x7f~";
	struct region object = get_region(_metadata, FIXTURE_SLAB_OBJECT, 64, name);
	struct fired fired;

	expect_asked(_metadata, object.first, IS(SLAB, name));
	fired = fired_once(_metadata, &self->reader);
	EXPECT_STREQ("?[2J???~", fired.name);
}

TEST_F(tracepoint, the_module_unloads_while_ftrace_has_it_on)
{
	event_close(&self->reader);
	SKIP_UNLESS_UNLOADABLE();
	start_ftrace(_metadata);
	ASSERT_EQ(0, try_unload());
	ASSERT_EQ(NULL, reason_to_skip());
	expect_asked(_metadata, self->object.first, IS(SLAB, CACHE));
}

TEST_HARNESS_MAIN
