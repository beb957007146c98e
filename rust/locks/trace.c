// SPDX-License-Identifier: GPL-2.0
/*
 * Defines the tracepoint addrinfo:lock_waits, which takes C macros.
 */
#include <trace/events/lock.h>
#include <trace/events/sched.h>

#include "../bindings/helpers.h"

#define CREATE_TRACE_POINTS
#include "trace_waits.h"

void addrinfo_helper_trace_lock_waits(const struct perf_addrinfo_waits *waits)
{
	/* The prototypes that the probes in mod.rs have. */
	void (*on_begin)(void *, void *, unsigned int) = NULL;
	void (*on_end)(void *, void *, int) = NULL;
	void (*on_fork)(void *, struct task_struct *, struct task_struct *) = NULL;

	check_trace_callback_type_contention_begin(on_begin);
	check_trace_callback_type_contention_end(on_end);
	check_trace_callback_type_sched_process_fork(on_fork);

	trace_lock_waits(waits);
}
