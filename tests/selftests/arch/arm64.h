/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the tests have to know of arm64. x86_64.h explains the names.
 */
#ifndef ADDRINFO_ARM64_H
#define ADDRINFO_ARM64_H

#define TASKS_CAN_WATCH_THE_KERNEL	false
#define PERF_KNOWS_KERNEL_PAGE_SIZES	false
#define IMAGE_IS_IN_VMALLOC		true
#define RODATA_END			"__init_begin"
#define DATA_END			"__bss_start"

#define INSTRUCTION_ALIGNMENT		4
/* Only a fill or a copy can be under way: sete [x0]!, x1!, xzr */
#define STORE_CODE			{ 0x20, 0x84, 0xdf, 0x19 }
/* ldrb w0, [x0]; ret */
#define READER_CODE			{ 0x00, 0x00, 0x40, 0x39, 0xc0, 0x03, 0x5f, 0xd6 }

static inline __u32 time_1000_instructions(void)
{
	__u64 before, after;

	asm volatile("mrs %0, cntvct_el0; .rept 999; nop; .endr; mrs %1, cntvct_el0"
		     : "=&r"(before), "=r"(after));
	return after - before;
}

static inline bool emulator_can_run_stale_text(void)
{
	return false;
}

#endif
