// SPDX-License-Identifier: GPL-2.0
/*
 * Caches and modules are named for as long as they own the memory, and no longer.
 */
#include "harness.h"

#define NAME_OF_31	"fixture_0123456789_0123456789_0"

FIXTURE(caches) {};
FIXTURE_SETUP(caches) { SKIP_UNLESS_SUPPORTED(); }
FIXTURE_TEARDOWN(caches) {}

TEST_F(caches, neighbours_keep_their_own_names)
{
	struct region one = get_region(_metadata, FIXTURE_SLAB_OBJECT, 72, "fixture_one");
	struct region two = get_region(_metadata, FIXTURE_SLAB_OBJECT, 72, "fixture_two");

	expect_both_ends(_metadata, one, IS(SLAB, "fixture_one"));
	expect_both_ends(_metadata, two, IS(SLAB, "fixture_two"));
}

TEST_F(caches, a_cache_from_boot_is_named)
{
	struct perf_addrinfo info = ask(_metadata,
					get_region(_metadata, FIXTURE_KMALLOC, 2000, "").first);
	struct region object = get_region(_metadata, FIXTURE_SLAB_OBJECT, 8, "fixture_any");

	/* Hardening options put more between the two parts of the name. */
	EXPECT_EQ(PERF_ADDRINFO_SLAB, info.type);
	EXPECT_EQ(0, strncmp(info.name, "kmalloc-", strlen("kmalloc-")));
	EXPECT_STREQ("-2k", strrchr(info.name, '-') ?: "");
	expect_asked(_metadata, object.facts.cache, IS(SLAB, "kmem_cache"));
}

TEST_F(caches, a_name_of_31_bytes_is_whole)
{
	expect_both_ends(_metadata, get_region(_metadata, FIXTURE_SLAB_OBJECT, 64, NAME_OF_31),
			 IS(SLAB, NAME_OF_31));
}

TEST_F(caches, a_name_of_32_bytes_is_cut)
{
	expect_both_ends(_metadata, get_region(_metadata, FIXTURE_SLAB_OBJECT, 64, NAME_OF_31 "x"),
			 IS(SLAB, NAME_OF_31, PERF_ADDRINFO_FLAG_TRUNCATED));
}

TEST_F(caches, a_name_is_passed_on_as_bytes)
{
	const char *name = "\033[31m<b>\xff";

	expect_both_ends(_metadata, get_region(_metadata, FIXTURE_SLAB_OBJECT, 64, name),
			 IS(SLAB, name));
}

TEST_F(caches, a_merged_cache_has_the_first_name_and_says_so)
{
	/* No cache of the kernel's is likely to have this size. */
	const int size = 12344;
	struct expected merged = IS(SLAB, "fixture_first", PERF_ADDRINFO_FLAG_MERGED);
	struct region first, second;

	first = get_region(_metadata, FIXTURE_MERGEABLE_OBJECT, size, "fixture_first");
	expect_both_ends(_metadata, first, IS(SLAB, "fixture_first"));

	second = get_region(_metadata, FIXTURE_MERGEABLE_OBJECT, size, "fixture_second");
	if (second.facts.cache != first.facts.cache) {
		TH_LOG("this boot does not merge caches");
		expect_both_ends(_metadata, second, IS(SLAB, "fixture_second"));
		return;
	}
	expect_both_ends(_metadata, second, merged);

#ifdef ADDRINFO_STOCK
	/* The cache keeps no trace of a user that has gone. */
	close(first.fd);
	expect_both_ends(_metadata, second, IS(SLAB, "fixture_first"));
#else
	/* The name now belongs to nobody, so the flag matters all the more. */
	close(first.fd);
	expect_both_ends(_metadata, second, merged);
#endif
}

TEST_F(caches, a_destroyed_cache_is_not_named)
{
	struct region object = get_region(_metadata, FIXTURE_SLAB_OBJECT, 64, "fixture_brief");
	struct perf_addrinfo info;

	expect_both_ends(_metadata, object, IS(SLAB, "fixture_brief"));
	close(object.fd);
	info = ask(_metadata, object.first);
	EXPECT_STRNE("fixture_brief", info.name);
}

TEST_F(caches, a_kfence_object_is_named_until_its_cache_is_destroyed)
{
	struct region object = {};
	int err = try_get_region(&object, FIXTURE_KFENCE_OBJECT, 64, "fixture_kfence");

	NEEDS_PATCHES("KFENCE objects have no name");
	if (err == -EOPNOTSUPP)
		SKIP(return, "KFENCE is off, or has no free object");
	ASSERT_EQ(0, err);
	expect_both_ends(_metadata, object, IS(SLAB, "fixture_kfence"));

	/* The page still looks like a slab and points to the cache. KFENCE reuses it last. */
	close(object.fd);
	expect_asked(_metadata, object.first, IS(LINEAR));
}

TEST_F(caches, names_from_all_over_memory_are_in_slabinfo)
{
	struct region map = find_region(_metadata, FIXTURE_LINEAR_MAP);
	__u64 stride = (map.last - map.first) / 50000;
	FILE *file = fopen("/proc/slabinfo", "r");
	char *slabinfo = NULL, line[64];
	struct answer answer;
	struct event event;
	size_t size = 0;
	int named = 0;

	if (!file)
		SKIP(return, "this kernel has no /proc/slabinfo");
	ASSERT_LT(0, getdelim(&slabinfo, &size, '\0', file));
	ASSERT_EQ(0, event_open(&event, fixture_pmu_attr(_metadata)));

	for (__u64 addr = map.first; addr < map.last; addr += stride) {
		ASSERT_EQ(0, ioctl(map.fd, FIXTURE_EMIT, addr));
		ASSERT_TRUE(event_next_answer(&event, &answer));
		if (answer.info.type != PERF_ADDRINFO_SLAB)
			continue;
		snprintf(line, sizeof(line), "\n%s%s", answer.info.name,
			 answer.info.flags & PERF_ADDRINFO_FLAG_TRUNCATED ? "" : " ");
		ASSERT_NE(NULL, strstr(slabinfo, line)) TH_LOG("%#llx is in%s", addr, line);
		named++;
	}
	EXPECT_LT(0, named);
}

FIXTURE(modules) {};
FIXTURE_SETUP(modules) { SKIP_UNLESS_SUPPORTED(); }
FIXTURE_TEARDOWN(modules) {}

static void expect_fixture_named(struct __test_metadata *_metadata)
{
	const __u32 parts[] = { FIXTURE_MODULE_CODE, FIXTURE_MODULE_RODATA, FIXTURE_MODULE_DATA };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		struct region part = find_region(_metadata, parts[i]);

		expect_both_ends(_metadata, part, IS(MODULE, FIXTURE_NAME));
		close(part.fd);
	}
}

TEST_F(modules, a_module_loaded_after_the_classifier_is_named)
{
	ASSERT_EQ(0, system("rmmod " FIXTURE_NAME " && modprobe " FIXTURE_NAME));
	expect_fixture_named(_metadata);
}

TEST_F(modules, a_module_loaded_before_the_classifier_is_named)
{
	SKIP_IF_BUILT_IN();
	ASSERT_EQ(0, system("rmmod perf_addrinfo && modprobe perf_addrinfo"));
	expect_fixture_named(_metadata);
}

TEST_F(modules, the_classifier_names_itself)
{
	__u64 text = 0;
	FILE *file = fopen("/sys/module/perf_addrinfo/sections/.text", "r");

	SKIP_IF_BUILT_IN();
	ASSERT_NE(NULL, file);
	ASSERT_EQ(1, fscanf(file, "%llx", &text));
	expect_asked(_metadata, text, IS(MODULE, "perf_addrinfo"));
}

/* Memory that a module has given up is unmapped, or is spare room in a pool. */
static void expect_no_module(struct __test_metadata *_metadata, __u64 addr)
{
	struct perf_addrinfo info = ask(_metadata, addr);

	expect_record(_metadata, addr, &info,
		      info.type == PERF_ADDRINFO_MODULE ? IS(MODULE) : IS(VMALLOC));
}

/* Runs @command, and checks and returns the first two samples that the module takes. */
static int load_long_module(struct __test_metadata *_metadata, const char *command,
			    struct answer *init, struct answer *lasting)
{
	struct event event;
	int status;

	ASSERT_EQ(0, event_open_on(&event, fixture_pmu_attr(_metadata), -1,
				   stay_on_cpu(_metadata), -1));
	status = system(command);
	ASSERT_TRUE(event_next_answer(&event, init));
	ASSERT_TRUE(event_next_answer(&event, lasting));
	event_close(&event);

	expect_record(_metadata, init->addr, &init->info, LONG_MODULE_CUT);
	expect_record(_metadata, lasting->addr, &lasting->info, LONG_MODULE_CUT);
	return status;
}

TEST_F(modules, a_name_goes_when_the_memory_does)
{
	struct answer init, lasting;

	ASSERT_EQ(0, load_long_module(_metadata, "modprobe " LONG_MODULE, &init, &lasting));
	expect_no_module(_metadata, init.addr);
	expect_asked(_metadata, lasting.addr, LONG_MODULE_CUT);

	ASSERT_EQ(0, system("rmmod " LONG_MODULE));
	expect_no_module(_metadata, lasting.addr);
}

TEST_F(modules, a_module_that_fails_to_load_leaves_no_name)
{
	const char *command = "modprobe " LONG_MODULE " fail=1 2>/dev/null";
	struct answer init, lasting;

	ASSERT_NE(0, load_long_module(_metadata, command, &init, &lasting));
	expect_no_module(_metadata, init.addr);
	expect_no_module(_metadata, lasting.addr);
}

TEST_HARNESS_MAIN
