/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Stands in for the header of the perf core's hook, which this kernel lacks.
 */
#ifndef _LINUX_PERF_ADDRINFO_H
#define _LINUX_PERF_ADDRINFO_H

#include "../../../../uapi/perf_addrinfo_records.h"

/* The counters ask the tracepoint whether it is on. */
static inline void perf_addrinfo_start_observing(void) { }
static inline void perf_addrinfo_stop_observing(void) { }

struct perf_addrinfo_access {
	u64 addr;
	s16 insn_offset;
	u16 width;
};

struct perf_addrinfo_origin {
	u64 period;
	u64 config;
	u32 type;
};

/* image.rs fills it in. Each end is exclusive. */
struct perf_addrinfo_image {
	const void *text, *text_end;
	const void *rodata, *rodata_end;
	const void *data;
	const void *init, *init_end;
	const void *percpu, *percpu_end;
	const void *bss, *end;
	const void *page_table;
};

#endif
