/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the shared tracepoint needs of this back end.
 */
#ifndef PERF_ADDRINFO_BACKEND_H
#define PERF_ADDRINFO_BACKEND_H

#include "perf_addrinfo_records.h"

/* The last argument of the raw tracepoint, which is the same with the patches. */
struct perf_addrinfo_origin {
	u64 period;
	u64 config;
	u32 type;
};

/* The counters ask the tracepoint whether it is on, so they need no notice. */
#define addrinfo_sample_enable NULL
#define addrinfo_sample_disable NULL

#endif
