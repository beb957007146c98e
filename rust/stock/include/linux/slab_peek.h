/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Stands in for the header of the slab allocator's protocol. page_frees.rs has the counters.
 */
#ifndef _LINUX_SLAB_PEEK_H
#define _LINUX_SLAB_PEEK_H

#include <linux/hash.h>

#define SLAB_PEEK_SEQ_BITS	11

struct kfence_peek;

static inline bool kfence_peek(unsigned long addr, struct kfence_peek *object)
{
	return false;
}

#endif
