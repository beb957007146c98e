// SPDX-License-Identifier: GPL-2.0
/*
 * Out-of-line forms of the macros and inline functions that Rust cannot call.
 */
#include <linux/kfence.h>
#include <linux/memory.h>
#include <linux/mm.h>
#include <linux/slab_peek.h>

#include "helpers.h"

unsigned long addrinfo_helper_page_offset(void)
{
	return PAGE_OFFSET;
}

unsigned long addrinfo_helper_vmalloc_start(void)
{
	return VMALLOC_START;
}

unsigned long addrinfo_helper_vmalloc_last(void)
{
	return VMALLOC_END;
}

unsigned long addrinfo_helper_modules_start(void)
{
	return MODULES_VADDR;
}

unsigned long addrinfo_helper_modules_end(void)
{
	return MODULES_END;
}

unsigned int addrinfo_helper_virtual_mask_shift(void)
{
	return __VIRTUAL_MASK_SHIFT;
}

unsigned long addrinfo_helper_linear_to_pfn(unsigned long addr)
{
	return PHYS_PFN(__pa_nodebug(addr));
}

/*
 * pfn_to_online_page() without its slow path, for sections that are shared with
 * device memory: that takes a reference. Here such a section has no pages.
 */
struct page *addrinfo_helper_pfn_to_online_page(unsigned long pfn)
{
	struct mem_section *section = __pfn_to_section(pfn);

	if (!online_section(section) || online_device_section(section) ||
	    !pfn_section_valid(section, pfn))
		return NULL;

	return pfn_to_page(pfn);
}

const struct page *addrinfo_helper_compound_head(const struct page *page)
{
	return compound_head(page);
}

unsigned int addrinfo_helper_compound_order(const struct page *head)
{
	/* The folio may change meanwhile: the caller validates. */
	return data_race(compound_order(head));
}

atomic_long_t *addrinfo_helper_slab_peek_seq(const struct page *head)
{
	return slab_peek_seq(head);
}

bool addrinfo_helper_is_kfence_address(unsigned long addr)
{
	return is_kfence_address((const void *)addr);
}

struct kmem_cache *addrinfo_helper_kfence_peek_cache(unsigned long addr)
{
	return kfence_peek_cache(addr);
}

int addrinfo_helper_register_memory_notifier(struct notifier_block *block)
{
	return register_memory_notifier(block);
}

void addrinfo_helper_unregister_memory_notifier(struct notifier_block *block)
{
	unregister_memory_notifier(block);
}
