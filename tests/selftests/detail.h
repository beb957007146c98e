/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Ways to get the detail record of an address and to check it.
 */
#ifndef ADDRINFO_DETAIL_H
#define ADDRINFO_DETAIL_H

#include "harness.h"
#include "perf_addrinfo_lookup.h"

#define ABSENT	(-1LL)
#define ANY	(-2LL)

struct wanted {
	__u32 type, kind, flags;
	const char *name;
	long long offset, size, cpu, node, pfn;
};

/* What is not given must be absent, but for the node. */
#define KIND(type_name, kind_name, ...) ((struct wanted) {			\
	.type = PERF_ADDRINFO_##type_name,					\
	.kind = PERF_ADDRINFO_KIND_##kind_name,					\
	.offset = ABSENT, .size = ABSENT, .cpu = ABSENT, .node = ANY,		\
	.pfn = ABSENT, __VA_ARGS__						\
})

/* Under the embed allocator the first chunk is in the linear map. All else is vmalloc. */
static inline struct wanted percpu_at(struct __test_metadata *_metadata, __u64 addr, int cpu)
{
	if (addr < find_region(_metadata, FIXTURE_VMALLOC_AREA).first)
		return KIND(LINEAR, PERCPU, .cpu = cpu);
	return KIND(VMALLOC, PERCPU, .cpu = cpu);
}

/* Returns how many were answered, or a negative errno. */
static inline int look_up(int device, const __u64 *addrs, struct perf_addrinfo_answer *answers,
			  __u32 count)
{
	struct perf_addrinfo_lookup batch = {
		.addrs = (uintptr_t)addrs,
		.answers = (uintptr_t)answers,
		.count = count,
	};
	int answered = ioctl(device, PERF_ADDRINFO_IOC_LOOKUP, &batch);

	return answered < 0 ? -errno : answered;
}

static inline int open_device(struct __test_metadata *_metadata)
{
	int device = open(PERF_ADDRINFO_DEVICE, O_RDONLY | O_CLOEXEC);

	ASSERT_LE(0, device) TH_LOG(PERF_ADDRINFO_DEVICE ": %m");
	return device;
}

static inline struct answer looked_up(struct __test_metadata *_metadata, __u64 addr)
{
	struct perf_addrinfo_answer answer;
	int device = open_device(_metadata);

	ASSERT_EQ(1, look_up(device, &addr, &answer, 1));
	close(device);
	return (struct answer){ addr, answer.info, answer.detail };
}

static inline struct answer emitted(struct __test_metadata *_metadata, __u64 addr)
{
	struct perf_event_attr attr = fixture_pmu_attr(_metadata);

	attr.sample_type = BOTH_RECORDS;
	return first_answer(_metadata, attr, FIXTURE_EMIT, addr);
}

static inline struct answer watched(struct __test_metadata *_metadata, __u64 addr)
{
	return first_answer(_metadata, watchpoint_attr(addr, BOTH_RECORDS), FIXTURE_TOUCH, addr);
}

static inline void expect_field(struct __test_metadata *_metadata, const struct answer *got,
				const char *name, __u32 bit, long long value, long long wanted)
{
	if (!(got->detail.valid & bit)) {
		EXPECT_EQ(0, value) TH_LOG("%#llx: %s is not valid, yet set", got->addr, name);
		value = ABSENT;
	}
	EXPECT_TRUE(wanted == ANY || wanted == value)
		TH_LOG("%#llx: wanted %s %lld, got %lld", got->addr, name, wanted, value);
}

static inline void expect_answer(struct __test_metadata *_metadata, struct answer got,
				 struct wanted wanted)
{
	const struct perf_addrinfo_detail *detail = &got.detail;
	__u64 pfn = detail->valid & PERF_ADDRINFO_HAS_SITE ? 0 : detail->pfn;

	expect_record(_metadata, got.addr, &got.info,
		      (struct expected){ wanted.type, wanted.name, wanted.flags });
	EXPECT_EQ(wanted.kind, detail->kind) TH_LOG("at %#llx", got.addr);
	if (!(got.info.flags & PERF_ADDRINFO_FLAG_CREDITED)) {
		EXPECT_EQ(0, detail->insn_offset);
		EXPECT_EQ(0, detail->width);
	}
	expect_field(_metadata, &got, "offset", PERF_ADDRINFO_HAS_OFFSET, detail->offset,
		     wanted.offset);
	expect_field(_metadata, &got, "size", PERF_ADDRINFO_HAS_SIZE, detail->size, wanted.size);
	expect_field(_metadata, &got, "cpu", PERF_ADDRINFO_HAS_CPU, detail->cpu, wanted.cpu);
	expect_field(_metadata, &got, "node", PERF_ADDRINFO_HAS_NODE, detail->node, wanted.node);
	expect_field(_metadata, &got, "pfn", PERF_ADDRINFO_HAS_PFN, pfn, wanted.pfn);
}

/* For any address: a sample and the device must both say so. */
static inline void expect_kind(struct __test_metadata *_metadata, __u64 addr, struct wanted wanted)
{
	expect_answer(_metadata, emitted(_metadata, addr), wanted);
	expect_answer(_metadata, looked_up(_metadata, addr), wanted);
}

/* For an address that can be read: so must a watchpoint, from its NMI-like context. */
static inline void expect_watched_kind(struct __test_metadata *_metadata, __u64 addr,
				       struct wanted wanted)
{
	expect_kind(_metadata, addr, wanted);
	expect_answer(_metadata, watched(_metadata, addr), wanted);
}

/* The region is the whole thing: checks the offset and size at both ends and in between. */
static inline void expect_whole(struct __test_metadata *_metadata, struct region region,
				struct wanted wanted)
{
	const __u64 last = region.last - region.first, offsets[] = { 0, last * 2 / 3, last };

	wanted.size = last + 1;
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		wanted.offset = offsets[i];
		expect_watched_kind(_metadata, region.first + offsets[i], wanted);
	}
}

static inline struct region span(__u64 start, __u64 size)
{
	return (struct region){ .first = start, .last = start + size - 1 };
}

#endif
