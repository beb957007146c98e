// SPDX-License-Identifier: GPL-2.0
/*
 * Loops in assembly, for the cases that a compiler may or may not produce.
 */
#include "loops.h"

/* The node is in %rax, and a bystander's address in %rsi. The loop starts at 1. */
#define LIST_LOOP(name, code)								\
static void name(struct work *work, long rounds)					\
{											\
	asm volatile("1: " code "; dec %%rdi; jnz 1b"					\
		     : "+a" (work->position), "+D" (rounds)				\
		     : "S" (work->bystanders), "b" (work->nodes)			\
		     : "rcx", "rdx", "cc", "memory");					\
}

LIST_LOOP(load_key, "mov 8(%%rax), %%rdx; add (%%rsi), %%rcx; mov (%%rax), %%rax")
LIST_LOOP(overwrite_base, "mov (%%rax), %%rax; add (%%rsi), %%rcx")
LIST_LOOP(keep_a_copy, "mov %%rax, %%rdx; mov (%%rax), %%rax; add (%%rsi), %%rcx")
LIST_LOOP(branch_not_taken, "cmp %%rsi, 8(%%rax); je 2f; add (%%rsi), %%rcx; 2: mov (%%rax), %%rax")
LIST_LOOP(branch_taken,
	  "cmp %%rsi, 8(%%rax); jne 2f; ud2; 2: add (%%rsi), %%rcx; mov (%%rax), %%rax")
LIST_LOOP(branch_to_a_join,
	  "cmp %%rsi, 8(%%rax); jne 2f; cmp %%rsi, %%rax; jne 1b; 2: mov (%%rax), %%rax")
LIST_LOOP(load_before_a_join,
	  "test %%rax, %%rax; jz 2f; mov 8(%%rax), %%rdx; 2: mov (%%rax), %%rax")
LIST_LOOP(lock_add, "lock addl $1, 20(%%rax); add (%%rsi), %%rcx; mov (%%rax), %%rax")

/* The code before the loop is a second way into its first instruction. */
static void branch_to_the_top(struct work *work, long rounds)
{
	asm volatile("xor %%ecx, %%ecx; .p2align 4\n"
		     "1: mov (%%rax), %%rax; inc %%rcx; cmp %%rcx, %%rdi; je 2f\n"
		     "cmp %%rsi, 8(%%rax); jne 1b; 2:"
		     : "+a" (work->position)
		     : "D" (rounds), "S" (work->bystanders)
		     : "rcx", "cc", "memory");
}

static void spin_with_pause(struct work *work, long rounds)
{
	asm volatile("1: xor %%eax, %%eax; lock cmpxchg %%edx, (%%rsi); jz 3f\n"
		     "2: inc %[pauses]; pause; cmpl $0, (%%rsi); jne 2b; jmp 1b\n"
		     "3: incl 4(%%rsi); movl $0, (%%rsi); dec %%rdi; jnz 1b"
		     : "+D" (rounds), [pauses] "+r" (work->pauses)
		     : "S" (&work->nodes->lock), "d" (1)
		     : "rax", "cc", "memory");
}

static void repeat_movsb(struct work *work, long rounds)
{
	__u64 mask = work->mask & -(COPY_SIZE / LINE_SIZE);

	while (rounds--) {
		void *from = &work->nodes[work->state >> 32 & mask], *to = work->buffer;
		size_t size = COPY_SIZE;

		asm volatile("rep movsb" : "+S" (from), "+D" (to), "+c" (size) : : "memory");
		work->state = scramble(work->state);
	}
}

static void repeat_stosb(struct work *work, long rounds)
{
	__u64 mask = work->mask & -(COPY_SIZE / LINE_SIZE);

	while (rounds--) {
		void *to = &work->nodes[work->state >> 32 & mask];
		size_t size = COPY_SIZE;

		asm volatile("rep stosb" : "+D" (to), "+c" (size) : "a" (0) : "memory");
		work->state = scramble(work->state);
	}
}

const struct loop assembled_loops[] = {
	{ "asm: load a key", MISSES, load_key },
	{ "asm: overwrite the base", MISSES, overwrite_base },
	{ "asm: keep a copy of the base", MISSES, keep_a_copy },
	{ "asm: cmp, branch not taken", MISSES, branch_not_taken },
	{ "asm: cmp, branch taken", MISSES, branch_taken },
	{ "asm: cmp, branch to a join", MISSES, branch_to_a_join },
	{ "asm: cmp, branch to the top", MISSES, branch_to_the_top },
	{ "asm: load before a join", MISSES, load_before_a_join },
	{ "asm: lock add", MISSES, lock_add },
	{ "asm: spin lock with pause", SHARING, spin_with_pause, spin_with_pause },
	{ "asm: rep movsb", MISSES, repeat_movsb },
	{ "asm: rep stosb", MISSES, repeat_stosb },
	{}
};
