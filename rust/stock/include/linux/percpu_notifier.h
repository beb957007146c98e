/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Stands in for the header of the per-CPU allocator's notifier, which this kernel lacks.
 */
#ifndef _LINUX_PERCPU_NOTIFIER_H
#define _LINUX_PERCPU_NOTIFIER_H

#include <linux/errno.h>

struct notifier_block;

static inline int register_pcpu_chunk_notifier(struct notifier_block *block)
{
	return -EOPNOTSUPP;
}

static inline void unregister_pcpu_chunk_notifier(struct notifier_block *block) { }

#endif
