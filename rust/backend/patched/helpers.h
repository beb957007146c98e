/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The macros and inline functions that only the patched back end needs.
 */
#ifndef PERF_ADDRINFO_PATCHED_HELPERS_H
#define PERF_ADDRINFO_PATCHED_HELPERS_H

#include <linux/percpu_notifier.h>
#include <linux/slab_peek.h>

bool addrinfo_helper_kfence_peek(unsigned long addr, struct kfence_peek *object);
void addrinfo_helper_irq_stack(unsigned int cpu, unsigned long *start, unsigned long *end);
int addrinfo_helper_register_pcpu_chunk_notifier(struct notifier_block *block);
void addrinfo_helper_unregister_pcpu_chunk_notifier(struct notifier_block *block);

#endif
