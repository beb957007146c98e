/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the parts of the stopwatch share.
 */
#ifndef ADDRINFO_STOPWATCH_H
#define ADDRINFO_STOPWATCH_H

#include <linux/irqflags.h>

#include <asm/msr.h>

#include "stopwatch_uapi.h"

#define TICKS_OF(call) ({			\
	u64 __start, __ticks;			\
						\
	local_irq_disable();			\
	__start = rdtsc_ordered();		\
	call;					\
	__ticks = rdtsc_ordered() - __start;	\
	local_irq_enable();			\
	__ticks;				\
})

int time_sample(int event_fd, struct lap *lap);
int time_kmalloc(struct lap *lap);
int time_kfree(struct lap *lap);
int time_free_slab(struct lap *lap);
int time_free_page(struct lap *lap);
int time_read(struct lap *lap);
int time_wait(struct lap *lap);

#endif
