// SPDX-License-Identifier: GPL-2.0
/*
 * The macros of x86-64 that Rust cannot evaluate.
 */
#include <linux/kasan.h>
#include <linux/mm.h>

#include <asm/fixmap.h>

#include "helpers.h"

#define ESTACK(name) \
	[ESTACK_##name] = offsetof(struct cpu_entry_area, estacks) + CEA_ESTACK_OFFS(name)

void addrinfo_helper_x86_layout(struct addrinfo_x86_layout *layout)
{
	*layout = (struct addrinfo_x86_layout) {
		.page_offset = PAGE_OFFSET,
		.vmalloc_start = VMALLOC_START,
		.vmalloc_last = VMALLOC_END,
		.vmemmap_start = VMEMMAP_START,
#ifdef CONFIG_KASAN
		.kasan_start = KASAN_SHADOW_START,
		.kasan_end = KASAN_SHADOW_END,
#endif
		.entry_start = CPU_ENTRY_AREA_BASE,
		.entry_end = CPU_ENTRY_AREA_BASE + CPU_ENTRY_AREA_MAP_SIZE,
		.fixmap_start = FIXADDR_TOT_START + PAGE_SIZE,
		.fixmap_end = FIXADDR_TOP + PAGE_SIZE,
		.exception_stacks = {
			ESTACK(DF), ESTACK(NMI), ESTACK(DB), ESTACK(MCE), ESTACK(VC), ESTACK(VC2),
		},
		.exception_stack_size = EXCEPTION_STKSZ,
		.pte_pfn_mask = PTE_PFN_MASK,
		.virtual_mask_shift = __VIRTUAL_MASK_SHIFT,
		.pgdir_shift = PGDIR_SHIFT,
	};
}

unsigned long addrinfo_helper_x86_active_table(void)
{
	return read_cr3_pa();
}

void addrinfo_helper_x86_entry_area(unsigned int cpu, unsigned long *start, unsigned long *end)
{
	*start = (unsigned long)get_cpu_entry_area(cpu);
	*end = *start + CPU_ENTRY_AREA_SIZE;
}
