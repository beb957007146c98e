/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The input to bindgen. bindgen_parameters says what is taken from it.
 */
#include <linux/memory.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/perf_addrinfo.h>
#include <linux/slab_peek.h>

#include "helpers.h"

/* bindgen cannot evaluate these macros, but it can evaluate constants. */
const size_t ADDRINFO_THREAD_SIZE = THREAD_SIZE;
const size_t ADDRINFO_PAGE_TYPE_OFFSET = offsetof(struct page, page_type);
const size_t ADDRINFO_SLAB_CACHE_OFFSET = offsetof(struct page, compound_info);
const size_t ADDRINFO_PAGES_PER_SECTION = PAGES_PER_SECTION;
