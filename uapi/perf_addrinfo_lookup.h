/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The device through which a program asks perf_addrinfo about any address.
 *
 * Reading the device gives the table of allocation sites, as text.
 */
#ifndef _UAPI_PERF_ADDRINFO_LOOKUP_H
#define _UAPI_PERF_ADDRINFO_LOOKUP_H

#include <linux/ioctl.h>
#include <linux/perf_event.h>
#include <linux/types.h>

#ifndef PERF_ADDRINFO_NAME_LEN
#include "perf_addrinfo_records.h"
#endif

#define PERF_ADDRINFO_DEVICE		"/dev/perf_addrinfo"
#define PERF_ADDRINFO_LOOKUP_MAX	65536

/* The two records that a sample would have. */
struct perf_addrinfo_answer {
	struct perf_addrinfo		info;
	struct perf_addrinfo_detail	detail;
};

struct perf_addrinfo_lookup {
	__aligned_u64	addrs;		/* const __u64[count] */
	__aligned_u64	answers;	/* struct perf_addrinfo_answer[count] */
	__u32		count;		/* At most PERF_ADDRINFO_LOOKUP_MAX */
	__u32		flags;		/* Must be 0 */
};

/* Returns how many addresses were answered: fewer than count after a signal. */
#define PERF_ADDRINFO_IOC_LOOKUP	_IOW('$', 0x10, struct perf_addrinfo_lookup)

#endif
