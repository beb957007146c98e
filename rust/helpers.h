/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Out-of-line forms of the macros and inline functions that Rust cannot call.
 */
#ifndef PERF_ADDRINFO_HELPERS_H
#define PERF_ADDRINFO_HELPERS_H

#include <linux/atomic.h>
#include <linux/types.h>

struct kmem_cache;
struct notifier_block;
struct page;

unsigned long addrinfo_helper_page_offset(void);
unsigned long addrinfo_helper_vmalloc_start(void);
unsigned long addrinfo_helper_vmalloc_last(void);
unsigned long addrinfo_helper_modules_start(void);
unsigned long addrinfo_helper_modules_end(void);
unsigned int addrinfo_helper_virtual_mask_shift(void);

unsigned long addrinfo_helper_linear_to_pfn(unsigned long addr);
struct page *addrinfo_helper_pfn_to_online_page(unsigned long pfn);
const struct page *addrinfo_helper_compound_head(const struct page *page);
unsigned int addrinfo_helper_compound_order(const struct page *head);

atomic_long_t *addrinfo_helper_slab_peek_seq(const struct page *head);
bool addrinfo_helper_is_kfence_address(unsigned long addr);
struct kmem_cache *addrinfo_helper_kfence_peek_cache(unsigned long addr);

int addrinfo_helper_register_memory_notifier(struct notifier_block *block);
void addrinfo_helper_unregister_memory_notifier(struct notifier_block *block);

#endif
