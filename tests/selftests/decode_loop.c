// SPDX-License-Identifier: GPL-2.0
/*
 * A timer finds the objects that a known loop touches, as often as it touches them.
 */
#include <math.h>

#include "decode.h"

#define ROUNDS_PER_CALL	100000

struct profile {
	struct fixture_loop loop;
	/* For the start of each object, but for the stack, which moves. */
	struct wanted objects[LOOP_OBJECTS];
	__u64 stack;
	int hits[LOOP_ACCESSES], total;
};

FIXTURE(decode_loop) { struct profile profile; };

static void add_cache(struct __test_metadata *_metadata, struct profile *profile,
		      int object, const char *name)
{
	const int size = LOOP_OBJECT_SIZE;
	struct region region = get_region(_metadata, FIXTURE_SLAB_OBJECT, size, name);

	profile->loop.objects[object] = region.first;
	profile->objects[object] = KIND(SLAB, OBJECT, .name = name, .offset = 0, .size = size);
}

FIXTURE_SETUP(decode_loop)
{
	struct profile *profile = &self->profile;
	struct region stack;
	int cpu, err;

	SKIP_UNLESS_SUPPORTED();
	/* If there is a choice, not CPU 0, whose per-CPU copy could be right by accident. */
	move_to_cpu(1);
	cpu = stay_on_cpu(_metadata);
	add_cache(_metadata, profile, LOOP_FIRST_CACHE, "fixture_first");
	add_cache(_metadata, profile, LOOP_SECOND_CACHE, "fixture_second");
	err = call_fixture(FIXTURE_LOOP, (uintptr_t)&profile->loop);
	if (err == -EOPNOTSUPP)
		SKIP(return, "this CPU lacks an instruction of the loop");
	ASSERT_EQ(0, err);
	profile->loop.rounds = ROUNDS_PER_CALL;

	profile->objects[LOOP_PERCPU] =
		percpu_at(_metadata, profile->loop.objects[LOOP_PERCPU], cpu);
	profile->objects[LOOP_PERCPU].offset =
		symbol(_metadata, "fixture_loop_counters") - symbol(_metadata, "__per_cpu_start");
	profile->objects[LOOP_GLOBAL] = KIND(TEXT, DATA, .size = ANY);
	profile->objects[LOOP_GLOBAL].offset =
		symbol(_metadata, "jiffies_64") - symbol(_metadata, "_sdata");

	stack = find_region(_metadata, FIXTURE_CALLER_STACK);
	profile->objects[LOOP_STACK] = KIND(OWN_STACK, TASK_STACK, .size = stack.facts.size);
	profile->stack = stack.first;
}

FIXTURE_TEARDOWN(decode_loop) {}

static int access_before(const struct fixture_loop *loop, __u64 ip)
{
	for (int i = 0; i < LOOP_ACCESSES; i++) {
		if (loop->accesses[i].ip + loop->accesses[i].length == ip)
			return i;
	}
	return -1;
}

static void check(struct __test_metadata *_metadata, struct profile *profile,
		  struct decoded sample, bool may_be_patched)
{
	int index = access_before(&profile->loop, sample.ip);
	__u32 flags = sample.answer.info.flags;
	const struct fixture_loop_access *access;
	struct wanted wanted;

	/* A hypervisor can make any timer late. */
	if (flags & HELD_BACK)
		return expect_only_flags(_metadata, sample, HELD_BACK);
	if (index < 0 || (may_be_patched && !flags))
		return expect_no_address(_metadata, sample);

	access = &profile->loop.accesses[index];
	EXPECT_EQ(-access->length, sample.answer.detail.insn_offset);
	EXPECT_EQ(access->width, sample.answer.detail.width);
	if (access->flags & LOST) {
		expect_only_flags(_metadata, sample, CREDITED | access->flags);
	} else {
		wanted = profile->objects[access->object];
		wanted.offset += access->offset;
		EXPECT_EQ(profile->loop.objects[access->object] + access->offset,
			  sample.answer.addr);
		expect_answer(_metadata, sample.answer, decoded_as(access->flags, wanted));
	}
	profile->hits[index]++;
	profile->total++;
}

/* Runs the loop once, and checks every sample inside it. */
static void run(struct __test_metadata *_metadata, struct profile *profile,
		struct event *event, bool may_be_patched)
{
	struct fixture_loop *loop = &profile->loop;
	struct decoded sample;

	loop->seed++;
	ASSERT_EQ(0, call_fixture(FIXTURE_LOOP, (uintptr_t)loop));
	profile->objects[LOOP_STACK].offset = loop->objects[LOOP_STACK] - profile->stack;

	while (next_decoded(event, &sample)) {
		if (loop->start <= sample.ip && sample.ip < loop->end)
			check(_metadata, profile, sample, may_be_patched);
		ASSERT_TRUE(__test_passed(_metadata));
	}
}

static int hits_on(struct profile *profile, int object)
{
	int hits = 0;

	for (int i = 0; i < LOOP_ACCESSES; i++)
		hits += profile->loop.accesses[i].object == object ? profile->hits[i] : 0;
	return hits;
}

static void expect_every_object(struct __test_metadata *_metadata, struct profile *profile,
				__u64 clock)
{
	struct event event;

	ASSERT_EQ(0, event_open(&event, timer_attr(clock)));
	/* If one never comes, the harness ends the test. */
	for (int object = 0; object < LOOP_OBJECTS; object++) {
		while (profile->total < 1000 || !hits_on(profile, object))
			run(_metadata, profile, &event, false);
	}
}

TEST_F(decode_loop, cpu_clock_names_every_object_and_offset)
{
	expect_every_object(_metadata, &self->profile, PERF_COUNT_SW_CPU_CLOCK);
}

TEST_F(decode_loop, so_does_task_clock)
{
	expect_every_object(_metadata, &self->profile, PERF_COUNT_SW_TASK_CLOCK);
}

TEST_F(decode_loop, time_with_interrupts_off_is_held_back)
{
	struct perf_event_attr attr = timer_attr(PERF_COUNT_SW_CPU_CLOCK);
	struct fixture_loop *loop = &self->profile.loop;
	int held_back = 0, others = 0;
	struct decoded sample;
	struct event event;

	/* Most calls end before the timer is due, and then few timers are late by the clock. */
	attr.sample_period *= 20;
	loop->interrupts_off = 1;
	loop->rounds = ROUNDS_PER_CALL / 100;
	ASSERT_EQ(0, event_open(&event, attr));
	while (held_back + others < 200) {
		ASSERT_EQ(0, call_fixture(FIXTURE_LOOP, (uintptr_t)loop));
		while (next_decoded(&event, &sample)) {
			if (sample.answer.info.flags & HELD_BACK) {
				expect_only_flags(_metadata, sample, HELD_BACK);
				held_back++;
			} else {
				others++;
			}
		}
	}
	EXPECT_LT(others, held_back);
}

TEST_F(decode_loop, an_idle_cpu_has_no_address)
{
	struct perf_event_attr attr = timer_attr(PERF_COUNT_SW_CPU_CLOCK);
	int idle = 0, others = 0;
	struct decoded sample;
	struct event event;

	attr.sample_period *= 20;
	ASSERT_EQ(0, event_open_on(&event, attr, -1, sched_getcpu(), -1));
	while (idle + others < 200) {
		usleep(100000);
		while (next_decoded(&event, &sample)) {
			if (sample.answer.info.flags & IDLE) {
				expect_only_flags(_metadata, sample, IDLE);
				idle++;
			} else {
				others++;
			}
		}
	}
	EXPECT_LT(others, idle);
}

/* Under -icount shift=0. Another CPU's turn can fall between two readings, so it tries again. */
static bool time_counts_instructions(void)
{
	for (int attempt = 0; attempt < 10; attempt++) {
		if (time_1000_instructions() == 1000)
			return true;
	}
	return false;
}

static void expect_share(struct __test_metadata *_metadata, int hits, int total, int accesses)
{
	double share = (double)accesses / LOOP_ACCESSES;
	double deviations = (hits - total * share) / sqrt(total * share * (1 - share));

	/* Chance alone would fail one of the 20 checks in one run of 7,000. */
	EXPECT_GT(4.5, fabs(deviations))
		TH_LOG("%d of %d samples for %d of the accesses", hits, total, accesses);
}

TEST_F(decode_loop, the_shares_are_those_of_the_accesses)
{
	struct profile *profile = &self->profile;
	const int accesses[LOOP_OBJECTS] = {
		[LOOP_FIRST_CACHE] = 5, [LOOP_SECOND_CACHE] = 4, [LOOP_PERCPU] = 3,
		[LOOP_STACK] = 2, [LOOP_GLOBAL] = 1,
	};
	struct perf_event_attr attr = timer_attr(PERF_COUNT_SW_CPU_CLOCK);
	struct event event;

	if (!time_counts_instructions())
		SKIP(return, "needs --icount, which interrupts all instructions alike");

	attr.sample_period = 20000;
	ASSERT_EQ(0, event_open(&event, attr));
	while (profile->total < 15000)
		run(_metadata, profile, &event, false);

	for (int object = 0; object < LOOP_OBJECTS; object++) {
		TH_LOG("object %d: %.2f%% of %d samples, %.2f%% of the accesses", object,
		       100.0 * hits_on(profile, object) / profile->total, profile->total,
		       100.0 * accesses[object] / LOOP_ACCESSES);
		expect_share(_metadata, hits_on(profile, object), profile->total, accesses[object]);
	}
	for (int i = 0; i < LOOP_ACCESSES; i++)
		expect_share(_metadata, profile->hits[i], profile->total, 1);
}

/* A probe is a breakpoint, and on x86 soon after a jump that also covers what follows. */
static void keep_probing(struct __test_metadata *_metadata, const struct fixture_loop *loop,
			 int *probes)
{
	struct perf_event_attr attr = { .size = sizeof(attr), .type = PMU_TYPE("kprobe") };

	for (int i = 0; i < LOOP_ACCESSES; i++) {
		struct event probe;

		attr.kprobe_addr = loop->accesses[i].ip;
		if (event_open(&probe, attr))
			continue;
		usleep(50000);
		event_close(&probe);
		++*probes;
	}
}

TEST_F(decode_loop, text_that_is_being_patched_gets_the_right_address_or_none)
{
	struct profile *profile = &self->profile;
	int *probes = mmap(NULL, sizeof(int), PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int cpu = sched_getcpu(), status;
	struct event event;
	pid_t patcher;

	if (access("/sys/bus/event_source/devices/kprobe", F_OK))
		SKIP(return, "this kernel has no kprobe events");
	/* Under -icount QEMU has one thread. */
	if (emulator_can_run_stale_text() && !time_counts_instructions())
		SKIP(return, "needs --icount or KVM, as plain emulation can run stale text");

	ASSERT_NE(MAP_FAILED, probes);
	patcher = fork();
	ASSERT_LE(0, patcher);
	if (!patcher) {
		move_to_cpu(!cpu);
		keep_probing(_metadata, &profile->loop, probes);
		_exit(0);
	}

	profile->loop.rounds = ROUNDS_PER_CALL / 100;
	ASSERT_EQ(0, event_open(&event, timer_attr(PERF_COUNT_SW_CPU_CLOCK)));
	while (!waitpid(patcher, &status, WNOHANG))
		run(_metadata, profile, &event, true);

	EXPECT_EQ(LOOP_ACCESSES, *probes);
	EXPECT_LT(0, profile->total);
}

TEST_HARNESS_MAIN
