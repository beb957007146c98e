/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Ways to have an address sampled and to check the answer, on top of
 * kselftest_harness.h. Each test is a process, whose exit frees what it took.
 */
#ifndef ADDRINFO_HARNESS_H
#define ADDRINFO_HARNESS_H

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "event.h"
#include "fixture_uapi.h"
#include "kselftest_harness.h"

/* Emulated, with KASAN and lockdep, a few module loads can take the harness's 30 seconds. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 300

#ifdef ADDRINFO_STOCK
#define NEEDS_PATCHES(what) SKIP(return, "without the patches, " what)
#else
#define NEEDS_PATCHES(what)
#endif
#define FIXTURE_DEVICE "/dev/" FIXTURE_NAME
#define LONG_MODULE "addrinfo_fixture_with_a_name_too_long"

struct region {
	int fd;
	__u64 first, last;
	struct fixture_region facts;
};

struct expected {
	__u32 type;
	const char *name;
	__u32 flags;
};

#define IS(type, ...) ((struct expected){ PERF_ADDRINFO_##type, ##__VA_ARGS__ })
#define LONG_MODULE_CUT IS(MODULE, "addrinfo_fixture_with_a_name_to", PERF_ADDRINFO_FLAG_TRUNCATED)

static inline struct perf_event_attr page_fault_attr(__u64 sample_type)
{
	return software_attr(PERF_COUNT_SW_PAGE_FAULTS, sample_type);
}

/* Loads the modules, or says why the tests cannot run here. */
static inline const char *reason_to_skip(void)
{
	struct perf_event_attr attr = page_fault_attr(PERF_SAMPLE_ADDRINFO);
	int err = event_try_open(attr);

#ifdef ADDRINFO_STOCK
	if (IS_ABOUT_SAMPLE_BITS)
		return "without the patches, no event has the records";
#endif
	if (err == -EINVAL || access("/proc/sys/kernel/perf_event_paranoid", F_OK))
		return "this kernel has no PERF_SAMPLE_ADDRINFO";
	if (err == -EACCES || err == -EPERM || geteuid())
		return "needs root, and a kernel that is not locked down";
	if (err == -ENODEV && system("modprobe -q perf_addrinfo"))
		return "perf_addrinfo.ko is not installed";
	if (access(FIXTURE_DEVICE, F_OK) && system("modprobe -q " FIXTURE_NAME))
		return FIXTURE_NAME ".ko is not installed";
	return NULL;
}

#define SKIP_UNLESS_SUPPORTED() do {			\
	const char *reason = reason_to_skip();		\
							\
	if (reason)					\
		SKIP(return, "%s", reason);		\
} while (0)

/* These two return 0 or a negative errno. */
static inline int try_request_region(struct region *region, struct fixture_region request)
{
	region->fd = open(FIXTURE_DEVICE, O_RDWR | O_CLOEXEC);
	if (region->fd < 0 || ioctl(region->fd, FIXTURE_GET_REGION, &request))
		return -errno;

	region->first = request.start;
	region->last = request.start + request.size - 1;
	region->facts = request;
	return 0;
}

static inline int try_get_region(struct region *region, __u32 source, __u64 size, const char *name)
{
	struct fixture_region request = { .source = source, .size = size };

	snprintf(request.name, sizeof(request.name), "%s", name);
	return try_request_region(region, request);
}

static inline struct region request_region(struct __test_metadata *_metadata,
					   struct fixture_region request)
{
	struct region region = {};

	ASSERT_EQ(0, try_request_region(&region, request));
	return region;
}

static inline struct region get_region(struct __test_metadata *_metadata, __u32 source, __u64 size,
				       const char *name)
{
	struct region region = {};

	ASSERT_EQ(0, try_get_region(&region, source, size, name));
	return region;
}

static inline struct region find_region(struct __test_metadata *_metadata, __u32 source)
{
	return get_region(_metadata, source, 0, "");
}

/* Where physical address 0 is in the linear map, or would be if it had memory. */
static inline __u64 linear_origin(struct __test_metadata *_metadata)
{
	struct region map = find_region(_metadata, FIXTURE_LINEAR_MAP);

	close(map.fd);
	return map.first - map.facts.physical;
}

/* Returns 0 or a negative errno. */
static inline int call_fixture(unsigned long command, __u64 argument)
{
	int fd = open(FIXTURE_DEVICE, O_RDWR);
	int err = fd < 0 || ioctl(fd, command, argument) ? -errno : 0;

	close(fd);
	return err;
}

static inline long read_number(struct __test_metadata *_metadata, const char *path)
{
	FILE *file = fopen(path, "r");
	long number;

	ASSERT_NE(NULL, file) TH_LOG("%s: %m", path);
	ASSERT_EQ(1, fscanf(file, "%li", &number));
	fclose(file);
	return number;
}

static inline bool is_built_in(void)
{
	return access("/sys/module/perf_addrinfo/initstate", F_OK);
}

#define SKIP_IF_BUILT_IN() do {							\
	if (is_built_in())							\
		SKIP(return, "perf_addrinfo is built in");			\
} while (0)

#define SKIP_UNLESS_UNLOADABLE() do {						\
	SKIP_UNLESS_SUPPORTED();						\
	SKIP_IF_BUILT_IN();							\
	if (read_number(_metadata, "/sys/module/perf_addrinfo/refcnt"))		\
		SKIP(return, "something else is using perf_addrinfo");		\
} while (0)

/* Returns 0 or a negative errno. */
static inline int try_unload(void)
{
	return syscall(SYS_delete_module, "perf_addrinfo", O_NONBLOCK) ? -errno : 0;
}

/* The kernel takes long to list its symbols, so each test asks once. */
static inline __u64 symbol(struct __test_metadata *_metadata, const char *wanted)
{
	static char *listing;
	size_t length = strlen(wanted), room = 0;

	if (!listing) {
		FILE *kallsyms = fopen("/proc/kallsyms", "r");

		ASSERT_NE(NULL, kallsyms);
		ASSERT_LT(0, getdelim(&listing, &room, '\0', kallsyms));
		fclose(kallsyms);
	}
	/* A line is 16 digits, a letter between spaces, the name, and any module after a tab. */
	for (char *line = listing; *line; line = strchr(line, '\n') + 1) {
		const char *name = line + 19;
		__u64 addr;

		if (strncmp(name, wanted, length) || !strchr("\t\n", name[length]))
			continue;
		addr = strtoull(line, NULL, 16);
		if (addr)
			return addr;
	}
	ASSERT_TRUE(false) TH_LOG("kallsyms has no address for %s", wanted);
	return 0;
}

static inline bool write_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);
	bool written = write(fd, text, strlen(text)) > 0;

	close(fd);
	return written;
}

static inline void drop_capabilities(struct __test_metadata *_metadata, bool keep_perfmon)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct caps[_LINUX_CAPABILITY_U32S_3] = {};

	if (keep_perfmon) {
		caps[CAP_TO_INDEX(CAP_PERFMON)].permitted = CAP_TO_MASK(CAP_PERFMON);
		caps[CAP_TO_INDEX(CAP_PERFMON)].effective = CAP_TO_MASK(CAP_PERFMON);
	}
	ASSERT_EQ(0, syscall(SYS_capset, &header, caps));
}

#define PMU_TYPE(name) read_number(_metadata, "/sys/bus/event_source/devices/" name "/type")

static inline struct perf_event_attr fixture_pmu_attr(struct __test_metadata *_metadata)
{
	struct perf_event_attr attr = software_attr(0, ADDR_AND_INFO);

#ifdef ADDRINFO_STOCK
	attr.type = PMU_TYPE(FIXTURE_CORE_PMU);
#else
	attr.type = PMU_TYPE(FIXTURE_NAME);
#endif
	return attr;
}

/* Fails if the CPU is not online. */
static inline bool move_to_cpu(int cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	return !sched_setaffinity(0, sizeof(only), &only);
}

/* Keeps this process and its children on one CPU, and returns which. */
static inline int stay_on_cpu(struct __test_metadata *_metadata)
{
	int cpu = sched_getcpu();

	ASSERT_TRUE(move_to_cpu(cpu));
	return cpu;
}

/* Causes a page fault, and returns where. */
static inline __u64 fault_in_a_page(struct __test_metadata *_metadata)
{
	char *page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ASSERT_NE(MAP_FAILED, page);
	__atomic_store_n(page + 123, 1, __ATOMIC_RELAXED);
	return (__u64)page + 123;
}

/* Compares all 40 bytes, so that what follows the name must be zero. */
static inline void expect_record(struct __test_metadata *_metadata, __u64 addr,
				 const struct perf_addrinfo *got, struct expected expected)
{
	struct perf_addrinfo want = { .type = expected.type, .flags = expected.flags };

	snprintf(want.name, sizeof(want.name), "%s", expected.name ?: "");
	EXPECT_EQ(0, memcmp(&want, got, sizeof(want)))
		TH_LOG("%#llx: wanted type %u '%s' flags %#x, got type %u '%.32s' flags %#x", addr,
		       want.type, want.name, want.flags, got->type, got->name, got->flags);
}

static inline struct answer first_answer(struct __test_metadata *_metadata,
					 struct perf_event_attr attr, unsigned long command,
					 __u64 addr)
{
	struct answer answer;
	struct event event;

	ASSERT_EQ(0, event_open(&event, attr)) TH_LOG("for %#llx", addr);
	ASSERT_EQ(0, call_fixture(command, addr)) TH_LOG("for %#llx", addr);
	ASSERT_TRUE(event_next_answer(&event, &answer)) TH_LOG("no sample for %#llx", addr);
	ASSERT_EQ(addr, answer.addr);
	event_close(&event);
	return answer;
}

/* The answer for any address, mapped or not, from the fixture's PMU. */
static inline struct perf_addrinfo ask(struct __test_metadata *_metadata, __u64 addr)
{
	return first_answer(_metadata, fixture_pmu_attr(_metadata), FIXTURE_EMIT, addr).info;
}

static inline void expect_asked(struct __test_metadata *_metadata, __u64 addr,
				struct expected expected)
{
	struct perf_addrinfo got = ask(_metadata, addr);

	expect_record(_metadata, addr, &got, expected);
}

/* Has a watchpoint fire on the address. That is an NMI-like context. */
static inline void expect_watched(struct __test_metadata *_metadata, __u64 addr,
				  struct expected expected)
{
	struct perf_event_attr attr = watchpoint_attr(addr, ADDR_AND_INFO);
	struct perf_addrinfo got = first_answer(_metadata, attr, FIXTURE_TOUCH, addr).info;

	expect_record(_metadata, addr, &got, expected);
}

static inline void expect_both_ends(struct __test_metadata *_metadata, struct region region,
				    struct expected expected)
{
	expect_watched(_metadata, region.first, expected);
	expect_watched(_metadata, region.last, expected);
}

#endif
