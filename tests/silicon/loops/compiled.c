// SPDX-License-Identifier: GPL-2.0
/*
 * Loops as one would write them in the kernel, left to the compiler.
 */
#include <string.h>

#include "loops.h"

#define READ_ONCE(place)		__atomic_load_n(&(place), __ATOMIC_RELAXED)
#define WRITE_ONCE(place, value)	__atomic_store_n(&(place), value, __ATOMIC_RELAXED)

static inline struct node *random_node(struct node *nodes, __u64 mask, __u64 *state)
{
	*state = scramble(*state);
	return &nodes[*state >> 32 & mask];
}

static void sum_list(struct work *work, long rounds)
{
	struct node *node = work->position;
	__u64 sum = 0;

	for (; rounds--; node = READ_ONCE(node->next))
		sum += READ_ONCE(node->key);
	work->position = node;
	work->state = sum;
}

static void search_list(struct work *work, long rounds)
{
	struct node *node = work->position;
	__u64 wanted = ~work->mask;

	while (rounds-- && node->key != wanted)
		node = node->next;
	work->position = node;
}

static void walk_list(struct work *work, long rounds)
{
	struct node *node = work->position;

	while (rounds--)
		node = node->next;
	work->position = node;
}

static void look_up(struct work *work, long rounds)
{
	const struct node *nodes = work->nodes;
	__u64 state = work->state, mask = work->mask;

	while (rounds--) {
		state = scramble(state + nodes[state >> 32 & mask].key);
		WRITE_ONCE(work->bystanders[0], READ_ONCE(work->bystanders[0]) + 1);
	}
	work->state = state;
}

static void add_atomically(struct work *work, long rounds)
{
	struct node *nodes = work->nodes;
	__u64 state = work->state, mask = work->mask;

	while (rounds--) {
		__atomic_fetch_add(&random_node(nodes, mask, &state)->counter, 1, __ATOMIC_SEQ_CST);
		WRITE_ONCE(work->bystanders[0], READ_ONCE(work->bystanders[0]) + 1);
	}
	work->state = state;
}

static void count_together(struct work *work, long rounds)
{
	struct node *node = work->nodes;

	while (rounds--) {
		__atomic_fetch_add(&node->counter, 1, __ATOMIC_SEQ_CST);
		WRITE_ONCE(work->bystanders[0], READ_ONCE(work->bystanders[0]) + 1);
	}
}

/* As atomic_add_unless() and a lockref do it. */
static void compare_and_exchange(struct work *work, long rounds)
{
	__u32 *counter = &work->nodes->counter;

	while (rounds--) {
		__u32 old = READ_ONCE(*counter);

		while (!__atomic_compare_exchange_n(counter, &old, old + 1, 0, __ATOMIC_SEQ_CST,
						    __ATOMIC_RELAXED))
			;
		WRITE_ONCE(work->bystanders[0], READ_ONCE(work->bystanders[0]) + 1);
	}
}

static void take_spin_lock(struct work *work, long rounds)
{
	struct node *node = work->nodes;

	while (rounds--) {
		while (__atomic_exchange_n(&node->lock, 1, __ATOMIC_ACQUIRE))
			;
		WRITE_ONCE(node->counter, READ_ONCE(node->counter) + 1);
		__atomic_store_n(&node->lock, 0, __ATOMIC_RELEASE);
	}
}

static void read_neighbour(struct work *work, long rounds)
{
	const struct node *node = work->nodes;
	__u64 state = work->state;

	/* Each address waits for the last load, so that one transfer does not serve many. */
	while (rounds--)
		state = scramble(state + READ_ONCE(node[state == 1].key));
	work->state = state;
}

static void count_beside(struct work *work, long rounds)
{
	struct node *node = work->nodes;

	while (rounds--)
		WRITE_ONCE(node->key, READ_ONCE(node->key) + 1);
}

static void write_neighbour(struct work *work, long rounds)
{
	struct node *node = work->nodes;

	while (rounds--)
		__atomic_fetch_add(&node->key, 1, __ATOMIC_SEQ_CST);
}

static void store(struct work *work, long rounds)
{
	struct node *nodes = work->nodes;
	__u64 state = work->state, mask = work->mask;

	while (rounds--) {
		WRITE_ONCE(random_node(nodes, mask, &state)->counter, 1);
		state += READ_ONCE(work->bystanders[0]);
	}
	work->state = state;
}

static void copy_words(struct work *work, long rounds)
{
	struct node *nodes = work->nodes;
	__u64 state = work->state, mask = work->mask;

	while (rounds--) {
		const __u64 *from = (__u64 *)random_node(nodes, mask, &state);

		for (int i = 0; i < 8; i++)
			WRITE_ONCE(work->bystanders[i], from[i]);
		state += work->bystanders[1];
	}
	work->state = state;
}

static void copy_with_libc(struct work *work, long rounds)
{
	typeof(memcpy) *copy = memcpy;
	__u64 state = work->state, mask = work->mask & -(COPY_SIZE / LINE_SIZE);

	/* Or the compiler would make the copy itself. */
	asm("" : "+r"(copy));
	while (rounds--)
		copy(work->buffer, random_node(work->nodes, mask, &state), COPY_SIZE);
	work->state = state;
}

static void divide(struct work *work, long rounds)
{
	__u64 state = work->state;

	while (rounds--) {
		state = scramble(state / (READ_ONCE(work->bystanders[0]) + 3));
		state = scramble(state % 1000003 + state / (state >> 40 | 1));
		WRITE_ONCE(work->bystanders[1], rounds);
	}
	work->state = state;
}

const struct loop compiled_loops[] = {
	{ "C: sum a list", MISSES, sum_list },
	{ "C: search a list", MISSES, search_list },
	{ "C: p = p->next", MISSES, walk_list },
	{ "C: hash look-up", MISSES, look_up },
	{ "C: atomic on a cold line", MISSES, add_atomically },
	{ "C: contended atomic", SHARING, count_together, count_together },
	{ "C: contended cmpxchg", SHARING, compare_and_exchange, compare_and_exchange },
	{ "C: spin lock", SHARING, take_spin_lock, take_spin_lock },
	{ "C: false sharing, reader", SHARING, read_neighbour, count_together },
	{ "C: false sharing, counter", SHARING, count_beside, count_together },
	{ "C: false sharing, writer", SHARING, write_neighbour, count_together },
	{ "C: stores that miss", MISSES, store },
	{ "C: copy by words", MISSES, copy_words },
	{ "C: memcpy()", MISSES, copy_with_libc },
	{ "C: no slow access", NOTHING, divide },
	{}
};
