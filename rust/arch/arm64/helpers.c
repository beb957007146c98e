// SPDX-License-Identifier: GPL-2.0
/*
 * The macros of arm64 that Rust cannot evaluate.
 */
#include <linux/mm.h>

#include <asm/fixmap.h>

#include "helpers.h"

void addrinfo_helper_arm64_layout(struct addrinfo_arm64_layout *layout)
{
	*layout = (struct addrinfo_arm64_layout) {
		.linear_origin = PAGE_OFFSET - PHYS_OFFSET,
		.linear_end = PAGE_END,
		.vmalloc_start = VMALLOC_START,
		.vmalloc_end = VMALLOC_END,
		.descriptors = (unsigned long)vmemmap,
#if defined(CONFIG_KASAN_GENERIC) || defined(CONFIG_KASAN_SW_TAGS)
		.kasan_start = KASAN_SHADOW_START,
		.kasan_end = KASAN_SHADOW_END,
#endif
		.fixmap_start = FIXADDR_TOT_START + PAGE_SIZE,
		.fixmap_end = FIXADDR_TOP + PAGE_SIZE,
		.virtual_bits = vabits_actual,
		.configured_virtual_bits = VA_BITS,
	};
}

bool addrinfo_helper_arm64_has_lpa2(void)
{
	return lpa2_is_enabled();
}

unsigned long addrinfo_helper_arm64_this_cpu_offset(void)
{
	return __my_cpu_offset;
}
