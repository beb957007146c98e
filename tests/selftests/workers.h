/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Processes that repeat one step until they are told to stop.
 */
#ifndef ADDRINFO_WORKERS_H
#define ADDRINFO_WORKERS_H

#include <sys/prctl.h>

#include "harness.h"

#define MAX_WORKERS 16

struct workers {
	int count;
	pid_t pids[MAX_WORKERS];
	bool *stop;
};

/* The step is given the worker's number, and returns false if it fails. */
static inline void add_worker(struct __test_metadata *_metadata, struct workers *workers,
			      bool (*step)(int number))
{
	int number = workers->count++;

	if (!workers->stop)
		workers->stop = mmap(NULL, 1, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	ASSERT_NE(MAP_FAILED, workers->stop);
	ASSERT_GT(MAX_WORKERS, number);

	workers->pids[number] = fork();
	ASSERT_LE(0, workers->pids[number]);
	if (workers->pids[number])
		return;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	srandom(number + 1);
	while (!__atomic_load_n(workers->stop, __ATOMIC_RELAXED)) {
		if (!step(number)) {
			TH_LOG("worker %d failed: %m", number);
			__atomic_store_n(workers->stop, true, __ATOMIC_RELAXED);
			_exit(1);
		}
	}
	_exit(0);
}

static inline bool workers_are_well(const struct workers *workers)
{
	return !__atomic_load_n(workers->stop, __ATOMIC_RELAXED);
}

static inline void stop_workers(struct __test_metadata *_metadata, struct workers *workers)
{
	int status;

	__atomic_store_n(workers->stop, true, __ATOMIC_RELAXED);
	for (int i = 0; i < workers->count; i++) {
		EXPECT_EQ(workers->pids[i], waitpid(workers->pids[i], &status, 0));
		EXPECT_EQ(0, status);
	}
}

/* How much of a test to run: the environment can ask for more. */
static inline long amount(const char *variable, long otherwise)
{
	const char *text = getenv(variable);

	return text && atol(text) > 0 ? atol(text) : otherwise;
}

#endif
