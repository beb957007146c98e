// SPDX-License-Identifier: GPL-2.0
/*
 * There is one classifier, and it stays for exactly as long as an event needs it.
 */
#include <time.h>

#include "harness.h"

FIXTURE(lifetime) {};

FIXTURE_SETUP(lifetime)
{
	SKIP_UNLESS_UNLOADABLE();
}

FIXTURE_TEARDOWN(lifetime)
{
	EXPECT_EQ(0, system("modprobe perf_addrinfo"));
}

TEST_F(lifetime, without_a_classifier_the_open_fails)
{
	ASSERT_EQ(0, try_unload());
	EXPECT_EQ(-ENODEV, event_try_open(page_fault_attr(ADDR_AND_INFO)));
	EXPECT_EQ(0, event_try_open(page_fault_attr(PERF_SAMPLE_ADDR)));
}

TEST_F(lifetime, a_second_classifier_is_refused)
{
	EXPECT_EQ(-EBUSY, call_fixture(FIXTURE_TRY_REGISTER, 0));
	expect_asked(_metadata, getpagesize(), IS(USER));

	ASSERT_EQ(0, try_unload());
	EXPECT_EQ(0, call_fixture(FIXTURE_TRY_REGISTER, 0));
}

TEST_F(lifetime, an_open_event_pins_the_module)
{
	struct event event;

	ASSERT_EQ(0, event_open(&event, page_fault_attr(ADDR_AND_INFO)));
	EXPECT_EQ(-EWOULDBLOCK, try_unload());
	event_close(&event);
	EXPECT_EQ(0, try_unload());
}

TEST_F(lifetime, inherited_events_are_classified_and_leak_no_reference)
{
	struct perf_event_attr attr = page_fault_attr(PERF_SAMPLE_TID | PERF_SAMPLE_ADDRINFO);
	struct raw_sample sample;
	struct event event;
	int from_child = 0;
	pid_t child;

	attr.inherit = 1;
	ASSERT_EQ(0, event_open_on(&event, attr, 0, stay_on_cpu(_metadata), -1));
	child = fork();
	if (!child) {
		fault_in_a_page(_metadata);
		_exit(system("true"));
	}
	ASSERT_EQ(child, waitpid(child, NULL, 0));

	while (event_next_sample(&event, &sample)) {
		expect_record(_metadata, 0, (void *)&sample.words[1], IS(USER));
		from_child += (pid_t)sample.words[0] == child;
	}
	EXPECT_LT(0, from_child);
	EXPECT_EQ(-EWOULDBLOCK, try_unload());
	event_close(&event);
	EXPECT_EQ(0, try_unload());
}

TEST_F(lifetime, a_child_that_outlives_the_event_holds_no_reference)
{
	struct perf_event_attr attr = page_fault_attr(ADDR_AND_INFO);
	int closed[2];
	struct event event;
	pid_t child;
	char byte;

	attr.inherit = 1;
	ASSERT_EQ(0, pipe(closed));
	ASSERT_EQ(0, event_open_on(&event, attr, 0, stay_on_cpu(_metadata), -1));
	child = fork();
	if (!child) {
		close(event.fd);
		close(closed[1]);
		pause();
	}
	close(closed[1]);
	ASSERT_EQ(0, read(closed[0], &byte, 1));

	event_close(&event);
	EXPECT_EQ(0, try_unload());
	kill(child, SIGKILL);
}

TEST_F(lifetime, failed_opens_leak_no_reference)
{
	struct perf_event_attr attr = page_fault_attr(ADDR_AND_INFO);
	struct event leader, member;

	/* Before the module is pinned. */
	EXPECT_EQ(-ENOENT, event_try_open(software_attr(PERF_COUNT_SW_MAX, ADDR_AND_INFO)));

	/* After: the member is built before it is found not to share the leader's clock. */
	ASSERT_EQ(0, event_open(&leader, page_fault_attr(PERF_SAMPLE_ADDR)));
	attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC;
	EXPECT_EQ(-EINVAL, event_open_on(&member, attr, 0, -1, leader.fd));

	EXPECT_EQ(0, try_unload());
}

TEST_HARNESS_MAIN
