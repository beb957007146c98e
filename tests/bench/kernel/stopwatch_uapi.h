/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * How the benchmark talks to addrinfo_stopwatch.ko, which reads the TSC on both
 * sides of a call, with interrupts off. It works without the patches too.
 */
#ifndef ADDRINFO_STOPWATCH_UAPI_H
#define ADDRINFO_STOPWATCH_UAPI_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define STOPWATCH_NAME "addrinfo_stopwatch"

enum stopwatch_subject {
	TIME_SAMPLE,		/* perf_event_overflow() */
	TIME_KMALLOC,
	TIME_KFREE,
	TIME_FREE_SLAB,		/* kmem_cache_free() of a slab's only object */
	TIME_FREE_PAGE,
	TIME_READ,		/* Of the byte at addr, which a watchpoint may be on */
	TIME_LOCK_WAIT,		/* Both tracepoints of a wait for the lock at addr */
};

struct lap {
	__u64 ticks;

	/* Only for samples, reads and waits */
	__u64 ip;
	__u64 cpu_flags, registers;	/* Each general register has the same value */
	__u64 addr;		/* Decoding changes it */
	__u32 type, flags;	/* These three are from the record, if there is one */
	char name[32];
};

struct stopwatch_run {
	__u32 subject;
	__s32 event_fd;
	__u64 laps;		/* An array of struct lap */
	__u64 count;
};

#define STOPWATCH_RUN		_IOW('a', 0x20, struct stopwatch_run)
/* Gives the address of a slab object that the kernel itself allocated. */
#define STOPWATCH_GET_DENTRY	_IOR('a', 0x21, __u64)

#endif
