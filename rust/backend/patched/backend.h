/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the shared tracepoint needs of this back end: the records, the origin of
 * a sample, and a way to have samples shown while the tracepoint is on.
 */
#ifndef PERF_ADDRINFO_BACKEND_H
#define PERF_ADDRINFO_BACKEND_H

#include <linux/perf_addrinfo.h>

static inline int addrinfo_sample_enable(void)
{
	perf_addrinfo_start_observing();
	return 0;
}

static inline void addrinfo_sample_disable(void)
{
	perf_addrinfo_stop_observing();
}

#endif
