/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The input to bindgen, for a kernel without the patches.
 */
#include <linux/kconfig.h>

/* Only there is a new slab's type seen after its page's last use, with no barrier between. */
#ifndef CONFIG_X86_64
#error "perf_addrinfo needs patches/ on any architecture but x86-64"
#endif
#if !defined(CONFIG_SMP) || !defined(CONFIG_EVENT_TRACING)
#error "without patches/, perf_addrinfo needs CONFIG_SMP and CONFIG_EVENT_TRACING"
#endif
/* Without it, a cache that has leaked a full slab is freed all the same when it is destroyed. */
#ifndef CONFIG_SLUB_DEBUG
#error "without patches/, perf_addrinfo needs CONFIG_SLUB_DEBUG"
#endif

#include <linux/hex.h>
#include <linux/ioport.h>

#include "../../bindings/bindings.h"
#include "helpers.h"

const unsigned int ADDRINFO_IOC_ADD_COUNTER = PERF_ADDRINFO_IOC_ADD_COUNTER;
const unsigned int ADDRINFO_IOC_TRACEPOINT = PERF_ADDRINFO_IOC_TRACEPOINT;
const unsigned int ADDRINFO_TYPE_SOFTWARE = PERF_TYPE_SOFTWARE;
const unsigned int ADDRINFO_TYPE_TRACEPOINT = PERF_TYPE_TRACEPOINT;
const unsigned int ADDRINFO_TYPE_BREAKPOINT = PERF_TYPE_BREAKPOINT;
const unsigned long long ADDRINFO_CPU_CLOCK = PERF_COUNT_SW_CPU_CLOCK;
const unsigned long long ADDRINFO_TASK_CLOCK = PERF_COUNT_SW_TASK_CLOCK;
const unsigned int ADDRINFO_BREAKPOINT_RW = HW_BREAKPOINT_RW;
const unsigned int ADDRINFO_SLAB_RED_ZONE = (__force unsigned int)SLAB_RED_ZONE;
const unsigned int ADDRINFO_SLAB_NO_MERGE = (__force unsigned int)SLAB_NO_MERGE;
const size_t ADDRINFO_PERCPU_MODULE_RESERVE = PERCPU_MODULE_RESERVE;
const long ADDRINFO_IMAGE_AREA_START = __START_KERNEL_map;
