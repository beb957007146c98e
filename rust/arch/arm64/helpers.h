/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The macros of arm64 that Rust cannot evaluate.
 */
#ifndef PERF_ADDRINFO_ARM64_HELPERS_H
#define PERF_ADDRINFO_ARM64_HELPERS_H

#include <linux/types.h>

#include <asm/asm-extable.h>

struct addrinfo_arm64_layout {
	unsigned long linear_origin, linear_end;
	unsigned long vmalloc_start, vmalloc_end;
	unsigned long descriptors;
	unsigned long kasan_start, kasan_end;
	unsigned long fixmap_start, fixmap_end;
	unsigned int virtual_bits, configured_virtual_bits;
};

void addrinfo_helper_arm64_layout(struct addrinfo_arm64_layout *layout);
bool addrinfo_helper_arm64_has_lpa2(void);
unsigned long addrinfo_helper_arm64_this_cpu_offset(void);

#endif
