/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Loops with one access that can be made slow or cheap.
 */
#ifndef SILICON_LOOPS_H
#define SILICON_LOOPS_H

#include <linux/types.h>
#include <stdalign.h>
#include <stddef.h>

#define LINE_SIZE 64
#define COPY_SIZE 1024

/* They form one ring, in a random order. */
struct node {
	alignas(LINE_SIZE) struct node *next;
	__u64 key;
	__u32 lock, counter;
	__u32 next_index;
};

/* What a loop is given. All but the nodes stays in the cache, and is never to blame. */
struct work {
	struct node *nodes, *position;
	__u64 mask, state;
	/* How many times the loop has run `pause`. */
	__u64 pauses;
	__u64 bystanders[8];
	char buffer[COPY_SIZE];
};

enum slowness {
	/* There are too many nodes for the cache. */
	MISSES,
	/* Another thread runs the rival on the first node. */
	SHARING,
	NOTHING,
};

struct loop {
	const char *name;
	enum slowness slowness;
	void (*run)(struct work *work, long rounds);
	void (*rival)(struct work *work, long rounds);
};

/* Each ends with an entry that has no name. */
extern const struct loop compiled_loops[], assembled_loops[];

static inline __u64 scramble(__u64 state)
{
	return state * 6364136223846793005 + 1442695040888963407;
}

#endif
