// SPDX-License-Identifier: GPL-2.0
/*
 * No answer is wrong while NMIs ask about memory that is changing hands, and few
 * are raced when it is not. See the test module's torture.h.
 *
 * ADDRINFO_NMIS says how many NMIs to wait for.
 */
#include "decode.h"
#include "filler.h"
#include "leaks.h"
#ifdef ADDRINFO_STOCK
#include "stock/counter.h"
#endif
#include "torture/torture_uapi.h"
#include "user_memory.h"
#include "workers.h"

#define SHORT_RUN_NMIS		10000
#define ANSWERS_PER_NMI		10
/* For everything to happen at least once, after the NMIs are done. */
#define PATIENCE_SECONDS	120
#define TIMEOUT_SECONDS		7200
#define NMI_LONGEST		"/sys/kernel/debug/x86/nmi_longest_ns"

#define ORDINARY_SAMPLES	10000
#define SAMPLES_PER_RACE	10000

/* Each has to have happened. */
static const char *const count_words[TORTURE_COUNT_MAX] = {
	[COUNT_NMIS] = "NMIs",
	[COUNT_ANSWERS] = "answers",
	[COUNT_RACED] = "answers that were raced",
	[COUNT_HELD] = "answers about memory that was held throughout",
	[COUNT_SLAB_NAMES] = "answers with the name of a cache",
	[COUNT_MODULE_NAMES] = "answers with the name of a module",
	[COUNT_CHANGED_MEANWHILE] = "answers during which the memory changed owner",
	[COUNT_NESTED] = "NMIs that interrupted a sample",
	[COUNT_RELEASED] = "targets that were given up",
	[COUNT_SLAB_TO_SLAB] = "slab pages reused by another cache",
	[COUNT_SLAB_TO_PAGE_CACHE] = "slab pages reused as page cache",
	[COUNT_SLAB_TO_PAGE_TABLE] = "slab pages reused as page tables",
	[COUNT_CACHES] = "caches destroyed",
	[COUNT_SPLITS] = "huge pages split",
	[COUNT_VMALLOCS] = "vmalloc areas freed",
	[COUNT_MODULES] = "modules unloaded",
	[COUNT_OFFLINED] = "CPUs taken offline",
};

static int device;

FIXTURE(torture) {};

FIXTURE_SETUP(torture)
{
	SKIP_UNLESS_SUPPORTED();
}

FIXTURE_TEARDOWN(torture) {}

static bool work(unsigned long command, int worker, const void *addr)
{
	return !ioctl(device, command, &(struct torture_work) { worker, (uintptr_t)addr });
}

static bool churn_memory(int worker)
{
	return work(TORTURE_CHURN_MEMORY, worker, NULL);
}

static bool churn_cache(int worker)
{
	return work(TORTURE_CHURN_CACHE, worker, NULL);
}

static bool split_a_huge_page(int worker)
{
	char *room = mmap(NULL, 2 * HUGE_SIZE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *page = room + -(uintptr_t)room % HUGE_SIZE;

	if (room == MAP_FAILED || madvise(page, HUGE_SIZE, MADV_HUGEPAGE))
		return false;

	/* Advice about a part of a huge page splits it. */
	return work(TORTURE_AIM, worker, page) && !madvise(page, getpagesize(), MADV_COLD) &&
	       work(TORTURE_AIM, worker, page) && !munmap(room, 2 * HUGE_SIZE) && !usleep(20000);
}

static bool load_and_unload_a_module(int worker)
{
	static unsigned int serial;

	serial++;
	return !load_filler(serial) && !usleep(5000) && !unload_filler(serial);
}

/* Seldom, because there is no race between CPUs while only one is left. */
static bool take_a_cpu_offline(int worker)
{
	const char *online = "/sys/devices/system/cpu/cpu1/online";

	return !sleep(2) && write_text(online, "0") && write_text(online, "1");
}

static bool has_everything_happened(const struct torture_report *report)
{
	for (int i = 0; i < TORTURE_COUNT_MAX; i++) {
		if (!report->counts[i])
			return false;
	}
	return true;
}

static struct torture_report run(struct __test_metadata *_metadata, int cpus, __u64 nmis)
{
	struct torture_report report = {};
	struct workers workers = {};
	int patience = PATIENCE_SECONDS;

	add_worker(_metadata, &workers, churn_cache);
	add_worker(_metadata, &workers, split_a_huge_page);
	add_worker(_metadata, &workers, load_and_unload_a_module);
	add_worker(_metadata, &workers, take_a_cpu_offline);
	for (int i = 0; i < cpus && workers.count < TORTURE_WORKERS; i++)
		add_worker(_metadata, &workers, churn_memory);

	while (workers_are_well(&workers) && !report.wrong) {
		sleep(1);
		ASSERT_EQ(0, ioctl(device, TORTURE_REPORT, &report));
		if (report.counts[COUNT_NMIS] >= nmis &&
		    report.counts[COUNT_ANSWERS] >= nmis * ANSWERS_PER_NMI &&
		    (has_everything_happened(&report) || !patience--))
			break;
	}
	stop_workers(_metadata, &workers);
	ASSERT_EQ(0, ioctl(device, TORTURE_REPORT, &report));
	close(device);
	return report;
}

TEST_F_TIMEOUT(torture, no_answer_is_wrong_while_memory_changes_hands, TIMEOUT_SECONDS)
{
	int cpus = sysconf(_SC_NPROCESSORS_ONLN);
	struct torture_report report;
	long allocations;

	if (cpus < 2)
		SKIP(return, "needs two CPUs");
	if (system("modprobe -q " TORTURE_NAME))
		SKIP(return, TORTURE_NAME ".ko is not installed");
	/* The host can stop a virtual CPU in the middle of an NMI. */
	write_text(NMI_LONGEST, "10000000000");

#ifdef ADDRINFO_STOCK
	/* The torture module takes its samples through this. */
	int counters = open_device(_metadata);

	ASSERT_EQ(0, counter_add(counters, (struct perf_addrinfo_counter) {
		.type = PMU_TYPE(TORTURE_NAME), .sample_period = 1, .cpu = -1 }));
#endif
	allocations = rust_allocations();
	device = open("/dev/" TORTURE_NAME, O_RDWR | O_CLOEXEC);
	if (device < 0 && errno == EOPNOTSUPP)
		SKIP(return, "this machine has no NMIs");
	ASSERT_LE(0, device) TH_LOG("%m");
	report = run(_metadata, cpus, amount("ADDRINFO_NMIS", SHORT_RUN_NMIS));

	ksft_print_msg("%12llu wrong answers\n", report.wrong);
	EXPECT_EQ(0, report.wrong) TH_LOG("the first was %s", report.first_wrong);
	for (int i = 0; i < TORTURE_COUNT_MAX; i++) {
		ksft_print_msg("%12llu %s\n", report.counts[i], count_words[i]);
		if (!report.wrong)
			EXPECT_NE(0, report.counts[i]);
	}

#ifdef ADDRINFO_STOCK
	close(counters);
#endif
	EXPECT_EQ(0, system("rmmod " TORTURE_NAME));
	expect_no_leak(_metadata, allocations);
}

/* Processes, files, sockets and page faults. */
static bool do_ordinary_work(int worker)
{
	return !system("d=$(mktemp -d) && cp -r /etc/udev /etc/ld.so.cache $d 2>/dev/null;"
		       "ls -lR $d /proc/self/ | gzip >$d/list && rm -r $d");
}

TEST_F_TIMEOUT(torture, few_answers_are_raced_on_an_ordinary_workload, TIMEOUT_SECONDS)
{
	struct perf_event_attr attr = timer_attr(PERF_COUNT_SW_CPU_CLOCK);
	long wanted = amount("ADDRINFO_ORDINARY_SAMPLES", ORDINARY_SAMPLES), samples = 0, raced = 0;
	/* Plain emulation interrupts few accesses, and a busy host makes most timers late. */
	long patience = 4 * wanted;
	int cpus = sysconf(_SC_NPROCESSORS_ONLN);
	struct workers workers = {};
	struct event events[cpus];
	struct decoded sample;

	attr.exclude_user = 1;
	attr.exclude_idle = 1;
	for (int cpu = 0; cpu < cpus; cpu++) {
		ASSERT_EQ(0, event_open_on(&events[cpu], attr, -1, cpu, -1));
		if (cpu < MAX_WORKERS)
			add_worker(_metadata, &workers, do_ordinary_work);
	}

	while (samples < wanted && (patience > 0 || !samples) && workers_are_well(&workers)) {
		usleep(100000);
		for (int cpu = 0; cpu < cpus; cpu++) {
			while (next_decoded(&events[cpu], &sample)) {
				patience--;
				samples += !!(sample.answer.info.flags & DECODED);
				raced += !!(sample.answer.info.flags & PERF_ADDRINFO_FLAG_RACED);
			}
		}
	}
	stop_workers(_metadata, &workers);

	ksft_print_msg("%ld of %ld samples with an address were raced\n", raced, samples);
	EXPECT_LT(raced * SAMPLES_PER_RACE, samples);
}

TEST_HARNESS_MAIN
