// SPDX-License-Identifier: GPL-2.0
/*
 * Times what the tracers of locks add to one wait.
 */
#include <trace/events/lock.h>

#include "stopwatch.h"

static void announce(void *lock)
{
	trace_contention_begin(lock, LCB_F_SPIN);
	trace_contention_end(lock, 0);
}

int time_wait(struct lap *lap)
{
	lap->ticks = TICKS_OF(announce((void *)lap->addr));
	return 0;
}
