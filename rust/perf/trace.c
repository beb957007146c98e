// SPDX-License-Identifier: GPL-2.0
/*
 * Defines the tracepoint, which takes C macros.
 */
#include <linux/pid.h>
#include <linux/sched.h>

#include "../bindings/helpers.h"

#define CREATE_TRACE_POINTS
#include "trace_event.h"

void addrinfo_helper_trace_sample(u64 vaddr, u64 paddr, u64 ip, const struct perf_addrinfo *info,
				  const struct perf_addrinfo_detail *detail, long offset,
				  const struct perf_addrinfo_origin *origin)
{
	trace_sample(vaddr, paddr, ip, info->type, detail->kind, info->name, offset, info->flags,
		     raw_smp_processor_id(), task_tgid_nr(current), detail, origin);
}
