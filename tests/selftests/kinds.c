// SPDX-License-Identifier: GPL-2.0
/*
 * Each kind is given to memory that is known to be of it, with the offset, the
 * size and the node. slabs.c and cpus.c have the rest.
 */
#include <linux/bpf.h>
#include <sys/syscall.h>

#include "detail.h"
#include "user_memory.h"

FIXTURE(kinds) {};
FIXTURE_SETUP(kinds) { SKIP_UNLESS_SUPPORTED(); }
FIXTURE_TEARDOWN(kinds) {}

static struct region in_linear_map(struct __test_metadata *_metadata, const char *user, __u64 size)
{
	return span(linear_origin(_metadata) + physical_address(_metadata, user), size);
}

TEST_F(kinds, values_that_are_not_pointers_say_what_they_are)
{
	expect_answer(_metadata, emitted(_metadata, 0), KIND(INVALID, NONE, .node = ABSENT));
	expect_answer(_metadata, looked_up(_metadata, 0), KIND(INVALID, NULL, .node = ABSENT));
	expect_kind(_metadata, 16 /* ZERO_SIZE_PTR */, KIND(INVALID, NULL));
	expect_kind(_metadata, getpagesize() - 1, KIND(INVALID, NULL));
	expect_kind(_metadata, getpagesize(), KIND(USER, USER, .node = ABSENT));
	expect_kind(_metadata, 0xdead000000000122 /* LIST_POISON2 */, KIND(INVALID, NON_CANONICAL));
	expect_kind(_metadata, 0x6b6b6b6b6b6b6b6b /* POISON_FREE */, KIND(INVALID, NON_CANONICAL));
	expect_kind(_metadata, -4096, KIND(KERNEL, OTHER));
	expect_kind(_metadata, -4095, KIND(INVALID, ERR_PTR));
	expect_kind(_metadata, -1, KIND(INVALID, ERR_PTR));
}

TEST_F(kinds, what_is_past_the_last_page_is_other)
{
	expect_kind(_metadata, find_region(_metadata, FIXTURE_LINEAR_MAP).last + 1,
		    KIND(KERNEL, OTHER, .node = ABSENT));
}

TEST_F(kinds, a_descriptor_says_which_page_it_describes)
{
	struct region descriptor = find_region(_metadata, FIXTURE_PAGE_DESCRIPTOR);
	__u64 pfn = descriptor.facts.pfn, size = descriptor.facts.size;
	__u64 first = find_region(_metadata, FIXTURE_LINEAR_MAP).facts.physical / getpagesize();

	expect_whole(_metadata, descriptor, KIND(KERNEL, VMEMMAP, .pfn = pfn));
	expect_whole(_metadata, span(descriptor.first - (pfn - first) * size, size),
		     KIND(KERNEL, VMEMMAP, .pfn = first));
	/* That page would be 16 TiB further on. */
	expect_kind(_metadata, descriptor.first + (size << 32), KIND(KERNEL, OTHER));
}

TEST_F(kinds, the_shadow_of_an_object)
{
	struct region shadow = {};

	if (try_get_region(&shadow, FIXTURE_KASAN_SHADOW, 0, "") == -EOPNOTSUPP)
		SKIP(return, "this kernel has no KASAN with a shadow");
	expect_kind(_metadata, shadow.first, KIND(KERNEL, KASAN_SHADOW));
}

TEST_F(kinds, anonymous_memory)
{
	expect_whole(_metadata, in_linear_map(_metadata, small_page(), getpagesize()),
		     KIND(LINEAR, ANON));
}

TEST_F(kinds, a_transparent_huge_page_is_whole_until_it_is_split)
{
	char *page = transparent_huge_page();

	if (!page)
		SKIP(return, "no transparent huge page is to be had");
	expect_whole(_metadata, in_linear_map(_metadata, page, HUGE_SIZE), KIND(LINEAR, ANON));

	/* That splits a folio of which it is given only a part. */
	ASSERT_EQ(0, madvise(page, getpagesize(), MADV_COLD));
	expect_whole(_metadata, in_linear_map(_metadata, page + HUGE_SIZE / 2, getpagesize()),
		     KIND(LINEAR, ANON));
}

TEST_F(kinds, a_hugetlb_page)
{
	char *page = hugetlb_page(_metadata);

	if (!page)
		SKIP(return, "no hugetlb page is to be had");
	expect_whole(_metadata, in_linear_map(_metadata, page, HUGE_SIZE), KIND(LINEAR, HUGETLB));
}

TEST_F(kinds, the_page_cache)
{
	int file = memfd_create("kinds", 0);
	char *page;

	ASSERT_EQ(0, ftruncate(file, getpagesize()));
	page = map_and_touch(getpagesize(), MAP_SHARED, file);
	expect_whole(_metadata, in_linear_map(_metadata, page, getpagesize()),
		     KIND(LINEAR, PAGE_CACHE));
}

TEST_F(kinds, a_page_table)
{
	expect_kind(_metadata, find_region(_metadata, FIXTURE_CALLER_PAGE_TABLE).first + 8,
		    KIND(LINEAR, PAGE_TABLE, .offset = 8, .size = getpagesize()));
}

TEST_F(kinds, the_linear_alias_of_the_image_is_reserved)
{
	__u64 alias = find_region(_metadata, FIXTURE_IMAGE_ALIAS).first;

	expect_kind(_metadata, alias,
		    KIND(LINEAR, RESERVED, .offset = alias % getpagesize(), .size = getpagesize()));
}

TEST_F(kinds, every_page_of_a_free_block_is_free)
{
	static struct perf_addrinfo_answer answers[1024];
	__u64 addrs[ARRAY_SIZE(answers)], size = ARRAY_SIZE(answers) * getpagesize();
	int device = open_device(_metadata), count = ARRAY_SIZE(answers);

	/* The largest block skips the per-CPU lists. Another user may split it, from its start. */
	for (int tries = 0; tries < 5 && answers[count - 1].detail.size != size; tries++) {
		__u64 block = get_region(_metadata, FIXTURE_FREED_FOLIO, size, "").first;

		for (int i = 0; i < count; i++)
			addrs[i] = block + size - 1 - i * getpagesize();
		ASSERT_EQ(count, look_up(device, addrs, answers, count));
	}
	for (int i = 0; i < count; i++)
		expect_answer(_metadata,
			      (struct answer){ addrs[i], answers[i].info, answers[i].detail },
			      KIND(LINEAR, FREE, .offset = addrs[i] % size, .size = size));
	expect_kind(_metadata, addrs[0], KIND(LINEAR, FREE, .offset = ANY, .size = ANY));
}

static void expect_allocations_on(struct __test_metadata *_metadata, __u32 node)
{
	struct fixture_region request = { FIXTURE_FOLIO, "fixture_node", .node = node, .size = 1 };
	struct wanted in_vmalloc = KIND(VMALLOC, VMALLOC, .node = node);
	struct region area;

	expect_whole(_metadata, request_region(_metadata, request),
		     KIND(LINEAR, KERNEL_PAGE, .node = node));
	request.size = 100;
	request.source = FIXTURE_SLAB_OBJECT;
	area = request_region(_metadata, request);
	expect_whole(_metadata, area, KIND(SLAB, OBJECT, .name = request.name, .node = node));
	close(area.fd);

	request.size = HUGE_SIZE;
	request.source = FIXTURE_FOLIO;
	expect_whole(_metadata, request_region(_metadata, request),
		     KIND(LINEAR, KERNEL_PAGE, .node = node));
	request.source = FIXTURE_KMALLOC;
	expect_whole(_metadata, request_region(_metadata, request),
		     KIND(LINEAR, LARGE_KMALLOC, .node = node));

	for (request.source = FIXTURE_VMALLOC; request.source <= FIXTURE_VMALLOC_HUGE;
	     request.source++) {
		area = request_region(_metadata, request);
		expect_watched_kind(_metadata, area.first, in_vmalloc);
		expect_watched_kind(_metadata, area.last, in_vmalloc);
	}
}

TEST_F(kinds, folios_objects_and_vmalloc_are_on_the_node_that_was_asked_for)
{
	char path[64];

	for (__u32 node = 0; node < 8; node++) {
		snprintf(path, sizeof(path), "/sys/devices/system/node/node%u", node);
		if (!node || !access(path, F_OK)) {
			TH_LOG("node %u", node);
			expect_allocations_on(_metadata, node);
		}
	}
}

TEST_F(kinds, a_guard_page_and_a_freed_area_are_unmapped)
{
	struct region area = get_region(_metadata, FIXTURE_VMALLOC, 3 * getpagesize(), "");
	struct wanted unmapped = KIND(VMALLOC, UNMAPPED, .node = ABSENT);

	expect_kind(_metadata, area.last, KIND(VMALLOC, VMALLOC));
	expect_kind(_metadata, area.last + 1, unmapped);
	expect_kind(_metadata, find_region(_metadata, FIXTURE_MODULE_AREA).last, unmapped);
	close(area.fd);
	expect_kind(_metadata, area.last, unmapped);
}

TEST_F(kinds, the_own_stack)
{
	struct region stack = find_region(_metadata, FIXTURE_CALLER_STACK);
	__u64 size = stack.facts.size;

	expect_watched_kind(_metadata, stack.first,
			    KIND(OWN_STACK, TASK_STACK, .offset = 0, .size = size));
	expect_kind(_metadata, stack.last,
		    KIND(OWN_STACK, TASK_STACK, .offset = size - 1, .size = size));
}

static void expect_section(struct __test_metadata *_metadata, const char *start, const char *inside,
			   const char *end, struct wanted wanted)
{
	__u64 first = symbol(_metadata, start), addr = symbol(_metadata, inside);

	wanted.size = symbol(_metadata, end) - first;
	wanted.offset = addr - first;
	expect_kind(_metadata, addr, wanted);
}

TEST_F(kinds, the_sections_of_the_image)
{
	NEEDS_PATCHES("their bounds are those of /proc/iomem");
	expect_section(_metadata, "_text", "schedule", "_etext", KIND(TEXT, CODE));
	expect_section(_metadata, "__start_rodata", "linux_banner", RODATA_END, KIND(TEXT, RODATA));
	expect_section(_metadata, "_sdata", "init_task", DATA_END, KIND(TEXT, DATA));
	expect_section(_metadata, "__bss_start", "nr_threads", "_end", KIND(TEXT, BSS));
	expect_kind(_metadata, symbol(_metadata, "start_kernel"),
		    IMAGE_IS_IN_VMALLOC ? KIND(VMALLOC, UNMAPPED) : KIND(KERNEL, OTHER));
}

TEST_F(kinds, the_sections_of_a_module)
{
	expect_whole(_metadata, find_region(_metadata, FIXTURE_MODULE_CODE),
		     KIND(MODULE, CODE, .name = FIXTURE_NAME));
	expect_whole(_metadata, find_region(_metadata, FIXTURE_MODULE_RODATA),
		     KIND(MODULE, RODATA, .name = FIXTURE_NAME));
	expect_whole(_metadata, find_region(_metadata, FIXTURE_MODULE_RO_AFTER_INIT),
		     KIND(MODULE, RODATA, .name = FIXTURE_NAME));
	expect_whole(_metadata, find_region(_metadata, FIXTURE_MODULE_DATA),
		     KIND(MODULE, DATA, .name = FIXTURE_NAME));
}

TEST_F(kinds, the_init_sections_of_a_module_while_they_last)
{
	const __u32 kinds[] = {
		PERF_ADDRINFO_KIND_DATA, PERF_ADDRINFO_KIND_DATA, PERF_ADDRINFO_KIND_CODE,
		PERF_ADDRINFO_KIND_RODATA,
	};
	struct perf_event_attr attr = fixture_pmu_attr(_metadata);
	struct answer answers[ARRAY_SIZE(kinds)];
	struct event event;

	attr.sample_type = BOTH_RECORDS;
	ASSERT_EQ(0, event_open_on(&event, attr, -1, stay_on_cpu(_metadata), -1));
	ASSERT_EQ(0, system("modprobe " LONG_MODULE));
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		EXPECT_TRUE(event_next_answer(&event, &answers[i]));
		EXPECT_EQ(PERF_ADDRINFO_MODULE, answers[i].info.type);
		EXPECT_EQ(kinds[i], answers[i].detail.kind);
	}
	EXPECT_NE(PERF_ADDRINFO_KIND_CODE, looked_up(_metadata, answers[2].addr).detail.kind);
	EXPECT_EQ(0, system("rmmod " LONG_MODULE));
}

TEST_F(kinds, a_bpf_program_is_generated)
{
	const struct bpf_insn code[] = { { BPF_ALU64 | BPF_MOV | BPF_K }, { BPF_JMP | BPF_EXIT } };
	__u64 text = 0;
	struct bpf_prog_info info = { .nr_jited_ksyms = 1, .jited_ksyms = (uintptr_t)&text };
	union bpf_attr attr;
	int program;

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = ARRAY_SIZE(code);
	attr.license = (uintptr_t)"GPL";
	program = syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));

	memset(&attr, 0, sizeof(attr));
	attr.info.bpf_fd = program;
	attr.info.info = (uintptr_t)&info;
	attr.info.info_len = sizeof(info);
	if (syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &attr, sizeof(attr)) || !info.jited_prog_len)
		SKIP(return, "this kernel does not compile BPF");
	expect_watched_kind(_metadata, text, KIND(MODULE, GENERATED));
}

TEST_HARNESS_MAIN
