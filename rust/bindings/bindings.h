/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What every back end gives to bindgen. bindgen_parameters says what is taken.
 */
#include <linux/alloc_tag.h>
#include <linux/hash.h>
#include <linux/kfence.h>
#include <linux/memory.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/timekeeping.h>
#include <trace/events/lock.h>

#include "helpers.h"
#include "perf_addrinfo_locks.h"

#ifdef CONFIG_ARM64
#include "../arch/arm64/helpers.h"

const int ADDRINFO_EX_TYPE_KERNEL_ACCESS = EX_TYPE_KACCESS_ERR_ZERO;
const long ADDRINFO_VMEMMAP_END = VMEMMAP_END;
#endif

#ifdef CONFIG_X86_64
#include "../arch/x86_64/helpers.h"

const int ADDRINFO_EX_TYPE_DEFAULT = EX_TYPE_DEFAULT;
#endif

/* bindgen cannot evaluate these macros, but it can evaluate constants. */
const size_t ADDRINFO_THREAD_SIZE = THREAD_SIZE;
const size_t ADDRINFO_PAGE_TYPE_OFFSET = offsetof(struct page, page_type);
const size_t ADDRINFO_PAGE_FLAGS_OFFSET = offsetof(struct page, flags);
const size_t ADDRINFO_PAGE_MAPPING_OFFSET = offsetof(struct page, mapping);
const size_t ADDRINFO_PAGE_PRIVATE_OFFSET = offsetof(struct page, private);
const size_t ADDRINFO_PAGE_REFCOUNT_OFFSET = offsetof(struct page, _refcount);
const size_t ADDRINFO_PAGE_LINK_OFFSET = offsetof(struct page, compound_info);
const size_t ADDRINFO_FOLIO_ORDER_OFFSET = offsetof(struct folio, _flags_1);
const size_t ADDRINFO_NODE_MASK = NODES_MASK;
const unsigned int ADDRINFO_NODE_SHIFT = NODES_PGSHIFT;
const size_t ADDRINFO_PAGES_PER_SECTION = PAGES_PER_SECTION;
const size_t ADDRINFO_PAGES_PER_SUBSECTION = PAGES_PER_SUBSECTION;
#ifdef CONFIG_KFENCE
const size_t ADDRINFO_KFENCE_POOL_SIZE = KFENCE_POOL_SIZE;
#endif
const long ADDRINFO_HASH_MULTIPLIER = GOLDEN_RATIO_64;
const size_t ADDRINFO_ALLOC_TAG_SIZE = sizeof(struct alloc_tag);
const unsigned int ADDRINFO_IOC_LOOKUP = PERF_ADDRINFO_IOC_LOOKUP;
const unsigned int ADDRINFO_IOC_WATCH_LOCKS = PERF_ADDRINFO_IOC_WATCH_LOCKS;
const unsigned int ADDRINFO_IOC_TAKE_WAITS = PERF_ADDRINFO_IOC_TAKE_WAITS;
const unsigned int ADDRINFO_LOCK_SPINS = LCB_F_SPIN;
const unsigned int ADDRINFO_LOCK_IS_MUTEX = LCB_F_MUTEX;
const unsigned int ADDRINFO_LOCK_IS_REAL_TIME = LCB_F_RT;
const unsigned int ADDRINFO_LOCK_IS_RWLOCK = LCB_F_READ | LCB_F_WRITE;
const int ADDRINFO_USUAL_PRIORITY = TRACEPOINT_DEFAULT_PRIO;
const size_t ADDRINFO_PROCESS_LIMIT = PID_MAX_LIMIT;
/* Signed, or bindgen gives up on them. */
const long ADDRINFO_MODULES_START = MODULES_VADDR;
const long ADDRINFO_MODULES_END = MODULES_END;

/* What page.rs takes for granted. */
static_assert(IS_ENABLED(CONFIG_SPARSEMEM_VMEMMAP) && !IS_ENABLED(NODE_NOT_IN_PAGE_FLAGS));
