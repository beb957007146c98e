/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the tests have to know of x86-64.
 */
#ifndef ADDRINFO_X86_64_H
#define ADDRINFO_X86_64_H

#include <cpuid.h>
#include <string.h>

/* Whether a watchpoint on a kernel address can follow a task. */
#define TASKS_CAN_WATCH_THE_KERNEL	true
/* perf looks for the size of a page in the task's tables, so only if they have the kernel. */
#define PERF_KNOWS_KERNEL_PAGE_SIZES	true
/* Whether the image lies in the vmalloc area, which then has what is freed of it. */
#define IMAGE_IS_IN_VMALLOC		false
/* The symbols that bound the image's constants, and the data that has init_task in it. */
#define RODATA_END			"__end_rodata"
#define DATA_END			"__init_begin"

#define INSTRUCTION_ALIGNMENT		1
/* Stores to where the fixture's base register points: rep stosq */
#define STORE_CODE			{ 0xf3, 0x48, 0xab }
/* A function that reads the byte that its argument points to: mov (%rdi), %al; ret */
#define READER_CODE			{ 0x8a, 0x07, 0xc3 }

/* The time that 1,000 instructions take, by a clock of 1 GHz under -icount shift=0. */
static inline __u32 time_1000_instructions(void)
{
	__u32 before, after;

	asm volatile("rdtsc; mov %%eax, %0; .rept 998; nop; .endr; rdtsc"
		     : "=&r"(before), "=a"(after) : : "rdx");
	return after - before;
}

/*
 * With a thread for each CPU, QEMU can go on running a breakpoint that another
 * CPU has removed, and the kernel dies of it.
 */
static inline bool emulator_can_run_stale_text(void)
{
	unsigned int last_leaf, hypervisor[3];

	__cpuid(0x40000000, last_leaf, hypervisor[0], hypervisor[1], hypervisor[2]);
	return !memcmp(hypervisor, "TCGTCGTCGTCG", sizeof(hypervisor));
}

#endif
