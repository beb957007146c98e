/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The macros of x86-64 that Rust cannot evaluate.
 */
#ifndef PERF_ADDRINFO_X86_64_HELPERS_H
#define PERF_ADDRINFO_X86_64_HELPERS_H

#include <asm/cpu_entry_area.h>
#include <asm/extable_fixup_types.h>

struct addrinfo_x86_layout {
	unsigned long page_offset;
	unsigned long vmalloc_start, vmalloc_last;
	unsigned long vmemmap_start;
	unsigned long kasan_start, kasan_end;
	unsigned long entry_start, entry_end;
	unsigned long fixmap_start, fixmap_end;
	unsigned long exception_stacks[N_EXCEPTION_STACKS], exception_stack_size;
	unsigned long pte_pfn_mask;
	unsigned int virtual_mask_shift, pgdir_shift;
};

void addrinfo_helper_x86_layout(struct addrinfo_x86_layout *layout);
unsigned long addrinfo_helper_x86_active_table(void);
void addrinfo_helper_x86_entry_area(unsigned int cpu, unsigned long *start, unsigned long *end);

#endif
