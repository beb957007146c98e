// SPDX-License-Identifier: GPL-2.0
/*
 * However sampling ends, no counter is left running, and no probe is left on the
 * freeing of pages. Whoever runs this checks that the log stays clean.
 */
#include <linux/elf.h>

#include "../workers.h"
#include "requests.h"

#define CPU1		"/sys/devices/system/cpu/cpu1/online"
#define DEBUG_REGISTERS	4
#define RELOADS		10
/* Where struct tracepoint has the count of its static key. */
#define KEY_OFFSET	8

FIXTURE(endings) {
	__u64 watched;
};

FIXTURE_SETUP(endings)
{
	SKIP_UNLESS_UNLOADABLE();
	if (sysconf(_SC_NPROCESSORS_ONLN) < 2)
		SKIP(return, "needs two CPUs");
	self->watched = symbol(_metadata, "nr_threads");
}

FIXTURE_TEARDOWN(endings)
{
	write_text(CPU1, "1");
	EXPECT_EQ(0, system("modprobe perf_addrinfo"));
}

/* Whether the tracepoint is on, by the kernel's own memory. */
static bool pages_are_being_counted(struct __test_metadata *_metadata)
{
	__u64 addr = symbol(_metadata, "__tracepoint_mm_page_free") + KEY_OFFSET;
	int kcore = open("/proc/kcore", O_RDONLY), enabled = -1;
	struct elf64_phdr segment;
	struct elf64_hdr header;

	ASSERT_EQ(sizeof(header), read(kcore, &header, sizeof(header)));
	for (int i = 0; i < header.e_phnum; i++) {
		ASSERT_EQ(sizeof(segment), read(kcore, &segment, sizeof(segment)));
		if (addr - segment.p_vaddr >= segment.p_memsz)
			continue;
		ASSERT_EQ(sizeof(enabled), pread(kcore, &enabled, sizeof(enabled),
						 segment.p_offset + addr - segment.p_vaddr));
	}
	close(kcore);
	ASSERT_NE(-1, enabled);
	return enabled;
}

/* A timer on each of two CPUs, one that children inherit, and all the debug registers. */
static bool add_counters(int device, __u64 watched)
{
	struct perf_addrinfo_counter inherited = timer_on(0, -1);
	int err;

	inherited.flags |= FLAG(INHERIT);
	err = counter_add(device, inherited);
	for (int cpu = 0; cpu < 2; cpu++) {
		err = err ?: counter_add(device, timer_on(-1, cpu));
		for (int i = 0; i < DEBUG_REGISTERS; i++)
			err = err ?: counter_add(device, watchpoint_on(watched, -1, cpu));
	}
	errno = -err;
	return !err;
}

static void expect_sampling(struct __test_metadata *_metadata)
{
	struct region object = get_region(_metadata, FIXTURE_SLAB_OBJECT, 64, "endings");

	expect_answer(_metadata, looked_up(_metadata, object.first),
		      KIND(SLAB, OBJECT, .name = "endings", .offset = 0, .size = 64));
	close(object.fd);
	EXPECT_LT(0, samples_in_a_while(_metadata, 0));
	EXPECT_TRUE(pages_are_being_counted(_metadata));
}

static void expect_nothing_left(struct __test_metadata *_metadata, __u64 watched)
{
	int device;

	EXPECT_EQ(0, samples_in_a_while(_metadata, 0) + samples_in_a_while(_metadata, 1));
	EXPECT_FALSE(pages_are_being_counted(_metadata));
	EXPECT_EQ(0, read_number(_metadata, "/sys/module/perf_addrinfo/refcnt"));

	/* The registers are free again. */
	device = open_device(_metadata);
	EXPECT_TRUE(add_counters(device, watched)) TH_LOG("%m");
	EXPECT_EQ(-ENOSPC, counter_add(device, watchpoint_on(watched, -1, 0)));
	close(device);
}

TEST_F(endings, an_open_file_costs_nothing_until_it_asks)
{
	int device = open_device(_metadata), other = open_device(_metadata);

	EXPECT_FALSE(pages_are_being_counted(_metadata));
	ASSERT_EQ(0, look_up(device, NULL, NULL, 0));
	ASSERT_EQ(0, look_up(other, NULL, NULL, 0));
	close(device);
	EXPECT_TRUE(pages_are_being_counted(_metadata));
	close(other);
	expect_nothing_left(_metadata, self->watched);
}

TEST_F(endings, the_owner_is_killed_and_its_child_runs_on)
{
	pid_t owner, orphan = 0;
	int ready[2], status;

	ASSERT_EQ(0, pipe(ready));
	owner = fork();
	if (!owner) {
		int device = open_device(_metadata);

		if (add_counters(device, self->watched) && !fork()) {
			close(device);
			dprintf(ready[1], "%d\n", getpid());
			for (alarm(60);;)
				getppid();
		}
		close(ready[1]);
		for (;;)
			pause();
	}
	close(ready[1]);
	EXPECT_EQ(1, fscanf(fdopen(ready[0], "r"), "%d", &orphan));
	expect_sampling(_metadata);

	kill(owner, SIGKILL);
	ASSERT_EQ(owner, waitpid(owner, &status, 0));
	expect_nothing_left(_metadata, self->watched);
	if (orphan)
		EXPECT_EQ(0, kill(orphan, SIGKILL));
}

TEST_F(endings, a_cpu_goes_offline)
{
	int device = open_device(_metadata);

	ASSERT_TRUE(add_counters(device, self->watched));
	ASSERT_TRUE(write_text(CPU1, "0"));
	EXPECT_EQ(-ENODEV, counter_add(device, timer_on(-1, 1)));
	expect_sampling(_metadata);
	close(device);
	ASSERT_TRUE(write_text(CPU1, "1"));
	expect_nothing_left(_metadata, self->watched);
}

TEST_F(endings, a_cpu_goes_offline_and_comes_back)
{
	int device = open_device(_metadata);

	ASSERT_TRUE(add_counters(device, self->watched));
	ASSERT_TRUE(write_text(CPU1, "0") && write_text(CPU1, "1"));
	ASSERT_EQ(0, counter_add(device, timer_on(-1, 1)));
	EXPECT_LT(0, samples_in_a_while(_metadata, 1));
	expect_sampling(_metadata);
	close(device);
	expect_nothing_left(_metadata, self->watched);
}

TEST_F(endings, the_module_stays_until_its_counters_have_gone)
{
	int device = open_device(_metadata);

	ASSERT_TRUE(add_counters(device, self->watched));
	EXPECT_EQ(-EWOULDBLOCK, try_unload());
	expect_sampling(_metadata);
	close(device);
	ASSERT_EQ(0, try_unload());
	EXPECT_FALSE(pages_are_being_counted(_metadata));
	ASSERT_EQ(0, system("modprobe perf_addrinfo"));
	expect_nothing_left(_metadata, self->watched);
}

static bool sample_briefly(int worker)
{
	int device = open(PERF_ADDRINFO_DEVICE, O_RDONLY), err = 0;

	if (device < 0 && errno != ENOENT && errno != ENODEV && errno != ENXIO)
		return false;
	if (device >= 0) {
		err = counter_add(device, timer_on(-1, worker));
		usleep(random() % 10000);
		close(device);
	}
	/* Or the module would never be free. */
	return !usleep(random() % 400000) && !err;
}

/* The text is indexed after each reload, which can take half a minute under emulation. */
TEST_F_TIMEOUT(endings, the_module_goes_between_one_counter_and_the_next, 600)
{
	struct workers workers = {};
	int refusals = 0;

	for (int cpu = 0; cpu < 2; cpu++)
		add_worker(_metadata, &workers, sample_briefly);
	for (int i = 0; (i < RELOADS || !refusals) && workers_are_well(&workers); i++) {
		usleep(random() % 200000);
		for (; try_unload(); refusals++)
			usleep(200);
		ASSERT_EQ(0, system("modprobe perf_addrinfo"));
	}
	stop_workers(_metadata, &workers);
	expect_nothing_left(_metadata, self->watched);
}

TEST_HARNESS_MAIN
