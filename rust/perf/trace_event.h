/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The tracepoint addrinfo:sample, in C since declare_trace! needs the kernel crate.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM addrinfo

#if !defined(PERF_ADDRINFO_TRACE_EVENT_H) || defined(TRACE_HEADER_MULTI_READ)
#define PERF_ADDRINFO_TRACE_EVENT_H

#include <linux/tracepoint.h>

#include "backend.h"
#include "trace_names.h"

/* perf and trace-cmd print names only if the format file has the numbers. */
#undef NAME
#undef LAST
#define NAME(value, name) TRACE_DEFINE_ENUM(value);
#define LAST(value, name) TRACE_DEFINE_ENUM(value);
ADDRINFO_TYPES
ADDRINFO_KINDS
ADDRINFO_FLAGS

#undef NAME
#undef LAST
#define NAME(value, name) { value, name },
#define LAST(value, name) { value, name }

/*
 * A raw tracepoint gets these arguments, so their order is part of the
 * interface. bpftrace reaches only six, and knows cpu and pid by itself.
 */
TRACE_EVENT_FN(sample,
	TP_PROTO(u64 vaddr, u64 paddr, u64 ip, u32 type, u32 kind, const char *name, s64 offset,
		 u32 flags, u32 cpu, pid_t pid, const struct perf_addrinfo_detail *detail,
		 const struct perf_addrinfo_origin *origin),
	TP_ARGS(vaddr, paddr, ip, type, kind, name, offset, flags, cpu, pid, detail, origin),

	TP_STRUCT__entry(
		__field(u64, vaddr)
		__field(u64, paddr)
		__field(u64, ip)
		__field(u32, cpu)
		__field(pid_t, pid)
		__field(u32, type)
		__field(u32, kind)
		__array(char, name, PERF_ADDRINFO_NAME_LEN)
		__field(s64, offset)
		__field(u32, flags)
		__field(u32, width)
		__field(u64, insn)
		__field(u64, period)
		__field(u64, event_config)
		__field(u32, event_type)
	),

	TP_fast_assign(
		__entry->vaddr = vaddr;
		__entry->paddr = paddr;
		__entry->ip = ip;
		__entry->cpu = cpu;
		__entry->pid = pid;
		__entry->type = type;
		__entry->kind = kind;
		memcpy(__entry->name, name, PERF_ADDRINFO_NAME_LEN);
		__entry->offset = offset;
		__entry->flags = flags;
		__entry->width = detail->width;
		__entry->insn = flags & PERF_ADDRINFO_FLAG_CREDITED ? ip + detail->insn_offset : 0;
		__entry->period = origin->period;
		__entry->event_config = origin->config;
		__entry->event_type = origin->type;
	),

	TP_printk("vaddr=0x%llx paddr=0x%llx ip=%pS cpu=%u pid=%d type=%s kind=%s name=%s offset=%lld flags=%s insn=%pS width=%u period=%llu",
		  __entry->vaddr, __entry->paddr, (void *)__entry->ip, __entry->cpu, __entry->pid,
		  __print_symbolic(__entry->type, ADDRINFO_TYPES),
		  __print_symbolic(__entry->kind, ADDRINFO_KINDS),
		  __entry->name, __entry->offset,
		  __print_flags(__entry->flags, ",", ADDRINFO_FLAGS),
		  (void *)__entry->insn, __entry->width, __entry->period),

	addrinfo_sample_enable, addrinfo_sample_disable
);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace_event
#include <trace/define_trace.h>
