/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Stands in for the header that finds allocation tags: on this kernel, none is found.
 */
#ifndef _LINUX_ALLOC_TAG_PEEK_H
#define _LINUX_ALLOC_TAG_PEEK_H

#include <linux/alloc_tag.h>

struct kmem_cache;
struct page;

extern const bool alloc_tags_stale;

static inline bool alloc_tag_section(const struct module *mod, struct codetag **start,
				     struct codetag **stop)
{
	return false;
}

static inline void *page_peek_alloc_tag(const struct page *head)
{
	return NULL;
}

static inline void *slab_peek_alloc_tag_ref(const struct page *head, const struct kmem_cache *cache,
					    unsigned int index)
{
	return NULL;
}

#endif
