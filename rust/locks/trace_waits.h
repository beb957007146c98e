/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The tracepoint addrinfo:lock_waits, through which perf can record the waits.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM addrinfo

#if !defined(PERF_ADDRINFO_TRACE_WAITS_H) || defined(TRACE_HEADER_MULTI_READ)
#define PERF_ADDRINFO_TRACE_WAITS_H

#include <linux/tracepoint.h>

#include "perf_addrinfo_locks.h"

/* After the common fields, its layout is that of struct perf_addrinfo_waits. */
TRACE_EVENT(lock_waits,
	TP_PROTO(const struct perf_addrinfo_waits *waits),
	TP_ARGS(waits),

	TP_STRUCT__entry(
		__field(u64, addr)
		__field(u32, lock_flags)
		__field(u32, flags)
		__array(u8, answer, sizeof(struct perf_addrinfo_answer))
		__array(u64, frames, PERF_ADDRINFO_WAITS_FRAMES)
		__field(u64, count)
		__field(u64, total_ns)
		__field(u64, max_ns)
	),

	TP_fast_assign(
		__entry->addr = waits->addr;
		__entry->lock_flags = waits->lock_flags;
		__entry->flags = waits->flags;
		memcpy(__entry->answer, &waits->answer, sizeof(__entry->answer));
		memcpy(__entry->frames, waits->frames, sizeof(__entry->frames));
		__entry->count = waits->count;
		__entry->total_ns = waits->total_ns;
		__entry->max_ns = waits->max_ns;
	),

	TP_printk("addr=0x%llx lock_flags=0x%x count=%llu total_ns=%llu max_ns=%llu",
		  __entry->addr, __entry->lock_flags, __entry->count, __entry->total_ns,
		  __entry->max_ns)
);

#endif

#undef TRACE_INCLUDE_PATH
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace_waits
#include <trace/define_trace.h>
