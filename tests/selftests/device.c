// SPDX-License-Identifier: GPL-2.0
/*
 * The device answers a batch in order, refuses bad ones, and leaves memory alone.
 */
#include <time.h>

#include "detail.h"

#define MAX PERF_ADDRINFO_LOOKUP_MAX

static __u64 addrs[MAX + 1];
static struct perf_addrinfo_answer answers[MAX + 1];

FIXTURE(device) {
	int fd;
};

FIXTURE_SETUP(device)
{
	SKIP_UNLESS_SUPPORTED();
	self->fd = open_device(_metadata);
}

FIXTURE_TEARDOWN(device) {}

TEST_F(device, the_largest_batch_is_answered_in_order)
{
	for (int i = 0; i < MAX; i++)
		addrs[i] = i % 3 ? getpagesize() : -EIO;
	answers[MAX].info.type = 1234;

	ASSERT_EQ(MAX, look_up(self->fd, addrs, answers, MAX));
	for (int i = 0; i < MAX; i++)
		ASSERT_EQ(i % 3 ? PERF_ADDRINFO_KIND_USER : PERF_ADDRINFO_KIND_ERR_PTR,
			  answers[i].detail.kind);
	EXPECT_EQ(1234, answers[MAX].info.type);
	EXPECT_EQ(0, look_up(self->fd, NULL, NULL, 0));
}

TEST_F(device, an_oversized_batch_is_refused)
{
	EXPECT_EQ(-E2BIG, look_up(self->fd, addrs, answers, MAX + 1));
	EXPECT_EQ(-E2BIG, look_up(self->fd, addrs, answers, -1));
}

TEST_F(device, bad_pointers_are_refused)
{
	char *page = mmap(NULL, 2 * getpagesize(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void *kernel = (void *)get_region(_metadata, FIXTURE_FOLIO, 1, "").first;
	char *hole = page + getpagesize();

	ASSERT_EQ(0, mprotect(hole, getpagesize(), PROT_NONE));
	EXPECT_EQ(-EFAULT, look_up(self->fd, NULL, answers, 1));
	EXPECT_EQ(-EFAULT, look_up(self->fd, addrs, NULL, 1));
	EXPECT_EQ(-EFAULT, look_up(self->fd, kernel, answers, 1));
	EXPECT_EQ(-EFAULT, look_up(self->fd, addrs, kernel, 1));
	EXPECT_EQ(-EFAULT, look_up(self->fd, addrs, (void *)page, 1));
	EXPECT_EQ(-EFAULT, look_up(self->fd, (__u64 *)hole - 1, answers, 2));
	EXPECT_EQ(-1, ioctl(self->fd, PERF_ADDRINFO_IOC_LOOKUP, hole));
	EXPECT_EQ(EFAULT, errno);
}

TEST_F(device, unknown_flags_and_commands_are_refused)
{
	for (int bit = 0; bit < 32; bit++) {
		struct perf_addrinfo_lookup batch = { .flags = 1U << bit };

		EXPECT_EQ(-1, ioctl(self->fd, PERF_ADDRINFO_IOC_LOOKUP, &batch));
		EXPECT_EQ(EINVAL, errno);
	}
	EXPECT_EQ(-1, ioctl(self->fd, PERF_ADDRINFO_IOC_LOOKUP + 1, addrs));
	EXPECT_EQ(ENOTTY, errno);
}

static void do_nothing(int signal)
{
}

TEST_F(device, a_signal_cuts_a_batch_short)
{
	const struct itimerspec often = { { .tv_nsec = 500000 }, { .tv_nsec = 500000 } };
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 };
	const struct sigaction action = { .sa_handler = do_nothing };
	int answered = 0;
	timer_t timer;

	for (int i = 0; i < MAX; i++)
		addrs[i] = -EIO;
	ASSERT_EQ(0, sigaction(SIGUSR1, &action, NULL));
	ASSERT_EQ(0, timer_create(CLOCK_MONOTONIC, &event, &timer));
	ASSERT_EQ(0, timer_settime(timer, 0, &often, NULL));
	for (int i = 0; i < 200 && (answered <= 0 || answered == MAX); i++) {
		memset(answers, 0, sizeof(answers));
		answered = look_up(self->fd, addrs, answers, MAX);
		ASSERT_TRUE(answered > 0 || answered == -EINTR);
	}
	timer_delete(timer);

	ASSERT_TRUE(answered > 0 && answered < MAX);
	EXPECT_EQ(PERF_ADDRINFO_KIND_ERR_PTR, answers[answered - 1].detail.kind);
	EXPECT_EQ(0, answers[answered].detail.kind);
}

TEST_F(device, the_memory_that_is_asked_about_is_not_touched)
{
	const __u32 sources[] = { FIXTURE_SLAB_OBJECT, FIXTURE_FOLIO, FIXTURE_VMALLOC };

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		__u64 addr = get_region(_metadata, sources[i], 64, "fixture_untouched").first;
		struct answer answer;
		struct event event;

		ASSERT_EQ(0, event_open(&event, watchpoint_attr(addr, ADDR_AND_INFO)));
		looked_up(_metadata, addr);
		EXPECT_FALSE(event_next_answer(&event, &answer));
		ASSERT_EQ(0, call_fixture(FIXTURE_TOUCH, addr));
		EXPECT_TRUE(event_next_answer(&event, &answer));
		event_close(&event);
	}
}

TEST_F(device, an_open_file_pins_the_module)
{
	SKIP_IF_BUILT_IN();
	EXPECT_EQ(-EWOULDBLOCK, try_unload());
}

TEST_HARNESS_MAIN
