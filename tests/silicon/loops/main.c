// SPDX-License-Identifier: GPL-2.0
/*
 * Runs one loop for a while. Prints the addresses of the nodes, the nanoseconds
 * of a round, and how many of those go to `pause`. Without arguments, it lists
 * the loops.
 *
 * usage: loops [NAME slow|cheap MILLISECONDS]
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "loops.h"

#define FEW_NODES 64
#define MANY_NODES 0x400000
#define BATCH 4096

struct rival {
	struct work work;
	const struct loop *loop;
};

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e9 + now.tv_nsec;
}

/* Sattolo's shuffle gives one ring. */
static void *link_nodes(void *context)
{
	struct work *work = context;
	struct node *nodes = work->nodes;
	__u64 state = 1;

	for (__u64 i = 0; i <= work->mask; i++)
		nodes[i] = (struct node) { .next = &nodes[i], .key = i };
	for (__u64 i = work->mask; i; i--) {
		struct node *other = &nodes[((state = scramble(state)) >> 32) % i];
		struct node *next = other->next;

		other->next = nodes[i].next;
		nodes[i].next = next;
	}
	return NULL;
}

/* Keeps this thread on the first or the second of the CPUs that the program may use. */
static void pin(const cpu_set_t *allowed, int which)
{
	cpu_set_t one = {};
	int cpu = -1;

	if (CPU_COUNT(allowed) < 2)
		errx(1, "this loop needs two CPUs");
	while (which >= 0)
		which -= CPU_ISSET(++cpu, allowed);
	CPU_SET(cpu, &one);
	if (sched_setaffinity(0, sizeof(one), &one))
		err(1, "sched_setaffinity");
}

static void *compete(void *context)
{
	struct rival *rival = context;

	for (;;)
		rival->loop->rival(&rival->work, BATCH);
	return NULL;
}

/* Takes the best batch, since an interrupt can only add to one. */
static void *time_pause(void *context)
{
	double *best_ns = context;

	for (int batch = 0; batch < 32; batch++) {
		double started = now_ns();

		for (int i = 0; i < BATCH; i++)
			asm volatile("pause");
		*best_ns = MIN(*best_ns, (now_ns() - started) / BATCH);
	}
	return NULL;
}

static pthread_t start(void *(*function)(void *), void *context)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, context))
		errx(1, "cannot create a thread");
	return thread;
}

static void run(const struct loop *loop, bool is_slow, double duration_ns)
{
	size_t count = is_slow && loop->slowness == MISSES ? MANY_NODES : FEW_NODES;
	struct node *nodes = aligned_alloc(COPY_SIZE, count * sizeof(*nodes));
	struct work work = { .nodes = nodes, .position = nodes, .mask = count - 1 };
	static struct rival rival;
	double started, elapsed, pause_ns = duration_ns;
	cpu_set_t allowed;
	long rounds = 0;

	if (!nodes || sched_getaffinity(0, sizeof(allowed), &allowed))
		err(1, "cannot set up");
	/* Only the first thread is sampled, so another does what is not part of the loop. */
	pthread_join(start(link_nodes, &work), NULL);
	if (is_slow && loop->slowness == SHARING) {
		rival = (struct rival) { work, loop };
		pin(&allowed, 1);
		start(compete, &rival);
		pin(&allowed, 0);
	}

	started = now_ns();
	do {
		loop->run(&work, BATCH);
		rounds += BATCH;
		elapsed = now_ns() - started;
	} while (elapsed < duration_ns);

	if (work.pauses)
		pthread_join(start(time_pause, &pause_ns), NULL);
	printf("%p %p %f %f\n", nodes, nodes + count, elapsed / rounds,
	       work.pauses * pause_ns / rounds);
}

int main(int argc, char **argv)
{
	const struct loop *const groups[] = { compiled_loops, assembled_loops };

	if (argc != 1 && argc != 4)
		errx(2, "usage: loops [NAME slow|cheap MILLISECONDS]");
	for (size_t i = 0; i < 2; i++) {
		for (const struct loop *loop = groups[i]; loop->name; loop++) {
			if (argc == 1) {
				puts(loop->name);
			} else if (!strcmp(loop->name, argv[1])) {
				run(loop, !strcmp(argv[2], "slow"), atof(argv[3]) * 1e6);
				return 0;
			}
		}
	}
	if (argc != 1)
		errx(2, "there is no such loop");
	return 0;
}
