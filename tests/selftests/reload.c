// SPDX-License-Identifier: GPL-2.0
/*
 * The module is loaded and unloaded while every CPU opens and closes events,
 * forks and execs. An event either fails to open, or has no blank record.
 *
 * ADDRINFO_RELOADS says how often.
 */
#include <limits.h>
#include <sys/syscall.h>
#include <time.h>

#include "decode.h"
#include "leaks.h"
#include "workers.h"

#define SHORT_RUN_RELOADS	20
#define TIMEOUT_SECONDS		7200

static struct {
	long opened, refused, samples;
} *totals;
static int worker_count;

FIXTURE(reload) {};

FIXTURE_SETUP(reload)
{
	SKIP_UNLESS_UNLOADABLE();
}

FIXTURE_TEARDOWN(reload)
{
	EXPECT_EQ(0, system("modprobe perf_addrinfo"));
}

static void count(long *total)
{
	__atomic_fetch_add(total, 1, __ATOMIC_RELAXED);
}

static long microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static bool are_classified(struct event *event)
{
	struct decoded sample;

	while (next_decoded(event, &sample)) {
		bool has_address = sample.answer.addr >= (__u64)getpagesize();

		if (has_address && sample.answer.detail.kind == PERF_ADDRINFO_KIND_NONE)
			return false;
		count(&totals->samples);
	}
	return true;
}

/* The child inherits the event, and may close it, keep it or lose it in an exec. */
static bool use_an_event(int worker)
{
	int cpu = worker / 2, status, dice = random();
	struct perf_event_attr attr = worker % 2 ? timer_attr(PERF_COUNT_SW_TASK_CLOCK) :
						   page_fault_attr(DECODING_BITS);
	long start = microseconds();
	struct event event;
	bool is_well;
	pid_t child;

	attr.inherit = 1;
	attr.remove_on_exec = dice & 1;
	move_to_cpu(cpu);
	errno = -event_open_on(&event, attr, 0, cpu, -1);
	if (errno == ENODEV) {
		count(&totals->refused);
		return !usleep(1000);
	}
	if (errno)
		return false;
	count(&totals->opened);

	child = fork();
	if (!child) {
		if (dice & 2)
			execlp("true", "true", NULL);
		_exit(0);
	}
	/* Half of the time the event goes while the child is still at work. */
	if (dice & 4)
		waitpid(child, &status, 0);
	is_well = are_classified(&event);
	event_close(&event);
	if (!(dice & 4))
		waitpid(child, &status, 0);

	/* Or the module would never be free. */
	usleep(dice / 8 % (2 * worker_count * (microseconds() - start)));
	return is_well && child > 0 && !status;
}

static bool open_the_device(int worker)
{
	int fd = open(PERF_ADDRINFO_DEVICE, O_RDONLY);

	if (fd < 0 && errno != ENOENT && errno != ENODEV && errno != ENXIO)
		return false;
	close(fd);
	return !usleep(2000);
}

/* Returns how often the module was in use. */
static long unload(struct __test_metadata *_metadata)
{
	long refusals = 0;

	for (; try_unload(); refusals++) {
		ASSERT_EQ(EWOULDBLOCK, errno);
		usleep(500);
	}
	return refusals;
}

static int open_the_module(struct __test_metadata *_metadata)
{
	FILE *modinfo = popen("modinfo -n perf_addrinfo", "r");
	char path[PATH_MAX] = "";

	ASSERT_NE(NULL, fgets(path, sizeof(path), modinfo));
	pclose(modinfo);
	return open(strtok(path, "\n"), O_RDONLY | O_CLOEXEC);
}

TEST_F_TIMEOUT(reload, under_sampling_attempts_from_every_cpu, TIMEOUT_SECONDS)
{
	long wanted = amount("ADDRINFO_RELOADS", SHORT_RUN_RELOADS), reloads = 0, in_use = 0;
	int cpus = sysconf(_SC_NPROCESSORS_ONLN), module = open_the_module(_metadata);
	struct workers workers = {};
	long allocations;

	totals = mmap(NULL, sizeof(*totals), PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	ASSERT_NE(MAP_FAILED, totals);
	unload(_metadata);
	allocations = rust_allocations();

	worker_count = 2 * cpus < MAX_WORKERS ? 2 * cpus : MAX_WORKERS - 1;
	while (workers.count < worker_count)
		add_worker(_metadata, &workers, use_an_event);
	add_worker(_metadata, &workers, open_the_device);

	for (; reloads < wanted && workers_are_well(&workers); reloads++) {
		move_to_cpu(reloads % cpus);
		ASSERT_EQ(0, syscall(SYS_finit_module, module, "", 0)) TH_LOG("%m");
		usleep(random() % 20000);
		move_to_cpu(reloads / 2 % cpus);
		in_use += !!unload(_metadata);
	}
	stop_workers(_metadata, &workers);

	ksft_print_msg("%ld loads and unloads, of which %ld had to wait for an event\n", reloads,
		       in_use);
	ksft_print_msg("%ld events with %ld samples, and %ld refused\n", totals->opened,
		       totals->samples, totals->refused);
	EXPECT_EQ(wanted, reloads);
	EXPECT_TRUE(in_use && totals->samples && totals->refused);
	expect_no_leak(_metadata, allocations);
}

TEST_HARNESS_MAIN
