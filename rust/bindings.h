/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The input to bindgen. bindgen_parameters says what is taken from it.
 */
#include <linux/alloc_tag.h>
#include <linux/memory.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/percpu_notifier.h>
#include <linux/perf_addrinfo.h>
#include <linux/perf_event.h>
#include <linux/slab_peek.h>

#include "../uapi/perf_addrinfo_lookup.h"
#include "helpers.h"
#ifdef CONFIG_X86_64
#include "arch/x86_64_helpers.h"
#endif

/* bindgen cannot evaluate these macros, but it can evaluate constants. */
const size_t ADDRINFO_THREAD_SIZE = THREAD_SIZE;
const size_t ADDRINFO_PAGE_TYPE_OFFSET = offsetof(struct page, page_type);
const size_t ADDRINFO_PAGE_FLAGS_OFFSET = offsetof(struct page, flags);
const size_t ADDRINFO_PAGE_MAPPING_OFFSET = offsetof(struct page, mapping);
const size_t ADDRINFO_PAGE_PRIVATE_OFFSET = offsetof(struct page, private);
const size_t ADDRINFO_PAGE_REFCOUNT_OFFSET = offsetof(struct page, _refcount);
const size_t ADDRINFO_SLAB_CACHE_OFFSET = offsetof(struct page, compound_info);
const size_t ADDRINFO_PAGES_PER_SECTION = PAGES_PER_SECTION;
const size_t ADDRINFO_ALLOC_TAG_SIZE = sizeof(struct alloc_tag);
const unsigned int ADDRINFO_IOC_LOOKUP = PERF_ADDRINFO_IOC_LOOKUP;
/* Signed, or bindgen gives up on them. */
const long ADDRINFO_MODULES_START = MODULES_VADDR;
const long ADDRINFO_MODULES_END = MODULES_END;
